//! Remembers how the checks have fared on a base, within a run and from run to run.
//!
//! What is kept between runs lies in the cache, where an agent could change it. So it only ever
//! decides who is blamed for a failure, and never that a check has passed.

use crate::disk::{self, paths_in, read_plain};
use crate::model::{Failure, RepoId};
use crate::test_results::TestResults;
use crate::workspace::worktree::WorktreePool;
use crate::workspace::{Content, Snapshot};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

const FORMAT: u32 = 1;

const PASS_EXPIRY: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A failure is forgotten sooner, since its cause may lie outside the files, as with a stopped server.
const FAILURE_EXPIRY: Duration = Duration::from_secs(60 * 60);

/// What the attempts of one process know of the checks.
#[derive(Default)]
pub struct CheckMemory {
    /// An attempt holds its repo's lock while it checks the base, so that no other repeats that.
    locks: RefCell<HashMap<RepoId, Rc<Mutex<()>>>>,
    /// The steps in each checkout for which a quarantine is open.
    pub(super) at_work: Mutex<HashMap<RepoId, HashSet<String>>>,
    /// The results on each base, by the key of its files.
    pub(super) bases: RefCell<HashMap<String, Rc<Results>>>,
    /// Why the checks cannot run on a base, by its whole key.
    pub(super) obstacles: RefCell<HashMap<String, Failure>>,
    /// The snapshot that was last surveyed, with its content. Most surveys find the same files again.
    pub(super) last_surveyed: RefCell<Option<(Arc<Snapshot>, Content)>>,
    /// The files that the checks have last passed on in each repo.
    pub(super) last_passed: RefCell<HashMap<RepoId, Content>>,
    /// The last pass in each repo, with the key of its files.
    pub(super) passes: RefCell<HashMap<RepoId, (String, Rc<Passed>)>>,
}

impl CheckMemory {
    pub(super) fn lock_of(&self, repo: &RepoId) -> Rc<Mutex<()>> {
        let mut locks = self.locks.borrow_mut();
        locks.entry(repo.clone()).or_default().clone()
    }
}

/// How each of the project's checks has fared on one set of files.
#[derive(Serialize, Deserialize)]
pub struct Results {
    format: u32,
    pub checks: Vec<CheckResult>,
    /// Whether they come from the cache, and not from this process.
    #[serde(skip)]
    pub is_recalled: bool,
}

/// A run of the checks in which all have passed.
pub struct Passed {
    pub checks: Vec<PassedCheck>,
    /// The digest of the files that they have run on.
    pub files: String,
    /// Whether they have run in the checkout, so that nothing shows that they can pass in a check tree.
    pub is_from_checkout: bool,
}

pub struct PassedCheck {
    pub result: CheckResult,
    /// How it had failed on the same files, if it has only passed when it was run again.
    pub first_failure: Option<CheckResult>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CheckResult {
    pub has_passed: bool,
    #[serde(default)]
    pub took: Duration,
    /// The tests have no messages here, since a program's output may hold secrets.
    pub tests: Option<TestResults>,
}

impl Results {
    pub fn new(checks: impl Iterator<Item = CheckResult>) -> Self {
        Self {
            format: FORMAT,
            checks: checks.collect(),
            is_recalled: false,
        }
    }

    pub fn have_all_passed(&self) -> bool {
        self.checks.iter().all(|check| check.has_passed)
    }

    /// Gives what an earlier run has saved under `key`. A file that cannot be used only means that
    /// the base is checked again.
    pub fn recall(checkout: &Path, key: &str) -> Option<Self> {
        let file = folder(checkout)?.join(key);
        let mut known: Self = serde_json::from_str(&read_plain(&file).ok()?).ok()?;
        known.is_recalled = true;
        let expiry = if known.have_all_passed() {
            PASS_EXPIRY
        } else {
            FAILURE_EXPIRY
        };
        (known.format == FORMAT && !is_older(&file, expiry)).then_some(known)
    }

    /// Saves the results for later runs if it can, and removes those that have expired.
    pub fn save(&self, checkout: &Path, key: &str) {
        let Some(folder) = folder(checkout) else {
            return;
        };
        for file in paths_in(&folder) {
            if is_older(&file, PASS_EXPIRY) {
                _ = disk::remove(&file);
            }
        }
        if let (Ok(()), Ok(bytes)) = (disk::make_folder(&folder), serde_json::to_vec(self)) {
            _ = disk::write(&folder.join(key), bytes);
        }
    }
}

fn folder(checkout: &Path) -> Option<PathBuf> {
    let pool = WorktreePool::for_checks(checkout);
    Some(pool.ok()?.results_folder())
}

fn is_older(file: &Path, age: Duration) -> bool {
    let written = file.metadata().and_then(|file| file.modified());
    written.is_ok_and(|written| written.elapsed().is_ok_and(|elapsed| elapsed > age))
}
