//! Where worktrees lie, and who is using which.
//!
//! Each checkout has a folder in the user's cache, with numbered slots in it.

use super::Slot;
use super::slot::{LOCK, OWNER, read_path, write_path};
use crate::disk::remove_all;
use crate::workspace::blobs::identify;
use crate::workspace::files;
use anyhow::{Context, Result};
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How many worktrees of a checkout outlive a run.
const KEPT: usize = 4;
const EXPIRY: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Names the checkout.
const ROOT: &str = ".root";

pub struct WorktreePool {
    dir: PathBuf,
    root: PathBuf,
}

impl WorktreePool {
    fn home() -> Result<PathBuf> {
        Ok(crate::model::cache_folder()?.join("worktrees"))
    }

    pub fn of(root: &Path) -> Result<Self> {
        let id = identify(root.as_os_str().as_bytes(), 0, &mut io::sink())?;
        let name = crate::text::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        Ok(Self {
            dir: Self::home()?.join(format!("{name}-{}", &id[..12])),
            root: root.into(),
        })
    }

    /// The first slot that is free, so that paths and build caches stay the same from run to run.
    pub fn take(&self) -> Result<Slot> {
        let mut number = 0;
        loop {
            let dir = self.dir.join(number.to_string());
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
            let slot = made
                .and_then(|()| Slot::try_take(&dir, &self.root))
                .with_context(|| {
                    format!(
                        "cannot make a worktree in {}; set XDG_CACHE_HOME to a folder with room",
                        dir.display()
                    )
                })?;
            if let Some(slot) = slot {
                write_path(&self.dir.join(ROOT), &self.root)?;
                return Ok(slot);
            }
            number += 1;
        }
    }

    /// None before the first worktree has made the pool's folder.
    fn slots(&self) -> impl Iterator<Item = (usize, PathBuf)> {
        let names = files::entries(&self.dir).into_iter().flatten();
        names.filter_map(|(name, _)| Some((name.to_str()?.parse().ok()?, self.dir.join(name))))
    }

    /// Frees the slots that hold work of the run in that folder, but for those with one of the
    /// `needed` worktrees.
    pub fn release(&self, run: &Path, needed: &[PathBuf]) -> Result<()> {
        for (_, slot) in self
            .slots()
            .filter(|(_, slot)| !needed.iter().any(|worktree| worktree.starts_with(slot)))
        {
            if read_path(&slot.join(OWNER)).is_some_and(|owner| owner == run) {
                remove_all(&slot.join(OWNER))?;
            }
        }
        Ok(())
    }

    /// For a checkout that only one attempt uses at a time.
    pub fn release_all(&self) -> Result<()> {
        self.slots()
            .try_for_each(|(_, slot)| remove_all(&slot.join(OWNER)))
    }

    /// Whether the slot of a worktree now holds the work of another run than the one in that
    /// folder.
    pub fn is_anothers(worktree: &Path, run: &Path) -> bool {
        let is_in_slot = worktree.with_file_name(LOCK).exists();
        is_in_slot && read_path(&worktree.with_file_name(OWNER)).is_none_or(|owner| owner != run)
    }

    /// Removes every worktree that is free. Gives their number.
    pub fn clear(&self) -> Result<usize> {
        self.remove_free(|_, _| true)
    }

    fn remove_free(&self, is_unwanted: impl Fn(usize, &Path) -> bool) -> Result<usize> {
        let mut removed = 0;
        for (_, dir) in self
            .slots()
            .filter(|(number, dir)| is_unwanted(*number, dir))
        {
            if let Some(slot) = Slot::try_take(&dir, &self.root)
                .with_context(|| format!("cannot lock {}", dir.display()))?
            {
                slot.remove_entries(|name| name != LOCK)?;
                remove_all(&dir)?;
                removed += 1;
            }
        }
        if removed > 0 && self.slots().next().is_none() {
            remove_all(&self.dir.join(ROOT))?;
            // Another run may just have made a slot in it.
            _ = fs::remove_dir(&self.dir);
        }
        Ok(removed)
    }

    /// Of every checkout, removes the free worktrees that are too many, long unused, or whose
    /// checkout is gone.
    pub fn expire_all() -> Result<()> {
        let home = Self::home()?;
        for (name, _) in files::entries(&home).into_iter().flatten() {
            let dir = home.join(name);
            let Some(root) = read_path(&dir.join(ROOT)) else {
                continue;
            };
            let is_gone = !root.exists();
            let pool = Self { dir, root };
            // Those that hold unfinished work do not count, or a few failed runs would leave no
            // later run a warm worktree.
            let unowned = pool.slots().filter(|(_, slot)| !slot.join(OWNER).exists());
            let unowned: Vec<usize> = unowned.map(|(number, _)| number).collect();
            pool.remove_free(|number, slot| {
                let earlier = unowned.iter().filter(|&&other| other < number).count();
                let used = slot.metadata().and_then(|folder| folder.modified());
                is_gone
                    || earlier >= KEPT
                    || used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > EXPIRY))
            })?;
        }
        Ok(())
    }

    /// How many worktrees the checkout has, and their size in bytes.
    pub fn usage(&self) -> (usize, u64) {
        (self.slots().count(), files::size_of(&self.dir))
    }
}
