//! What must hold of `finally` steps, worked out from the journal and the specs.

use super::rules::{Verdict, broken, is_closed_gate, upstream};
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Halt, Kind, Record, RunStatus};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct FinallyRules {
    /// The steps that have ever started.
    started: BTreeSet<Step>,
    /// For each `finally` step, the needs that have started since it last had its turn.
    standing: BTreeSet<(Step, Step)>,
    /// The commands that had ended when a `finally` step took their work down.
    taken_down: BTreeSet<Step>,
    is_closing: bool,
    interrupts: u32,
}

impl FinallyRules {
    /// `state` is the one just before `event`.
    pub fn check(&mut self, state: &State, journal: &[Record], event: &Event) -> Verdict {
        match event {
            Event::Opened(_) => {
                self.is_closing = false;
                self.interrupts = 0;
            }
            Event::Halted {
                reason: Halt::Interrupted,
            } => self.interrupts += 1,
            Event::Closing { status } => {
                broken("a pause is no end", *status == RunStatus::Paused)?;
                self.is_closing = true;
            }
            Event::Started { step, .. } | Event::Expanded { step, .. } => {
                let step = state.find(step).ok_or("the step does not exist")?;
                let is_attempt = matches!(event, Event::Started { .. });
                if state[step].spec.finally {
                    self.check_finally(state, journal, step)?;
                    self.take_down(state, step);
                } else if is_attempt {
                    self.check_other(state, step)?;
                }
                self.note_start(state, step);
            }
            // A step that a reload turns into a command has not started as one.
            Event::Planned { steps, .. } => {
                let keeps_kind = |step: Step| {
                    let mut new = steps.iter().filter(|spec| spec.id == state[step].id());
                    new.all(|spec| spec.kind == state[step].spec.kind)
                };
                self.standing.retain(|&(_, need)| keeps_kind(need));
            }
            Event::Skipped { step, .. } | Event::Refused { step, .. } => {
                let step = state.find(step).ok_or("the step does not exist")?;
                self.standing.retain(|&(finally, _)| finally != step);
                self.taken_down.remove(&step);
            }
            Event::Finished { status } if *status != RunStatus::Paused && self.interrupts < 2 => {
                self.check_end(state, journal)?
            }
            _ => {}
        }
        Ok(())
    }

    fn check_finally(&self, state: &State, journal: &[Record], step: Step) -> Verdict {
        broken("the run is not ending", !self.is_closing)?;
        broken("a second Ctrl-C has come", self.interrupts > 1)?;
        broken("another step is at work", state.live().next().is_some())?;
        broken(
            "a gate has not been passed",
            is_behind_gate(state, journal, step),
        )?;
        let is_unstarted = |need: &Step| {
            let node = &state[*need];
            !self.started.contains(need) && !node.phase.is_settled() && !node.spec.finally
        };
        broken(
            "a need has not started",
            state[step].needs.iter().any(is_unstarted),
        )?;
        let is_still_to_run = |need: &Step| {
            state[*need].spec.finally
                && matches!(state[*need].phase, Phase::Due | Phase::Sleeping { .. })
        };
        broken(
            "it is out of order",
            state[step].needs.iter().any(is_still_to_run),
        )
    }

    fn check_other(&self, state: &State, step: Step) -> Verdict {
        broken("the run is ending", self.is_closing)?;
        let is_missing = |need: Step| {
            self.taken_down.contains(&need)
                && state[need].spec.kind == Kind::Command
                && state[need].phase == Phase::Done
        };
        broken(
            "a command that it needs has not been redone",
            upstream(state, step).into_iter().any(is_missing),
        )
    }

    fn check_end(&self, state: &State, journal: &[Record]) -> Verdict {
        let is_owed = |step: Step| {
            let node = &state[step];
            let is_standing = |need: &Step| {
                state[*need].spec.kind == Kind::Command
                    && !state[*need].spec.finally
                    && self.standing.contains(&(step, *need))
            };
            matches!(node.phase, Phase::Pending | Phase::Due)
                && !node.needs.is_empty()
                && node.needs.iter().all(is_standing)
                && !upstream(state, step)
                    .iter()
                    .any(|&need| state[need].spec.gated && !state[need].phase.is_settled())
                && !is_behind_gate(state, journal, step)
        };
        broken(
            "a `finally` step has not run",
            state.finally.steps().any(is_owed),
        )
    }

    fn note_start(&mut self, state: &State, step: Step) {
        self.started.insert(step);
        self.taken_down.remove(&step);
        let pairs = state.finally.steps().map(|finally| (finally, step));
        self.standing.extend(pairs);
    }

    fn take_down(&mut self, state: &State, step: Step) {
        self.standing.retain(|&(finally, _)| finally != step);
        let is_ended_command = |need: &&Step| {
            let node = &state[**need];
            node.spec.kind == Kind::Command && !node.spec.finally && node.phase == Phase::Done
        };
        self.taken_down
            .extend(state[step].needs.iter().filter(is_ended_command));
    }
}

fn is_behind_gate(state: &State, journal: &[Record], step: Step) -> bool {
    let before = state.with_descendants(upstream(state, step));
    before
        .into_iter()
        .any(|gate| is_closed_gate(state, journal, gate))
}
