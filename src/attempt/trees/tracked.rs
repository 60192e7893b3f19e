use crate::model::{Placement, WorkspaceKind, WorkspaceRequest};
use crate::workspace::worktree::{FreshWorktree, Provisions, Worktree};
use crate::workspace::{Base, Copies, Tree, blocking};
use anyhow::Result;
use jiff::Timestamp;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

/// A tree together with its base, the record of its files that changes are measured against. The
/// tree is a step's workspace, the tree of a run on a branch, or a worktree for checks.
pub struct TrackedTree {
    pub tree: Tree,
    pub placement: Placement,
    /// The files before the work began. It is `None` if an earlier process saved them and that is
    /// lost.
    pub base: Option<Arc<Base>>,
    /// The mark of the unmeasured commands at the time that tracking began.
    pub commands: u64,
    /// The paths at which the step's earlier work could not be reapplied, since others changed
    /// them.
    pub displaced_paths: Vec<String>,
    /// When a crash stopped the step, if one did. Later changes may be someone else's.
    pub crashed_at: Option<Timestamp>,
    /// The digest of the manifests that a worktree's dependencies came from.
    pub installed: RefCell<String>,
    /// The worktree that this process holds for the tree. It is `None` for work in place, and for a
    /// worktree that an earlier process took.
    pub worktree: Option<Worktree>,
    pub is_measured: Cell<bool>,
}

/// The checkout as it was when a step began, which is what its criteria built on.
#[derive(Clone)]
pub struct StartingPoint {
    pub base: Arc<Base>,
    /// The mark of the unmeasured commands at the time that the step began.
    pub commands: u64,
}

impl TrackedTree {
    pub fn new(tree: Tree, base: Option<Base>, placement: Placement) -> Self {
        let provisions = base.as_ref().and_then(|base| base.provisions.as_ref());
        let installed = provisions.map(|provisions| provisions.installed.clone());
        Self {
            tree,
            placement,
            base: base.map(Arc::new),
            commands: 0,
            displaced_paths: Vec::new(),
            crashed_at: None,
            installed: RefCell::new(installed.unwrap_or_default()),
            worktree: None,
            is_measured: Cell::new(false),
        }
    }

    /// Wraps a worktree in which only checks run. Nothing that happens there is measured.
    pub async fn for_checks(worktree: Worktree, fresh: FreshWorktree) -> Result<Rc<Self>> {
        let (tree, base) = blocking(move || fresh.into_base()).await?;
        let tracked = Self::new(tree, Some(base), Placement::default());
        Ok(Rc::new(Self {
            worktree: Some(worktree),
            ..tracked
        }))
    }

    /// A worktree in which only checks run has no placement, and so counts as in place.
    pub fn kind(&self) -> WorkspaceKind {
        self.placement.kind()
    }

    /// What the worktree was given besides tracked files. It is `None` for work in place.
    pub fn provisions(&self) -> Option<&Provisions> {
        self.base.as_ref()?.provisions.as_ref()
    }

    pub fn starting_point(&self) -> Option<StartingPoint> {
        Some(StartingPoint {
            base: self.base.clone()?,
            commands: self.commands,
        })
    }
}

/// A writer's files are all copied for undo. A reader should change none, so only small ones are.
pub fn copies_for(step: &WorkspaceRequest) -> Copies {
    match step.is_writer() {
        true => Copies::All,
        false => Copies::Small,
    }
}
