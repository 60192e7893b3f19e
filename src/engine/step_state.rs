//! One step of a run, and all that has happened to it.

use super::attempt_record::AttemptRecord;
use super::detail::Detail;
use super::{Miss, Phase, Spending, Step};
use crate::model::{
    Answer, Candidate, Change, Delta, Failure, Kind, Outcome, Remote, Ruling, Spec, Terms, Verdict,
};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepState {
    pub spec: Spec,
    pub phase: Phase,
    pub parent: Option<Step>,
    pub children: Vec<Step>,
    pub needs: Vec<Step>,
    pub(super) dependents: Vec<Step>,
    pub(super) unmet_needs: usize,
    pub(super) unsettled_children: usize,
    /// The length of the longest chain of steps that waits for this one.
    pub(super) priority: u32,

    pub attempts: Vec<AttemptRecord>,
    pub(super) reworks: u32,
    pub(super) retries: u32,
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
    pub failure: Option<Box<Failure>>,
    pub spending: Spending,
    /// Absent on most command steps, which keeps a run of many small.
    detail: Option<Box<Detail>>,
}

static NO_DETAIL: std::sync::LazyLock<Detail> = std::sync::LazyLock::new(Detail::default);

impl StepState {
    pub fn id(&self) -> &str {
        &self.spec.id
    }

    /// That of an instance among those of its fan-out. It is empty for any other step.
    pub fn item_id(&self) -> &str {
        self.spec.item.as_ref().map_or("", |item| &item.id)
    }

    /// Whether it is a contest that has its entrants.
    pub fn is_open_contest(&self) -> bool {
        self.spec.pick.is_some() && self.detail().expanded
    }

    pub fn terms(&self) -> &Terms {
        &self.spec.terms
    }

    pub fn detail(&self) -> &Detail {
        self.detail.as_deref().unwrap_or(&NO_DETAIL)
    }

    pub(super) fn detail_mut(&mut self) -> &mut Detail {
        self.detail.get_or_insert_default()
    }

    /// Changes the detail without making one.
    pub(super) fn tidy(&mut self, change: impl FnOnce(&mut Detail)) {
        if let Some(detail) = &mut self.detail {
            change(detail);
        }
    }

    pub fn attempt_count(&self) -> u32 {
        u32::try_from(self.attempts.len()).unwrap_or(u32::MAX)
    }

    /// The number of the attempt that would start now.
    pub fn next_attempt(&self) -> u32 {
        self.attempt_count() + u32::from(!self.repeats_attempt())
    }

    fn repeats_attempt(&self) -> bool {
        self.detail().unjudged || self.detail().is_unspent || self.uncollected().is_some()
    }

    /// Its latest attempt, if that has gone to a worker.
    pub fn remote(&self) -> Option<&Remote> {
        self.attempts.last()?.remote.as_deref()
    }

    /// The same, until the run hears how it has ended.
    pub fn uncollected(&self) -> Option<&Remote> {
        self.remote().filter(|remote| remote.is_open)
    }

    pub fn worker(&self) -> Option<&String> {
        self.remote()?.worker.as_ref()
    }

    /// Whether all that it has missed are checks that fail without the run's changes too.
    pub(super) fn may_be_kept(&self) -> bool {
        let has_missed = matches!(
            self.attempts.last().and_then(|last| last.ended.as_ref()),
            Some((_, Outcome::Missed { .. }))
        );
        let mut misses = self
            .verdicts
            .iter()
            .filter(|verdict| verdict.result == Ruling::Failed)
            .peekable();
        has_missed && misses.peek().is_some() && misses.all(|verdict| verdict.preexisting)
    }

    /// The paths that its attempts have changed, landed or not.
    pub fn changed(&self) -> BTreeSet<&str> {
        let detail = self.detail();
        let kept = detail.kept.iter().map(|change| &change.path);
        detail
            .delivered
            .iter()
            .chain(kept)
            .map(String::as_str)
            .collect()
    }

    /// Whether the attempt before the running one ended with its work unfinished.
    pub fn was_cut_short(&self) -> bool {
        let earlier = self
            .attempts
            .iter()
            .rev()
            .nth(1)
            .and_then(|attempt| attempt.ended.as_ref());
        earlier.is_some_and(|(_, outcome)| match outcome {
            Outcome::Interrupted | Outcome::Fault(_) | Outcome::Quota { .. } => true,
            Outcome::Failed(failure) => failure.fallback.is_some(),
            _ => false,
        })
    }

    /// Whether it lies on a path that the run did not take.
    pub fn is_untaken(&self) -> bool {
        self.spec.tentative && matches!(self.phase, Phase::Skipped(_)) && self.failure.is_none()
    }

    /// Whether it is still unknown if the run will take it.
    pub fn is_undecided(&self) -> bool {
        let has_begun = !self.attempts.is_empty() || self.detail().asked > 0;
        self.spec.tentative && matches!(self.phase, Phase::Pending | Phase::Due) && !has_begun
    }

    pub fn unlanded_delta(&self) -> Delta {
        self.delta(self.detail().kept.clone())
    }

    pub fn delta(&self, changes: Vec<Change>) -> Delta {
        Delta {
            step: self.id().into(),
            repo: self.terms().repo.clone(),
            changes,
        }
    }

    /// Whether it is a `playbook` step that has its steps and is still at work.
    pub fn is_open_group(&self) -> bool {
        let is_at_work = matches!(self.phase, Phase::Open | Phase::Queued | Phase::Running);
        self.spec.kind == Kind::Playbook && self.detail().expanded && is_at_work
    }

    /// The one that does its work now.
    pub fn provider(&self) -> Option<&String> {
        match &self.detail().stand_in {
            Some(stand_in) => Some(&stand_in.provider),
            None => self.terms().provider.as_ref(),
        }
    }

    /// That of [`Self::provider`].
    pub fn model(&self) -> Option<&String> {
        match &self.detail().stand_in {
            Some(stand_in) => stand_in.model.as_ref(),
            None => self.terms().model.as_ref(),
        }
    }

    /// Whether another has had to take over from it in this step.
    pub fn has_given_up(&self, candidate: &Candidate) -> bool {
        let handovers = &self.detail().handovers;
        handovers.iter().any(|handover| handover.from == *candidate)
    }

    /// Whether its work has come back, and that goes to a new conversation.
    pub fn starts_afresh(&self) -> bool {
        self.terms().fresh && self.detail().feedback.is_some()
    }

    pub fn asks_agents(&self) -> bool {
        self.terms().provider.is_some()
    }

    /// Whether its next move is to get its steps, which takes no slot.
    pub(super) fn is_unopened(&self) -> bool {
        self.spec.kind == Kind::Playbook && !self.detail().expanded
    }

    pub(super) fn miss(&self) -> Option<Miss> {
        Some(Miss {
            step: self.spec.id.clone(),
            failure: *self.failure.clone()?,
            verdicts: self.verdicts.clone(),
            answer: self.answer.clone(),
        })
    }
}
