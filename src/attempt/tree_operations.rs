//! Work that flow itself does in the tree of a run on a branch, before its steps and after them.

use super::log::execute;
use super::trees::{TrackedTree, prepare_worktree};
use super::{Attempt, Control, Host, Log, Sink, Unready, dependencies};
use crate::git;
use crate::model::{Change, DEFAULT_TIMEOUT, Failure, FailureCause, Request};
use crate::process::{Environment, Exit, Job, Launcher};
use crate::text::some_of;
use crate::workspace::worktree::Worktree;
use crate::workspace::{Stage, Tree, blocking};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use std::rc::Rc;

/// Fills the run's tree, installs in it, and runs git and its hooks there. It wraps an attempt
/// whose request has no work, and only names the repo and says how that repo is set up.
pub struct TreeOperations<'a>(Attempt<'a>);

impl<'a> TreeOperations<'a> {
    pub fn new(request: &'a Request, host: &'a Host, sink: &'a dyn Sink, control: Control) -> Self {
        Self(Attempt::new(request, host, sink, control))
    }

    /// Fills the run's tree with the files of `commit` and their dependencies. It then reapplies
    /// `work`, the run's changes from an earlier tree that was lost. `changed` are all the paths
    /// that the run has changed, which the tree gets even outside a sparse checkout.
    pub async fn fill_tree(
        &self,
        worktree: Worktree,
        commit: &str,
        work: Vec<Change>,
        changed: Vec<String>,
    ) -> Result<()> {
        let attempt = &self.0;
        attempt.open_sandbox().await?;
        let checkout = attempt.checkout().await?;
        let (root, id) = (attempt.checkout_root().to_owned(), commit.to_owned());
        blocking(move || git::fetch_checkout(&root, &id)).await?;
        let (_worktree, mut fresh) =
            prepare_worktree(attempt, worktree, checkout, Some((commit, changed))).await?;
        attempt.excuse_if_unmended(dependencies::install_before_work(attempt, &mut fresh).await)?;
        let placement = attempt.places().tree(attempt.repo());
        let placement = placement.context("the run has no tree")?;
        let name = placement.notes.trim_end_matches(".base").to_owned();
        let filled = blocking(move || {
            let (tree, base) = fresh.into_base()?;
            let lost = tree.replay(&work)?;
            ensure!(
                lost.is_empty(),
                "the run's work on {} no longer fits; `flow diff` gives it as a patch",
                some_of(&lost)
            );
            // This comes last, since a tree counts as filled once its base is there.
            tree.save(&base, &name)?;
            Ok((tree, base))
        });
        let (tree, base) = filled.await?;
        let workspaces = attempt.workspaces();
        workspaces.keep_branch_tree(attempt.repo(), tree, base, placement.clone());
        Ok(())
    }

    pub async fn tree(&self) -> Result<Tree> {
        self.0.workspaces().run_destination(self.0.repo()).await
    }

    pub async fn stage(&self, branch: &str) -> Result<Stage> {
        let tracked = self.run_tree().await?;
        let base = tracked.base.clone().context("the run's tree has no base")?;
        let git_dir = self.0.workspaces().stage_folder(self.0.repo());
        Stage::open(git_dir, tracked.tree.clone(), base, branch)
    }

    /// Installs dependencies if the manifests have changed, since git's hooks may run the project's
    /// tools. Returns whether the manifests had changed.
    pub async fn install_if_changed(&self) -> Result<bool> {
        self.0.open_sandbox().await?;
        dependencies::install_if_changed(&self.0, &*self.run_tree().await?).await
    }

    pub fn is_confined(&self) -> bool {
        self.0.request.sandbox.is_some()
    }

    /// Runs git with the tree's environment, outside any sandbox. The job may change `refs` in the
    /// user's repo. A failure is an [`Unready`] error that names `what` and points to `log`.
    pub async fn run(&self, what: &str, job: Job, refs: &[&str], log: &str) -> Result<()> {
        let mut environment = Environment::default();
        // In the sandbox, an agent may have put programs on the tree's `PATH`.
        let tracked = self.run_tree().await?;
        if let Some(provisions) = tracked.provisions().filter(|_| !self.is_confined()) {
            environment = provisions.environment();
        }
        let note = self.0.folder().lock_note();
        note.write(self.0.checkout_root(), refs)?;
        let launcher = self.0.launcher().with(environment);
        let ended = self.execute(&launcher, job, log).await;
        let has_exited = matches!(ended, Ok((Exit::Code(_), _)));
        blocking(move || note.close(has_exited)).await?;
        require_success(what, ended?)
    }

    /// Runs a git hook inside the sandbox. The hook may also write in `scratch` and read `hooks`.
    pub async fn run_confined(
        &self,
        what: &str,
        job: Job,
        log: &str,
        scratch: &Path,
        hooks: Option<&Path>,
    ) -> Result<()> {
        let attempt = &self.0;
        attempt.open_sandbox().await?;
        let tracked = self.run_tree().await?;
        let sandbox = attempt.sandbox()?.context("the sandbox is off")?;
        let mut confinement = sandbox.confinement_for(&tracked.tree.dir, tracked.provisions())?;
        if let Some(hooks) = hooks {
            confinement.mounts.get_mut().read(hooks);
        }
        let launcher = attempt.launcher_in(&tracked.tree.dir, tracked.provisions())?;
        let launcher = launcher.wrapped(Rc::new(confinement));
        launcher.admit(scratch);
        let ended = self.execute(&launcher, job, log).await;
        let done = ended.and_then(|ended| require_success(what, ended));
        attempt.warn_of_refused_hosts().and(done)
    }

    /// Gives how the job has ended, and the name of its log if it has printed anything.
    async fn execute(
        &self,
        launcher: &Launcher,
        mut job: Job,
        log: &str,
    ) -> Result<(Exit, Option<String>)> {
        let root = self.0.places().root(self.0.repo());
        job.env.extend(self.0.flow_env(root)?);
        let mut log = Log::afresh(self.0.folder(), log.into());
        let exit = execute(launcher, job, Some(DEFAULT_TIMEOUT), &mut log, None).await?;
        Ok((exit, log.name_if_used()))
    }

    async fn run_tree(&self) -> Result<Rc<TrackedTree>> {
        let tracked = self.0.workspaces().branch_tree(self.0.repo()).await?;
        tracked.context("the run's tree is gone")
    }
}

/// git ends with 1 when a hook refuses, and with 128 for most failures of its own.
fn require_success(what: &str, (exit, log): (Exit, Option<String>)) -> Result<()> {
    if exit != Exit::Code(0) {
        let failure = Failure::new(format!("{what} {exit}")).with_log(log);
        let cause = (exit == Exit::Code(1)).then_some(FailureCause::Hook);
        bail!(Unready(failure.with_cause(cause)));
    }
    Ok(())
}
