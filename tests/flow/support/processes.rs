//! Looks at processes, and never signals one.

use std::path::Path;
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

pub fn is_alive(pid: u32) -> bool {
    live(&look(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])))
        .next()
        .is_some()
}

pub fn descendants(ancestor: u32) -> Vec<u32> {
    let system = look(ProcessesToUpdate::All);
    let descends = |process: &&Process| {
        std::iter::successors(process.parent(), |&pid| system.process(pid)?.parent())
            .any(|pid| pid.as_u32() == ancestor)
    };
    live(&system)
        .filter(descends)
        .map(|process| process.pid().as_u32())
        .collect()
}

pub fn working_in(folder: &Path) -> Vec<(u32, String)> {
    live(&look(ProcessesToUpdate::All))
        .filter(|process| process.cwd().is_some_and(|cwd| cwd.starts_with(folder)))
        .map(|process| {
            (
                process.pid().as_u32(),
                process.name().to_string_lossy().into_owned(),
            )
        })
        .collect()
}

fn look(processes: ProcessesToUpdate) -> System {
    let mut system = System::new().unwrap();
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(processes, true, details);
    system
}

/// In a container, an orphan may stay a zombie for ever.
fn live(system: &System) -> impl Iterator<Item = &Process> {
    system
        .processes()
        .values()
        .filter(|process| process.status() != ProcessStatus::Zombie)
}
