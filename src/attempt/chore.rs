//! Work that flow itself does in the tree of a run on a branch, before its steps and after them.

use super::attempt::Attempt;
use super::lease::{Lease, Purpose, prepare_worktree};
use super::log::Log;
use super::process::execute;
use super::{Control, Host, Sink, Unready, dependencies};
use crate::model::{Change, DEFAULT_TIMEOUT, Failure, Request};
use crate::process::{Exit, Job};
use crate::text::some_of;
use crate::workspace::worktree::Worktree;
use crate::workspace::{Stage, Tree, blocking};
use anyhow::{Context, Result, bail, ensure};
use std::rc::Rc;

/// Its request has no work. It only names the repo, and says how that is set up.
pub struct Chore<'a>(Attempt<'a>);

impl<'a> Chore<'a> {
    pub fn new(request: &'a Request, host: &'a Host, sink: &'a dyn Sink, control: Control) -> Self {
        Self(Attempt::new(request, host, sink, control))
    }

    /// Gives the run's tree the files of `commit`, its dependencies, and then `work`, which an
    /// earlier tree had.
    pub async fn fill_tree(
        &self,
        worktree: Worktree,
        commit: &str,
        work: Vec<Change>,
    ) -> Result<()> {
        let attempt = &self.0;
        let checkout = attempt.workspaces().checkout(attempt.repo()).await?;
        let (_worktree, mut fresh) =
            prepare_worktree(attempt, worktree, Purpose::Branch(commit), checkout).await?;
        dependencies::install_before_work(attempt, &mut fresh).await?;
        let placement = attempt
            .places()
            .tree(attempt.repo())
            .context("the run has no tree")?;
        let name = placement.notes.trim_end_matches(".base").to_owned();
        blocking(move || {
            let (tree, base) = fresh.into_base()?;
            let lost = tree.replay(&work)?;
            ensure!(
                lost.is_empty(),
                "the run's work on {} no longer fits",
                some_of(&lost)
            );
            // This comes last, since a tree counts as filled once its base is there.
            tree.save(&base, &name).map(drop)
        })
        .await
    }

    pub async fn tree(&self) -> Result<Tree> {
        self.0.workspaces().home(self.0.repo()).await
    }

    pub async fn stage(&self, branch: &str) -> Result<Stage> {
        let lease = self.lease().await?;
        let base = lease.base.clone().context("the run's tree has no base")?;
        let git_dir = self.0.workspaces().stage_folder(self.0.repo());
        Stage::open(git_dir, lease.tree.clone(), base, branch)
    }

    /// Hooks may run the project's tools. Whether an install has run.
    pub async fn install_if_changed(&self) -> Result<bool> {
        dependencies::install_if_changed(&self.0, &*self.lease().await?).await
    }

    /// Runs a program with the tree's environment. If it fails, the error is an [`Unready`] that
    /// says so of `what`, and points to the `log`.
    pub async fn run(&self, what: &str, mut job: Job, log: &str) -> Result<()> {
        let launcher = self.0.launcher().with(self.lease().await?.environment());
        job.env.extend(self.0.flow_env());
        let mut log = Log::afresh(self.0.folder(), log.into());
        let exit = execute(&launcher, job, Some(DEFAULT_TIMEOUT), &mut log, None).await?;
        if exit != Exit::Code(0) {
            let failure = Failure::new(format!("{what} {exit}"));
            bail!(Unready(failure.with_log(log.name_if_used())));
        }
        Ok(())
    }

    async fn lease(&self) -> Result<Rc<Lease>> {
        let lease = self.0.workspaces().branch_tree(self.0.repo()).await?;
        lease.context("the run's tree is gone")
    }
}
