//! A folder whose changes are measured: the user's tree, or a worktree.

use super::git::{self, Git};
use super::repo::Standing;
use super::{Blob, Change, Mode, Vault};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone)]
pub struct Tree {
    pub(super) vault: Arc<Vault>,
    pub dir: PathBuf,
    pub(super) index: PathBuf,
    /// Paths that are never changes, such as a worktree's links.
    pub(super) unseen: Vec<String>,
    /// Held during a snapshot. It has the id of the tree that the index holds, if that is known.
    pub(super) indexed: Arc<Mutex<Option<String>>>,
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub(super) tree: String,
    /// Files and folders.
    pub(super) ignored: Vec<String>,
}

/// What an attempt's changes are measured from, also after a crash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub worktree: Option<PathBuf>,
    pub tree: String,
    /// The file in the vault that holds its [`Notes`].
    pub notes: String,
}

#[derive(Serialize, Deserialize)]
struct Notes {
    ignored: Vec<String>,
    standing: Option<Standing>,
}

#[derive(Debug, Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// Changed paths whose names are not UTF-8.
    pub unsupported: Vec<String>,
    pub meddled: Option<String>,
}

impl Tree {
    pub(super) fn reader(&self) -> Git {
        self.vault.reader(&self.dir, &self.index)
    }

    fn writer(&self) -> Git {
        self.vault.writer(&self.dir, &self.index)
    }

    /// Keeps snapshots from being taken.
    pub fn hold(&self) -> MutexGuard<'_, Option<String>> {
        self.indexed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_without(&[])
    }

    /// The paths of all that is not ignored.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        self.snapshot()?;
        Ok(git::fields(&self.reader().bytes(&["ls-files", "-z"])?).map(|path| OsStr::from_bytes(path).into()).collect())
    }

    /// `hidden` paths stay out, though the ignore rules may no longer say so.
    fn snapshot_without(&self, hidden: &[String]) -> Result<Snapshot> {
        let mut indexed = self.hold();
        let known = indexed.take();
        let hidden: HashSet<&Path> = hidden.iter().chain(&self.unseen).map(Path::new).collect();
        let is_hidden = |path: &[u8]| Path::new(OsStr::from_bytes(path)).ancestors().any(|path| hidden.contains(path));
        let status =
            self.reader().bytes(&["status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames"])?;
        let (mut ignored, mut changed, mut new) = (Vec::new(), Vec::new(), Vec::new());
        for entry in git::fields(&status) {
            match entry {
                [b'!', b'!', b' ', path @ ..] => {
                    ignored.push(String::from_utf8_lossy(path).trim_end_matches('/').into())
                }
                [b'?', b'?', b' ', path @ ..] if !is_hidden(path) => self.list_files(path, &mut new)?,
                [_, b' ' | b'?', ..] => {}
                [_, _, b' ', path @ ..] => changed.push(path),
                _ => {}
            }
        }
        let known = known.filter(|_| changed.is_empty() && new.is_empty());
        let (gone, kept): (Vec<&[u8]>, _) = changed.into_iter().partition(|path| !self.has_file(path));
        self.update(&gone, kept.into_iter().chain(new.iter().map(Vec::as_slice).filter(|path| !is_hidden(path))))?;
        let tree = known.map_or_else(|| self.writer().text(&["write-tree", "--missing-ok"]), Ok)?;
        Ok(Snapshot { tree: indexed.insert(tree).clone(), ignored })
    }

    /// git stops at a repo inside the tree. flow takes its files as any others.
    fn list_files(&self, path: &[u8], files: &mut Vec<Vec<u8>>) -> Result<()> {
        let inner = self.dir.join(OsStr::from_bytes(path));
        if self.has_file(path) {
            files.push(path.into());
        } else if git::is_repo(&inner) {
            let listing =
                Git::at(&inner).marked(&self.vault.mark).bytes(&["ls-files", "-z", "-co", "--exclude-standard"])?;
            let folder = path.strip_suffix(b"/").unwrap_or(path);
            git::fields(&listing).try_for_each(|below| self.list_files(&[folder, b"/", below].concat(), files))?;
        }
        Ok(())
    }

    /// Whether a file or a link is there, and not behind a link.
    fn has_file(&self, path: &[u8]) -> bool {
        let path = Path::new(OsStr::from_bytes(path));
        self.dir.join(path).symlink_metadata().is_ok_and(|file| file.is_file() || file.is_symlink())
            && path
                .ancestors()
                .skip(1)
                .all(|folder| folder.as_os_str().is_empty() || !self.dir.join(folder).is_symlink())
    }

    pub(super) fn read_anew(&self, paths: &[&[u8]]) -> Result<()> {
        self.update(paths, paths.iter().copied().filter(|path| self.has_file(path)))
    }

    fn update<'a>(&self, dropped: &[&[u8]], read: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let lists =
            [(&["--force-remove"][..], git::joined(dropped)), (&["--add", "--remove", "--replace"], git::joined(read))];
        for (flags, paths) in lists.into_iter().filter(|(_, paths)| !paths.is_empty()) {
            self.writer().feed(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), &paths)?;
        }
        Ok(())
    }

    /// Notes how things stand at `snapshot`, under a `name` that no unmeasured footing has.
    pub fn footing(&self, snapshot: Snapshot, name: &str, in_worktree: bool) -> Result<Footing> {
        let ignored = [snapshot.ignored, self.unseen.clone()].concat();
        let notes = format!("{name}.json");
        fs::write(
            self.vault.git_dir.join(&notes),
            serde_json::to_vec(&Notes { ignored, standing: self.standing()? })?,
        )?;
        Ok(Footing { worktree: in_worktree.then(|| self.dir.clone()), tree: snapshot.tree, notes })
    }

    fn standing(&self) -> Result<Option<Standing>> {
        let git = Git::at(&self.dir).marked(&self.vault.mark);
        git::is_repo(&self.dir).then(|| Standing::of(&git)).transpose()
    }

    /// What has happened since `footing`. Both versions of each changed file go to the run's blobs.
    pub fn measure(&self, footing: &Footing) -> Result<Difference> {
        let notes = self.vault.git_dir.join(&footing.notes);
        let notes: Notes =
            serde_json::from_slice(&fs::read(&notes).with_context(|| format!("cannot read {}", notes.display()))?)?;
        let (now, standing) = std::thread::scope(|threads| {
            let standing = threads.spawn(|| self.standing());
            (self.snapshot_without(&notes.ignored), standing.join())
        });
        let meddled = notes.standing.and_then(|before| match standing {
            Ok(Ok(Some(now))) => before.departure(&now),
            _ => Some("the `.git` folder was damaged"),
        });

        let mut difference = self.compare(&footing.tree, &now?.tree)?;
        let ignored: HashSet<&Path> = notes.ignored.iter().map(Path::new).collect();
        difference.changes.retain(|change| {
            change.before.is_some() || !Path::new(&change.path).ancestors().any(|path| ignored.contains(path))
        });
        self.vault.blobs.keep(&self.reader(), &difference.changes)?;
        Ok(Difference { meddled: meddled.map(Into::into), ..difference })
    }

    pub(super) fn compare(&self, before: &str, after: &str) -> Result<Difference> {
        let mut difference = Difference::default();
        if before == after {
            return Ok(difference);
        }
        let listing = self.reader().bytes(&["diff-tree", "-r", "-z", "--no-renames", before, after])?;
        let mut fields = git::fields(&listing);
        while let (Some(about), Some(path)) = (fields.next(), fields.next()) {
            let about = String::from_utf8_lossy(about);
            let words: Vec<&str> = about.trim_start_matches(':').split(' ').collect();
            let blob = |side: usize| {
                Some(Blob { mode: Mode::from_octal(words.get(side)?)?, id: (*words.get(side + 2)?).into() })
            };
            match str::from_utf8(path) {
                Ok(path) => difference.changes.push(Change { path: path.into(), before: blob(0), after: blob(1) }),
                Err(_) => difference.unsupported.push(String::from_utf8_lossy(path).into()),
            }
        }
        Ok(difference)
    }

    /// A path that is gone has changed when its folder last did.
    pub fn has_changed_since(&self, path: &str, moment: jiff::Timestamp) -> bool {
        use std::os::unix::fs::MetadataExt;
        let file = self.dir.join(path).ancestors().find_map(|path| path.symlink_metadata().ok());
        let changed = file.and_then(|file| jiff::Timestamp::new(file.ctime(), file.ctime_nsec() as i32).ok());
        changed.is_some_and(|changed| changed > moment)
    }

    /// The worktree that an earlier process made from this tree's repo.
    pub fn worktree_at(&self, dir: &Path) -> Self {
        let slot = dir.parent().and_then(Path::file_name).unwrap_or_default().display();
        let index = self.vault.git_dir.join(format!("index-{slot}"));
        Self { vault: self.vault.clone(), dir: dir.into(), index, unseen: Vec::new(), indexed: Arc::default() }
    }
}
