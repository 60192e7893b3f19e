//! What the loop of a run on a branch does besides its steps: it fills the run's trees before them,
//! and delivers their work after them. At both points it catches up with the remote.

use super::dispatcher::Dispatcher;
use crate::attempt;
use crate::engine::{State, Step};
use crate::model::{BranchStart, Event, Halt, RepoId, RunStatus};
use crate::process::{Cancel, Launcher};
use crate::run::branch::{self, CommitOutcome, Postponed, RunTrees, rework};
use crate::run::live_run::LiveRun;
use crate::run::publish::{CatchUp, Upstreams, publish_all};
use anyhow::{Result, ensure};
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

/// Deliveries are limited, since hooks and checks that both change files could alternate for ever.
const MAX_DELIVERIES: u32 = 4;

/// Pushes are limited, since a bot could answer each with a push of its own.
const MAX_PUSHES: u32 = 6;

pub struct BranchActions {
    pub trees: RunTrees,
    /// The repos whose trees are filled before any step.
    needed_first: RefCell<Vec<RepoId>>,
    /// The handle that cancels the branch action under way, if there is one.
    cancel: RefCell<Option<Cancel>>,
    deliveries: Cell<u32>,
    pushes: Rc<Pushes>,
    /// The repos that the last finished delivery left out, because a step had failed in them.
    delivered_except: RefCell<Option<RepoSet>>,
}

/// What is kept when the run's trees are made anew.
#[derive(Default)]
pub struct Pushes {
    upstreams: Upstreams,
    postponed: Cell<u32>,
}

type RepoSet = HashSet<RepoId>;

pub enum BranchAction {
    FillTrees(Vec<RepoId>),
    /// Delivers the work of all repos except these.
    Deliver(RepoSet),
}

impl BranchActions {
    /// Reserves the run's trees, which fixes their paths.
    pub fn new(live: &LiveRun, pushes: Rc<Pushes>) -> Result<Self> {
        let trees = RunTrees::reserve(&live.recorder)?;
        let reads_repos = live.definition.plan().reads_repos();
        Ok(Self {
            needed_first: RefCell::new(live.read(|state| trees.needed_first(state, reads_repos))),
            trees,
            cancel: RefCell::default(),
            deliveries: Cell::new(0),
            pushes,
            delivered_except: RefCell::default(),
        })
    }

    /// Reserves the trees that the run has given up.
    pub fn renewed(&self, live: &LiveRun) -> Result<Self> {
        Self::new(live, self.pushes.clone())
    }

    /// Takes the action that must be done before any step starts, if there is one.
    pub fn before_steps(&self) -> Option<BranchAction> {
        let needed_first = self.needed_first.take();
        (!needed_first.is_empty()).then_some(BranchAction::FillTrees(needed_first))
    }

    /// Gives the action that must be done before the run ends with `status`, if there is one.
    pub fn before_finish(&self, state: &State, status: RunStatus) -> Option<BranchAction> {
        let failed = match status {
            RunStatus::Succeeded if state.header.branch.is_some() => RepoSet::new(),
            RunStatus::Failed => state.failed_repos().filter(|repos| !repos.is_empty())?,
            _ => return None,
        };
        let is_over = self.delivered_except.borrow().as_ref() == Some(&failed);
        (!is_over).then_some(BranchAction::Deliver(failed))
    }

    /// Fills the tree that a step is about to work in. If that fails, so does the step's attempt,
    /// and this gives `false`.
    pub async fn fill_tree_for(
        &self,
        step: Step,
        dispatcher: &Dispatcher,
        launcher: &Launcher,
    ) -> Result<bool> {
        let recorder = dispatcher.recorder();
        let repo = recorder.read(|state| state[step].terms().repo.clone());
        let Err(error) = self.trees.fill(dispatcher, &repo, launcher).await else {
            return Ok(true);
        };
        let report = attempt::report_of(&error, launcher.is_cancelled());
        recorder.record(Event::Ended {
            step: recorder.id(step),
            outcome: report.outcome,
            answer: report.answer,
            verdicts: report.verdicts,
        })?;
        Ok(false)
    }

    pub fn is_busy(&self) -> bool {
        self.cancel.borrow().is_some()
    }

    pub fn begin(&self, cancel: Cancel) {
        self.cancel.replace(Some(cancel));
    }

    pub fn cancel(&self) {
        self.cancel.borrow().iter().for_each(Cancel::cancel);
    }

    /// Carries out `action`. If it fails, the run halts, and `flow resume` tries it again.
    pub async fn carry_out(
        &self,
        action: BranchAction,
        dispatcher: &Dispatcher,
        launcher: Launcher,
    ) -> Result<()> {
        let done = match action {
            BranchAction::FillTrees(repos) => self.fill(&repos, dispatcher, &launcher).await,
            BranchAction::Deliver(failed) => self.deliver(failed, dispatcher, &launcher).await,
        };
        self.cancel.take();
        let Some(error) = done.err().filter(|_| !launcher.is_cancelled()) else {
            return Ok(());
        };
        if error.is::<Postponed>() {
            // The work may change before the next delivery, which must then look for a verdict.
            self.deliveries.set(0);
            return Ok(());
        }
        dispatcher.recorder().record(Event::Halted {
            reason: Halt::Refused(branch::failure_of(&error)),
        })
    }

    async fn fill(
        &self,
        repos: &[RepoId],
        dispatcher: &Dispatcher,
        launcher: &Launcher,
    ) -> Result<()> {
        let recorder = dispatcher.recorder();
        for start in recorder.read(starts) {
            if self.trees.is_empty(&start.repo) {
                let catch_up = CatchUp::new(dispatcher, &start, launcher);
                Box::pin(catch_up.before_steps()).await?;
            }
        }
        for repo in repos {
            self.trees.fill(dispatcher, repo, launcher).await?;
        }
        if recorder.read(State::has_steps_left) {
            return Ok(());
        }
        for repo in repos {
            let handed_over = rework::hand_over_merge(recorder, repo);
            branch::record_repo_failure(recorder, launcher, repo, handed_over)?;
        }
        Ok(())
    }

    async fn deliver(
        &self,
        failed: RepoSet,
        dispatcher: &Dispatcher,
        launcher: &Launcher,
    ) -> Result<()> {
        let recorder = dispatcher.recorder();
        let earlier = self.deliveries.replace(self.deliveries.get() + 1);
        ensure!(
            earlier < MAX_DELIVERIES,
            "the checks and git's hooks keep changing files; have git ignore what they write"
        );
        let publishes = recorder.read(|state| state.settings.overrides.publish);
        let upstreams = &self.pushes.upstreams;
        let left = || {
            recorder.read(|state| {
                let mut starts = starts(state);
                starts.retain(|start| {
                    !failed.contains(&start.repo) && state.branches[&start.repo].refusal.is_none()
                });
                starts
            })
        };
        let with_trees = || {
            let mut starts = left();
            starts.retain(|start| !self.trees.is_empty(&start.repo));
            starts
        };
        for start in with_trees().iter().filter(|_| publishes) {
            let catch_up = CatchUp::new(dispatcher, start, launcher);
            let moved = Box::pin(catch_up.before_commit(upstreams)).await;
            branch::record_repo_failure(recorder, launcher, &start.repo, moved)?;
        }
        let delivery = branch::commit_all(dispatcher, &with_trees(), launcher, earlier > 0).await?;
        if delivery == CommitOutcome::AwaitsChecks {
            return Ok(());
        }
        if publishes {
            for start in left() {
                let catch_up = CatchUp::new(dispatcher, &start, launcher);
                let merged = Box::pin(catch_up.before_push(upstreams)).await;
                branch::record_repo_failure(recorder, launcher, &start.repo, merged)?;
            }
            self.publish(&left(), failed.is_empty(), dispatcher, launcher)
                .await?;
        }
        recorder.read(branch::check_all_delivered)?;
        self.delivered_except.replace(Some(failed));
        // The count restarts, since the repos that were left out have not been rechecked yet.
        self.deliveries.set(0);
        Ok(())
    }

    async fn publish(
        &self,
        starts: &[BranchStart],
        is_whole: bool,
        dispatcher: &Dispatcher,
        launcher: &Launcher,
    ) -> Result<()> {
        let published = publish_all(dispatcher, &self.trees, starts, is_whole, launcher).await;
        if published.as_ref().is_err_and(|it| it.is::<Postponed>()) {
            let Pushes {
                upstreams,
                postponed,
            } = &*self.pushes;
            upstreams.take();
            postponed.update(|count| count + 1);
            ensure!(
                postponed.get() < MAX_PUSHES,
                "the commit is not published, since others keep pushing to the branch"
            );
        }
        published
    }
}

fn starts(state: &State) -> Vec<BranchStart> {
    state.header.branch.clone().unwrap_or_default().starts
}
