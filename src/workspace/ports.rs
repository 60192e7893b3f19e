//! Gives each workspace ten ports that no other workspace on the machine has.
//!
//! A process holds its ports by binding the one after them, on which it never listens. That holds
//! against the runs of all users, and ends with the process. A note in the state folder keeps the
//! ports for their workspace after that, so that a resumed run finds the servers that it started.

use crate::disk::{paths_in, read_plain};
use crate::model::state_folder;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use tokio::net::TcpSocket;

const COUNT: u16 = 10;

/// Most well-known servers have a port below this one.
const LOWEST: u16 = 20_000;

/// macOS and the BSDs give these ports to outgoing connections. Linux says which ones it gives.
const USUAL_EPHEMERAL: RangeInclusive<u16> = 49_152..=u16::MAX;
const LINUX_EPHEMERAL: &str = "/proc/sys/net/ipv4/ip_local_port_range";

/// No other workspace gets these ports while this value lives.
pub struct Ports {
    first: u16,
    /// This is `None` where flow may open no socket at all.
    _guard: Option<TcpSocket>,
}

/// Says who had some ports last. Only the process that holds them writes or removes their note.
#[derive(PartialEq, Serialize, Deserialize)]
struct Note {
    workspace: PathBuf,
    run: Option<PathBuf>,
}

impl Ports {
    /// Takes the ports of the workspace at that path, for the run in the folder `run` if any.
    pub fn take(workspace: &Path, run: Option<&Path>) -> Result<Self> {
        let own = Note {
            workspace: workspace.into(),
            run: run.map(Into::into),
        };
        let mut earlier = Note::all();
        earlier.retain(|(_, note)| note.workspace == workspace);

        // These ports may well be in use, by a server that an earlier step of the run started.
        let mut of_this_run = earlier
            .iter()
            .filter(|(_, note)| run.is_some() && *note == own);
        if let Some(ports) = of_this_run.find_map(|(first, _)| Self::hold(*first)) {
            return Ok(ports);
        }

        let candidates = candidates(workspace);
        let unused = |first: u16| Self::hold(first).filter(Self::are_unused);
        let is_unclaimed =
            |ports: &Self| Note::read(ports.first).is_none_or(|note| note.workspace == workspace);
        let preferred = earlier.iter().map(|(first, _)| *first);
        let ports = preferred
            .chain(candidates.iter().copied())
            .filter_map(unused)
            .find(is_unclaimed)
            // Once all ports have been given out, a workspace in which nothing runs loses its own.
            .or_else(|| candidates.iter().copied().find_map(unused))
            .with_context(|| {
                format!(
                    "no {COUNT} ports in a row are free from {LOWEST} up, so there is no \
                     FLOW_PORT for {}; end some servers or runs",
                    workspace.display()
                )
            })?;
        // Without a note, the ports are still this workspace's alone until the process ends.
        _ = own.write(ports.first);
        Ok(ports)
    }

    /// The name and the value of the variable that tells programs of the ports.
    pub fn variable(&self) -> (String, String) {
        ("FLOW_PORT".into(), self.first.to_string())
    }

    /// Gives `None` if another workspace holds the ports.
    fn hold(first: u16) -> Option<Self> {
        let guard = bind(Ipv4Addr::LOCALHOST.into(), first.checked_add(COUNT)?);
        (!is_in_use(&guard)).then(|| Self {
            first,
            _guard: guard.ok(),
        })
    }

    fn are_unused(&self) -> bool {
        (self.first..self.first + COUNT).all(|port| {
            !is_in_use(&bind(Ipv4Addr::UNSPECIFIED.into(), port))
                && !is_in_use(&bind(Ipv6Addr::UNSPECIFIED.into(), port))
                && !is_in_use(&UdpSocket::bind((Ipv4Addr::LOCALHOST, port)))
        })
    }
}

impl Note {
    fn folder() -> Result<PathBuf> {
        Ok(state_folder()?.join("ports"))
    }

    fn file(first: u16) -> Result<PathBuf> {
        Ok(Self::folder()?.join(first.to_string()))
    }

    /// A note that cannot be read counts as none, and so does one whose workspace is gone.
    fn read(first: u16) -> Option<Self> {
        let text = read_plain(&Self::file(first).ok()?).ok()?;
        let note: Self = serde_json::from_str(&text).ok()?;
        note.workspace.exists().then_some(note)
    }

    fn write(&self, first: u16) -> Result<()> {
        fs::create_dir_all(Self::folder()?)?;
        Ok(fs::write(Self::file(first)?, serde_json::to_vec(self)?)?)
    }

    /// Gives each note with its first port, and removes those that count as none.
    fn all() -> Vec<(u16, Self)> {
        let files = Self::folder().map_or(Vec::new(), |folder| paths_in(&folder));
        let read = |file: PathBuf| {
            let first = file.file_name()?.to_str()?.parse().ok()?;
            let note = Self::read(first);
            if note.is_none()
                && let Some(_held) = Ports::hold(first)
                && Self::read(first).is_none()
            {
                _ = fs::remove_file(file);
            }
            Some((first, note?))
        };
        files.into_iter().filter_map(read).collect()
    }
}

/// Lists the first ports that a workspace may get. Each workspace starts at another place in the
/// list, so that users, who do not see each other's notes, seldom want the same ports.
fn candidates(workspace: &Path) -> Vec<u16> {
    let all = (LOWEST..=u16::MAX - COUNT).step_by(usize::from(COUNT) + 1);
    let ephemeral = ephemeral_ports().unwrap_or(USUAL_EPHEMERAL);
    let is_outside = |first: &u16| first + COUNT < *ephemeral.start() || first > ephemeral.end();
    let mut candidates: Vec<u16> = all.clone().filter(is_outside).collect();
    // Some servers are set up to give any port to an outgoing connection.
    if candidates.is_empty() {
        candidates = all.collect();
    }
    let mut hasher = DefaultHasher::new();
    workspace.hash(&mut hasher);
    let start = hasher.finish() as usize % candidates.len();
    candidates.rotate_left(start);
    candidates
}

fn ephemeral_ports() -> Option<RangeInclusive<u16>> {
    let text = fs::read_to_string(LINUX_EPHEMERAL).ok()?;
    let mut ends = text.split_whitespace().map(str::parse);
    Some(ends.next()?.ok()?..=ends.next()?.ok()?)
}

/// The standard library's listener would accept connections, and share its port with some others.
fn bind(address: IpAddr, port: u16) -> io::Result<TcpSocket> {
    let socket = match address {
        IpAddr::V4(_) => TcpSocket::new_v4()?,
        IpAddr::V6(_) => TcpSocket::new_v6()?,
    };
    socket.bind((address, port).into())?;
    Ok(socket)
}

/// Any other error, as on a machine without IPv6, says nothing about the port.
fn is_in_use<T>(bound: &io::Result<T>) -> bool {
    matches!(bound, Err(error) if error.kind() == ErrorKind::AddrInUse)
}
