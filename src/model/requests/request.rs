//! All that one attempt is given, and its report.

use crate::model::{
    Acceptance, Agent, Answer, Brief, Change, Command, Context, Conversation, Declaration, Delta,
    Judging, Measure, Outcome, Places, ProofSubject, Prose, RepoId, Sandbox, Session, Setting,
    TemplateFiles, Tooling, Verdict, WorkspaceRequest, WorktreeSettings,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

/// The input of an attempt. It holds no path of any one machine: it names a repo by its key, a
/// version of a file by its content, and a log or an answer by its name in the run's folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// The run's id.
    pub run: String,
    pub workspace: WorkspaceRequest,
    pub work: Work,
    pub acceptance: Acceptance,
    /// The variables of the `playbook` steps around the step, followed by its own.
    pub env: Vec<(String, Setting<String>)>,
    /// The time limit of each of the attempt's commands.
    pub timeout: Option<Duration>,
    /// Whether the run ends in a commit. A worker has no other way to tell, since it gets no history.
    pub is_on_branch: bool,
    pub tooling: Tooling,
    /// Whether the project's checks may judge what the step does, in it or in a later step.
    pub has_checks_ahead: bool,
    pub worktree: WorktreeSettings,
    pub sandbox: Option<Sandbox>,
    /// Whether the sandbox shows the step more repos than its own and the project.
    pub sees_all_repos: bool,
    pub history: History,
    /// `None` if the step has no template.
    pub context: Option<Box<Context>>,
    pub templates: Rc<TemplateFiles>,
}

impl Request {
    /// The repos that the attempt's programs can read.
    pub fn visible_repos(&self, places: &Places) -> Vec<RepoId> {
        let mut repos = vec![RepoId::Project];
        if self.sees_all_repos || self.sandbox.is_none() {
            repos.extend(places.repos.keys().cloned().map(RepoId::Named));
        } else if !self.workspace.repo().is_project() {
            repos.push(self.workspace.repo().clone());
        }
        repos
    }

    /// The session that the attempt's agent is to continue.
    pub fn conversation(&self) -> Option<&Session> {
        match &self.work {
            Work::Agent(work) => work.conversation.session(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Agent(Box<AgentWork>),
    Command {
        command: Command,
        answer_file: String,
    },
    Text {
        text: Prose,
        answer_file: String,
    },
    /// The step has only criteria.
    Nothing,
    LastCheck(Box<LastCheck>),
    /// A judge picks a contest's winner.
    Pick(Box<Judging>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentWork {
    pub agent: Agent,
    pub brief: Brief,
    pub conversation: Conversation,
    pub wants_team_tools: bool,
    pub answer_file: String,
    /// What the agent has already answered, if only the verdict on it is missing.
    pub unjudged: Option<Answer>,
}

/// What has happened before the attempt, as far as its criteria need to know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    /// The paths that the step, and the steps inside it, have changed in place or landed.
    pub delivered_paths: BTreeSet<String>,
    /// The changes to those paths, and the unlanded work of the inner steps.
    pub step_changes: Vec<Delta>,
    /// What the run has changed in the checkout of the step's repo. Only commands get these.
    pub run_changes: Vec<Change>,
    /// The violations of earlier attempts that no verdict has dealt with yet.
    pub offences: Vec<Measure>,
    /// The files in the step's repo that a person has kept, although they were flagged.
    #[serde(default)]
    pub kept_flagged: Vec<Change>,
    /// The verdicts of the project's checks that still hold, by their [`Verdict::content`].
    pub verdicts: BTreeMap<String, Vec<Verdict>>,
    /// What steps have put in the worktrees of the `playbook` steps around this one.
    #[serde(default)]
    pub group_changes: Vec<Change>,
    /// What the run's writers have declared so far, oldest first.
    #[serde(default)]
    pub declarations: Vec<Declaration>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastCheck {
    /// The labels of checks that failed before the run too, and whose failure a person has
    /// accepted.
    pub excused: Vec<String>,
    /// What the run's latest proof is about. The last check proves the work anew if that has changed.
    #[serde(default)]
    pub proved: Option<ProofSubject>,
}

impl LastCheck {
    pub fn has_proved(&self, subject: &ProofSubject) -> bool {
        self.proved.as_ref().is_some_and(|it| it.covers(subject))
    }
}

/// How an attempt has ended. Its changes and its costs were sent earlier, as events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
    /// Why no attempt can work on this machine for now, as when its disk is full.
    pub breakdown: Option<String>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            answer: None,
            verdicts: Vec::new(),
            breakdown: None,
        }
    }
}

pub const DEFAULT_QUEUE: &str = "flow";

/// What a run knows of an attempt that it has sent to a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// The attempt's id in Temporal.
    pub activity: String,
    pub worker: Option<String>,
    /// Whether the run has yet to hear how the attempt ended. The attempt goes on if the run's
    /// process dies.
    pub is_open: bool,
    /// How many events of the attempt's result are in the journal.
    pub collected: usize,
}
