use super::inventory::Inventory;
use super::mirror::Mirror;
use super::{FreshWorktree, Slot, WorktreeOptions, WorktreeSource, fingerprint, git_folder, prune};
use crate::disk;
use crate::model::Change;
use crate::workspace::path_set::PathSet;
use crate::workspace::{CancelFlag, Copies, comparison};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Worktree {
    pub slot: Slot,
    pub dir: PathBuf,
    /// `None` until `setup` has run here in this run, and once what it made has been disturbed.
    setup: Option<Setup>,
}

/// What `setup` did, which is no step's work.
struct Setup {
    changes: Vec<Change>,
    /// Ignored files and folders.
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

    pub fn needs_setup(&self) -> bool {
        self.setup.is_none()
    }

    /// Makes its files those of `source`, whatever its last user left.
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
            .filter(|setup| setup.fingerprint == fingerprint::of_files(&self.dir, &setup.made));
        let made = setup.iter().flat_map(|setup| &setup.made);
        self.slot.clear_beside_worktree()?;
        let kept: PathSet = inventory.copied().chain(made).collect();
        let caches = prune::all_but(&self.dir, &source.files, &kept, &options.cache)?;

        let retarget = provisions.retarget();
        let mirror = Mirror::new(self.slot.record(&retarget), &retarget, cancel);
        let is_disturbed = inventory.copy_into(&mirror, &self.slot)?;
        let snapshot = mirror.source(source, &self.dir, &inventory.replaced_links())?;
        self.slot.note_identity()?;
        self.slot.save_record(&retarget, mirror.finish())?;
        inventory.link(&self.dir)?;
        prune::unless_ignored(checkout, &self.dir, caches)?;
        git_folder::give_all(
            checkout,
            &self.dir,
            &source.files.repos,
            &provisions.paths(),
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
        let snapshot = Arc::new(snapshot);
        let tree = source
            .tree
            .worktree(&self.dir, provisions.paths(), Some(snapshot.clone()));
        if let Some(head) = &source.head {
            git_folder::set_head(&tree, head)?;
        }
        tree.make_copies(&snapshot, Copies::Small, cancel)?;
        let mut fresh = FreshWorktree {
            tree,
            provisions,
            snapshot,
            ignored: source.files.ignored.clone(),
        };
        fresh.amend(self.setup.as_ref().map_or(&[], |setup| &setup.changes))?;
        Ok(fresh)
    }

    /// Call once `setup` has run.
    pub fn finish_setup(&mut self, fresh: &mut FreshWorktree) -> Result<()> {
        let changes = comparison::compare(&fresh.tree, &fresh.snapshot, Copies::All)?.changes;
        let made = fresh.absorb()?;
        self.setup = Some(Setup {
            changes,
            fingerprint: fingerprint::of_files(&self.dir, &made),
            made,
        });
        Ok(())
    }
}
