//! Makes files and folders of a worktree the same as the user's, and copies only what differs.
//!
//! A file that is replaced gets the current time, and every other keeps its own. Otherwise a build
//! tool would take a rejected attempt's output for up to date, or build everything again.

use super::WorktreeSource;
use super::caches::is_litter;
use super::copy_kind::CopyKind;
use super::dependencies::{is_cache_inside, may_name_its_place};
use super::fingerprint::hash;
use super::retarget::Retarget;
use crate::disk::{self, remove_all};
use crate::workspace::file_entry::FileEntry;
use crate::workspace::path_set::PathSet;
use crate::workspace::stat::{SECOND, Stat};
use crate::workspace::{CancelFlag, Snapshot, files};
use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

/// No larger file is searched for the user's paths.
const LARGEST_RETARGETED: u64 = 1 << 20;

pub(super) struct Mirror<'a> {
    /// A hash of both stats, for each of the user's files and its copy that were the same last
    /// time.
    known: HashSet<u64>,
    confirmed: Mutex<Vec<u64>>,
    /// Among the copies that were made or compared just now.
    newest: Mutex<Option<Stat>>,
    started: SystemTime,
    retarget: &'a Retarget,
    cancel: &'a CancelFlag,
}

/// One of the user's files, and what stands in the place of its copy.
struct Pair<'a> {
    from: &'a Path,
    stat: Stat,
    to: &'a Path,
    found: Option<Stat>,
    kind: CopyKind,
}

impl<'a> Mirror<'a> {
    pub fn new(known: HashSet<u64>, retarget: &'a Retarget, cancel: &'a CancelFlag) -> Self {
        Self {
            known,
            confirmed: Mutex::default(),
            newest: Mutex::default(),
            started: SystemTime::now(),
            retarget,
            cancel,
        }
    }

    /// Gives what the next one need not compare.
    pub fn finish(self) -> Vec<u64> {
        Stat::outwait(
            self.newest
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
                .into_iter(),
        );
        self.confirmed
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Copies the files that are not ignored, but for those in `left_out`. Gives the worktree's
    /// snapshot.
    pub fn source(
        &self,
        source: &WorktreeSource,
        dir: &Path,
        left_out: &PathSet,
    ) -> Result<Snapshot> {
        let entries: Vec<_> = source
            .files
            .files
            .iter()
            .filter(|(path, _)| !left_out.contains(path))
            .collect();
        let folders: BTreeSet<&Path> = entries
            .iter()
            .filter_map(|(path, _)| Path::new(path).parent())
            .collect();
        for folder in folders.into_iter().map(|folder| dir.join(folder)) {
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let copy = |(path, entry): (&OsString, &FileEntry)| {
            self.cancel.check()?;
            let from = source.tree.dir.join(path);
            let to = dir.join(path);
            let pair = Pair {
                from: &from,
                stat: entry.stat,
                to: &to,
                found: Stat::at(&to),
                kind: CopyKind::Source,
            };
            let stat = match self.file(&pair) {
                // It has just been deleted, or is an untracked file that the user cannot read
                // either.
                Err(error) if is_out_of_reach(&error, &from, entry) => {
                    return remove_all(&to).map(|()| None);
                }
                copied => {
                    copied
                        .with_context(|| {
                            format!("cannot copy {} into the worktree", from.display())
                        })?
                        .0
                }
            };
            let is_as_listed =
                Some(stat) == pair.found && self.known.contains(&hash((entry.stat, stat)));
            let entry = match is_as_listed || Stat::at(&from) == Some(entry.stat) {
                true if source.tree.is_checkout() => FileEntry {
                    stat,
                    original: Some(entry.stat),
                    ..entry.clone()
                },
                true => FileEntry {
                    stat,
                    ..entry.clone()
                },
                false => FileEntry::new(stat),
            };
            Ok(Some((path.clone(), entry)))
        };
        let files = entries
            .into_par_iter()
            .with_min_len(64)
            .map(copy)
            .filter_map(Result::transpose);
        let files: HashMap<OsString, FileEntry> = files.collect::<Result<_>>()?;
        Ok(Snapshot {
            taken: SystemTime::now(),
            files,
            ignored: Vec::new(),
            repos: source.files.repos.clone(),
        })
    }

    /// Copies an ignored file or folder. Whether the worktree's copy had to change.
    pub fn ignored(&self, from: &Path, to: &Path, kind: CopyKind) -> Result<bool> {
        let Some(stat) = Stat::at(from) else {
            return remove_all(to).map(|()| true);
        };
        files::make_parent(to).with_context(|| format!("cannot write {}", to.display()))?;
        self.entry(&Pair {
            from,
            stat,
            to,
            found: Stat::at(to),
            kind,
        })
    }

    fn entry(&self, pair: &Pair) -> Result<bool> {
        self.cancel.check()?;
        if pair.stat.is_folder() {
            return self.folder(pair);
        }
        // A socket or a pipe.
        if pair.stat.mode().is_none() {
            return remove_all(pair.to).map(|()| false);
        }
        match self.file(pair) {
            Err(_) if Stat::at(pair.from).is_none() => remove_all(pair.to).map(|()| true),
            copied => Ok(copied
                .with_context(|| format!("cannot copy {}", pair.from.display()))?
                .1),
        }
    }

    fn folder(
        &self,
        &Pair {
            from,
            to,
            found,
            kind,
            ..
        }: &Pair,
    ) -> Result<bool> {
        let mut wanted =
            files::entries(from).with_context(|| format!("cannot read {}", from.display()))?;
        wanted.retain(|(name, _)| !is_cache_inside(from, name));
        let mut present =
            open_folder(to, found).with_context(|| format!("cannot write in {}", to.display()))?;
        let wanted: Vec<_> = wanted
            .into_iter()
            .map(|(name, stat)| (present.remove(&name), name, stat))
            .collect();
        let has_extras = present
            .keys()
            .any(|name| !is_litter(name) && !is_cache_inside(from, name));
        present
            .keys()
            .try_for_each(|name| remove_all(&to.join(name)))?;

        let is_retargeted = kind == CopyKind::Retargeted || may_name_its_place(from);
        let copy = |(found, name, stat): (Option<Stat>, OsString, Stat)| {
            let kind = if is_retargeted && !stat.is_folder() {
                CopyKind::Retargeted
            } else {
                CopyKind::Installed
            };
            let has_changed = self.entry(&Pair {
                from: &from.join(&name),
                stat,
                to: &to.join(&name),
                found,
                kind,
            })?;
            anyhow::Ok(has_changed && !is_litter(&name))
        };
        Ok(wanted
            .into_par_iter()
            .map(copy)
            .try_reduce(|| false, |one, other| Ok(one || other))?
            || has_extras)
    }

    /// Gives the copy's stat, and whether it was written.
    fn file(&self, pair: &Pair) -> io::Result<(Stat, bool)> {
        let known = pair.found.map(|found| (found, hash((pair.stat, found))));
        if let Some((found, pair)) = known.filter(|(_, pair)| self.known.contains(pair)) {
            self.confirmed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(pair);
            return Ok((found, false));
        }
        let is_written = if pair.stat.is_link() {
            self.write_link(pair)
        } else {
            self.write_file(pair)
        }?;
        let copy = Stat::from(pair.to.symlink_metadata()?);
        // A file this new could be written again, and keep its time.
        if pair.stat.is_settled_by(self.started) {
            self.confirmed
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(hash((pair.stat, copy)));
        }
        let mut newest = self.newest.lock().unwrap_or_else(PoisonError::into_inner);
        *newest = newest
            .filter(|newest| newest.changed > copy.changed)
            .or(Some(copy));
        Ok((copy, is_written))
    }

    fn write_link(&self, pair: &Pair) -> io::Result<bool> {
        let written = pair.from.read_link()?;
        let target = match pair.kind {
            CopyKind::Source => self.retarget.path(&written).unwrap_or(written),
            // A virtualenv's interpreter is not part of it, and is used where it is.
            _ if written.is_absolute()
                && is_in_virtualenvs_bin(pair.from)
                && is_python(&written) =>
            {
                written
            }
            _ => self.retarget.link(pair.from, pair.to, written),
        };
        if pair.found.is_some_and(Stat::is_link) && pair.to.read_link()? == target {
            return Ok(false);
        }
        pair.make_room()?;
        symlink(target, pair.to).map(|()| true)
    }

    fn write_file(&self, pair: &Pair) -> io::Result<bool> {
        let text = self.retargeted_text(pair)?;
        let is_same = pair.found.is_some_and(|found| found.bits == pair.stat.bits)
            && match &text {
                Some(text) => fs::read(pair.to)? == *text,
                None => files::have_same_bytes(pair.from, pair.to)?,
            };
        if is_same {
            return Ok(false);
        }
        pair.make_room()?;
        if let Some(text) = text {
            fs::write(pair.to, text)?;
            return fs::set_permissions(pair.to, Permissions::from_mode(pair.stat.permissions()))
                .map(|()| true);
        }
        // This clones the file where the file system can. Python's bytecode is only valid with its
        // source's time.
        fs::copy(pair.from, pair.to)?;
        let modified = match (pair.kind, pair.found) {
            (CopyKind::Source, _) | (_, Some(_)) => Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_NOW,
            },
            _ => Timespec {
                tv_sec: pair.stat.modified.div_euclid(SECOND),
                tv_nsec: pair.stat.modified.rem_euclid(SECOND),
            },
        };
        let times = Timestamps {
            last_access: Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_OMIT,
            },
            last_modification: modified,
        };
        rustix::fs::utimensat(CWD, pair.to, &times, AtFlags::empty())?;
        Ok(true)
    }

    fn retargeted_text(&self, pair: &Pair) -> io::Result<Option<Vec<u8>>> {
        // That one names the interpreter.
        if pair.kind != CopyKind::Retargeted
            || pair.stat.size > LARGEST_RETARGETED
            || pair.from.ends_with("pyvenv.cfg")
        {
            return Ok(None);
        }
        let text = fs::read(pair.from)?;
        Ok(if text.contains(&0) {
            None
        } else {
            self.retarget.text(&text)
        })
    }
}

impl Pair<'_> {
    /// Nothing is written in place, since a package manager may have made it a hard link.
    fn make_room(&self) -> io::Result<()> {
        if self.found.is_some() {
            disk::remove(self.to)
        } else {
            Ok(())
        }
    }
}

/// Makes `path` a folder that can be written in. Gives what it holds.
fn open_folder(path: &Path, found: Option<Stat>) -> io::Result<HashMap<OsString, Stat>> {
    if let Some(folder) = found.filter(|found| found.is_folder()) {
        files::unlock(path, folder)?;
        return Ok(files::entries(path)?.into_iter().collect());
    }
    if found.is_some() {
        fs::remove_file(path)?;
    }
    fs::create_dir(path).map(|()| HashMap::new())
}

fn is_out_of_reach(error: &io::Error, from: &Path, entry: &FileEntry) -> bool {
    let is_unreadable =
        || error.kind() == ErrorKind::PermissionDenied && fs::File::open(from).is_err();
    Stat::at(from).and_then(Stat::mode).is_none() || (entry.stored.is_none() && is_unreadable())
}

fn is_in_virtualenvs_bin(path: &Path) -> bool {
    path.parent()
        .is_some_and(|bin| bin.with_file_name("pyvenv.cfg").exists())
}

fn is_python(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("py"))
}
