use super::caches::is_litter;
use super::inventory::Inventory;
use super::mirror::Mirror;
use super::{
    Provisions, Quarantine, Slot, WorktreeOptions, WorktreeSource, git_folder, prune, shedding,
};
use crate::disk;
use crate::model::Change;
use crate::workspace::changes::comparison;
use crate::workspace::filesystem::{PathSet, Stat, files, hash};
use crate::workspace::{Base, CancelFlag, Copies, Snapshot, Tree};
use anyhow::Result;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Worktree {
    pub slot: Slot,
    pub dir: PathBuf,
    /// This is `None` before `setup` has run here in this run, and after its files were disturbed.
    setup: Option<Setup>,
}

/// What `setup` did, which is no step's work.
struct Setup {
    changes: Vec<Change>,
    /// The ignored files and folders that it made.
    made: Vec<OsString>,
    fingerprint: u64,
}

impl Worktree {
    pub fn new(slot: Slot) -> Self {
        Self {
            dir: slot.worktree(),
            slot,
            setup: None,
        }
    }

    /// Has the next reset remove what `setup` has made, so that it runs again.
    pub fn forget_setup(&mut self) {
        self.setup = None;
    }

    pub fn needs_setup(&self) -> bool {
        self.setup.is_none()
    }

    /// Makes the worktree's files those of `source`, whatever the last step has left there.
    pub fn reset(
        &mut self,
        source: &WorktreeSource,
        options: &WorktreeOptions,
        cancel: &CancelFlag,
    ) -> Result<FreshWorktree> {
        let checkout = &source.tree.checkout;
        let inventory = Inventory::take(checkout, &source.checkout, options)?;
        let mut provisions = inventory.provisions(&source.checkout, &self.slot, options);
        let setup = self
            .setup
            .take()
            .filter(|setup| setup.fingerprint == fingerprint(&self.dir, &setup.made));
        let made = setup.iter().flat_map(|setup| &setup.made);
        self.slot.clear_beside_worktree()?;
        let kept: PathSet = inventory.copied().chain(made).collect();
        let caches = prune::all_but(&self.dir, &source.files, &kept, &options.cache)?;

        let retarget = provisions.retarget();
        let mirror = Mirror::new(self.slot.record(&retarget), &retarget, cancel);
        let is_disturbed = inventory.copy_into(&mirror, &self.slot, &options.quarantine)?;
        let snapshot = mirror.source(source, &self.dir, &inventory.replaced_links())?;
        self.slot.note_identity()?;
        let pairs = inventory.dependency_pairs(&self.slot);
        shedding::note_copies(&self.slot, pairs, mirror.ignored_size())?;
        self.slot.save_record(&retarget, mirror.finish())?;
        inventory.link(&self.dir)?;
        prune::unless_ignored(checkout, &self.dir, caches)?;
        git_folder::make_repos(
            checkout,
            &self.dir,
            &source.files.repos,
            &provisions.paths(),
            source.head.is_some(),
        )?;

        match setup {
            Some(setup) if is_disturbed => {
                for path in &setup.made {
                    disk::remove_all(&self.dir.join(path))?;
                }
            }
            setup => self.setup = setup,
        }
        provisions.add(self.setup.iter().flat_map(|setup| setup.made.clone()));
        provisions.redirect_shared_builds(&self.dir, &snapshot);
        let snapshot = Arc::new(snapshot);
        let tree = source
            .tree
            .worktree(&self.dir, provisions.paths(), Some(snapshot.clone()));
        if let Some(head) = &source.head {
            git_folder::set_head(&tree, head, &snapshot)?;
        }
        tree.make_copies(&snapshot, Copies::Small, cancel)?;
        let mut fresh = FreshWorktree {
            tree,
            provisions,
            snapshot,
            ignored: source.files.ignored.clone(),
            copied: inventory.originals(),
        };
        if let Some(setup) = &self.setup {
            fresh.amend(&setup.changes)?;
            self.slot.note_setup(&setup.changes)?;
        }
        Ok(fresh)
    }

    /// Call this on a check tree that has just been filled from the checkout, before a step begins
    /// there.
    pub fn begin_quarantine(
        &self,
        fresh: &FreshWorktree,
        quarantine: &mut Quarantine,
    ) -> Result<()> {
        let files = fresh.snapshot.files.iter();
        let untracked = files.filter(|(_, entry)| entry.stored.is_none());
        let present = untracked.map(|(path, _)| path).chain(&fresh.ignored);
        let present = present.cloned().collect();
        quarantine.begin_step(&self.slot, &fresh.provisions, present, &fresh.copied)
    }

    /// Records what `setup` has done. Call this as soon as it has run.
    pub fn finish_setup(&mut self, fresh: &mut FreshWorktree) -> Result<()> {
        let changes = comparison::compare(&fresh.tree, &fresh.snapshot, Copies::All)?.changes;
        let made = fresh.absorb()?;
        self.slot.note_setup(&changes)?;
        self.setup = Some(Setup {
            changes,
            fingerprint: fingerprint(&self.dir, &made),
            made,
        });
        Ok(())
    }
}

/// A worktree that has been reset, and whose base is not fixed yet.
#[derive(Clone)]
pub struct FreshWorktree {
    pub tree: Tree,
    pub provisions: Provisions,
    pub(super) snapshot: Arc<Snapshot>,
    /// What the source ignores stays ignored here.
    pub(super) ignored: Vec<OsString>,
    /// The user's ignored files and folders that it has a copy of.
    pub(super) copied: Vec<PathBuf>,
}

impl FreshWorktree {
    /// Applies changes, and counts them as part of the base and not as a step's work. Gives the paths
    /// at which they do not fit.
    pub fn amend(&mut self, changes: &[Change]) -> Result<Vec<String>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let conflicts = self.tree.replay(changes)?;
        self.absorb()?;
        Ok(conflicts)
    }

    /// Counts what a command has done as part of the base. Gives the ignored paths that it made.
    pub fn absorb(&mut self) -> Result<Vec<OsString>> {
        self.snapshot = self.tree.snapshot()?;
        let made = self.provisions.unknown_among(&self.snapshot.ignored);
        self.provisions.add(made.clone());
        self.provisions
            .redirect_shared_builds(&self.tree.dir, &self.snapshot);
        self.tree = self.tree.worktree(
            &self.tree.dir,
            self.provisions.paths(),
            Some(self.snapshot.clone()),
        );
        self.tree
            .make_copies(&self.snapshot, Copies::Small, &CancelFlag::default())?;
        Ok(made)
    }

    /// The ignored paths that the checkout or the source has, and that are missing here.
    pub fn missing_ignored(&self) -> Vec<String> {
        let of_source = self.provisions.missed_among(&self.ignored);
        let all = self.provisions.lacks.iter().cloned().chain(of_source);
        let is_missing = |path: &String| Stat::at(&self.tree.dir.join(path)).is_none();
        let missing: BTreeSet<String> = all.filter(is_missing).collect();
        missing.into_iter().collect()
    }

    /// See [`Provisions::packages`].
    pub fn packages(&self) -> u64 {
        self.provisions
            .packages(&self.tree.dir, &self.provisions.paths())
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.clone()
    }

    pub fn into_base(mut self) -> Result<(Tree, Base)> {
        // The tree gives up its reference to the snapshot, which then need not be cloned.
        self.tree = self.tree.reopen(&self.tree.dir, None);
        let snapshot = Snapshot {
            ignored: self.ignored,
            ..Arc::unwrap_or_clone(self.snapshot)
        };
        self.provisions
            .lacks
            .retain(|path| Stat::at(&self.tree.dir.join(path)).is_none());
        let base = Base {
            snapshot: Arc::new(snapshot),
            git_state: self.tree.git_state()?,
            provisions: Some(self.provisions),
        };
        Ok((self.tree.reopen(&self.tree.dir, Some(&base)), base))
    }
}

/// Gives a hash that changes when any file at or below `paths` does.
fn fingerprint(dir: &Path, paths: &[OsString]) -> u64 {
    let of = |name: &OsString| match Stat::at(&dir.join(name)) {
        _ if is_litter(name) => 0,
        Some(found) if found.is_folder() => {
            let names: Vec<_> = files::names(&dir.join(name)).collect();
            hash((name, fingerprint(&dir.join(name), &names)))
        }
        found => hash((name, found)),
    };
    paths.iter().map(of).fold(0, u64::wrapping_add)
}
