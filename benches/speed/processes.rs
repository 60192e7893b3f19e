//! What a flow and its supervisors use, as /proc tells it.

use std::path::{Path, PathBuf};

/// The folder under /proc of flow, then of each of its supervisors.
pub struct Processes(Vec<PathBuf>);

impl Processes {
    pub fn of(flow: u32) -> Self {
        let children = all().filter(|process| field(process, "PPid") == Some(flow.into()));
        let own = PathBuf::from(format!("/proc/{flow}"));
        Self([own].into_iter().chain(children).collect())
    }

    /// Of a program and all that it has started, however deep.
    pub fn tree(root: u32) -> Self {
        let mut found = Self::of(root).0;
        for child in found.split_off(1) {
            let id = field(&child, "Pid").and_then(|id| id.try_into().ok());
            found.extend(id.map(Self::tree).into_iter().flat_map(|tree| tree.0));
        }
        Self(found)
    }

    /// Of the one detached run that was started in `folder`.
    pub fn detached_in(folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap();
        let is_it = |process: &PathBuf| {
            let words = std::fs::read(process.join("cmdline")).unwrap_or_default();
            let cwd = process.join("cwd").read_link();
            words == b"flow\0--detached\0" && cwd.is_ok_and(|cwd| cwd == folder)
        };
        let flow = all().find(is_it).expect("no detached run is live");
        Self::of(field(&flow, "Pid").unwrap().try_into().unwrap())
    }

    /// flow's peak resident megabytes, and what its supervisors do not share with it.
    pub fn megabytes(&self) -> f64 {
        let processes = self.0.iter().zip(0..);
        let sizes = processes
            .map(|(process, at)| field(process, if at == 0 { "VmHWM" } else { "RssAnon" }));
        sizes.flatten().sum::<u64>() as f64 * 1024.0 / 1e6
    }

    pub fn cpu_nanoseconds(&self) -> u64 {
        let threads_of = |process: &PathBuf| {
            process
                .join("task")
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
        };
        let time_of = |thread: std::fs::DirEntry| {
            let times = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            times.split(' ').next()?.parse::<u64>().ok()
        };
        self.0.iter().flat_map(threads_of).filter_map(time_of).sum()
    }
}

fn all() -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.map(|entry| entry.path())
}

fn field(process: &Path, name: &str) -> Option<u64> {
    let status = std::fs::read_to_string(process.join("status")).ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(name))?
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()
}
