//! The state of a run, and the questions that touch several of its topics.

use super::branches::RunBranches;
use super::changes::RunChanges;
use super::clock::Clock;
use super::finally::Finally;
use super::last_checks::LastChecks;
use super::remarks::UserRemarks;
use super::{Graph, Phase, Spending, Step, StepState};
use crate::model::{
    Change, Delta, Failure, Halt, Header, Idle, Kind, MEMORY_GATE, Outcome, Placement, Places,
    Question, RepoId, RunStatus, Settings, StepStatus, choice,
};
use jiff::Timestamp;
use std::collections::HashSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A run's state, which only [`State::apply`] changes. It derefs to its [`Graph`] of steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub header: Header,
    pub settings: Settings,
    /// The name of the file that holds the playbook in force.
    pub sources: String,
    pub status: RunStatus,
    /// Whether the last process recorded `status` itself. Otherwise it is inferred from its death.
    pub is_finished: bool,
    /// How many records the journal has.
    pub records: u64,
    pub warnings: Vec<String>,
    pub spending: Spending,
    pub process: ProcessState,

    pub(super) graph: Graph,
    pub clock: Clock,
    pub changes: RunChanges,
    pub finally: Finally,
    pub last_checks: LastChecks,
    pub branches: RunBranches,
    pub remarks: UserRemarks,

    pub follow_up: Option<FollowUp>,
    pub landing: Option<PendingLanding>,
    /// The changes of an undo that has begun and not ended.
    pub undoing: Option<Vec<Delta>>,
    pub undone: bool,
    /// The conversations of ended steps, which a later step may continue.
    pub idle_conversations: Vec<Idle>,
    /// How many instances and added tasks the run has, which `max_tasks` limits.
    pub task_count: usize,
    /// This goes up whenever a step's result is forgotten, so that caches know when they are stale.
    pub reset_count: u64,
}

/// The state that only holds for the process that has the run now. A resume resets it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessState {
    /// Why the run is coming to an end before its steps have.
    pub halt: Option<Halt>,
    /// The value of `machine.max_agents`, while that limit keeps this run's agents from starting.
    pub reached_agent_limit: Option<usize>,
    /// How often the user has pressed Ctrl-C.
    pub interrupts: u32,
}

/// What `flow resume --from STEP --note TEXT` has asked for. It is kept through any rework.
#[derive(Clone, Debug, PartialEq)]
pub struct FollowUp {
    pub note: String,
    pub steps: Vec<Step>,
}

/// A landing that has begun and not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingLanding {
    pub step: Step,
    pub changes: Vec<Change>,
    /// The worktree of the `playbook` step that the work goes into. A redo meanwhile does not change
    /// it.
    pub worktree: Option<PathBuf>,
}

impl Deref for State {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.graph
    }
}

/// These methods concern single steps.
impl State {
    /// The steps to show, in the playbook's order, each followed by its children.
    pub fn steps(&self) -> Vec<Step> {
        let mut roots = Vec::from_iter(self.find(MEMORY_GATE));
        roots.extend(self.children_of(None));
        // A last check is only shown while it runs, or once it has failed.
        roots.extend(self.last_checks.steps().filter(|&check| {
            self[check].phase == Phase::Running || self[check].round.failure.is_some()
        }));
        self.with_descendants(roots)
    }

    /// The question that `step` would take an answer to.
    pub fn question(&self, step: Step) -> Option<Question> {
        let node = &self[step];
        match &node.phase {
            Phase::Asking(question) => Some((**question).clone()),
            Phase::Blocked if let Some(question) = node.agents_question() => {
                let mut choices = Question::failure_choices(false);
                choices.insert(0, choice::ANSWER.into());
                if self.plan_behind(step).is_some() {
                    choices.insert(2, choice::REVISE.into());
                }
                Some(Question {
                    text: format!("{} asks: {question}", node.id()),
                    choices,
                    ..Question::default()
                })
            }
            Phase::Blocked => {
                let mut choices = Question::failure_choices(node.spec.kind == Kind::Gate);
                if node.may_be_kept() {
                    choices.insert(1, choice::KEEP.into());
                }
                let reason = &node.round.failure.as_ref()?.reason;
                Some(Question {
                    text: format!("{} failed: {reason}", node.id()),
                    choices,
                    ..Question::default()
                })
            }
            _ => None,
        }
    }

    /// Whether the run's process would act on an answer now.
    pub fn takes_answers(&self) -> bool {
        self.process.halt.is_none() && !self.finally.is_closing()
    }

    /// A step whose agent's question only holds up the run while someone could answer it.
    pub fn optional_question(&self) -> Option<Step> {
        let mut held_up = self.blocked().chain(self.asking());
        held_up.find(|&step| self[step].round.agent.may_go_unanswered)
    }

    /// The questions that agents have asked and nobody has answered, each with its step.
    pub fn unanswered(&self) -> impl Iterator<Item = (Step, &str)> {
        let is_entrant = |step| {
            self.with_ancestors(step)
                .any(|it| self.contest_of(it).is_some())
        };
        let asked = self.steps().into_iter();
        let asked = asked.filter_map(|step| Some((step, self[step].agents_question()?)));
        asked.filter(move |&(step, _)| !self[step].phase.is_settled() || !is_entrant(step))
    }

    pub fn step_status(&self, step: Step) -> StepStatus {
        let node = &self[step];
        let at_work = match self.status {
            RunStatus::Running => StepStatus::Running,
            _ => StepStatus::Pending,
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
                let children = node.children.iter();
                let unsettled = children.filter(|&&child| !self[child].phase.is_settled());
                let statuses: Vec<_> = unsettled.map(|&child| self.step_status(child)).collect();
                [StepStatus::Running, StepStatus::Failed, StepStatus::Waiting]
                    .into_iter()
                    .find(|status| statuses.contains(status))
                    .unwrap_or(at_work)
            }
        }
    }

    /// Whether the step was at work when the run's process ended.
    pub fn is_cut_short(&self, step: Step) -> bool {
        let node = &self[step];
        match node.phase {
            _ if self.status == RunStatus::Running => false,
            Phase::Queued => node.last_outcome() == Some(&Outcome::Interrupted),
            Phase::Accepted => true,
            Phase::Open => node.children.iter().any(|&child| self.is_cut_short(child)),
            _ => false,
        }
    }

    /// The note of the latest follow-up, if that was for this step.
    pub fn follow_up_note(&self, step: Step) -> Option<&String> {
        let follow_up = self.follow_up.as_ref()?;
        follow_up.steps.contains(&step).then_some(&follow_up.note)
    }

    /// The conversations that `--team` continues in another run.
    pub fn conversations(&self) -> Vec<Idle> {
        let nodes = self.steps().into_iter().map(|step| &self[step]);
        let done = nodes.filter(|node| node.phase == Phase::Done);
        let inherited = self.header.kept_team.iter().cloned();
        inherited.chain(done.filter_map(conversation_of)).collect()
    }

    /// The ids in Temporal of the attempts whose end the run has not heard of.
    pub fn open_activities(&self) -> Vec<String> {
        let open = self
            .all_steps()
            .filter_map(|it| self[it].pending_remote_attempt());
        open.map(|remote| remote.activity.clone()).collect()
    }

    /// Makes the step hold up the run, until a person answers its failure.
    pub(super) fn block(&mut self, step: Step) {
        // An answer to the step's last failure must not be taken for an answer to this one.
        self.graph[step].history.question.record = self.records + 1;
        self.graph.set_phase(step, Phase::Blocked);
    }

    /// Halts the run. If it is already halting, the first reason is kept.
    pub(super) fn halt(&mut self, reason: Halt) {
        self.process.halt.get_or_insert(reason);
    }
}

/// These methods concern the run as a whole.
impl State {
    /// Whether the run's process has died, and no other has taken the run on since.
    pub fn has_crashed(&self) -> bool {
        self.status == RunStatus::Interrupted && !self.is_finished
    }

    /// Whether a second Ctrl-C has come, which also ends the `finally` steps.
    pub fn is_force_quit(&self) -> bool {
        self.process.interrupts > 1
    }

    /// Whether the reported cost is the whole cost, and not just a lower bound.
    pub fn cost_is_complete(&self) -> bool {
        let has_cost_to_come = |step: Step| {
            let node = &self[step];
            node.history.cost_unreported
                || (node.asks_agents() && node.pending_remote_attempt().is_some())
        };
        !self.spending.has_unknown_cost && !self.all_steps().any(has_cost_to_come)
    }

    pub fn budget_is_spent(&self) -> bool {
        let budget = self.settings.limits.budget;
        budget.is_some_and(|budget| self.spending.cost.unwrap_or(0.0) >= budget)
    }

    /// The run's working time up to `now`.
    pub fn worked_by(&self, now: Timestamp) -> Duration {
        self.clock.worked_by(self, now)
    }

    /// The working time that the run's timeout still allows.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        let timeout = Duration::try_from_secs_f64(self.settings.limits.timeout_seconds?).ok()?;
        Some(timeout.saturating_sub(self.worked_by(now)))
    }
}

/// These methods concern the run's trees and branches.
impl State {
    /// Where this machine has the run's repos and trees, if `run` is the run's folder.
    pub fn places(&self, run: &Path) -> Places {
        let mut places = Places::new(run, &self.header);
        for (repo, tree) in self.branches.trees() {
            places.trees.insert(repo.clone(), tree.clone());
        }
        places
    }

    /// Every worktree that holds work of the run's, each with its repo.
    pub fn held_worktrees(&self) -> impl Iterator<Item = (&RepoId, &Placement)> {
        let nodes = self.all_steps().map(|step| &self[step]);
        let of_steps =
            nodes.filter_map(|it| Some((&it.terms().repo, it.history.files.placement.as_ref()?)));
        let all = self.branches.trees().chain(of_steps);
        all.filter(|(_, placement)| placement.kind().is_own_worktree())
    }

    /// The steps whose work has not landed, each with the patch or the worktree that holds it. The
    /// work of a contest's losers is left out, since it is not meant to land.
    pub fn unlanded(&self) -> impl Iterator<Item = (Step, String)> {
        let wanted = self.all_steps().filter(|&it| !self.has_lost_contest(it));
        wanted.filter_map(|step| {
            self[step].terms().scope()?;
            let files = &self[step].history.files;
            let worktree = files.placement.as_ref().and_then(|it| it.worktree.as_ref());
            match worktree.filter(|_| self.status != RunStatus::Running) {
                Some(worktree) => Some((step, worktree.display().to_string())),
                None => Some((step, files.patch.clone()?)),
            }
        })
    }

    /// Copies the header and the branches, for work that waits on a remote and so cannot keep the
    /// state borrowed.
    pub fn only_branches(&self) -> Self {
        Self {
            header: self.header.clone(),
            branches: self.branches.clone(),
            ..Self::default()
        }
    }

    /// The name is empty for a run in the checkout.
    pub fn branch_name(&self) -> &str {
        let branch = self.header.branch.as_ref();
        branch.map_or("", |branch| &branch.name)
    }

    /// What steps have changed in a repo since the run's last commit there.
    pub fn uncommitted(&self, repo: &RepoId) -> Vec<Change> {
        self.branches.uncommitted(self.changes.ledger(), repo)
    }

    /// All that the run has changed, oldest first. On a branch that is its commits, followed by the
    /// steps' work that may yet be committed.
    pub fn deltas(&self) -> impl Iterator<Item = &Delta> + Clone {
        let is_all_committed = self.header.branch.is_some() && self.status == RunStatus::Succeeded;
        let ledger = self.changes.ledger().iter().enumerate();
        let uncommitted = ledger.filter(move |&(position, delta)| {
            !is_all_committed && !self.branches.has_committed(position, delta)
        });
        let committed = self.branches.committed().iter();
        committed.chain(uncommitted.map(|(_, delta)| delta))
    }

    pub fn has_several_branches(&self) -> bool {
        let branch = self.header.branch.as_ref();
        branch.is_some_and(|branch| branch.starts.len() > 1)
    }

    /// The repos whose failed steps are all that is left of the run, so that the work in the others
    /// is complete. `None` if anything else is left, such as a step that needs a failed one.
    pub fn failed_repos(&self) -> Option<HashSet<RepoId>> {
        if !self.has_several_branches() || self.process.halt.is_some() {
            return None;
        }
        let mut repos = HashSet::new();
        for step in self.steps().into_iter().chain(self.last_checks.steps()) {
            let node = &self[step];
            let is_open_fan_out = node.spec.kind == Kind::FanOut && node.phase == Phase::Open;
            if node.phase.is_settled() || (is_open_fan_out && !node.is_open_contest()) {
                continue;
            }
            // Any other step may judge the whole, as a test of all the repos together does.
            let concerns_one_repo = self.last_checks.contains(step)
                || (node.spec.item.is_some() && !node.terms().repo.is_project());
            if node.phase != Phase::Blocked || !concerns_one_repo {
                return None;
            }
            repos.insert(node.terms().repo.clone());
        }
        Some(repos)
    }

    /// The repo's last check, if it has failed and has not asked anyone yet.
    pub fn failed_last_check(&self, repo: &RepoId) -> Option<Step> {
        let mut checks = self.last_checks.steps();
        checks.find(|&it| self[it].phase == Phase::Blocked && self[it].terms().repo == *repo)
    }

    /// The repos whose work a last check, git or a forge has refused, each with the reason.
    pub fn undelivered(&self) -> impl Iterator<Item = (&RepoId, &Failure)> {
        let checks = self.blocked().filter(|&it| self.last_checks.contains(it));
        let checks = checks.map(|check| &self[check]);
        let checks = checks.filter_map(|it| Some((&it.terms().repo, it.round.failure.as_deref()?)));
        let branches = self.branches.iter();
        checks.chain(branches.filter_map(|(repo, branch)| Some((repo, branch.refusal.as_ref()?))))
    }
}

/// The step's conversation, in the form in which another step can continue it.
pub(super) fn conversation_of(node: &StepState) -> Option<Idle> {
    Some(Idle {
        role: node.terms().role.clone()?,
        provider: node.provider()?.clone(),
        session: node.round.agent.session.clone()?,
    })
}
