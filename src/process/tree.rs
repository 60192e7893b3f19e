//! Finds and signals processes through the system's process table.

use super::Mark;
use rustix::process::Signal;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

const KILL_TIMEOUT: Duration = Duration::from_secs(5);

pub fn signal_descendants(signal: Signal) {
    let Some(system) = scan(UpdateKind::Never) else {
        return;
    };
    let own = Pid::from_u32(std::process::id());
    for pid in with_descendants(&system, vec![own]) {
        if pid != own {
            send(pid, signal);
        }
    }
}

/// Kills the processes with that mark, with their sessions' other members and their descendants,
/// which may have lost it. Gives the ids of any that would not die.
pub fn end_marked(mark: Mark) -> Vec<u32> {
    let started = Instant::now();
    while let Some(system) = scan(UpdateKind::Always) {
        let survivors = survivors(&system, mark);
        if survivors.is_empty() || started.elapsed() > KILL_TIMEOUT {
            return survivors.into_iter().map(Pid::as_u32).collect();
        }
        for pid in survivors {
            send(pid, Signal::KILL);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Vec::new()
}

fn survivors(system: &System, mark: Mark) -> HashSet<Pid> {
    let processes = system.processes().values();
    let alive: Vec<&Process> = processes.filter(|process| is_alive(process)).collect();
    let mut marked = alive.clone();
    marked.retain(|process| mark.is_on(process));

    // flow's own git commands carry the mark, but are in the terminal's session, which must live.
    // So a session only counts if its leader is marked, or is gone and was a supervisor.
    let counts = |session: &Pid| match system.process(*session) {
        Some(leader) if is_alive(leader) => mark.is_on(leader),
        _ => marked
            .iter()
            .any(|process| process.session_id() == Some(*session) && is_supervised(process)),
    };
    let sessions = marked.iter().filter_map(|process| process.session_id());
    let sessions: HashSet<Pid> = sessions.filter(counts).collect();

    let mut roots: Vec<Pid> = marked.iter().map(|process| process.pid()).collect();
    for process in alive {
        if let Some(session) = process.session_id()
            && sessions.contains(&session)
        {
            roots.push(process.pid());
        }
    }
    let mut survivors = with_descendants(system, roots);
    survivors.retain(|&pid| system.process(pid).is_some_and(is_alive));
    survivors
}

pub fn is_any_marked(mark: Mark) -> bool {
    scan(UpdateKind::Always).is_some_and(|system| {
        let mut processes = system.processes().values();
        processes.any(|process| is_alive(process) && mark.is_on(process))
    })
}

/// Whether a process of `program` that had started by `moment` still works in one of `folders`. In
/// doubt, one does.
pub fn has_worked_since(program: &str, folders: &[&Path], moment: SystemTime) -> bool {
    let (Ok(mut system), Ok(moment)) =
        (System::new(), moment.duration_since(SystemTime::UNIX_EPOCH))
    else {
        return true;
    };
    let details = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let folders: Vec<_> = folders.iter().flat_map(std::fs::canonicalize).collect();
    let is_inside = |dir: &Path| folders.iter().any(|folder| dir.starts_with(folder));
    system.processes().values().any(|process| {
        // The system gives the time of a start in whole seconds.
        is_alive(process)
            && process.name() == program
            && process.start_time() <= moment.as_secs() + 1
            && process.cwd().is_some_and(is_inside)
    })
}

/// Whether this process, or one that it descends from, has that mark.
pub fn descends_from_marked(mark: Mark) -> bool {
    let Ok(mut system) = System::new() else {
        return false;
    };
    let mut next = Some(Pid::from_u32(std::process::id()));
    while let Some(pid) = next {
        let only = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only, false, details(UpdateKind::Always));
        let Some(process) = system.process(pid) else {
            break;
        };
        if mark.is_on(process) {
            return true;
        }
        next = process.parent();
    }
    false
}

/// The mark of a process that flow runs itself, with no supervisor.
pub fn unsupervised_mark(owner: &str) -> String {
    Mark::of(owner).to_string()
}

/// Has the system end the command's process when flow is gone, with a signal that lets git remove
/// its lock files. The thread that starts it must wait for it.
pub fn end_with_flow(command: &mut std::process::Command) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{getpid, getppid, set_parent_process_death_signal};
        let flow = getpid();
        let ask = move || {
            set_parent_process_death_signal(Some(Signal::TERM))?;
            // flow may have died before that.
            if getppid() == Some(flow) {
                Ok(())
            } else {
                Err(rustix::io::Errno::SRCH.into())
            }
        };
        // SAFETY: it only makes two system calls, and allocates nothing.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask) };
    }
    #[cfg(not(target_os = "linux"))]
    let _unchanged = command;
}

fn is_alive(process: &Process) -> bool {
    process.status() != ProcessStatus::Zombie
}

fn is_supervised(process: &Process) -> bool {
    Mark::in_environment(process).is_some_and(|mark| mark.supervisor.is_some())
}

fn details(environment: UpdateKind) -> ProcessRefreshKind {
    ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(environment)
}

/// Reads the process table. That only fails on a system that flow does not run on.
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
    let raw = i32::try_from(pid.as_u32()).ok();
    if let Some(pid) = raw.and_then(rustix::process::Pid::from_raw) {
        // It may have exited since the scan.
        _ = rustix::process::kill_process(pid, signal);
    }
}
