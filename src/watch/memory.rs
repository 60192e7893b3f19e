//! The file in which a checkout's watcher keeps its tickets, and what it has read from the forge.

use super::sight::{IssueSight, PullSight};
use super::ticket::Ticket;
use crate::disk;
use crate::folder::digest;
use crate::forge::{Listed, Place};
use crate::model::state_folder;
use crate::text::hex;
use anyhow::{Context, Result, anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const FILE: &str = "memory.json";
/// A forge's times are in whole seconds, so a second change in that second shows in no list.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);
/// The forge's clock is trusted to be this close to the machine's.
const MOST_SKEW: SignedDuration = SignedDuration::from_mins(10);

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    format: u32,
    /// It tells this checkout's claims from all others.
    pub id: String,
    pub tickets: BTreeMap<u64, Ticket>,
    pub issues: BTreeMap<u64, (Reading, IssueSight)>,
    pub pulls: BTreeMap<u64, (Reading, PullSight)>,
    /// How many places a look skips at first, so that lasting faults starve no other ticket.
    #[serde(default)]
    pub rotation: usize,
    /// The runs that a watcher has started without this file, and when each was last at work.
    #[serde(default)]
    pub unaccounted: BTreeMap<String, Timestamp>,
    /// What the file holds.
    #[serde(skip)]
    saved: Vec<u8>,
}

/// Says whether an issue or a pull request must be read again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Reading {
    fingerprint: String,
    first_seen: Timestamp,
    is_settled: bool,
}

impl Reading {
    /// Notes a reading that begins `now`, after the one `before`.
    pub fn new(listed: Option<&Listed>, before: Option<&Self>, now: Timestamp) -> Self {
        let Some(Listed {
            fingerprint,
            updated,
        }) = listed
        else {
            return Self::default();
        };
        let same = before.filter(|it| it.fingerprint == *fingerprint);
        let first_seen = same.map_or(now, |it| it.first_seen);
        let is_old = updated.is_some_and(|it| now.duration_since(it) > MOST_SKEW);
        Self {
            fingerprint: fingerprint.clone(),
            first_seen,
            is_settled: is_old || now.duration_since(first_seen) > SETTLING,
        }
    }

    pub fn holds_for(&self, listed: Option<&Listed>) -> bool {
        self.is_settled && listed.is_some_and(|it| it.fingerprint == self.fingerprint)
    }
}

impl Memory {
    /// Gives the watcher's folder. It is outside the checkout, so that `git clean` resets no limit.
    pub fn folder(root: &Path) -> Result<PathBuf> {
        Ok(state_folder()?
            .join("watch")
            .join(digest(root.as_os_str().as_bytes())))
    }

    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let read = || match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let mut id = [0; 16];
                getrandom::fill(&mut id).map_err(|error| anyhow!("{error}"))?;
                Ok(Self {
                    format: FORMAT,
                    id: hex(&id),
                    ..Self::default()
                })
            }
            saved => {
                let saved = saved?;
                let memory: Self = serde_json::from_slice(&saved)?;
                ensure!(memory.format <= FORMAT, "a newer flow has written it");
                Ok(Self { saved, ..memory })
            }
        };
        read().with_context(|| {
            format!(
                "flow cannot tell what it has spent; mend {}, or remove it and wait until its runs are 24 hours old",
                path.display()
            )
        })
    }

    /// Whether there is no file yet.
    pub fn is_new(&self) -> bool {
        self.saved.is_empty()
    }

    /// Replaces the file in one step, if anything has changed.
    pub fn save(&mut self, folder: &Path) -> Result<()> {
        let content = serde_json::to_vec(self)?;
        if content != self.saved {
            disk::make_folder(folder)?;
            let write = || {
                let mut file = tempfile::NamedTempFile::new_in(folder)?;
                file.write_all(&content)?;
                file.as_file().sync_all()?;
                anyhow::Ok(file.persist(folder.join(FILE))?)
            };
            write().with_context(|| format!("cannot write in {}", folder.display()))?;
            self.saved = content;
        }
        Ok(())
    }

    /// Has the next look read a conversation again.
    pub fn doubt(&mut self, place: Place) {
        let reading = match place {
            Place::Issue(number) => self.issues.get_mut(&number).map(|it| &mut it.0),
            Place::Pull(number) => self.pulls.get_mut(&number).map(|it| &mut it.0),
        };
        if let Some(reading) = reading {
            reading.is_settled = false;
        }
    }

    /// Forgets what is neither labelled nor open, and no longer counts against a limit.
    pub fn prune(&mut self, listed: &BTreeMap<Place, Listed>, now: Timestamp) {
        let is_listed = |number: &u64| listed.contains_key(&Place::Issue(*number));
        self.tickets.retain(|number, ticket| {
            is_listed(number)
                || ticket.is_open()
                || ticket.jobs.iter().any(|job| job.is_recent(now))
        });
        let tickets = &self.tickets;
        self.issues
            .retain(|number, _| is_listed(number) || tickets.contains_key(number));
        self.pulls
            .retain(|&number, _| tickets.values().any(|it| it.open_pull() == Some(number)));
    }
}
