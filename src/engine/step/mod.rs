//! One step of a run. Its state is split by lifetime: a redo forgets its [`Round`], and keeps its
//! [`History`].

mod history;
mod index;
mod lazy_box;
mod round;

pub use history::{AttemptRecord, Handover, History, Spending, USER};
pub use index::Step;
pub use round::{CheckedBy, Feedback, Miss, Round};

use crate::model::{
    Change, Delta, FailureCause, Kind, Outcome, Question, Remote, Ruling, Spec, Terms, Verdict,
};
use jiff::Timestamp;
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    /// The step's needs have not ended.
    #[default]
    Pending,
    /// The step's `when` and its terms are next to be worked out.
    Due,
    /// The step waits for a slot, or for its turn in the tree.
    Queued,
    Running,
    /// The step waits to be retried, or for its provider's quota to lift.
    Sleeping {
        until: Timestamp,
        quota: bool,
    },
    /// The step is an entrant of a contest that has met its criteria, and waits for the pick.
    Finalist,
    /// The step's work is accepted, and waits to land.
    Accepted,
    Asking(Box<Question>),
    /// The step's children are at work.
    Open,
    /// The step has failed, and holds up its dependents until a person retries or skips it.
    Blocked,
    /// The step is an instance that has missed its criteria. The work is sent back once its
    /// siblings have ended.
    Missed,
    Done,
    Skipped(String),
    /// The step has failed, and the run goes on.
    Tolerated,
    /// A redo or a reload has dropped the step. A later expansion may bring it back.
    Retired,
}

impl Phase {
    /// Whether the step's dependents may go on.
    pub fn is_settled(&self) -> bool {
        matches!(
            self,
            Self::Missed | Self::Done | Self::Skipped(_) | Self::Tolerated | Self::Retired
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepState {
    pub spec: Spec,
    /// Whether an earlier step has the same id but for its case.
    pub is_twin: bool,
    /// Only `Graph::set_phase` changes this.
    pub phase: Phase,
    pub parent: Option<Step>,
    pub children: Vec<Step>,
    pub needs: Vec<Step>,
    pub round: Round,
    pub history: History,
}

impl StepState {
    pub fn id(&self) -> &str {
        &self.spec.id
    }

    /// The id that an instance has within its fan-out. It is empty for any other step.
    pub fn item_id(&self) -> &str {
        self.spec.item.as_ref().map_or("", |item| &item.id)
    }

    pub fn terms(&self) -> &Terms {
        &self.spec.terms
    }

    /// Whether the step has been given its instances or its inner steps.
    pub fn is_expanded(&self) -> bool {
        self.round.group.is_expanded()
    }

    /// Whether the step is a contest that has its entrants.
    pub fn is_open_contest(&self) -> bool {
        self.spec.pick.is_some() && self.is_expanded()
    }

    /// Whether the step is a `playbook` step that has its inner steps and is still at work.
    pub fn is_open_group(&self) -> bool {
        let is_at_work = matches!(self.phase, Phase::Open | Phase::Queued | Phase::Running);
        self.spec.kind == Kind::Playbook && self.is_expanded() && is_at_work
    }

    /// Whether the step is a `playbook` step that has yet to get its inner steps. Getting them takes
    /// no slot.
    pub(super) fn is_unopened(&self) -> bool {
        self.spec.kind == Kind::Playbook && !self.is_expanded()
    }

    pub fn attempt_count(&self) -> u32 {
        u32::try_from(self.history.attempts.len()).unwrap_or(u32::MAX)
    }

    /// The number of the attempt that would start now. An attempt that is unfinished keeps its number.
    pub fn next_attempt(&self) -> u32 {
        let is_unfinished = self.round.agent.has_unjudged_answer
            || self.history.last_attempt_never_began
            || self.pending_remote_attempt().is_some();
        self.attempt_count() + u32::from(!is_unfinished)
    }

    /// The step's latest attempt, if that has gone to a worker.
    pub fn remote(&self) -> Option<&Remote> {
        self.history.attempts.last()?.remote.as_deref()
    }

    /// The step's attempt on a worker, as long as the run has not heard how it has ended.
    pub fn pending_remote_attempt(&self) -> Option<&Remote> {
        self.remote().filter(|remote| remote.is_open)
    }

    pub fn worker(&self) -> Option<&String> {
        self.remote()?.worker.as_ref()
    }

    pub(super) fn last_outcome(&self) -> Option<&Outcome> {
        self.history.attempts.last()?.outcome()
    }

    /// Whether the step has only missed checks that fail without the run's changes too, or has
    /// files or exceptions that only a person may let through.
    pub(super) fn may_be_kept(&self) -> bool {
        let has_missed = matches!(self.last_outcome(), Some(Outcome::Missed { .. }));
        let verdicts = self.round.verdicts.iter();
        let mut misses = verdicts
            .filter(|verdict| verdict.result == Ruling::Failed)
            .peekable();
        has_missed && misses.peek().is_some() && misses.all(Verdict::may_be_overruled)
    }

    /// Whether the last two verdicts on the step's work have both only missed checks that fail without
    /// the run's changes too.
    pub(super) fn has_twice_failed_as_before(&self) -> bool {
        let outcomes = self.history.attempts.iter().rev();
        let causes = outcomes.filter_map(|attempt| match attempt.outcome()? {
            Outcome::Missed { failure, .. } => Some(failure.cause),
            Outcome::Passed => Some(None),
            _ => None,
        });
        self.history.reworks > 0 && causes.take(2).eq([Some(FailureCause::FailedBefore); 2])
    }

    /// Whether the attempt before the running one ended with its work unfinished.
    pub fn was_cut_short(&self) -> bool {
        let earlier = self.history.attempts.iter().rev().nth(1);
        match earlier.and_then(AttemptRecord::outcome) {
            Some(Outcome::Interrupted | Outcome::Fault(_) | Outcome::Quota { .. }) => true,
            Some(Outcome::Failed(failure)) => failure.fallback.is_some(),
            _ => false,
        }
    }

    /// Whether the step's latest attempt has failed because an agent ran out of turns.
    pub fn has_run_out_of_turns(&self) -> bool {
        let failure = self.last_outcome().and_then(Outcome::failure);
        failure.is_some_and(|failure| failure.cause == Some(FailureCause::OutOfTurns))
    }

    /// Whether the step lies on a path that the run did not take.
    pub fn is_on_skipped_path(&self) -> bool {
        self.spec.tentative
            && matches!(self.phase, Phase::Skipped(_))
            && self.round.failure.is_none()
    }

    /// Whether it is still unknown if the run will take the step.
    pub fn is_undecided(&self) -> bool {
        let has_begun = self.attempt_count() > 0 || self.history.question.record > 0;
        self.spec.tentative && matches!(self.phase, Phase::Pending | Phase::Due) && !has_begun
    }

    /// The paths that the step's own attempts have changed, landed or not.
    pub fn changed(&self) -> BTreeSet<&str> {
        let unlanded = self.round.work.unlanded.iter().map(|change| &change.path);
        let delivered = self.history.files.delivered.iter();
        delivered.chain(unlanded).map(String::as_str).collect()
    }

    pub fn unlanded_delta(&self) -> Delta {
        self.delta(self.round.work.unlanded.clone())
    }

    pub fn delta(&self, changes: Vec<Change>) -> Delta {
        Delta {
            step: self.id().into(),
            repo: self.terms().repo.clone(),
            changes,
        }
    }

    /// The provider that does the step's work now, which may be a fallback.
    pub fn provider(&self) -> Option<&String> {
        match self.history.fallbacks.active() {
            Some(fallback) => Some(&fallback.provider),
            None => self.terms().provider.as_ref(),
        }
    }

    /// The model that [`Self::provider`] uses.
    pub fn model(&self) -> Option<&String> {
        match self.history.fallbacks.active() {
            Some(fallback) => fallback.model.as_ref(),
            None => self.terms().model.as_ref(),
        }
    }

    /// Whether the step's work has been sent back, and must go to a new conversation.
    pub fn starts_afresh(&self) -> bool {
        let feedback = self.round.agent.feedback.as_ref();
        self.terms().fresh && feedback.is_some_and(|it| it.question.is_none())
    }

    /// What the step's agent has asked of the user, if that is how the step has ended.
    pub fn agents_question(&self) -> Option<&str> {
        self.round.failure.as_ref()?.question.as_deref()
    }

    pub fn is_writing_agent(&self) -> bool {
        self.spec.kind == Kind::Agent && self.terms().scope().is_some()
    }

    pub fn asks_agents(&self) -> bool {
        self.terms().provider.is_some()
    }

    /// What to tell an agent about the step's failure. `None` if the step has not failed.
    pub(super) fn miss(&self) -> Option<Miss> {
        Some(Miss {
            step: self.spec.id.clone(),
            failure: *self.round.failure.clone()?,
            verdicts: self.round.verdicts.clone(),
            answer: self.round.answer.clone(),
        })
    }

    /// Gives the step back to its role's own provider, which cannot continue a fallback's conversation.
    pub(super) fn forget_fallbacks(&mut self) {
        if self.history.fallbacks.active().is_some() {
            self.round.agent.session = None;
        }
        self.history.fallbacks = Default::default();
    }

    /// Forgets the workspace, and also the conversation, which speaks of work that is gone.
    pub(super) fn forget_workspace(&mut self) {
        self.history.files.placement = None;
        self.round.agent.session = None;
        self.round.agent.has_unjudged_answer = false;
    }
}
