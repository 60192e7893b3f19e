//! Keeps installed dependencies in line with the manifests and lock files.

use super::attempt::Occasion;
use super::trial::Trial;
use super::workplaces::Lease;
use super::worktrees::Purpose;
use super::{Runner, blocking};
use crate::project::Facts;
use crate::store::Runs;
use crate::text::{one_after_another, some_of};
use crate::workspace::worktree::{Fresh, Furnishings, Installed, Origin, Python};
use crate::workspace::{Change, Landing, Manifests, Scope, Snapshot, Stop, Tree, Watch};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

const WHAT: &str = "the install";

/// How a checkout's dependencies stand. Both are digests of manifests.
pub struct Stock {
    pub origin: String,
    now: String,
}

/// Commands that the checkout needs, and that flow does not run there unasked, since undo could not take them back.
pub struct Outstanding {
    pub root: PathBuf,
    pub commands: Vec<String>,
}

fn manifests(facts: &Facts) -> Manifests {
    Manifests { of_all_ecosystems: facts.install_is_configured }
}

impl Runner {
    pub(super) fn facts(&self, repo: &Option<String>) -> Facts {
        self.scene(|scene| scene.facts(repo.as_deref()).clone())
    }

    /// The manifests that the run has changed in the checkout.
    fn changed_manifests(&self, repo: &Option<String>) -> BTreeSet<String> {
        let (state, manifests) = (self.state(), manifests(&self.facts(repo)));
        let gathered = state
            .history()
            .filter(|&group| !state[group].terms().isolated)
            .flat_map(|group| &state[group].detail().gathered);
        let changes =
            state.ledger.iter().chain(gathered).filter(|delta| delta.repo == *repo).flat_map(|delta| &delta.changes);
        changes.map(|change| change.path.clone()).filter(|path| manifests.include(path)).collect()
    }

    /// With `is_installed`, the dependencies have just been brought up to date.
    async fn stock(
        &self,
        repo: &Option<String>,
        checkout: Arc<Snapshot>,
        python: Python,
        is_installed: bool,
    ) -> Result<Stock> {
        let facts = self.facts(repo);
        blocking(move || {
            let outside = if let Python::Virtualenv(folder) = &python { Some(folder.as_path()) } else { None };
            let now = manifests(&facts).digest(&facts.root, checkout.paths())?;
            let origin = Origin::new(Installed::find(&facts.root, &checkout).fingerprint(outside), now.clone());
            let file = Runs::of(&facts.root).origin_file();
            let origin = if is_installed { origin.save(&file).map(|()| origin) } else { origin.recall(&file) }?;
            Ok(Stock { origin: origin.manifests, now })
        })
        .await
    }

    async fn snapshot_of(&self, tree: Tree) -> Result<Arc<Snapshot>> {
        let _still = self.workplaces.stillness.read().await;
        blocking(move || tree.snapshot()).await
    }

    /// Says which checkouts lack dependencies that the run has added.
    pub(super) async fn warn_of_installs(&self) -> Result<()> {
        let pythons = self.worktrees.pythons.borrow().clone();
        let repos: BTreeSet<Option<String>> = self.state().ledger.iter().map(|delta| delta.repo.clone()).collect();
        for repo in repos {
            let (facts, changed) = (self.facts(&repo), self.changed_manifests(&repo));
            if facts.install.is_empty() || changed.is_empty() {
                continue;
            }
            // A process that has had no writer has not looked at the dependencies, and says so in any case.
            if let Some(python) = pythons.get(&repo).and_then(|python| python.get()) {
                let checkout = self.snapshot_of(self.repo_tree(repo.clone()).await?).await?;
                if !self.stock(&repo, checkout, python.clone(), false).await?.is_stale() {
                    continue;
                }
            }
            let place = repo.as_ref().map(|repo| format!(" in {repo}")).unwrap_or_default();
            self.warn(format!(
                "{} changed, so run `{}`{place} to bring the installed dependencies up to date",
                some_of(&changed),
                one_after_another(&facts.install)
            ))?;
            self.outstanding.borrow_mut().push(Outstanding { root: facts.root, commands: facts.install });
        }
        Ok(())
    }
}

impl Stock {
    fn is_stale(&self) -> bool {
        self.origin != self.now
    }
}

impl Occasion<'_> {
    /// `None` if the repo has no way to install.
    pub async fn stock(&self, repo: &Option<String>, checkout: Arc<Snapshot>) -> Result<Option<Stock>> {
        if self.runner.facts(repo).install.is_empty() {
            return Ok(None);
        }
        let python = self.python(repo, &checkout).await?;
        self.runner.stock(repo, checkout, python, false).await.map(Some)
    }

    /// Installs in a worktree before any work, if its dependencies are behind. That is no step's work.
    pub async fn stock_up(&self, repo: &Option<String>, fresh: &mut Fresh) -> Result<()> {
        let facts = self.runner.facts(repo);
        let Furnishings { has_dependencies, shares_dependencies, has_stale_map, .. } = fresh.furnishings;
        if has_stale_map || (facts.install_is_configured && !has_dependencies && !shares_dependencies) {
            fresh.furnishings.installed.clear();
        }
        let installed = self.install_in(
            &facts,
            &fresh.tree,
            Some(fresh.snapshot()),
            &fresh.furnishings,
            &fresh.furnishings.installed,
        );
        if let Some(installed) = installed.await? {
            let mut absorbing = fresh.clone();
            absorbing.furnishings.installed = installed;
            *fresh = blocking(move || absorbing.absorb().map(|_| absorbing)).await?;
        }
        Ok(())
    }

    /// Installs in a worktree whose manifests have changed since it last did.
    pub async fn keep_up(&self, repo: &Option<String>, lease: &Lease) -> Result<()> {
        let Some(furnishings) = lease.furnishings() else { return Ok(()) };
        let from = lease.installed.borrow().clone();
        if let Some(installed) =
            self.install_in(&self.runner.facts(repo), &lease.tree, None, furnishings, &from).await?
        {
            lease.installed.replace(installed);
        }
        Ok(())
    }

    /// Gives the digest of the manifests after the install, if there was one.
    async fn install_in(
        &self,
        facts: &Facts,
        tree: &Tree,
        files: Option<Arc<Snapshot>>,
        furnishings: &Furnishings,
        installed: &str,
    ) -> Result<Option<String>> {
        let digest = |files: Option<Arc<Snapshot>>| {
            let (tree, manifests) = (tree.clone(), manifests(facts));
            blocking(move || manifests.digest(&tree.dir, files.map_or_else(|| tree.snapshot(), Ok)?.paths()))
        };
        if facts.install.is_empty() || digest(files).await? == installed {
            return Ok(None);
        }
        if furnishings.shares_dependencies {
            let command = one_after_another(&facts.install);
            self.runner.warn(format!(
                "worktrees share their dependencies with the checkout, so flow does not run `{command}` there"
            ))?;
            return Ok(None);
        }
        self.prepare_with(WHAT, &facts.install, &tree.dir, &self.launcher.with(furnishings.environment())).await?;
        digest(None).await.map(Some)
    }
}

impl Trial<'_> {
    /// The lock files that an install may change, since the run or the step has changed a manifest.
    pub fn locks(&self) -> BTreeSet<String> {
        let runner = self.occasion.runner;
        let state = runner.state();
        let step = self.occasion.step;
        let locks = match state[step].terms().scope() {
            Some(scope) => scope.locks_of(state.changed(step).into_iter()),
            None if self.worktree.is_some() => BTreeSet::new(),
            None => Scope::default().locks_of(runner.changed_manifests(&self.repo).iter().map(String::as_str)),
        };
        locks.into_iter().filter(|lock| self.root.join(lock).is_file()).collect()
    }

    /// Brings the dependencies up to date where that is allowed. In a checkout that lacks some, it gives
    /// a trial for the checks in a worktree that has them.
    pub async fn provide(&self, has_checks: bool) -> Result<Option<Self>> {
        let (occasion, runner) = (self.occasion, self.occasion.runner);
        if let Some(lease) = &self.worktree {
            return occasion.keep_up(&self.repo, lease).await.map(|()| None);
        }
        let facts = runner.facts(&self.repo);
        let is_runs_doing =
            runner.state().is_last_check(occasion.step) || !runner.changed_manifests(&self.repo).is_empty();
        if facts.install.is_empty() || !(facts.install_is_configured || (has_checks && is_runs_doing)) {
            return Ok(None);
        }
        let tree = runner.repo_tree(self.repo.clone()).await?;
        let stock = occasion.stock(&self.repo, runner.snapshot_of(tree.clone()).await?).await?;
        if !stock.is_some_and(|stock| stock.is_stale()) {
            return Ok(None);
        }
        if facts.install_is_configured {
            occasion.prepare_with(WHAT, &facts.install, &self.root, &self.launcher).await?;
            return self.note_installed(tree).await.map(|()| None);
        }

        let (worktree, mut fresh) =
            occasion.fresh_worktree(Purpose::Checks { stand_in: true }, &self.repo, tree.clone()).await?;
        let (copy, locks) = (fresh.clone(), self.locks().into_iter().collect());
        let (packages, mut watch) = blocking(move || Ok((copy.packages(), Watch::start(copy.tree, locks)?))).await?;
        occasion.stock_up(&self.repo, &mut fresh).await?;
        let copy = fresh.clone();
        let (lacks_some, locks) = blocking(move || Ok((copy.packages() != packages, watch.changes()?))).await?;
        self.bring_over(locks).await?;
        if !lacks_some {
            runner.worktrees.put_by(None, self.repo.clone(), worktree)?;
            // Where dependencies are shared, nothing was installed, so nothing is known.
            return if fresh.furnishings.shares_dependencies {
                Ok(None)
            } else {
                self.note_installed(tree).await.map(|()| None)
            };
        }
        runner.warn(format!(
            "{} used a worktree for the checks, since the checkout lacks what `{}` would install",
            occasion.id,
            one_after_another(&facts.install)
        ))?;
        Ok(Some(self.moved_to(Lease::for_checks(worktree, fresh).await?)))
    }

    /// The checkout's dependencies are those that its manifests name.
    async fn note_installed(&self, checkout: Tree) -> Result<()> {
        let files = self.occasion.runner.snapshot_of(checkout).await?;
        let python = self.occasion.python(&self.repo, &files).await?;
        self.occasion.runner.stock(&self.repo, files, python, true).await.map(drop)
    }

    /// The checkout gets the lock files that its checks saw, unless the user has just changed them.
    async fn bring_over(&self, locks: Vec<Change>) -> Result<()> {
        let run = &self.occasion.runner.stage.run;
        let staging = run.scratch().join(format!("locks-{}", self.occasion.step.number()));
        let landing = Landing { blobs: run.blobs(), dir: self.root.clone(), staging, changes: locks };
        let (landed, leftovers) =
            blocking(move || landing.stage(&Stop::default()).and_then(|()| landing.commit())).await?;
        self.occasion.runner.warn_of_leftovers(leftovers)?;
        landed.or_else(|obstruction| self.occasion.runner.warn(format!("a lock file is not up to date: {obstruction}")))
    }

    /// Call on a trial that [`Self::provide`] gave.
    pub fn finish(self) -> Result<()> {
        let worktree = self.worktree.and_then(Rc::into_inner).and_then(|lease| lease.worktree);
        worktree.map_or(Ok(()), |worktree| self.occasion.runner.worktrees.put_by(None, self.repo, worktree))
    }
}
