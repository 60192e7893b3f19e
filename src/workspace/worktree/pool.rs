//! Decides where worktrees lie, and tracks which are in use.
//!
//! Each checkout has a pool of slots for its steps' worktrees, one for its check trees, and one for
//! the trees of its runs on a branch. The first two lie in the user's cache, since a step can be
//! done again. The third does not, since a person may edit a run's tree.

use super::slot::{self, LOCK, Orphans, read_path, write_path};
use super::{Slot, shedding};
use crate::disk::{paths_in, remove_all};
use crate::model::{trees_folder, worktrees_folder};
use crate::workspace::blobs::identify;
use crate::workspace::filesystem::files;
use anyhow::{Context, Result};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How many free worktrees a pool keeps.
const MAX_FREE: usize = 4;
const EXPIRY: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// This file in a pool's folder names the checkout.
const ROOT: &str = ".root";

/// This folder in the pool of check trees remembers how the checks have fared on earlier files.
const RESULTS: &str = ".results";

pub struct WorktreePool {
    kind: PoolKind,
    dir: PathBuf,
    root: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum PoolKind {
    StepWorktrees,
    BranchTrees,
}

/// The tree of a run whose folder is not where it was. The run may have been deleted, or its project
/// may have been moved, and only the user can tell which.
pub struct OrphanedTree {
    /// Where the run's folder was.
    pub run: PathBuf,
    slot: Slot,
}

impl PoolKind {
    const ALL: [Self; 2] = [Self::StepWorktrees, Self::BranchTrees];

    fn folder(self) -> Result<PathBuf> {
        match self {
            Self::StepWorktrees => worktrees_folder(),
            Self::BranchTrees => trees_folder(),
        }
    }

    /// The environment variable that moves the folder.
    fn variable(self) -> &'static str {
        match self {
            Self::StepWorktrees => "XDG_CACHE_HOME",
            Self::BranchTrees => "XDG_STATE_HOME",
        }
    }
}

impl WorktreePool {
    pub fn for_steps(root: &Path) -> Result<Self> {
        Self::new(PoolKind::StepWorktrees, root, "")
    }

    /// No agent ever gets a slot of this pool, so only checks have written its build caches.
    pub fn for_checks(root: &Path) -> Result<Self> {
        Self::new(PoolKind::StepWorktrees, root, "-checks")
    }

    pub fn results_folder(&self) -> PathBuf {
        self.dir.join(RESULTS)
    }

    pub fn for_branches(root: &Path) -> Result<Self> {
        Self::new(PoolKind::BranchTrees, root, "")
    }

    fn new(kind: PoolKind, root: &Path, suffix: &str) -> Result<Self> {
        let id = identify(root.as_os_str().as_bytes(), 0, &mut io::sink())?;
        let name = crate::text::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        Ok(Self {
            kind,
            dir: kind.folder()?.join(format!("{name}{suffix}-{}", &id[..12])),
            root: root.into(),
        })
    }

    fn of_checkout(root: &Path) -> Result<[Self; 3]> {
        Ok([
            Self::for_steps(root)?,
            Self::for_checks(root)?,
            Self::for_branches(root)?,
        ])
    }

    /// Lists the pools of all the user's checkouts. A user with no home folder has none.
    fn all() -> Vec<Self> {
        let mut pools = Vec::new();
        for kind in PoolKind::ALL {
            let Ok(folder) = kind.folder() else { continue };
            for dir in paths_in(&folder) {
                pools.extend(read_path(&dir.join(ROOT)).map(|root| Self { kind, dir, root }));
            }
        }
        pools
    }

    /// Takes the oldest slot that is free, so that paths and build caches stay the same from run to
    /// run.
    pub fn take(&self) -> Result<Slot> {
        let take = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&self.dir)?;
            write_path(&self.dir.join(ROOT), &self.root)?;
            loop {
                for dir in self.slots() {
                    if let Some(slot) = Slot::try_take(&dir, &self.root, Orphans::Leave)? {
                        return anyhow::Ok(slot);
                    }
                }
                Slot::create_in(&self.dir)?;
            }
        };
        take().with_context(|| {
            format!(
                "cannot make a worktree in {}; set {} to a folder with room",
                self.dir.display(),
                self.kind.variable()
            )
        })
    }

    /// Lists the slots' folders, oldest first. A folder without a lock file is not flow's.
    fn slots(&self) -> Vec<PathBuf> {
        let mut slots = paths_in(&self.dir);
        slots.retain(|slot| slot.join(LOCK).is_file());
        slots.sort_by_cached_key(|slot| (slot.as_os_str().len(), slot.clone()));
        slots
    }

    /// Frees the slots that hold work of the run in that folder, except those with a `needed`
    /// worktree. It looks in every pool, since the run's project may have had another path.
    pub fn release(run: &Path, needed: &[PathBuf]) -> Result<()> {
        for slot in Self::all().iter().flat_map(Self::slots) {
            let is_needed = needed.iter().any(|worktree| worktree.starts_with(&slot));
            if !is_needed && slot::owner(&slot).is_some_and(|owner| owner == run) {
                slot::release(&slot)?;
            }
        }
        Ok(())
    }

    /// Frees every slot. This suits only a checkout that one attempt uses at a time.
    pub fn release_all(&self) -> Result<()> {
        self.slots().iter().try_for_each(|slot| slot::release(slot))
    }

    /// Removes the checkout's free worktrees, and gives their number.
    pub fn clear(root: &Path) -> Result<usize> {
        let mut removed = 0;
        for pool in Self::of_checkout(root)? {
            removed += pool.remove(&pool.slots(), pool.orphans_rule())?;
        }
        Ok(removed)
    }

    /// Removes every checkout's free worktrees that are too many or long unused, or whose checkout
    /// is gone. Of a pool's others, only the one that is taken first keeps large dependencies.
    pub fn expire_all() -> Result<()> {
        let is_expired = |slot: &PathBuf| {
            let used = slot.metadata().and_then(|folder| folder.modified());
            used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > EXPIRY))
        };
        for pool in Self::all() {
            let (expired, mut free): (Vec<_>, Vec<_>) =
                pool.slots().into_iter().partition(is_expired);
            pool.remove(&expired, Orphans::Leave)?;
            // Slots that hold unfinished work do not count, or a few failed runs would leave no
            // later run a warm worktree.
            free.retain(|slot| slot::owner(slot).is_none());
            let kept = if pool.root.exists() { MAX_FREE } else { 0 };
            pool.remove(free.get(kept..).unwrap_or_default(), Orphans::Leave)?;
            for dir in free.iter().skip(1).filter(|dir| shedding::has_copies(dir)) {
                let slot = Slot::try_take(dir, &pool.root, Orphans::Leave)
                    .with_context(|| format!("cannot lock {}", dir.display()))?;
                slot.as_ref().map_or(Ok(()), shedding::shed_free)?;
            }
        }
        Ok(())
    }

    /// Takes large dependencies out of the trees that runs hold, where `is_idle` accepts the run's
    /// folder.
    pub fn shed_held(&self, is_idle: impl Fn(&Path) -> bool) -> Result<()> {
        for dir in self.slots() {
            let is_idle = || slot::owner(&dir).is_some_and(|run| is_idle(&run));
            shedding::shed_held(&dir, &self.root, is_idle)?;
        }
        Ok(())
    }

    /// A step's worktree holds nothing of a person's, so it may go when its run cannot be found.
    fn orphans_rule(&self) -> Orphans {
        match self.kind {
            PoolKind::StepWorktrees => Orphans::Take,
            PoolKind::BranchTrees => Orphans::Leave,
        }
    }

    /// Removes those of the `slots` that are free, and gives their number.
    fn remove(&self, slots: &[PathBuf], orphans: Orphans) -> Result<usize> {
        let mut removed = 0;
        for dir in slots {
            let slot = Slot::try_take(dir, &self.root, orphans)
                .with_context(|| format!("cannot lock {}", dir.display()))?;
            if let Some(slot) = slot {
                slot.remove()?;
                removed += 1;
            }
        }
        if removed > 0 && self.slots().is_empty() {
            remove_all(&self.results_folder())?;
            remove_all(&self.dir.join(ROOT))?;
            // This fails if another run has just made a slot, which must then be found again.
            if fs::remove_dir(&self.dir).is_err() && self.dir.exists() {
                write_path(&self.dir.join(ROOT), &self.root)?;
            }
        }
        Ok(removed)
    }

    /// Lists the trees, of all checkouts, whose runs cannot be found.
    pub fn orphaned_trees() -> Vec<OrphanedTree> {
        let mut orphans = Vec::new();
        let pools = Self::all().into_iter();
        for pool in pools.filter(|pool| pool.kind == PoolKind::BranchTrees) {
            for dir in pool.slots() {
                if let Some(run) = slot::owner(&dir)
                    && let Ok(Some(slot)) = Slot::try_take(&dir, &pool.root, Orphans::Take)
                {
                    orphans.push(OrphanedTree { run, slot });
                }
            }
        }
        orphans
    }

    /// Gives the number of the checkout's worktrees, and their size in bytes.
    pub fn usage(root: &Path) -> Result<(usize, u64)> {
        let pools = Self::of_checkout(root)?;
        let number = pools.iter().map(|pool| pool.slots().len()).sum();
        let size = pools.iter().map(|pool| files::size_of(&pool.dir)).sum();
        Ok((number, size))
    }
}

impl OrphanedTree {
    pub fn path(&self) -> PathBuf {
        self.slot.worktree()
    }

    /// The folder that holds the tree and flow's notes on it.
    pub fn folder(&self) -> &Path {
        &self.slot.dir
    }

    pub fn remove(self) -> Result<()> {
        self.slot.remove()
    }
}
