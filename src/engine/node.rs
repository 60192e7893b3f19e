//! One step of a run, and all that has happened to it.

use super::{Spending, Step};
use crate::model::{
    Answer, Change, Delta, Failure, Kind, Measure, Message, Outcome, Placement, Question, Ruling,
    Session, Spec, Terms, Verdict,
};
use jiff::Timestamp;
use serde_json::{Map, Value};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    /// Its needs have not ended.
    #[default]
    Pending,
    /// Its `when` and its terms are to be worked out.
    Due,
    /// Waits for a slot, or for its turn in the tree.
    Queued,
    Running,
    Sleeping {
        until: Timestamp,
        quota: bool,
    },
    /// Its work is accepted, and waits to land.
    Accepted,
    Asking(Box<Question>),
    /// Its children are at work.
    Open,
    /// Holds up its dependents until a person retries or skips it.
    Blocked,
    /// An instance whose miss goes back once its siblings have ended.
    Missed,
    Done,
    Skipped(String),
    /// Failed, and the run goes on.
    Tolerated,
    /// Dropped by a redo or a reload. A later expansion may bring it back.
    Retired,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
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

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// Why the next attempt is needed.
    pub feedback: Option<Feedback>,
    pub session: Option<Session>,
    /// Whether its conversation has run up a cost that no reply has reported.
    pub(super) owes: bool,
    /// Whether `answer` is the agent's finished one, still to be judged.
    pub unjudged: bool,
    /// Whether its last attempt ended before the work began, so that the next has the same number.
    pub(super) is_unspent: bool,
    /// Whether its work is accepted, and only failed to be written.
    pub(super) is_hindered: bool,
    /// The branch that the checkout was on when its kept work began.
    pub branch: Option<String>,
    /// The ignored paths that have been set aside from its latest attempt.
    pub aside: Vec<String>,
    /// In a `playbook` step that is one writer, the step whose verdict on `checks` stands for its work.
    pub(super) voucher: Option<Step>,
    /// A gate's pick, and the note that came with it.
    pub choice: Option<String>,
    pub note: Option<String>,
    /// Whether a `playbook` step has its steps.
    pub expanded: bool,
    /// What a `playbook` step will fail with, once the gates inside it have been answered.
    pub(super) given_up: Option<Failure>,
    /// The task and inputs of a `playbook` step.
    pub with: Map<String, Value>,
    /// Set until the attempt's changes have been measured.
    pub placement: Option<Placement>,
    /// Work in a worktree that has not landed.
    pub kept: Vec<Change>,
    /// The latest patch of such work.
    pub patch: Option<String>,
    /// Paths changed in place, or landed.
    pub delivered: BTreeSet<String>,
    /// What has been measured that no verdict has answered yet.
    pub offences: Vec<Measure>,
    /// What the steps inside a `playbook` step that is one writer have put in its workspace.
    pub gathered: Vec<Delta>,
    /// The record that put its latest question.
    pub asked: u64,
    pub messages: Vec<Message>,
    /// The record of the last message that its agent has been given.
    pub(super) heard: u64,
}

/// The sender of what `flow tell` says. No step can have this id.
pub const USER: &str = "the user";

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRecord {
    pub started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feedback {
    pub note: Option<String>,
    pub misses: Vec<Miss>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub step: String,
    pub failure: Failure,
    pub verdicts: Vec<Verdict>,
    pub answer: Option<Answer>,
}

static NO_DETAIL: std::sync::LazyLock<Detail> = std::sync::LazyLock::new(Detail::default);

impl Phase {
    /// Whether the step's dependents may go on.
    pub fn is_settled(&self) -> bool {
        matches!(
            self,
            Self::Missed | Self::Done | Self::Skipped(_) | Self::Tolerated | Self::Retired
        )
    }
}

impl Node {
    pub fn id(&self) -> &str {
        &self.spec.id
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
        self.detail().unjudged || self.detail().is_unspent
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
        matches!(
            earlier,
            Some((
                _,
                Outcome::Interrupted | Outcome::Fault(_) | Outcome::Quota { .. }
            ))
        )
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
        Delta {
            step: self.id().into(),
            repo: self.terms().repo.clone(),
            changes: self.detail().kept.clone(),
        }
    }

    /// Whether it is a `playbook` step that has its steps and is still at work.
    pub fn is_open_group(&self) -> bool {
        let is_at_work = matches!(self.phase, Phase::Open | Phase::Queued | Phase::Running);
        self.spec.kind == Kind::Playbook && self.detail().expanded && is_at_work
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
