use super::commands::Commands;
use super::lease::{Lease, StartingPoint};
use super::spares::Spares;
use crate::folder::RunFolder;
use crate::model::{Change, Delta, Placement, Places, RepoId, WorkspaceRequest, aside_name};
use crate::process::tree::unsupervised_mark;
use crate::workspace::worktree::{Aside, Python, Slot, relocate};
use crate::workspace::{Copies, Snapshot, Tree, blocking, measure};
use anyhow::{Context, Result};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{OnceCell, RwLock};

/// Values that are made once, by whichever attempt needs one first.
type Shared<K, V> = RefCell<HashMap<K, Rc<OnceCell<V>>>>;

/// The trees of one run on one machine.
pub struct Workspaces {
    pub folder: RunFolder,
    pub places: Places,
    /// A landing takes it to write, and whoever looks at a tree takes it to read. So nobody sees
    /// half a landing.
    pub stillness: RwLock<()>,
    pub commands: Commands,
    pub spares: Spares,
    /// By repo.
    checkouts: Shared<RepoId, Tree>,
    pythons: Shared<RepoId, Python>,
    /// By repo, the trees of a run on a branch that have been opened.
    branch_trees: RefCell<HashMap<RepoId, Rc<Lease>>>,
    /// By the id of a `playbook` step that is one writer.
    groups: Shared<String, Rc<Lease>>,
    /// By step, until the run asks for it.
    starting_points: RefCell<HashMap<String, StartingPoint>>,
    /// What has reached the checkouts while this process has had the run.
    deliveries: RefCell<Vec<Delta>>,
    has_noted_loss: Cell<bool>,
}

impl Workspaces {
    pub fn new(folder: RunFolder, places: Places) -> Self {
        Self {
            folder,
            places,
            stillness: RwLock::default(),
            commands: Commands::default(),
            spares: Spares::default(),
            checkouts: Shared::default(),
            pythons: Shared::default(),
            branch_trees: RefCell::default(),
            groups: Shared::default(),
            starting_points: RefCell::default(),
            deliveries: RefCell::default(),
            has_noted_loss: Cell::default(),
        }
    }

    /// The user's own tree of a repo.
    pub async fn checkout(&self, repo: &RepoId) -> Result<Tree> {
        let open = || {
            let root = self.places.checkout(repo).to_owned();
            let scratch = self.places.scratch(repo);
            let blobs = self.folder.blobs();
            let mark = unsupervised_mark(&self.folder.owner());
            blocking(move || Tree::open(&root, &scratch, blobs, &mark))
        };
        let cell = self
            .checkouts
            .borrow_mut()
            .entry(repo.clone())
            .or_default()
            .clone();
        cell.get_or_try_init(open).await.cloned()
    }

    /// The git folder through which a run on a branch commits.
    pub fn stage_folder(&self, repo: &RepoId) -> PathBuf {
        self.places.scratch(repo).join("stage")
    }

    /// The tree of a run on a branch. `None` if it has none, or that is gone or not filled yet.
    pub async fn branch_tree(&self, repo: &RepoId) -> Result<Option<Rc<Lease>>> {
        let Some(placement) = self.places.tree(repo).cloned() else {
            return Ok(None);
        };
        if let Some(lease) = self.open_branch_tree(repo) {
            return Ok(Some(lease));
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
        let lease = Rc::new(Lease::new(tree, Some(base), placement));
        let mut open = self.branch_trees.borrow_mut();
        Ok(Some(open.entry(repo.clone()).or_insert(lease).clone()))
    }

    /// How the tree of a run on a branch differs from the commit that it was made from.
    pub async fn changes_in_branch_tree(&self, repo: &RepoId) -> Result<Vec<Change>> {
        let Some(lease) = self.branch_tree(repo).await? else {
            return Ok(Vec::new());
        };
        let base = lease.base.clone().context("the run's tree has no base")?;
        let tree = lease.tree.clone();
        blocking(move || Ok(measure(&tree, &base, Copies::All)?.changes)).await
    }

    fn open_branch_tree(&self, repo: &RepoId) -> Option<Rc<Lease>> {
        self.branch_trees.borrow().get(repo).cloned()
    }

    /// The tree that the run's work in a repo is meant for: the run's own, or else the checkout.
    pub async fn home(&self, repo: &RepoId) -> Result<Tree> {
        if self.places.tree(repo).is_none() {
            return self.checkout(repo).await;
        }
        let lease = self.branch_tree(repo).await?;
        Ok(lease
            .context("the run's tree is gone; `flow resume` makes it again")?
            .tree
            .clone())
    }

    pub async fn snapshot_of(&self, tree: Tree) -> Result<Arc<Snapshot>> {
        let _still = self.stillness.read().await;
        blocking(move || tree.snapshot()).await
    }

    pub(in crate::attempt) fn python(&self, repo: &RepoId) -> Rc<OnceCell<Python>> {
        self.pythons
            .borrow_mut()
            .entry(repo.clone())
            .or_default()
            .clone()
    }

    pub(super) fn group(&self, id: &str) -> Rc<OnceCell<Rc<Lease>>> {
        self.groups
            .borrow_mut()
            .entry(id.into())
            .or_default()
            .clone()
    }

    /// The `playbook` steps that this process has a workspace for.
    pub fn open_groups(&self) -> Vec<String> {
        self.groups.borrow().keys().cloned().collect()
    }

    pub(super) fn remove_group(&self, id: &str) -> Option<Rc<Lease>> {
        self.groups.borrow_mut().remove(id)?.get().cloned()
    }

    fn worktree_of(&self, group: &WorkspaceRequest) -> Option<Rc<Lease>> {
        let lease = self.groups.borrow().get(&group.step)?.get().cloned();
        lease.filter(|lease| lease.is_worktree())
    }

    /// The worktree of the nearest `playbook` step around a step, if this process has it.
    pub(in crate::attempt) fn group_worktree(&self, step: &WorkspaceRequest) -> Option<Rc<Lease>> {
        step.groups().find_map(|group| self.worktree_of(group))
    }

    /// That, or else the tree of a run on a branch.
    pub(in crate::attempt) fn worktree_around(&self, step: &WorkspaceRequest) -> Option<Rc<Lease>> {
        self.group_worktree(step)
            .or_else(|| self.open_branch_tree(step.repo()))
    }

    /// The tree that a step's work is meant for.
    pub async fn destination(&self, step: &WorkspaceRequest) -> Result<Tree> {
        for group in step.groups() {
            if let Some(lease) = self.worktree_of(group) {
                return Ok(lease.tree.clone());
            }
            if let Some(placement) = group.open.clone().filter(|open| open.worktree.is_some()) {
                return Ok(Box::pin(self.reopen(group, placement)).await?.tree);
            }
        }
        self.home(step.repo()).await
    }

    /// The workspace of a step whose changes an earlier process left unmeasured.
    pub(super) async fn reopen(
        &self,
        step: &WorkspaceRequest,
        placement: Placement,
    ) -> Result<Lease> {
        open(self.destination(step).await?, placement).await
    }

    /// Whether a worktree that the run had has been deleted, or given to another run.
    pub fn is_gone(&self, worktree: &Path) -> bool {
        !worktree.exists() || Slot::is_given_up(worktree, &self.folder.dir)
    }

    /// Whether the step's work can no longer be found in the tree that it works in.
    pub(super) fn has_lost_worktree(&self, lease: &Lease) -> bool {
        let own = lease.placement.worktree.as_ref();
        lease.tree.is_lost() || own.is_some_and(|dir| lease.base.is_none() || self.is_gone(dir))
    }

    /// Whether a `playbook` step has a worktree of its own that can no longer be used.
    pub async fn has_lost_group(&self, group: &WorkspaceRequest) -> Result<bool> {
        let Some(placement) = group.open.clone().filter(|open| open.worktree.is_some()) else {
            return Ok(false);
        };
        let lease = open(self.checkout(group.repo()).await?, placement).await?;
        Ok(self.has_lost_worktree(&lease))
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
        self.has_noted_loss.get() || shared.any(|lease| lease.tree.is_lost())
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

    /// The step's changes have been measured.
    pub(in crate::attempt) fn give_back(
        &self,
        step: &WorkspaceRequest,
        lease: Rc<Lease>,
    ) -> Result<()> {
        self.remove_group(&step.step);
        if let Some(point) = lease.starting_point() {
            self.starting_points
                .borrow_mut()
                .insert(step.step.clone(), point);
        }
        match Rc::into_inner(lease).and_then(|lease| lease.worktree) {
            Some(worktree) => self.spares.put(Some(&step.step), step.repo(), worktree),
            None => Ok(()),
        }
    }

    /// Of a step whose workspace has just been given back.
    pub fn take_starting_point(&self, step: &str) -> Option<StartingPoint> {
        self.starting_points.borrow_mut().remove(step)
    }

    /// Holds the ignored files that a step has made in a worktree.
    pub fn aside(&self, step: &str, number: usize) -> Aside {
        Aside(self.folder.path(&aside_name(step, number)))
    }

    /// Lets the attempts at work know that the run has changed a checkout.
    pub fn note_deliveries(&self, deltas: &[Delta]) {
        self.deliveries.borrow_mut().extend_from_slice(deltas);
    }

    pub(in crate::attempt) fn delivery_count(&self) -> usize {
        self.deliveries.borrow().len()
    }

    pub(in crate::attempt) fn delivered_since(&self, count: usize, repo: &RepoId) -> Vec<Change> {
        let deliveries = self.deliveries.borrow();
        let later = deliveries[count..]
            .iter()
            .filter(|delta| delta.repo == *repo);
        later.flat_map(|delta| delta.changes.clone()).collect()
    }
}

/// Opens the workspace at `placement`, which is `destination` itself unless it is a worktree.
async fn open(destination: Tree, placement: Placement) -> Result<Lease> {
    let (tree, base, placement) = blocking(move || {
        let base = destination.load(&placement)?;
        Ok((destination.at(&placement, base.as_ref()), base, placement))
    })
    .await?;
    Ok(Lease::new(tree, base, placement))
}
