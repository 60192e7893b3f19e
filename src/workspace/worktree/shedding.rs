//! Bounds the disk space of idle worktrees, which would each hold a copy of the user's dependencies.
//!
//! Such a worktree *sheds* its copy, and gets a new one when it is used again. Hard links would save
//! as much, but a write in one tree would then reach the others.

use super::dependencies::{contents, is_cache_inside};
use super::file_pair::CopyKind;
use super::mirror::Mirror;
use super::slot::{self, Slot};
use crate::disk::{self, read_plain, remove_all};
use crate::model::Placement;
use crate::workspace::filesystem::{Stat, files, hash};
use crate::workspace::{CancelFlag, Tree};
use anyhow::{Context, Result};
use foldhash::HashSet;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Dependencies of fewer bytes stay, since copying them again would cost time and save little.
const LEAST_SIZE: u64 = 32 << 20;

/// This note of a slot lists the copies that may be shed. In a run's tree, it is locked while they
/// are shed or brought back.
const COPIES: &str = ".dependencies";

/// This note of a slot holds a [`Shed`].
const SHED: &str = ".shed";

/// A copy is moved here to be removed, so that no crash leaves a part of it in the tree.
const TRASH: &str = ".trash";

#[derive(Serialize, Deserialize)]
struct DependencyCopy {
    /// This starts at the checkout if it lies in there, since the project may be moved.
    from: PathBuf,
    /// This starts at the slot.
    to: PathBuf,
}

/// What the tree of a run has shed.
#[derive(Serialize, Deserialize)]
struct Shed {
    /// Each copy comes with a hash of its original at that time.
    copies: Vec<(DependencyCopy, u64)>,
    /// Whether flow has begun to bring them back.
    is_returning: bool,
}

/// Notes the dependencies that a worktree has just got, as pairs of an original and its copy.
pub(super) fn note_copies(slot: &Slot, pairs: Vec<(PathBuf, PathBuf)>, size: u64) -> Result<()> {
    let copy = |(from, to): (PathBuf, PathBuf)| {
        Some(DependencyCopy {
            from: from.strip_prefix(&slot.root).unwrap_or(&from).into(),
            to: to.strip_prefix(&slot.dir).ok()?.into(),
        })
    };
    let copies: Vec<_> = pairs.into_iter().filter_map(copy).collect();
    // JSON cannot hold a path that is not UTF-8, and then nothing is shed.
    match serde_json::to_vec(&copies) {
        Ok(note) if size >= LEAST_SIZE => disk::write(&slot.dir.join(COPIES), note),
        _ => Ok(()),
    }
}

/// Whether the slot at `dir` has anything to shed.
pub(super) fn has_copies(dir: &Path) -> bool {
    dir.join(COPIES).exists()
}

/// Removes the dependencies of a free worktree. Its next reset copies them again.
pub(super) fn shed_free(slot: &Slot) -> Result<()> {
    let mut copies = copies_in(&slot.dir);
    // A check tree may have the user's version of what a step has overwritten in the checkout.
    if slot.stamped_at().is_some() {
        let record = slot::recorded_pairs(&slot.dir);
        copies.retain(|copy| copy.is_duplicate(&slot.root, &slot.dir, &record));
    }
    for copy in copies {
        remove_all(&slot.dir.join(copy.to))?;
    }
    remove_all(&slot.dir.join(COPIES))
}

/// Removes those dependencies of a run's tree that the checkout at `root` has too, file for file.
/// `dir` is the tree's slot, and `is_idle` says that no process has the run.
pub(super) fn shed_held(dir: &Path, root: &Path, is_idle: impl Fn() -> bool) -> Result<()> {
    let Ok(lock) = File::open(dir.join(COPIES)) else {
        return Ok(());
    };
    // A run that is resumed from now on waits for this lock, and then finds the note.
    if lock.try_lock().is_err() || dir.join(SHED).exists() || !is_idle() {
        return Ok(());
    }
    let record = slot::recorded_pairs(dir);
    let mut shed = Shed {
        copies: Vec::new(),
        is_returning: false,
    };
    for copy in copies_in(dir) {
        if copy.is_duplicate(root, dir, &record) {
            let original = contents(&root.join(&copy.from));
            shed.copies.push((copy, original));
        }
    }
    shed.save(dir)?;
    let trash = dir.join(TRASH);
    for (copy, _) in &shed.copies {
        let copy = dir.join(&copy.to);
        fs::rename(&copy, &trash).with_context(|| format!("cannot remove {}", copy.display()))?;
        remove_all(&trash)?;
    }
    Ok(())
}

/// Gives a run's tree back what it has shed. Returns whether the user's dependencies have changed
/// since. The tree is then due for an install.
pub fn restore_dependencies(checkout: &Tree, placement: &Placement) -> Result<bool> {
    let Some(dir) = placement.worktree.as_deref().and_then(Path::parent) else {
        return Ok(false);
    };
    let Ok(lock) = File::open(dir.join(COPIES)) else {
        return Ok(false);
    };
    lock.lock()?;
    let Some(mut shed) = read::<Shed>(&dir.join(SHED)) else {
        return Ok(false);
    };
    let mut base = checkout.load(placement)?;
    let base = base.as_mut().context("the run's tree has no base")?;
    let provisions = base.provisions.as_mut();
    let provisions = provisions.context("the run's tree is no worktree")?;
    remove_all(&dir.join(TRASH))?;
    if !shed.is_returning {
        // What a person has installed in the tree meanwhile stays.
        let is_absent = |copy: &DependencyCopy| Stat::at(&dir.join(&copy.to)).is_none();
        shed.copies.retain(|(copy, _)| is_absent(copy));
        shed.is_returning = true;
        shed.save(dir)?;
    }

    let (retarget, cancel) = (provisions.retarget(), CancelFlag::default());
    let mirror = Mirror::new(HashSet::default(), &retarget, &cancel);
    let mut has_changed = false;
    for (copy, original) in &shed.copies {
        let (from, to) = (checkout.dir.join(&copy.from), dir.join(&copy.to));
        // A link that has come since could lead to what the sandbox hides.
        let is_direct = from.canonicalize().is_ok_and(|real| real == from);
        if is_direct && files::file_above(dir, &to).is_none() {
            mirror.ignored(&from, &to, CopyKind::Retargeted, None)?;
        }
        has_changed |= contents(&from) != *original;
    }
    slot::add_recorded_pairs(dir, mirror.finish())?;
    if has_changed {
        provisions.installed.clear();
        checkout.replace_base(base, placement)?;
    }
    remove_all(&dir.join(SHED))?;
    Ok(has_changed)
}

impl Shed {
    /// The note is replaced at once, and is on the disk before a copy goes.
    fn save(&self, dir: &Path) -> Result<()> {
        let save = || {
            let draft = tempfile::NamedTempFile::new_in(dir)?;
            fs::write(&draft, serde_json::to_vec(self)?)?;
            draft.as_file().sync_data()?;
            draft.persist(dir.join(SHED))?;
            anyhow::Ok(())
        };
        save().with_context(|| format!("cannot write in {}", dir.display()))
    }
}

impl DependencyCopy {
    fn is_duplicate(&self, root: &Path, slot: &Path, record: &HashSet<u64>) -> bool {
        are_same(&root.join(&self.from), &slot.join(&self.to), record)
    }
}

/// Whether neither the files at or below `from` nor their copies have changed since they were copied.
fn are_same(from: &Path, to: &Path, record: &HashSet<u64>) -> bool {
    let (Some(original), Some(copy)) = (Stat::at(from), Stat::at(to)) else {
        return false;
    };
    if !original.is_folder() || !copy.is_folder() {
        return record.contains(&hash((original, copy)));
    }
    let names = |folder: &Path| {
        let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<std::io::Result<Vec<_>>>()?;
        names.retain(|name| name != "__pycache__" && !is_cache_inside(folder, name));
        names.sort();
        std::io::Result::Ok(names)
    };
    let (Ok(originals), Ok(copies)) = (names(from), names(to)) else {
        return false;
    };
    originals == copies
        && (copies.par_iter()).all(|name| are_same(&from.join(name), &to.join(name), record))
}

/// Lists the slot's copies, except for any that could only be reached through a link.
fn copies_in(dir: &Path) -> Vec<DependencyCopy> {
    let mut copies: Vec<DependencyCopy> = read(&dir.join(COPIES)).unwrap_or_default();
    copies.retain(|copy| files::file_above(dir, &dir.join(&copy.to)).is_none());
    copies
}

fn read<T: DeserializeOwned>(note: &Path) -> Option<T> {
    serde_json::from_str(&read_plain(note).ok()?).ok()
}
