//! Keeps agents from exhausting the machine.

use crate::engine::{Phase, State};
use crate::model::{Event, MEMORY_GATE, Mode, Question, RunLimits};
use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// Gives the available memory in bytes, within the container's limit, if the system reports it.
pub fn available() -> Option<u64> {
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    // The cgroup's own free figure counts the page cache as used.
    let in_container = system
        .process(own)
        .and_then(sysinfo::Process::cgroup_limits)
        .map(|limits| limits.total_memory.saturating_sub(limits.rss));
    Some(on_machine(&system).min(in_container.unwrap_or(u64::MAX)))
}

fn on_machine(system: &System) -> u64 {
    if cfg!(target_os = "macos") {
        // On macOS, sysinfo's "available" includes the pages that programs are using. Its "used" is
        // the programs' own, the wired and the compressed pages, and leaves out the file cache.
        system.total_memory().saturating_sub(system.used_memory())
    } else {
        system.available_memory()
    }
}

/// Gives the events that a shortage of memory calls for before an agent starts.
pub(super) fn events(state: &State) -> Vec<Event> {
    let limits = &state.settings.limits;
    let is_approved = state
        .find(MEMORY_GATE)
        .is_some_and(|gate| state[gate].phase == Phase::Done);
    if is_approved || limits.safe_below.max(limits.abort_below) == 0 {
        return Vec::new();
    }
    available()
        .map(|available| reaction(available, limits, state.settings.mode))
        .unwrap_or_default()
}

/// Gives the events that are called for when `available` bytes of memory are free.
fn reaction(available: u64, limits: &RunLimits, mode: Mode) -> Vec<Event> {
    let shortage = format!(
        "only {} of memory is free, below the limit of {}",
        ByteSize(available),
        ByteSize(limits.abort_below)
    );
    let safe = Event::ModeChanged { mode: Mode::Safe };
    match mode {
        Mode::Normal if available < limits.abort_below => {
            vec![Event::Warned { message: shortage }, safe]
        }
        Mode::Normal if available < limits.safe_below => vec![safe],
        Mode::Safe if available < limits.abort_below => {
            let question = Question::approval(format!("Go on, though {shortage}?"));
            vec![Event::Asked {
                step: MEMORY_GATE.into(),
                question,
            }]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn less_memory_means_safe_mode_and_then_a_gate() {
        let limits = RunLimits {
            safe_below: 400,
            abort_below: 200,
            ..RunLimits::default()
        };
        assert!(reaction(400, &limits, Mode::Normal).is_empty());
        assert!(matches!(
            reaction(399, &limits, Mode::Normal)[..],
            [Event::ModeChanged { mode: Mode::Safe }]
        ));
        assert!(reaction(200, &limits, Mode::Safe).is_empty());
        assert!(matches!(
            reaction(199, &limits, Mode::Normal)[..],
            [Event::Warned { .. }, Event::ModeChanged { .. }]
        ));
        assert!(matches!(
            &reaction(199, &limits, Mode::Safe)[..],
            [Event::Asked { step, .. }] if step == MEMORY_GATE
        ));
    }
}
