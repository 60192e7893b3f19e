use crate::model::{Placement, WorkspaceKind, WorkspaceRequest};
use crate::workspace::worktree::{Provisions, Worktree};
use crate::workspace::{Base, Copies, Tree};
use jiff::Timestamp;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// A tree together with its base, the record of its files that changes are measured against. The
/// tree is a step's workspace, or the tree of a run on a branch.
pub struct TrackedTree {
    pub tree: Tree,
    pub placement: Placement,
    /// The files before the work began. It is `None` if an earlier process saved them and that is
    /// lost.
    pub base: Option<Arc<Base>>,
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

impl TrackedTree {
    pub fn new(tree: Tree, base: Option<Base>, placement: Placement) -> Self {
        let provisions = base.as_ref().and_then(|base| base.provisions.as_ref());
        let installed = provisions.map(|provisions| provisions.installed.clone());
        Self {
            tree,
            placement,
            base: base.map(Arc::new),
            displaced_paths: Vec::new(),
            crashed_at: None,
            installed: RefCell::new(installed.unwrap_or_default()),
            worktree: None,
            is_measured: Cell::new(false),
        }
    }

    pub fn kind(&self) -> WorkspaceKind {
        self.placement.kind()
    }

    /// What the worktree was given besides tracked files. It is `None` for work in place.
    pub fn provisions(&self) -> Option<&Provisions> {
        self.base.as_ref()?.provisions.as_ref()
    }
}

/// A writer's files are all copied for undo. A reader should change none, so only small ones are.
pub fn copies_for(step: &WorkspaceRequest) -> Copies {
    match step.is_writer() {
        true => Copies::All,
        false => Copies::Small,
    }
}
