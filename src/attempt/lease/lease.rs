use crate::model::Placement;
use crate::workspace::worktree::{FreshWorktree, Provisions, Worktree};
use crate::workspace::{Base, Tree, blocking};
use anyhow::Result;
use jiff::Timestamp;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

/// A tree, for as long as one step's changes in it are measured.
pub struct Lease {
    pub tree: Tree,
    pub placement: Placement,
    /// `None` if an earlier process saved it, and that is lost.
    pub base: Option<Arc<Base>>,
    /// The mark of the host's commands when it began.
    pub commands: u64,
    /// Paths at which the step's earlier work gave way to someone else's.
    pub lost: Vec<String>,
    /// When a crash stopped the step, if one did. Later changes may be someone else's.
    pub ended: Option<Timestamp>,
    /// The digest of the manifests that a worktree's dependencies came from.
    pub installed: RefCell<String>,
    /// `None` in place, and for a worktree that an earlier process took.
    pub worktree: Option<Worktree>,
    pub is_measured: Cell<bool>,
}

/// The checkout as it was when a step began, which is what its criteria built on.
#[derive(Clone)]
pub struct StartingPoint {
    pub base: Arc<Base>,
    /// The mark of the host's commands then.
    pub commands: u64,
}

impl Lease {
    pub fn new(tree: Tree, base: Option<Base>, placement: Placement) -> Self {
        let provisions = base.as_ref().and_then(|base| base.provisions.as_ref());
        let installed = provisions.map(|provisions| provisions.installed.clone());
        Self {
            tree,
            placement,
            base: base.map(Arc::new),
            commands: 0,
            lost: Vec::new(),
            ended: None,
            installed: RefCell::new(installed.unwrap_or_default()),
            worktree: None,
            is_measured: Cell::new(false),
        }
    }

    /// For a worktree in which only checks run. Nothing that happens there is measured.
    pub async fn for_checks(worktree: Worktree, fresh: FreshWorktree) -> Result<Rc<Self>> {
        let (tree, base) = blocking(move || fresh.into_base()).await?;
        let lease = Self::new(tree, Some(base), Placement::default());
        Ok(Rc::new(Self {
            worktree: Some(worktree),
            ..lease
        }))
    }

    /// Whether the step has a worktree of its own.
    pub fn is_worktree(&self) -> bool {
        self.placement.worktree.is_some()
    }

    /// `None` in place.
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
