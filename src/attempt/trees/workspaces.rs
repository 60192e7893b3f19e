//! The trees that a run has open on one machine, and its spare worktrees.

use super::shared::SharedTrees;
use super::tracked::TrackedTree;
use crate::folder::RunFolder;
use crate::model::{Change, Delta, Placement, Places, RepoId, WorkspaceRequest, aside_name};
use crate::process::tree::unsupervised_mark;
use crate::workspace::worktree::{Aside, Python, Slot, Worktree, relocate};
use crate::workspace::{Base, Copies, Snapshot, Tree, blocking, compare};
use anyhow::{Context, Result};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{OnceCell, RwLock};

/// A map whose values are each made once, by whichever attempt needs one first.
type OnceMap<K, V> = RefCell<HashMap<K, Rc<OnceCell<V>>>>;

fn cell_of<K: Eq + Hash, V>(map: &OnceMap<K, V>, key: K) -> Rc<OnceCell<V>> {
    map.borrow_mut().entry(key).or_default().clone()
}

/// The trees of one run on one machine.
pub struct Workspaces {
    pub folder: RunFolder,
    pub places: Places,
    /// A landing holds this lock for writing, and whoever looks at a tree holds it for reading. So
    /// nobody sees half a landing.
    pub landing_lock: RwLock<()>,
    pub commands: UnmeasuredCommands,
    pub shared_trees: SharedTrees,
    pub spares: SpareWorktrees,
    /// The check trees are kept apart, so that no agent ever gets one.
    pub check_spares: SpareWorktrees,
    /// The checkouts that have been opened, by repo.
    checkouts: OnceMap<RepoId, Tree>,
    pythons: OnceMap<RepoId, Python>,
    /// The trees of a run on a branch that have been opened, by repo.
    branch_trees: RefCell<HashMap<RepoId, Rc<TrackedTree>>>,
    /// The shared workspace of each `playbook` step that counts as one writer, by that step's id.
    groups: OnceMap<String, Rc<TrackedTree>>,
    /// The digests of the manifests for which an install has changed no package in a check tree.
    pub(in crate::attempt) harmless_manifests: RefCell<HashSet<String>>,
    /// The changes that have reached the checkouts since this process took over the run.
    deliveries: RefCell<Vec<Delta>>,
    has_noted_loss: Cell<bool>,
}

impl Workspaces {
    pub fn new(folder: RunFolder, places: Places) -> Self {
        Self {
            folder,
            places,
            landing_lock: RwLock::default(),
            commands: UnmeasuredCommands::default(),
            shared_trees: SharedTrees::default(),
            spares: SpareWorktrees::default(),
            check_spares: SpareWorktrees::default(),
            checkouts: OnceMap::default(),
            pythons: OnceMap::default(),
            branch_trees: RefCell::default(),
            groups: OnceMap::default(),
            harmless_manifests: RefCell::default(),
            deliveries: RefCell::default(),
            has_noted_loss: Cell::default(),
        }
    }

    /// The user's checkout of a repo, which is opened on first use.
    pub async fn checkout(&self, repo: &RepoId) -> Result<Tree> {
        let open = || {
            let root = self.places.checkout(repo).to_owned();
            let scratch = self.places.scratch(repo);
            let blobs = self.folder.blobs();
            let mark = unsupervised_mark(&self.folder.owner());
            blocking(move || Tree::open(&root, &scratch, blobs, &mark))
        };
        let cell = cell_of(&self.checkouts, repo.clone());
        cell.get_or_try_init(open).await.cloned()
    }

    /// The git folder through which a run on a branch commits.
    pub fn stage_folder(&self, repo: &RepoId) -> PathBuf {
        self.places.scratch(repo).join("stage")
    }

    /// The tree of a run on a branch. It is `None` if the run has none, or if the tree is gone or
    /// has not been filled yet.
    pub async fn branch_tree(&self, repo: &RepoId) -> Result<Option<Rc<TrackedTree>>> {
        let Some(placement) = self.places.tree(repo).cloned() else {
            return Ok(None);
        };
        if let Some(tracked) = self.open_branch_tree(repo) {
            return Ok(Some(tracked));
        }
        let dir = self.places.root(repo);
        let checkout = self.checkout(repo).await?;
        let Some(base) = checkout.load(&placement)?.filter(|_| !self.is_gone(dir)) else {
            return Ok(None);
        };
        let tree = checkout.reopen(dir, Some(&base));
        if tree.is_lost() {
            return Ok(None);
        }
        Ok(Some(self.keep_branch_tree(repo, tree, base, placement)))
    }

    /// Keeps the tree of a run on a branch open, unless it is open already.
    pub(in crate::attempt) fn keep_branch_tree(
        &self,
        repo: &RepoId,
        tree: Tree,
        base: Base,
        placement: Placement,
    ) -> Rc<TrackedTree> {
        let tracked = Rc::new(TrackedTree::new(tree, Some(base), placement));
        let mut open = self.branch_trees.borrow_mut();
        open.entry(repo.clone()).or_insert(tracked).clone()
    }

    /// How the tree of a run on a branch differs from the commit that it was made from.
    pub async fn changes_in_branch_tree(&self, repo: &RepoId) -> Result<Vec<Change>> {
        let Some(tracked) = self.branch_tree(repo).await? else {
            return Ok(Vec::new());
        };
        let base = tracked.base.clone().context("the run's tree has no base")?;
        let tree = tracked.tree.clone();
        blocking(move || Ok(compare(&tree, &base.snapshot, Copies::All)?.changes)).await
    }

    fn open_branch_tree(&self, repo: &RepoId) -> Option<Rc<TrackedTree>> {
        let open = self.branch_trees.borrow();
        open.get(repo).cloned()
    }

    /// The tree that the run's work in a repo is meant for: the run's own tree, or else the
    /// checkout.
    pub async fn run_destination(&self, repo: &RepoId) -> Result<Tree> {
        if self.places.tree(repo).is_none() {
            return self.checkout(repo).await;
        }
        let tracked = self.branch_tree(repo).await?;
        let tracked = tracked.context("the run's tree is gone; `flow resume` makes it again")?;
        Ok(tracked.tree.clone())
    }

    pub async fn snapshot_of(&self, tree: Tree) -> Result<Arc<Snapshot>> {
        let _no_landing = self.landing_lock.read().await;
        blocking(move || tree.snapshot()).await
    }

    pub(in crate::attempt) fn python(&self, repo: &RepoId) -> Rc<OnceCell<Python>> {
        cell_of(&self.pythons, repo.clone())
    }

    pub(super) fn group(&self, id: &str) -> Rc<OnceCell<Rc<TrackedTree>>> {
        cell_of(&self.groups, id.into())
    }

    /// The `playbook` steps that this process has a workspace for.
    pub fn open_groups(&self) -> Vec<String> {
        self.groups.borrow().keys().cloned().collect()
    }

    pub(super) fn remove_group(&self, id: &str) -> Option<Rc<TrackedTree>> {
        self.groups.borrow_mut().remove(id)?.get().cloned()
    }

    fn worktree_of(&self, group: &WorkspaceRequest) -> Option<Rc<TrackedTree>> {
        let tracked = self.groups.borrow().get(&group.step)?.get().cloned();
        tracked.filter(|tracked| tracked.kind().is_own_worktree())
    }

    /// The worktree of the nearest `playbook` step around a step, if this process has it.
    pub(in crate::attempt) fn group_worktree(
        &self,
        step: &WorkspaceRequest,
    ) -> Option<Rc<TrackedTree>> {
        step.groups().find_map(|group| self.worktree_of(group))
    }

    /// The worktree that a step without its own works in: that of the nearest `playbook` step
    /// around it, or else the tree of a run on a branch.
    pub(in crate::attempt) fn worktree_around(
        &self,
        step: &WorkspaceRequest,
    ) -> Option<Rc<TrackedTree>> {
        self.group_worktree(step)
            .or_else(|| self.open_branch_tree(step.repo()))
    }

    /// The tree that a step's work is meant for.
    pub async fn destination(&self, step: &WorkspaceRequest) -> Result<Tree> {
        for group in step.groups() {
            if let Some(tracked) = self.worktree_of(group) {
                return Ok(tracked.tree.clone());
            }
            if let Some(placement) = group.open.clone().filter(|open| open.worktree.is_some()) {
                return Ok(Box::pin(self.reopen(group, placement)).await?.tree);
            }
        }
        self.run_destination(step.repo()).await
    }

    /// Opens the workspace of a step again, whose changes an earlier process left unmeasured.
    pub(super) async fn reopen(
        &self,
        step: &WorkspaceRequest,
        placement: Placement,
    ) -> Result<TrackedTree> {
        open(self.destination(step).await?, placement).await
    }

    /// Whether a worktree that the run had has been deleted, or given to another run.
    pub fn is_gone(&self, worktree: &Path) -> bool {
        !worktree.exists() || Slot::is_given_up(worktree, &self.folder.dir)
    }

    /// Whether the step's work can no longer be found in the tree that it works in.
    pub(super) fn has_lost_worktree(&self, tracked: &TrackedTree) -> bool {
        let own = tracked.placement.worktree.as_ref();
        tracked.tree.is_lost() || own.is_some_and(|dir| tracked.base.is_none() || self.is_gone(dir))
    }

    /// Whether a `playbook` step has a worktree of its own that can no longer be used.
    pub async fn has_lost_group(&self, group: &WorkspaceRequest) -> Result<bool> {
        let Some(placement) = group.open.clone().filter(|open| open.worktree.is_some()) else {
            return Ok(false);
        };
        let tracked = open(self.checkout(group.repo()).await?, placement).await?;
        Ok(self.has_lost_worktree(&tracked))
    }

    /// Records that an attempt has found one of its trees deleted.
    pub(in crate::attempt) fn note_loss(&self) {
        self.has_noted_loss.set(true);
    }

    /// Whether a tree that this process works in has been deleted. Nothing may start or land then.
    pub fn has_loss(&self) -> bool {
        let groups = self.groups.borrow();
        let branch_trees = self.branch_trees.borrow();
        let groups = groups.values().filter_map(|group| group.get());
        let mut shared = groups.chain(branch_trees.values());
        self.has_noted_loss.get() || shared.any(|tracked| tracked.tree.is_lost())
    }

    /// Makes a worktree of the run's usable again, if the project has been moved since it was made.
    pub async fn follow_move(&self, repo: &RepoId, placement: Placement) -> Result<()> {
        let Some(dir) = &placement.worktree else {
            return Ok(());
        };
        Slot::follow_run(dir, &self.folder.dir)?;
        if self.is_gone(dir) {
            return Ok(());
        }
        let checkout = self.checkout(repo).await?;
        blocking(move || relocate(&checkout, &placement)).await
    }

    /// Frees the workspace of a step whose changes have been measured. Its worktree becomes a
    /// spare.
    pub(in crate::attempt) fn release_workspace(
        &self,
        step: &WorkspaceRequest,
        tracked: Rc<TrackedTree>,
    ) -> Result<()> {
        self.remove_group(&step.step);
        match Rc::into_inner(tracked).and_then(|tracked| tracked.worktree) {
            Some(worktree) => self.spares.put(Some(&step.step), step.repo(), worktree),
            None => Ok(()),
        }
    }

    /// The folder to which the ignored files that a step has made in a worktree are moved.
    pub fn aside(&self, stem: &str) -> Aside {
        Aside(self.folder.path(&aside_name(stem)))
    }

    /// Lets the attempts at work know that the run has changed a checkout.
    pub fn note_deliveries(&self, deltas: &[Delta]) {
        self.deliveries.borrow_mut().extend_from_slice(deltas);
    }

    pub(in crate::attempt) fn delivery_count(&self) -> usize {
        self.deliveries.borrow().len()
    }

    /// The changes that have reached the checkout of `repo` since [`Self::delivery_count`] was
    /// `count`.
    pub(in crate::attempt) fn delivered_since(&self, count: usize, repo: &RepoId) -> Vec<Change> {
        let deliveries = self.deliveries.borrow();
        let later = deliveries[count..]
            .iter()
            .filter(|delta| delta.repo == *repo);
        later.flat_map(|delta| delta.changes.clone()).collect()
    }
}

/// Opens the workspace at `placement`, which is `destination` itself unless it is a worktree.
async fn open(destination: Tree, placement: Placement) -> Result<TrackedTree> {
    let (tree, base, placement) = blocking(move || {
        let base = destination.load(&placement)?;
        Ok((destination.at(&placement, base.as_ref()), base, placement))
    })
    .await?;
    Ok(TrackedTree::new(tree, base, placement))
}

/// The worktrees that this process has used and that no step is in now. Reusing one is quicker than
/// preparing another.
#[derive(Default)]
pub struct SpareWorktrees {
    list: RefCell<Vec<Spare>>,
    were_wanted: Cell<bool>,
}

struct Spare {
    /// The step that had the worktree last. It is `None` for a check tree.
    step: Option<String>,
    repo: RepoId,
    worktree: Worktree,
}

impl SpareWorktrees {
    pub fn put(&self, step: Option<&str>, repo: &RepoId, worktree: Worktree) -> Result<()> {
        worktree.slot.release()?;
        let spare = Spare {
            step: step.map(Into::into),
            repo: repo.clone(),
            worktree,
        };
        self.list.borrow_mut().push(spare);
        Ok(())
    }

    /// Takes a spare worktree of `repo`. A step gets the one that it had before if it can, since
    /// its conversation knows those paths.
    pub fn take(&self, step: Option<&str>, repo: &RepoId) -> Option<Worktree> {
        self.were_wanted.set(true);
        let mut list = self.list.borrow_mut();
        list.retain(|spare| spare.worktree.slot.exists());
        let (position, _) = list
            .iter()
            .enumerate()
            .filter(|(_, spare)| spare.repo == *repo)
            .rev()
            .min_by_key(|(_, spare)| spare.step.as_deref() != step)?;
        Some(list.remove(position).worktree)
    }

    /// Frees the spares for other runs. Returns whether this process has ever asked for a worktree.
    pub fn release(&self) -> bool {
        self.list.take();
        self.were_wanted.get()
    }
}

/// Counts the command steps whose changes are not measured. While one runs, any change to a tree
/// may be its doing.
#[derive(Default)]
pub struct UnmeasuredCommands {
    started: Cell<u64>,
    ended: Cell<u64>,
}

/// Counts its command as ended when it is dropped.
pub struct RunningCommand<'a>(&'a UnmeasuredCommands);

impl UnmeasuredCommands {
    pub fn start(&self) -> RunningCommand<'_> {
        self.started.update(|count| count + 1);
        RunningCommand(self)
    }

    /// Marks the present moment, for a later call of [`Self::any_since`].
    pub fn mark(&self) -> u64 {
        self.ended.get()
    }

    /// Whether any such command has been running at some time since `mark` was taken.
    pub fn any_since(&self, mark: u64) -> bool {
        self.started.get() > mark
    }
}

impl Drop for RunningCommand<'_> {
    fn drop(&mut self) {
        self.0.ended.update(|count| count + 1);
    }
}
