//! A private copy of a checkout, with dependencies of its own. It outlives the run, so that the next
//! one only copies what has changed.

mod aside;
mod caches;
mod dependencies;
mod furnishings;
mod git_folder;
mod mirror;
mod origin;
mod pool;
mod prune;
mod python;
mod retarget;

pub use aside::Aside;
pub use caches::default_caches;
pub use dependencies::Installed;
pub use furnishings::{Furnishings, Wishes};
pub use origin::Origin;
pub use pool::{Pool, Slot};
pub use python::Python;

use super::paths::PathSet;
use super::stat::Stat;
use super::{Base, Copies, Snapshot, Stop, Tree};
use crate::disk;
use crate::model::Change;
use anyhow::{Context, Result};
use furnishings::Inventory;
use mirror::Mirror;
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

/// What a worktree is made from.
pub struct Source {
    /// The checkout, or the worktree of a `playbook` step.
    pub tree: Tree,
    pub files: Arc<Snapshot>,
    /// Dependencies and other ignored files always come from the checkout.
    pub checkout: Arc<Snapshot>,
}

/// A worktree that has been reset, and whose base is not fixed yet.
#[derive(Clone)]
pub struct Fresh {
    pub tree: Tree,
    pub furnishings: Furnishings,
    snapshot: Arc<Snapshot>,
    /// What the source ignores stays ignored here.
    ignored: Vec<OsString>,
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
    pub fn reset(&mut self, source: &Source, wishes: &Wishes, stop: &Stop) -> Result<Fresh> {
        let checkout = &source.tree.checkout;
        let inventory = Inventory::take(checkout, &source.checkout, wishes)?;
        let mut furnishings = Furnishings::of(&inventory, &source.checkout, &self.slot, wishes);
        let setup = self
            .setup
            .take()
            .filter(|setup| setup.fingerprint == mirror::fingerprint(&self.dir, &setup.made));
        let made = setup.iter().flat_map(|setup| &setup.made);
        self.slot.clear_beside_worktree()?;
        let kept: PathSet = inventory.copied().chain(made).collect();
        let caches = prune::all_but(&self.dir, &source.files, &kept, &wishes.cache)?;

        let retarget = furnishings.retarget();
        let mirror = Mirror::new(self.slot.record(&retarget), &retarget, stop);
        let is_disturbed = inventory.furnish(&mirror, &self.slot)?;
        let snapshot = mirror.source(source, &self.dir, &inventory.replaced_links())?;
        self.slot.save_record(&retarget, mirror.finish())?;
        inventory.link(&self.dir)?;
        prune::unless_ignored(checkout, &self.dir, caches)?;
        git_folder::give_all(
            checkout,
            &self.dir,
            &source.files.repos,
            &furnishings.paths(),
        )?;

        match setup {
            Some(setup) if is_disturbed => setup
                .made
                .iter()
                .try_for_each(|path| disk::remove_all(&self.dir.join(path)))?,
            setup => self.setup = setup,
        }
        furnishings.add(self.setup.iter().flat_map(|setup| setup.made.clone()));
        let snapshot = Arc::new(snapshot);
        let tree = source
            .tree
            .worktree(&self.dir, furnishings.paths(), Some(snapshot.clone()));
        tree.make_copies(&snapshot, Copies::Small, stop)?;
        let mut fresh = Fresh {
            tree,
            furnishings,
            snapshot,
            ignored: source.files.ignored.clone(),
        };
        fresh.amend(self.setup.as_ref().map_or(&[], |setup| &setup.changes))?;
        Ok(fresh)
    }

    /// Call once `setup` has run.
    pub fn finish_setup(&mut self, fresh: &mut Fresh) -> Result<()> {
        let changes = fresh.tree.compare(&fresh.snapshot, Copies::All)?.changes;
        let made = fresh.absorb()?;
        self.setup = Some(Setup {
            changes,
            fingerprint: mirror::fingerprint(&self.dir, &made),
            made,
        });
        Ok(())
    }
}

impl Fresh {
    /// Makes changes that are no step's work.
    pub fn amend(&mut self, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            self.tree.replay(changes)?;
            self.absorb()?;
        }
        Ok(())
    }

    /// Takes what a command has done as no step's work. Gives the ignored paths that it made.
    pub fn absorb(&mut self) -> Result<Vec<OsString>> {
        self.snapshot = self.tree.snapshot()?;
        let made = self.furnishings.unknown_among(&self.snapshot.ignored);
        self.furnishings.add(made.clone());
        self.tree = self.tree.worktree(
            &self.tree.dir,
            self.furnishings.paths(),
            Some(self.snapshot.clone()),
        );
        self.tree
            .make_copies(&self.snapshot, Copies::Small, &Stop::default())?;
        Ok(made)
    }

    /// See [`Furnishings::packages`].
    pub fn packages(&self) -> u64 {
        self.furnishings
            .packages(&self.tree.dir, &self.furnishings.paths())
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.clone()
    }

    pub fn into_base(mut self) -> Result<(Tree, Base)> {
        let snapshot = Snapshot {
            ignored: self.ignored,
            ..Arc::unwrap_or_clone(self.snapshot)
        };
        self.furnishings
            .lacks
            .retain(|path| Stat::at(&self.tree.dir.join(path)).is_none());
        let base = self.tree.base(Arc::new(snapshot), Some(self.furnishings))?;
        Ok((self.tree.reopen(&self.tree.dir, Some(&base)), base))
    }
}

impl Tree {
    /// Brings earlier work back into a worktree. Gives the paths whose lines someone else has since changed.
    pub fn replay(&self, changes: &[Change]) -> Result<Vec<String>> {
        let blobs = &self.checkout.blobs;
        let fit = blobs.fit(&self.dir, changes, &Stop::default())?;
        blobs
            .apply(&self.dir, &fit.changes)
            .context("cannot bring earlier work into the worktree")?;
        Ok(fit.conflicts)
    }
}
