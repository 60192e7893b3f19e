//! Finds each attempt the tree that it works in.

use super::attempt::Occasion;
use super::last_check::Sighting;
use super::{Runner, blocking};
use crate::engine::{Event, Kind, Place, Step};
use crate::process::{Environment, tree::unsupervised_mark};
use crate::store::Lock;
use crate::workspace::worktree::{Furnishings, Pool, Worktree};
use crate::workspace::{Base, Checkout, Copies, Footing, Tree};
use anyhow::{Result, ensure};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{OnceCell, RwLock};

#[derive(Default)]
pub struct Workplaces {
    repos: RefCell<HashMap<Option<String>, Rc<OnceCell<Tree>>>>,
    /// The workspaces of `playbook` steps that are one writer.
    pub groups: RefCell<HashMap<Step, Rc<OnceCell<Rc<Lease>>>>>,
    /// Of the other repos in which a writer has worked.
    locks: RefCell<HashMap<String, Lock>>,
    /// A landing writes, and whoever looks at a tree reads, so that nobody sees half a landing.
    pub stillness: RwLock<()>,
}

/// A tree, for as long as one step's changes in it are measured.
pub struct Lease {
    pub tree: Tree,
    pub footing: Footing,
    /// `None` if an earlier process saved it, and that is lost.
    pub base: Option<Arc<Base>>,
    /// The length of the run's ledger when it began.
    pub ledger: usize,
    /// The run's count of commands when it began.
    pub commands: u64,
    /// Paths at which the step's earlier work gave way to someone else's.
    pub lost: Vec<String>,
    /// When the step stopped, if that was a while before it is measured. Later changes are someone else's.
    pub ended: Option<jiff::Timestamp>,
    /// The digest of the manifests that a worktree's dependencies came from.
    pub installed: RefCell<String>,
    pub worktree: Option<Worktree>,
}

impl Lease {
    pub fn new(tree: Tree, base: Option<Base>, footing: Footing) -> Self {
        let furnishings = base.as_ref().and_then(|base| base.furnishings.as_ref());
        Self {
            installed: furnishings.map(|furnishings| furnishings.installed.clone()).unwrap_or_default().into(),
            tree,
            footing,
            base: base.map(Arc::new),
            ledger: 0,
            commands: 0,
            lost: Vec::new(),
            ended: None,
            worktree: None,
        }
    }

    /// `None` in place.
    pub fn furnishings(&self) -> Option<&Furnishings> {
        self.base.as_ref()?.furnishings.as_ref()
    }

    pub fn environment(&self) -> Environment {
        self.furnishings().map(Furnishings::environment).unwrap_or_default()
    }
}

impl Runner {
    pub(super) async fn repo_tree(&self, repo: Option<String>) -> Result<Tree> {
        let run = &self.stage.run;
        let root = self.scene(|scene| scene.facts(repo.as_deref()).root.clone());
        let number =
            repo.as_ref().and_then(|name| self.state().header.repos.get_index_of(name)).map_or(0, |index| index + 1);
        let (scratch, blobs, mark) =
            (run.scratch().join(number.to_string()), run.blobs(), unsupervised_mark(&run.owner()));
        let cell = self.workplaces.repos.borrow_mut().entry(repo).or_default().clone();
        cell.get_or_try_init(|| blocking(move || Checkout::open(&root, &scratch, blobs, &mark))).await.cloned()
    }

    /// The nearest `playbook` step around `step` that has a worktree.
    pub(super) fn group_in_worktree(&self, step: Step) -> Option<(Step, Footing)> {
        let state = self.state();
        let mut groups = state.ancestors(step).filter(|&group| state[group].spec.kind == Kind::Playbook);
        groups.find_map(|group| {
            Some((group, state[group].detail().footing.clone().filter(|footing| footing.worktree.is_some())?))
        })
    }

    /// The lease of that worktree, if this process has it.
    pub(super) fn worktree_around(&self, step: Step) -> Option<Rc<Lease>> {
        let (group, _) = self.group_in_worktree(step)?;
        self.workplaces.groups.borrow().get(&group)?.get().cloned()
    }

    /// The folder that a step's work is meant for, once it exists.
    pub(super) fn destination(&self, step: Step) -> PathBuf {
        let worktree = self.group_in_worktree(step).and_then(|(_, footing)| footing.worktree);
        worktree
            .unwrap_or_else(|| self.scene(|scene| scene.facts(scene.state[step].terms().repo.as_deref()).root.clone()))
    }

    pub(super) async fn destination_tree(&self, step: Step) -> Result<Tree> {
        let repo = self.state()[step].terms().repo.clone();
        match (self.worktree_around(step), self.group_in_worktree(step)) {
            (Some(lease), _) => Ok(lease.tree.clone()),
            (None, Some((group, footing))) => Ok(Box::pin(self.former_lease(group, footing)).await?.tree),
            (None, None) => self.repo_tree(repo).await,
        }
    }

    /// The workspace of a step whose changes an earlier process left unmeasured.
    pub(super) async fn former_lease(&self, step: Step, footing: Footing) -> Result<Lease> {
        let ground = self.destination_tree(step).await?;
        blocking(move || {
            let base = ground.load(&footing)?;
            let tree = footing.worktree.as_ref().map(|dir| ground.reopen(dir, base.as_ref())).unwrap_or(ground);
            Ok((tree, base, footing))
        })
        .await
        .map(|(tree, base, footing)| Lease::new(tree, base, footing))
    }

    /// Whether the step's work can no longer be found in its worktree.
    pub(super) fn has_lost_worktree(&self, lease: &Lease) -> bool {
        let is_lost =
            |dir: &PathBuf| !dir.exists() || lease.base.is_none() || Pool::is_anothers(dir, &self.stage.run.dir);
        lease.footing.worktree.as_ref().is_some_and(is_lost)
    }

    /// The step's changes have been measured.
    pub(super) fn give_back(&self, step: Step, lease: Rc<Lease>) -> Result<()> {
        self.workplaces.groups.borrow_mut().remove(&step);
        if let Some(base) = &lease.base {
            self.remember(step, Sighting { base: base.clone(), commands: lease.commands });
        }
        let repo = self.state()[step].terms().repo.clone();
        let worktree = Rc::into_inner(lease).and_then(|lease| lease.worktree);
        worktree.map_or(Ok(()), |worktree| self.worktrees.put_by(Some(step), repo, worktree))
    }
}

impl Occasion<'_> {
    pub async fn enter(&self) -> Result<Rc<Lease>> {
        let is_group = self.runner.state()[self.step].spec.kind == Kind::Playbook;
        if is_group { self.group_lease(self.step).await } else { self.lease(self.step).await.map(Rc::new) }
    }

    /// Where a step works whose changes are not measured.
    pub async fn ground_dir(&self) -> Result<PathBuf> {
        if let Some(group) = self.group_around(self.step) {
            self.group_lease(group).await?;
        }
        Ok(self.runner.destination(self.step))
    }

    fn group_around(&self, step: Step) -> Option<Step> {
        match self.runner.state().place(step) {
            Place::Inside(group) => Some(group),
            Place::Repo(_) => None,
        }
    }

    async fn group_lease(&self, group: Step) -> Result<Rc<Lease>> {
        let cell = self.runner.workplaces.groups.borrow_mut().entry(group).or_default().clone();
        let lease = cell.get_or_try_init(|| async { Box::pin(self.lease(group)).await.map(Rc::new) });
        lease.await.cloned()
    }

    async fn lease(&self, step: Step) -> Result<Lease> {
        let runner = self.runner;
        let (terms, footing) =
            runner.scene(|scene| (scene.state[step].terms().clone(), scene.state[step].detail().footing.clone()));
        if let Some(repo) = terms
            .repo
            .as_ref()
            .filter(|repo| terms.scope().is_some() && !runner.workplaces.locks.borrow().contains_key(*repo))
        {
            let lock = runner.stage.run.lock_tree(&runner.scene(|scene| scene.facts(Some(repo)).root.clone()))?;
            runner.workplaces.locks.borrow_mut().insert(repo.clone(), lock);
        }
        let ground = match self.group_around(step) {
            Some(group) => self.group_lease(group).await?.tree.clone(),
            None => runner.repo_tree(terms.repo.clone()).await?,
        };
        if let Some(footing) = footing {
            let lease = runner.former_lease(step, footing).await?;
            let id = runner.id(step);
            ensure!(
                !runner.has_lost_worktree(&lease),
                "the worktree of {id} is gone; start that step over with `flow resume --from`"
            );
            return Ok(lease);
        }
        let (ledger, commands) = (runner.state().ledger.len(), runner.commands.get());
        let lease = if terms.isolated {
            self.lease_worktree(step, ground).await
        } else {
            self.lease_in_place(step, ground).await
        };
        let lease = Lease { ledger, commands, ..lease? };
        runner.record(Event::Placed { step: runner.id(step), footing: Box::new(lease.footing.clone()) })?;
        if !lease.tree.is_checkout() {
            let (aside, dir) = (runner.aside(step), lease.tree.dir.clone());
            blocking(move || aside.bring_back(&dir)).await?;
        }
        Ok(lease)
    }

    async fn lease_in_place(&self, step: Step, ground: Tree) -> Result<Lease> {
        let terms = self.runner.state()[step].terms().clone();
        let copies = if terms.scope().is_some() { Copies::All } else { Copies::Small };
        let _still = self.runner.workplaces.stillness.read().await;
        let (tree, base, footing) = self
            .with_files(move |stop| {
                let snapshot = ground.snapshot()?;
                ground.make_copies(&snapshot, copies, stop)?;
                let base = ground.base(snapshot, None)?;
                let footing = ground.save(&base, &step.number().to_string())?;
                Ok((ground, base, footing))
            })
            .await?;
        // It must be known what the dependencies came from before the step changes a manifest.
        if tree.is_checkout() && terms.scope().is_some() {
            self.stock(&terms.repo, base.snapshot.clone()).await?;
        }
        Ok(Lease::new(tree, Some(base), footing))
    }

    async fn lease_worktree(&self, step: Step, ground: Tree) -> Result<Lease> {
        let (repo, kept) = self
            .runner
            .scene(|scene| (scene.state[step].terms().repo.clone(), scene.state[step].detail().kept.clone()));
        let branch = blocking({
            let ground = ground.clone();
            move || if ground.is_checkout() { ground.branch() } else { Ok(None) }
        });
        let branch = branch.await?;
        let (worktree, mut fresh) = self.fresh_worktree(super::worktrees::Purpose::Work(step), &repo, ground).await?;
        self.stock_up(&repo, &mut fresh).await?;
        worktree.slot.claim(&self.runner.stage.run.dir)?;
        let (tree, base, footing, lost) = blocking(move || {
            let (tree, base) = fresh.into_base()?;
            let footing = Footing { branch, ..tree.save(&base, &step.number().to_string())? };
            let lost = tree.replay(&kept)?;
            Ok((tree, base, footing, lost))
        })
        .await?;
        Ok(Lease { lost, worktree: Some(worktree), ..Lease::new(tree, Some(base), footing) })
    }
}
