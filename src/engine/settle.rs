//! What follows from an outcome: done, rework, revise, retry or fail.

use super::{Feedback, Miss, Phase, State, Step, StepState};
use crate::model::{Failure, Idle, Kind, Outcome, Session};
use jiff::{SignedDuration, Timestamp};

const FIRST_AGENT_BACKOFF: SignedDuration = SignedDuration::from_secs(2);
const FIRST_COMMAND_BACKOFF: SignedDuration = SignedDuration::from_millis(250);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_secs(120);

impl State {
    pub(super) fn conclude(&mut self, step: Step, outcome: &Outcome, at: Timestamp) {
        // An answer whose judge met a transient fault is still worth judging.
        let is_judged = match outcome {
            Outcome::Passed | Outcome::Missed { .. } => true,
            Outcome::Failed(failure) => failure.fallback.is_none(),
            _ => false,
        };
        if is_judged {
            self[step].tidy(|detail| {
                detail.unjudged = false;
                detail.offences.clear();
            });
        }
        let node = &self[step];
        match outcome {
            Outcome::Interrupted => self.set_phase(step, Phase::Queued),
            Outcome::Passed if node.is_open_contest() => self.end_judging(step),
            Outcome::Passed => self.accept(step),
            Outcome::Missed { failure, own } => {
                self.note_miss(step);
                self.miss(step, failure.clone(), *own);
            }
            Outcome::Unready(failure) => {
                let detail = self[step].detail_mut();
                detail.is_unspent = !detail.unjudged;
                if self.halt.is_some() {
                    self.set_phase(step, Phase::Queued)
                } else {
                    self.fail(step, failure.clone())
                }
            }
            Outcome::Quota { failure, until } => {
                if !self.fall_back(step, failure, Some(*until)) {
                    let until = self.earliest_reset(step, *until);
                    self.sleep(step, until, true);
                }
            }
            Outcome::Fault(_) if node.retries < node.terms().retries => self.back_off(step, at),
            Outcome::Fault(failure) | Outcome::Failed(failure) if failure.fallback.is_some() => {
                self.fall_back(step, failure, None);
            }
            Outcome::Fault(failure) if node.spec.kind == Kind::Command => {
                self.miss(step, failure.clone(), false)
            }
            Outcome::Fault(failure) | Outcome::Failed(failure) => self.fail(step, failure.clone()),
        }
    }

    pub(super) fn succeed(&mut self, step: Step) {
        let node = &self[step];
        if node.terms().reuse
            && let (Some(role), Some(provider), Some(session)) =
                (&node.terms().role, node.provider(), &node.detail().session)
        {
            self.idle.push(Idle {
                role: role.clone(),
                provider: provider.clone(),
                session: session.clone(),
            });
        }
        if self[step].spec.kind != Kind::Agent || self[step].children.is_empty() {
            return self.settle(step, Phase::Done);
        }
        // Its dependents also wait for the tasks that it has added.
        self.set_phase(step, Phase::Open);
        for child in self[step].children.clone() {
            self.release(child);
        }
        self.close_if_complete(step);
    }

    pub(super) fn settle(&mut self, step: Step, phase: Phase) {
        if self[step].unsettled_children > 0 {
            self.skip_inside(step, &format!("{} did not end well", self[step].id()));
        }
        self.set_phase(step, phase);
        if let Some(parent) = self[step].parent {
            self.close_if_complete(parent);
        }
    }

    pub(super) fn close_if_complete(&mut self, group: Step) {
        let node = &self[group];
        let is_undecided = node.spec.pick.is_some() && self.winner(group).is_none();
        if node.phase != Phase::Open {
            return;
        }
        if node.unsettled_children > 0 {
            if is_undecided {
                self.close_entries(group);
            }
            return;
        }
        if let Some(failure) = node.detail().given_up.clone() {
            return self.fail(group, failure);
        }
        if let Some(failure) = self.given_up(group) {
            return self.settle(group, Phase::Skipped(failure.reason.clone()));
        }
        if node.spec.kind == Kind::Playbook {
            // Its own attempt gives its summary, its verdicts and its work to land.
            return self.set_phase(group, Phase::Queued);
        }
        let members = self
            .winner(group)
            .map_or_else(|| node.children.clone(), |winner| vec![winner]);
        let in_phase = |phase: Phase| {
            members
                .iter()
                .map(|&child| &self[child])
                .filter(move |child| child.phase == phase)
        };
        let misses: Vec<Miss> = in_phase(Phase::Missed)
            .filter_map(StepState::miss)
            .collect();
        let failed: Vec<&str> = in_phase(Phase::Tolerated).map(StepState::id).collect();
        match self.revise_target(group) {
            Some(target) if !misses.is_empty() => {
                self[group].reworks += 1;
                self.redo(target, Feedback { note: None, misses }, false);
            }
            _ if is_undecided => self.fail(group, Failure::new("none of its entrants can win")),
            _ if let Some(Phase::Skipped(reason)) =
                self.winner(group).map(|winner| &self[winner].phase) =>
            {
                self.settle(group, Phase::Skipped(format!("its winner was {reason}")))
            }
            _ if !failed.is_empty() => {
                let failed = failed.join(", ");
                let failure = Failure::new(format!("{failed} failed"));
                self[group].failure = Some(Box::new(failure));
                self.settle(group, Phase::Tolerated);
            }
            _ => self.settle(group, Phase::Done),
        }
    }

    /// The step that gets the work back from this one.
    pub fn revise_target(&self, step: Step) -> Option<Step> {
        let target = self.find(self[step].spec.revise.as_deref()?)?;
        (self[target].parent == self[step].parent).then_some(target)
    }

    fn miss(&mut self, step: Step, failure: Failure, own: bool) {
        self[step].failure = Some(Box::new(failure.clone()));
        let feedback = Feedback {
            note: None,
            misses: self[step].miss().into_iter().collect(),
        };
        let is_agent = self[step].spec.kind == Kind::Agent;
        let fan_out = self[step]
            .parent
            .filter(|&parent| self[parent].spec.kind == Kind::FanOut);
        let sender = fan_out.unwrap_or(step);
        let target = self.revise_target(sender).filter(|_| !(own && is_agent));
        let counter = if target.is_some() { sender } else { step };

        let can_be_mended = target.map_or(is_agent, |target| {
            !matches!(self[target].phase, Phase::Skipped(_))
        });
        if self[counter].reworks >= self[step].terms().rework || !can_be_mended {
            return self.fail(step, failure);
        }
        match target {
            Some(_) if fan_out.is_some() => {
                let reason = format!("{} missed its criteria", self[step].id());
                for dependent in self.downstream(self[step].dependents.clone()) {
                    self.set_phase(dependent, Phase::Skipped(reason.clone()));
                }
                self.settle(step, Phase::Missed);
            }
            Some(target) => {
                self[step].reworks += 1;
                self.redo(target, feedback, false);
            }
            None => {
                self[step].reworks += 1;
                self[step].detail_mut().feedback = Some(feedback);
                self.end_conversation_if_fresh(step);
                self.set_phase(step, Phase::Queued);
            }
        }
    }

    /// The step itself keeps its conversation. Those after it start afresh.
    pub(super) fn redo(&mut self, step: Step, feedback: Feedback, by_person: bool) {
        if let Some(winner) = self.winner(step) {
            return self.redo_winner(step, winner, feedback, by_person);
        }
        let session = self.take_conversation(step);
        self.reset(vec![step], by_person);
        let detail = self[step].detail_mut();
        detail.feedback = Some(feedback);
        detail.session = session;
    }

    /// The step's own, unless another step has carried on with it.
    pub(super) fn take_conversation(&mut self, step: Step) -> Option<Session> {
        let session = self[step].detail().session.clone();
        let handed_on = self[step].terms().reuse
            && !self
                .idle
                .iter()
                .any(|idle| Some(&idle.session) == session.as_ref());
        self.idle
            .retain(|idle| Some(&idle.session) != session.as_ref());
        session.filter(|_| !handed_on)
    }

    pub(super) fn end_conversation_if_fresh(&mut self, step: Step) {
        if self[step].starts_afresh() {
            self[step].detail_mut().session = None;
        }
    }

    fn skip_inside(&mut self, group: Step, reason: &str) {
        for step in self.with_descendants(self[group].children.clone()) {
            if !self[step].phase.is_settled() {
                self.set_phase(step, Phase::Skipped(reason.into()));
            }
        }
    }

    /// Has the step retried later, and each time three times later than the last.
    fn back_off(&mut self, step: Step, at: Timestamp) {
        let first = if self[step].asks_agents() {
            FIRST_AGENT_BACKOFF
        } else {
            FIRST_COMMAND_BACKOFF
        };
        let factor = 3_i32.saturating_pow(self[step].retries);
        let backoff = first.saturating_mul(factor).min(LONGEST_BACKOFF);
        self[step].retries += 1;
        self.sleep(step, at.checked_add(backoff).unwrap_or(at), false);
    }

    fn sleep(&mut self, step: Step, until: Timestamp, quota: bool) {
        self.set_phase(step, Phase::Sleeping { until, quota });
    }
}
