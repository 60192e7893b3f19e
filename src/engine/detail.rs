use super::{Feedback, Handover, Step};
use crate::model::{Candidate, Change, Delta, Failure, Measure, Message, Placement, Session};
use serde_json::{Map, Value};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// Why the next attempt is needed.
    pub feedback: Option<Feedback>,
    pub session: Option<Session>,
    /// The fallback that does the work in place of the role's own provider.
    pub stand_in: Option<Candidate>,
    pub handovers: Vec<Handover>,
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
    /// In a `playbook` step that is one writer, the step whose verdict on `checks` stands for its
    /// work.
    pub(super) voucher: Option<Step>,
    /// A gate's choice or the id of a contest's winner, and the note that came with it.
    pub choice: Option<String>,
    pub note: Option<String>,
    /// A contest's winner, and why it is.
    pub(super) winner: Option<Step>,
    pub reason_of_pick: String,
    /// Whom its judge has picked and why, until that attempt ends.
    pub(super) judged: Option<(Step, String)>,
    /// Why a person must pick, although the playbook names another way.
    pub unpicked: Option<String>,
    /// The steps whose answers a gate offers for editing.
    pub(super) editable: Vec<Step>,
    /// Of its answer's file, from when a gate offered that for editing.
    pub digest: Option<String>,
    /// Whether a person has edited its answer.
    pub is_edited: bool,
    /// Whether a `finally` step has run, and its needs have not been given up for redoing since.
    pub(super) has_taken_down: bool,
    /// The needs of a `finally` step that must start again before it runs again.
    pub(super) awaited: Vec<Step>,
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
    /// The record that put its latest question, or made it fail.
    pub asked: u64,
    pub messages: Vec<Message>,
    /// The record of the last message that its agent has been given.
    pub(super) heard: u64,
}
