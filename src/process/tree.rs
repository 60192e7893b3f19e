//! Questions about the system's process table.

use rustix::process::Signal;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::time::{Duration, Instant};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Marks every process that flow starts, so that it can be found after its supervisor was killed.
/// The value is `OWNER:NUMBER`.
pub const MARK: &str = "FLOW_SUPERVISOR";

const PATIENCE: Duration = Duration::from_secs(5);

pub fn signal_descendants(signal: Signal) {
    let Some(system) = scan(UpdateKind::Never) else { return };
    let own = Pid::from_u32(std::process::id());
    for pid in with_descendants(&system, vec![own]) {
        if pid != own {
            send(pid, signal);
        }
    }
}

/// Kills the processes whose mark passes `is_ours`, with their sessions' other members and their
/// descendants, which may have cleared their environment. Gives the ids of any that would not die.
pub fn end_marked(is_ours: impl Fn(&str) -> bool) -> Vec<u32> {
    let started = Instant::now();
    loop {
        let Some(system) = scan(UpdateKind::Always) else { return Vec::new() };
        let alive = || system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
        let marked: Vec<&Process> = alive().filter(|process| mark(process).is_some_and(&is_ours)).collect();
        let mut sessions: HashSet<Pid> = marked.iter().filter_map(|process| process.session_id()).collect();
        // flow's own git commands carry the mark but share the terminal's session, whose leader does not.
        sessions.retain(|&leader| match system.process(leader) {
            Some(leader) => mark(leader).is_some_and(&is_ours),
            None => marked.iter().any(|process| process.session_id() == Some(leader) && is_supervised(process)),
        });
        let members = alive().filter(|process| process.session_id().is_some_and(|id| sessions.contains(&id)));
        let roots = marked.iter().copied().chain(members).map(Process::pid).collect();
        let mut survivors = with_descendants(&system, roots);
        survivors.retain(|&pid| system.process(pid).is_some_and(|process| process.status() != ProcessStatus::Zombie));
        if survivors.is_empty() || started.elapsed() > PATIENCE {
            return survivors.into_iter().map(Pid::as_u32).collect();
        }
        for pid in survivors {
            send(pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_any_marked(is_ours: impl Fn(&str) -> bool) -> bool {
    scan(UpdateKind::Always)
        .is_some_and(|system| system.processes().values().any(|process| mark(process).is_some_and(&is_ours)))
}

/// Whether this process, or one that it descends from, has a mark that passes `is_ours`.
pub fn descends_from_marked(is_ours: impl Fn(&str) -> bool) -> bool {
    let Ok(mut system) = System::new() else { return false };
    let mut next = Some(Pid::from_u32(std::process::id()));
    while let Some(pid) = next {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, details(UpdateKind::Always));
        let Some(process) = system.process(pid) else { break };
        if mark(process).is_some_and(&is_ours) {
            return true;
        }
        next = process.parent();
    }
    false
}

/// The mark of a process that flow runs itself, with no supervisor.
pub fn unsupervised_mark(owner: &str) -> String {
    format!("{owner}:")
}

pub fn is_mark_of(owner: &str, mark: &str) -> bool {
    mark.rsplit_once(':').is_some_and(|(marked, _)| marked == owner)
}

fn is_supervised(process: &Process) -> bool {
    mark(process).is_some_and(|mark| !mark.ends_with(':'))
}

fn mark(process: &Process) -> Option<&str> {
    let mut variables = process.environ().iter().map(OsString::as_os_str);
    variables.find_map(|variable| variable.to_str()?.strip_prefix(MARK)?.strip_prefix('='))
}

fn details(environment: UpdateKind) -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks().with_environ(environment)
}

fn scan(environment: UpdateKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details(environment));
    Some(system)
}

fn with_descendants(system: &System, mut pending: Vec<Pid>) -> HashSet<Pid> {
    let mut children: HashMap<Pid, Vec<Pid>> = HashMap::new();
    for process in system.processes().values() {
        if let Some(parent) = process.parent() {
            children.entry(parent).or_default().push(process.pid());
        }
    }
    let mut found = HashSet::new();
    while let Some(pid) = pending.pop() {
        found.insert(pid);
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
    found
}

fn send(pid: Pid, signal: Signal) {
    if let Some(pid) = i32::try_from(pid.as_u32()).ok().and_then(rustix::process::Pid::from_raw) {
        // It may have exited since the scan.
        _ = rustix::process::kill_process(pid, signal);
    }
}
