//! A folder whose changes are measured: the user's checkout, or a worktree.

use super::checkout::Checkout;
use super::filesystem::{PathSet, Stat, paths};
use super::repo::GitState;
use super::snapshot::SnapshotCache;
use super::worktree::{Provisions, Slot};
use super::{Base, Blobs, CancelFlag, Copies, Fit, Snapshot, format_1};
use crate::disk;
use crate::git::{self, Git};
use crate::model::{Change, Placement};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The first bytes of a base's file, with the version of its format.
const BASE_HEADER: &[u8] = b"flow base 1\n";

#[derive(Clone)]
pub struct Tree {
    pub(super) checkout: Arc<Checkout>,
    pub dir: PathBuf,
    /// These paths never count as changes. A worktree's dependencies are among them.
    pub(super) unseen: Vec<OsString>,
    /// For a worktree, these are the paths that were ignored in the tree that it was made from.
    pub(super) ignored_by_user: Arc<PathSet>,
    /// Whether this is a worktree with a slot. The worktrees of the first release have none.
    has_slot: bool,
    cache: Arc<Mutex<SnapshotCache>>,
}

impl Tree {
    /// Opens the user's checkout at `root`.
    pub fn open(root: &Path, scratch: &Path, blobs: Blobs, mark: &str) -> Result<Self> {
        let checkout = Checkout::open(root, scratch, blobs, mark)?;
        Ok(Self::new(Arc::new(checkout), root, Vec::new()))
    }

    pub(super) fn new(checkout: Arc<Checkout>, dir: &Path, mut unseen: Vec<OsString>) -> Self {
        // A home folder may be a repo, and then holds the worktrees.
        for folder in crate::model::private_folders() {
            unseen.extend(folder.strip_prefix(dir).map(OsString::from));
        }
        Self {
            checkout,
            dir: dir.into(),
            unseen,
            ignored_by_user: Arc::default(),
            has_slot: false,
            cache: Arc::default(),
        }
    }

    /// Gives the tree for a worktree of the same checkout, whose latest snapshot is `snapshot`.
    pub(super) fn worktree(
        &self,
        dir: &Path,
        unseen: Vec<OsString>,
        snapshot: Option<Arc<Snapshot>>,
    ) -> Self {
        let mut tree = Self::new(self.checkout.clone(), dir, unseen);
        tree.ignored_by_user = Arc::new(
            snapshot
                .iter()
                .flat_map(|snapshot| &snapshot.ignored)
                .collect(),
        );
        tree.has_slot = true;
        tree.lock_cache().latest = snapshot;
        tree
    }

    /// Whether this is the user's own tree. It is not the opposite of `WorkspaceKind::OwnWorktree`,
    /// since a step may work in place in the tree of its run or of its group.
    pub fn is_checkout(&self) -> bool {
        self.dir == self.checkout.root
    }

    /// Whether this is a worktree that has been deleted or replaced.
    pub fn is_lost(&self) -> bool {
        if self.has_slot {
            Slot::is_lost(&self.dir)
        } else {
            !self.is_checkout() && !self.dir.exists()
        }
    }

    /// Call this after reading the tree. Files that went with a lost worktree must never be taken
    /// for ones that a step has deleted.
    pub(super) fn refuse_if_lost(&self) -> Result<()> {
        ensure!(
            !self.is_lost(),
            "the worktree {} has been deleted; `flow resume` makes it again",
            self.dir.display()
        );
        Ok(())
    }

    /// Gives the folders in which the checkout's repo keeps its objects and its settings.
    pub fn git_folders(&self) -> Result<Vec<PathBuf>> {
        let Some(repo) = &self.checkout.repo else {
            return Ok(Vec::new());
        };
        let mut folders = repo.borrowed_objects()?;
        folders.extend([repo.git_dir.clone(), repo.common_dir.clone()]);
        Ok(folders)
    }

    fn lock_cache(&self) -> MutexGuard<'_, SnapshotCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let snapshot = self
            .lock_cache()
            .take(&self.checkout, &self.dir, &self.unseen);
        self.refuse_if_lost().and(snapshot)
    }

    /// Removes a worktree's empty folders that the checkout lacks, since git would not carry them.
    pub fn remove_empty_folders(&self, ignored: &[OsString]) {
        self.remove_empty_below(
            OsStr::new(""),
            &ignored.iter().chain(&self.unseen).collect(),
        );
    }

    fn remove_empty_below(&self, folder: &OsStr, ignored: &PathSet) {
        let inner = std::fs::read_dir(self.dir.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        for entry in inner.filter(|entry| {
            entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir())
        }) {
            let path = paths::join(folder, &entry.file_name());
            if !ignored.contains(&path) {
                self.remove_empty_below(&path, ignored);
                if !self.checkout.root.join(&path).is_dir() {
                    // This fails for a folder that is not empty.
                    _ = std::fs::remove_dir(entry.path());
                }
            }
        }
    }

    pub fn make_copies(
        &self,
        snapshot: &Snapshot,
        which: Copies,
        cancel: &CancelFlag,
    ) -> Result<()> {
        snapshot.make_copies(&self.checkout, &self.dir, which, cancel)
    }

    pub(super) fn git(&self) -> Git {
        Git::at(&self.dir).marked(&self.checkout.mark)
    }

    pub(super) fn git_state(&self) -> Result<Option<GitState>> {
        let read = || GitState::of(&self.git());
        git::is_repo(&self.dir).then(read).transpose()
    }

    /// Reads git's state on another thread while `work` looks at the files.
    pub(super) fn with_git_state<T>(
        &self,
        work: impl FnOnce() -> T,
    ) -> (T, Result<Option<GitState>>) {
        std::thread::scope(|threads| {
            let git_state = threads.spawn(|| self.git_state());
            let outcome = work();
            (
                outcome,
                git_state
                    .join()
                    .unwrap_or_else(|panic| resume_unwind(panic)),
            )
        })
    }

    /// Gives the commit that the tree's `HEAD` names, if there is one.
    pub fn head(&self) -> Result<Option<String>> {
        Ok(self.git_state()?.and_then(|state| state.commit))
    }

    /// Gives the branch that the checkout is on, if it is a repo.
    pub fn branch(&self) -> Result<Option<String>> {
        self.checkout
            .repo
            .as_ref()
            .map(|repo| repo.branch())
            .transpose()
    }

    /// For a path that is gone, the time of the nearest folder above it counts.
    pub fn has_changed_since(&self, path: &str, moment: jiff::Timestamp) -> bool {
        let found = self.dir.join(path).ancestors().find_map(Stat::at);
        found.is_some_and(|found| i128::from(found.changed) > moment.as_nanosecond())
    }

    /// Takes the base for a step that works in this tree itself.
    pub fn base_in_place(&self, copies: Copies, cancel: &CancelFlag) -> Result<Base> {
        let (snapshot, git_state) = self.with_git_state(|| {
            let snapshot = self.snapshot()?;
            self.make_copies(&snapshot, copies, cancel)?;
            anyhow::Ok(snapshot)
        });
        Ok(Base {
            snapshot: snapshot?,
            git_state: git_state?,
            provisions: None,
        })
    }

    /// Saves a base to disk. No other attempt that is still to be measured may have the same
    /// `name`.
    pub fn save(&self, base: &Base, name: &str) -> Result<Placement> {
        let notes = format!("{name}.base");
        let path = self.checkout.scratch.join(&notes);
        disk::write(&path, postcard::to_extend(base, BASE_HEADER.to_vec())?)?;
        let worktree = base.kind().is_own_worktree().then(|| self.dir.clone());
        Ok(Placement {
            worktree,
            notes,
            ..Placement::default()
        })
    }

    /// Replaces a saved base at once, so that a crash leaves the old one or the new one.
    pub(super) fn replace_base(&self, base: &Base, placement: &Placement) -> Result<()> {
        let scratch = &self.checkout.scratch;
        let new = scratch.join(self.save(base, "new")?.notes);
        fs::rename(&new, scratch.join(&placement.notes))
            .with_context(|| format!("cannot rename {}", new.display()))
    }

    /// Loads a saved base. It gives `None` if the file is gone, or a power cut has left only a
    /// part.
    pub fn load(&self, placement: &Placement) -> Result<Option<Base>> {
        let path = self.checkout.scratch.join(&placement.notes);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if !placement.tree.is_empty() {
            return format_1::base(&self.checkout, placement, &bytes);
        }
        Ok(bytes
            .strip_prefix(BASE_HEADER)
            .and_then(|bytes| postcard::from_bytes(bytes).ok()))
    }

    pub fn forget(&self, placement: &Placement) -> Result<()> {
        disk::remove_all(&self.checkout.scratch.join(&placement.notes))
    }

    /// Gives the tree for the worktree at `dir`, whose saved base is `base`.
    pub fn reopen(&self, dir: &Path, base: Option<&Base>) -> Self {
        let provisions = base.and_then(|base| base.provisions.as_ref());
        let unseen = provisions.map(Provisions::paths).unwrap_or_default();
        self.worktree(dir, unseen, base.map(|base| base.snapshot.clone()))
    }

    /// Gives the tree that a step was placed in. `self` is the step's destination.
    pub fn at(self, placement: &Placement, base: Option<&Base>) -> Self {
        let Some(dir) = &placement.worktree else {
            return self;
        };
        Self {
            has_slot: placement.tree.is_empty(),
            ..self.reopen(dir, base)
        }
    }

    /// Brings earlier work back into a worktree. Gives the paths whose lines someone else has since
    /// changed.
    pub fn replay(&self, changes: &[Change]) -> Result<Vec<String>> {
        let blobs = &self.checkout.blobs;
        let fit = Fit::of(blobs, &self.dir, changes, &CancelFlag::default())?;
        blobs
            .apply(&self.dir, &fit.changes)
            .context("cannot bring earlier work into the worktree")?;
        Ok(fit.conflicts)
    }
}
