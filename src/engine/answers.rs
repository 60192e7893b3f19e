//! What follows from a person's answer to a gate or to a failure.

use super::{Feedback, Phase, State, Step};
use crate::model::{Halt, Kind, MEMORY_GATE, choice};

impl State {
    pub(super) fn answer(&mut self, step: Step, picked: &str, note: Option<String>) {
        if self[step].failure.is_some() {
            return self.answer_failure(step, picked, note);
        }
        if self[step].spec.pick.is_some() {
            return self.answer_pick(step, picked, note);
        }
        if self[step].spec.kind != Kind::Gate {
            return self.answer_branch(step, picked);
        }
        if let Some(target) = self
            .revise_target(step)
            .filter(|_| picked == choice::REVISE)
        {
            let feedback = Feedback {
                note,
                misses: Vec::new(),
            };
            return self.redo(target, feedback, true);
        }
        let detail = self[step].detail_mut();
        detail.choice = Some(picked.into());
        detail.note = note;
        if picked != choice::STOP {
            return self.settle(step, Phase::Done);
        }
        self.halt.get_or_insert(Halt::Stopped);
        // A gate that was not passed asks again if the run is resumed.
        let phase = if self[step].id() == MEMORY_GATE {
            Phase::Retired
        } else {
            Phase::Due
        };
        self.set_phase(step, phase);
    }

    fn answer_failure(&mut self, step: Step, picked: &str, note: Option<String>) {
        match picked {
            choice::SKIP => self.settle(step, Phase::Skipped("skipped after it failed".into())),
            choice::KEEP => {
                self[step].failure = None;
                self.accept(step);
            }
            choice::RETRY if note.is_none() && self[step].detail().is_hindered => {
                self[step].failure = None;
                self.accept(step);
            }
            choice::RETRY if self.is_last_check(step) => {
                self[step].failure = None;
                self.set_phase(step, Phase::Queued);
            }
            choice::RETRY => self.retry(step, note),
            _ => {
                self.abort(step);
                self.set_phase(step, Phase::Blocked);
            }
        }
    }

    fn retry(&mut self, step: Step, note: Option<String>) {
        // An answer that is still to be judged would keep the note from the agent.
        if note.is_some() {
            self[step].detail_mut().unjudged = false;
        }
        // A note is for the agents inside. Without one, their work is only checked again.
        if note.is_some() && self[step].spec.kind == Kind::Playbook {
            self.retire_children(step);
        }
        // A contest is held again, unless only its pick has failed.
        let is_contest = self[step].spec.pick.is_some();
        if is_contest && self.finalists(step).is_empty() {
            self.retire_children(step);
        }
        self.start_fallbacks_over(step);
        let node = &mut self[step];
        let miss = node
            .miss()
            .filter(|_| !node.attempts.is_empty() && !is_contest);
        let earlier = node.detail_mut().feedback.take().unwrap_or_default();
        // A workspace that was not ready is nothing to tell the agent of.
        let misses = if node.detail().is_unspent {
            earlier.misses
        } else {
            miss.into_iter().collect()
        };
        let feedback = Feedback {
            note: note.or(earlier.note),
            misses,
        };
        node.detail_mut().feedback =
            Some(feedback).filter(|feedback| *feedback != Feedback::default());
        node.failure = None;
        node.reworks = 0;
        node.retries = 0;
        if let Some(parent) = self[step]
            .parent
            .filter(|&parent| self[parent].spec.kind == Kind::FanOut)
        {
            self[parent].reworks = 0;
        }
        // Preparing it again picks up another provider, model or limit.
        let phase = if self[step].detail().expanded && !is_contest {
            Phase::Queued
        } else if self[step].spec.finally {
            Phase::Pending
        } else {
            Phase::Due
        };
        self.set_phase(step, phase);
    }
}
