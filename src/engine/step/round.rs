//! The part of a step's state that a redo forgets.

use super::Step;
use super::lazy_box::{LazyBox, shared_default};
use crate::model::{Answer, Change, Delta, Failure, Measure, Session, Verdict};
use serde_json::{Map, Value};

/// A step's results since it was last redone. A redo replaces them with the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
    pub failure: Option<Box<Failure>>,
    /// How many of the step's `retries` have been used up by transient faults.
    pub(in crate::engine) retries: u32,
    pub agent: LazyBox<AgentProgress>,
    pub work: LazyBox<PendingWork>,
    pub person: LazyBox<PersonInput>,
    pub group: LazyBox<Group>,
    pub contest: LazyBox<Contest>,
}

shared_default!(AgentProgress, PendingWork, PersonInput, Group, Contest);

/// How far the step's agent has got, which decides what it is told next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgentProgress {
    pub session: Option<Session>,
    /// Why the next attempt is needed.
    pub feedback: Option<Feedback>,
    /// Whether the agent has finished the step's `answer`, and only the criteria are left.
    pub has_unjudged_answer: bool,
    /// Whether the step waits for an answer to the agent's question, although its `on_failure` is
    /// not `ask`.
    pub may_go_unanswered: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feedback {
    pub note: Option<String>,
    /// The agent's question, if `note` is the answer to it.
    pub question: Option<String>,
    pub misses: Vec<Miss>,
}

impl Feedback {
    pub fn new(note: Option<String>, misses: Vec<Miss>) -> Self {
        Self {
            note,
            question: None,
            misses,
        }
    }
}

/// A failure of `step`, with the evidence that an agent needs to mend it. `step` is empty if it is
/// the delivery that has failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Miss {
    pub step: String,
    pub failure: Failure,
    pub verdicts: Vec<Verdict>,
    pub answer: Option<Answer>,
}

/// The step's changes that are still to be judged or landed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PendingWork {
    /// The changes that the step has made in a worktree, and that have not landed.
    pub unlanded: Vec<Change>,
    /// The branch that the checkout was on when the unlanded work began.
    pub checkout_branch: Option<String>,
    /// Whether the work is accepted, and its landing failed only because a file could not be written.
    pub(in crate::engine) write_failed: bool,
    /// The measures that show a broken rule, until a verdict has taken them into account.
    pub violations: Vec<Measure>,
}

/// What a person has said to the step, or done to its answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PersonInput {
    /// The choice at a gate, or the id of a contest's winner.
    pub choice: Option<String>,
    /// The note that came with the choice.
    pub note: Option<String>,
    /// The hash of the answer file at the time that a gate offered it for editing.
    pub answer_digest: Option<String>,
    pub has_edited_answer: bool,
}

/// The state of a fan-out, or of a `playbook` step, as the parent of other steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    is_expanded: bool,
    inputs: Map<String, Value>,
    pending_failure: Option<Failure>,
    inner_changes: Vec<Delta>,
    /// The last inner step to be accepted on `checks`.
    pub(in crate::engine) checked_by: Option<CheckedBy>,
}

/// The last step in a destination to be accepted on `checks`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CheckedBy {
    pub step: Step,
    /// Whether work that was not accepted on `checks` has arrived since.
    pub has_later_work: bool,
}

impl Group {
    pub fn is_expanded(&self) -> bool {
        self.is_expanded
    }

    /// The task and the inputs of a `playbook` step.
    pub fn inputs(&self) -> &Map<String, Value> {
        &self.inputs
    }

    /// What a `playbook` step will fail with, once the gates inside it have been answered.
    pub fn pending_failure(&self) -> Option<&Failure> {
        self.pending_failure.as_ref()
    }

    /// What the steps inside a `playbook` step with `edit` have put in its workspace.
    pub fn inner_changes(&self) -> &[Delta] {
        &self.inner_changes
    }

    pub fn expand(&mut self, inputs: Map<String, Value>) {
        self.is_expanded = true;
        self.inputs = inputs;
    }

    /// Call this when the children are retired. What they have changed is still in the workspace.
    pub fn collapse(&mut self) {
        self.is_expanded = false;
        self.pending_failure = None;
    }

    pub fn fail_after_gates(&mut self, failure: Failure) {
        self.pending_failure = Some(failure);
    }

    pub fn add_inner_changes(&mut self, delta: Delta) {
        self.inner_changes.push(delta);
    }

    /// Call this when the workspace has been measured, since that measure holds the same changes.
    pub fn clear_inner_changes(&mut self) {
        self.inner_changes.clear();
    }
}

/// How far a fan-out with `pick` has got in picking its winner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contest {
    winner: Option<Pick>,
    /// The judge's pick does not count until the judge's attempt has ended.
    judges_pick: Option<Pick>,
    why_a_person_picks: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct Pick {
    entrant: Step,
    reason: String,
}

impl Contest {
    pub fn winner(&self) -> Option<Step> {
        self.winner.as_ref().map(|pick| pick.entrant)
    }

    /// Why the winner was picked. It is empty while there is no winner.
    pub fn reason(&self) -> &str {
        self.winner.as_ref().map_or("", |pick| &pick.reason)
    }

    /// Why a person must pick, although the playbook names another way.
    pub fn why_a_person_picks(&self) -> Option<&String> {
        self.why_a_person_picks.as_ref()
    }

    pub fn set_winner(&mut self, entrant: Step, reason: String) {
        self.winner = Some(Pick { entrant, reason });
    }

    pub fn set_judges_pick(&mut self, entrant: Step, reason: String) {
        self.judges_pick = Some(Pick { entrant, reason });
    }

    pub fn take_judges_pick(&mut self) -> Option<(Step, String)> {
        let pick = self.judges_pick.take()?;
        Some((pick.entrant, pick.reason))
    }

    pub fn leave_to_a_person(&mut self, cause: String) {
        self.why_a_person_picks = Some(cause);
    }
}
