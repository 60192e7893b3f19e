//! Knows who is at work in each tree that steps share, so that what criteria write there can be
//! told from anyone's work.

use crate::workspace::Base;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::Mutex;

#[derive(Default)]
pub struct SharedTrees(RefCell<HashMap<PathBuf, Rc<SharedTree>>>);

#[derive(Default)]
pub struct SharedTree {
    /// How many commands, writers and landings have begun in the tree.
    begun: Cell<u64>,
    ended: Cell<u64>,
    /// It is set while criteria run in the tree.
    pub criteria: Mutex<Option<RunningCriteria>>,
}

/// The criteria of one step, or of several steps that overlap in time.
pub struct RunningCriteria {
    /// How many steps' criteria are still running.
    pub count: usize,
    /// The tree as it was before the first of them.
    pub before: Arc<Base>,
    /// The tree as it was before earlier criteria, if a crash cut those short.
    pub before_crash: Option<Base>,
    /// The tree's [`SharedTree::mark`] at the time.
    pub mark: u64,
    pub began: jiff::Timestamp,
    /// The files of the steps' work, which a formatter may change.
    pub work: HashSet<String>,
}

/// Counts as work in a tree until it is dropped.
pub struct Working(Rc<SharedTree>);

impl SharedTrees {
    pub fn at(&self, dir: &Path) -> Rc<SharedTree> {
        self.0.borrow_mut().entry(dir.into()).or_default().clone()
    }

    pub fn work_in(&self, dir: &Path) -> Working {
        let tree = self.at(dir);
        tree.begun.set(tree.begun.get() + 1);
        Working(tree)
    }
}

impl SharedTree {
    pub fn mark(&self) -> u64 {
        self.ended.get()
    }

    /// Whether any work was under way at the `mark`, or has begun since.
    pub fn has_had_work_since(&self, mark: u64) -> bool {
        self.begun.get() > mark
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        self.0.ended.set(self.0.ended.get() + 1);
    }
}
