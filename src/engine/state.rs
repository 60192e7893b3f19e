//! The state of a run, and the questions that it answers.

use super::closing::Closing;
use super::follow_up::FollowUp;
use super::indexes::Indexes;
use super::{BranchState, PendingLanding, Phase, Place, Spending, Step, StepState};
use crate::model::{
    Delta, Halt, Header, Idle, Kind, MEMORY_GATE, Measure, Message, Outcome, Question, RunStatus,
    Settings, StepStatus, choice,
};
use indexmap::IndexMap;
use jiff::Timestamp;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub header: Header,
    pub settings: Settings,
    /// The file that holds the playbook in force.
    pub sources: String,
    pub status: RunStatus,
    /// Whether `status` is the last process's own word, and not inferred from its death.
    pub is_finished: bool,
    pub halt: Option<Halt>,
    /// The machine's bound on agents, while it keeps this run's from starting.
    pub crowded: Option<usize>,
    /// How often this process has been interrupted.
    pub interrupts: u32,
    pub closing: Option<Closing>,
    pub follow_up: Option<FollowUp>,
    pub began: Timestamp,
    pub updated: Timestamp,
    pub records: u64,
    /// The time during which any attempt ran.
    pub worked: Duration,
    /// Whether flow has suspended itself and its steps, as for Ctrl-Z.
    pub(super) is_suspended: bool,
    pub spending: Spending,
    pub warnings: Vec<String>,
    /// What the run has changed in the user's trees, oldest first.
    pub ledger: Vec<Delta>,
    /// What readers seem to have changed, each with the length that the ledger had then.
    pub suspected: Vec<(usize, Delta)>,
    /// Whether a patch holds versions of the user's files that may exist nowhere else.
    pub has_later_patch: bool,
    /// Each measure that found something changed that should not have been.
    pub offences: Vec<(Step, Measure)>,
    /// Conversations of ended steps, which a later step may carry on.
    pub idle: Vec<Idle>,
    /// Instances made so far, for `max_tasks`.
    pub tasks: usize,
    /// The steps that the run has now, at any depth.
    pub step_count: usize,
    pub landing: Option<PendingLanding>,
    /// By repo. Empty for a run in the checkout.
    pub branches: IndexMap<Option<String>, BranchState>,
    /// An undo that has begun and not ended.
    pub undoing: Option<Vec<Delta>>,
    pub undone: bool,
    /// Goes up whenever a step's result is forgotten.
    pub resets: u64,
    /// Goes up whenever a step's changes are measured.
    pub measures: u64,

    pub(super) nodes: Vec<StepState>,
    pub(super) by_id: HashMap<String, Step>,
    pub(super) roots: Vec<Step>,
    pub(super) unsettled_roots: usize,
    pub(super) finally: Vec<Step>,
    /// Commands that are redone because a `finally` step has run, in order.
    pub(super) restoring: Vec<Step>,
    pub(super) last_checks: Vec<Step>,
    /// For each repo, the step whose verdict on `checks` stands for it.
    pub(super) vouchers: HashMap<Option<String>, Step>,
    pub(super) indexes: Indexes,
}

impl Index<Step> for State {
    type Output = StepState;

    fn index(&self, step: Step) -> &StepState {
        &self.nodes[step.0]
    }
}

impl IndexMut<Step> for State {
    fn index_mut(&mut self, step: Step) -> &mut StepState {
        &mut self.nodes[step.0]
    }
}

impl State {
    pub fn find(&self, id: &str) -> Option<Step> {
        self.by_id
            .get(id)
            .copied()
            .filter(|&step| self[step].phase != Phase::Retired)
    }

    /// Also one that a redo has dropped.
    pub fn find_ever(&self, id: &str) -> Option<Step> {
        self.by_id.get(id).copied()
    }

    /// The steps in the playbook's order, each followed by its children.
    pub fn steps(&self) -> Vec<Step> {
        let memory = self.find(MEMORY_GATE);
        // A last check is only shown while it needs watching.
        let checks = self
            .last_checks()
            .filter(|&check| self[check].phase == Phase::Running || self[check].failure.is_some());
        let roots = self.roots.iter().copied();
        self.with_descendants(memory.into_iter().chain(roots).chain(checks).collect())
    }

    pub fn with_descendants(&self, mut pending: Vec<Step>) -> Vec<Step> {
        pending.reverse();
        let mut steps = Vec::new();
        while let Some(step) = pending.pop() {
            steps.push(step);
            pending.extend(self[step].children.iter().rev());
        }
        steps
    }

    /// Every step that the run ever had, retired ones too.
    pub fn history(&self) -> impl Iterator<Item = Step> + use<> {
        (0..self.nodes.len()).map(Step)
    }

    /// Nearest first.
    pub fn ancestors(&self, step: Step) -> impl Iterator<Item = Step> {
        std::iter::successors(self[step].parent, |&ancestor| self[ancestor].parent)
    }

    pub fn place(&self, step: Step) -> Place<'_> {
        let is_one_writer = |&group: &Step| {
            self[group].spec.kind == Kind::Playbook && self[group].terms().scope().is_some()
        };
        match self.ancestors(step).find(is_one_writer) {
            Some(group) => Place::Inside(group),
            None => Place::Repo(self[step].terms().repo.as_deref()),
        }
    }

    pub fn live(&self) -> impl Iterator<Item = Step> {
        self.indexes.live.iter().copied()
    }

    /// Steps that have put a question to a person.
    pub fn asking(&self) -> impl Iterator<Item = Step> {
        self.indexes.asking.iter().copied()
    }

    /// Failed steps that hold up the run, and have not asked anyone.
    pub fn blocked(&self) -> impl Iterator<Item = Step> {
        self.indexes.blocked.iter().copied()
    }

    /// What `step` would take an answer to.
    pub fn question(&self, step: Step) -> Option<Question> {
        let node = &self[step];
        match &node.phase {
            Phase::Asking(question) => Some((**question).clone()),
            Phase::Blocked => {
                let mut choices = Question::failure_choices(node.spec.kind == Kind::Gate);
                if node.may_be_kept() {
                    choices.insert(1, choice::KEEP.into());
                }
                let text = format!("{} failed: {}", node.id(), node.failure.as_ref()?.reason);
                Some(Question {
                    text,
                    choices,
                    ..Question::default()
                })
            }
            _ => None,
        }
    }

    pub fn step_status(&self, step: Step) -> StepStatus {
        let node = &self[step];
        let at_work = if self.status == RunStatus::Running {
            StepStatus::Running
        } else {
            StepStatus::Pending
        };
        match node.phase {
            Phase::Pending
            | Phase::Due
            | Phase::Queued
            | Phase::Sleeping { .. }
            | Phase::Finalist
            | Phase::Retired => StepStatus::Pending,
            Phase::Running | Phase::Accepted => at_work,
            Phase::Asking(_) => StepStatus::Waiting,
            Phase::Blocked | Phase::Missed | Phase::Tolerated => StepStatus::Failed,
            Phase::Done => StepStatus::Done,
            Phase::Skipped(_) => StepStatus::Skipped,
            Phase::Open => {
                let unsettled = node
                    .children
                    .iter()
                    .filter(|&&child| !self[child].phase.is_settled());
                let statuses: Vec<_> = unsettled.map(|&child| self.step_status(child)).collect();
                let telling = [StepStatus::Running, StepStatus::Failed, StepStatus::Waiting];
                telling
                    .into_iter()
                    .find(|status| statuses.contains(status))
                    .unwrap_or(at_work)
            }
        }
    }

    /// Whether its process has died, and nothing has taken it on since.
    pub fn has_crashed(&self) -> bool {
        self.status == RunStatus::Interrupted && !self.is_finished
    }

    /// Whether the step was at work when the run's process ended.
    pub fn is_cut_short(&self, step: Step) -> bool {
        let node = &self[step];
        let last = node
            .attempts
            .last()
            .and_then(|attempt| attempt.ended.as_ref());
        match node.phase {
            _ if self.status == RunStatus::Running => false,
            Phase::Queued => matches!(last, Some((_, Outcome::Interrupted))),
            Phase::Accepted => true,
            Phase::Open => node.children.iter().any(|&child| self.is_cut_short(child)),
            _ => false,
        }
    }

    /// Work in worktrees that is not in the user's tree: a patch in the run's folder, or the
    /// worktree itself. That of a contest's losers is not meant to land.
    pub fn unlanded(&self) -> impl Iterator<Item = (Step, String)> {
        let wanted = self.history().filter(|&step| !self.has_lost(step));
        wanted.filter_map(|step| Some((step, self.unlanded_work(step)?)))
    }

    fn unlanded_work(&self, step: Step) -> Option<String> {
        self[step].terms().scope()?;
        let detail = self[step].detail();
        if self.status != RunStatus::Running
            && let Some(placement) = &detail.placement
            && let Some(worktree) = &placement.worktree
        {
            return Some(worktree.display().to_string());
        }
        detail.patch.clone()
    }

    pub fn unread(&self, step: Step) -> impl Iterator<Item = &Message> {
        let detail = self[step].detail();
        detail
            .messages
            .iter()
            .filter(|message| message.seq > detail.heard)
    }

    /// The conversations that `--team` carries on with.
    pub fn conversations(&self) -> Vec<Idle> {
        let ended = self
            .steps()
            .into_iter()
            .map(|step| &self[step])
            .filter(|node| node.phase == Phase::Done);
        let idle = |node: &StepState| {
            Some(Idle {
                role: node.terms().role.clone()?,
                provider: node.provider()?.clone(),
                session: node.detail().session.clone()?,
            })
        };
        self.header
            .kept_team
            .iter()
            .cloned()
            .chain(ended.filter_map(idle))
            .collect()
    }

    /// Whether the cost is the whole of it, and not just the least.
    pub fn cost_is_complete(&self) -> bool {
        let owes = |node: &StepState| {
            node.detail().owes || (node.asks_agents() && node.uncollected().is_some())
        };
        !self.spending.unpriced && !self.nodes.iter().any(owes)
    }

    pub fn budget_is_spent(&self) -> bool {
        self.settings
            .limits
            .budget
            .is_some_and(|budget| self.spending.cost.unwrap_or(0.0) >= budget)
    }
}
