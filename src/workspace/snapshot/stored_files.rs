//! Finds the files whose exact bytes git has, so that a snapshot needs no copy of them.

use super::snapshot::{FileEntry, Stored};
use super::verified::Verified;
use crate::git;
use crate::workspace::filesystem::{Stat, hash, paths};
use crate::workspace::repo::{Index, Repo};
use anyhow::Result;
use foldhash::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// No pointer of Git LFS is longer.
const LFS_POINTER: u64 = 1024;

/// A file that git takes for unchanged.
struct CleanFile<'a> {
    /// The path starts at the root of the file's own repo.
    path: &'a OsStr,
    id: &'a str,
    entry: &'a mut FileEntry,
}

/// The clean files of one folder, which are verified together.
#[derive(Default)]
struct Batch<'a> {
    files: Vec<CleanFile<'a>>,
}

/// Notes in `files` which of them the repo at `folder` has an exact copy of.
pub fn note(
    index: &Index,
    folder: &OsStr,
    files: &mut HashMap<OsString, FileEntry>,
    verified: Option<&mut Verified>,
) -> Result<()> {
    let mut batches = batches(index, folder, files);
    if batches.is_empty() {
        return Ok(());
    }
    let Some(verified) = verified else {
        let files = batches.iter_mut().flat_map(|batch| &mut batch.files);
        return ask_git(&index.repo, folder, files.collect());
    };
    let stores = object_stores(&index.repo);
    let is_still_there = |id: &str| {
        let store = id.get(..2).and_then(|start| stores.get(start));
        store.is_some_and(|&store| verified.knows(store))
    };
    let mut unknown = Vec::new();
    let digests: Vec<u64> = batches.iter().map(Batch::digest).collect();
    for (batch, &digest) in batches.iter_mut().zip(&digests) {
        let is_known = verified.knows(digest);
        for file in &mut batch.files {
            if is_known && is_still_there(file.id) {
                file.note_in_git(folder);
            } else {
                unknown.push(file);
            }
        }
    }
    ask_git(&index.repo, folder, unknown)?;
    for store in stores.into_values() {
        verified.confirm(store);
    }
    let is_in_git = |file: &CleanFile| matches!(file.entry.stored, Some(Stored::Git { .. }));
    for (batch, digest) in batches.iter().zip(digests) {
        if batch.files.iter().all(is_in_git) {
            verified.confirm(digest);
        }
    }
    Ok(())
}

/// For each first two digits of an id, gives a digest of the folders in which git may keep such an
/// object. The digest changes if the object is dropped. A repo that borrows objects gets no
/// digests, since borrowed objects may go at any time.
fn object_stores(repo: &Repo) -> HashMap<String, u64> {
    let objects = repo.common_dir.join("objects");
    if objects.join("info/alternates").exists() {
        return HashMap::default();
    }
    let stat = |name: &str| objects.join(name).metadata().ok().map(Stat::from);
    let packs = stat("pack");
    let store = |number: u8| {
        let start = format!("{number:02x}");
        let digest = hash((&objects, &start, packs, stat(&start)));
        (start, digest)
    };
    (0..=u8::MAX).map(store).collect()
}

fn batches<'a>(
    index: &'a Index,
    folder: &OsStr,
    files: &'a mut HashMap<OsString, FileEntry>,
) -> Vec<Batch<'a>> {
    let mut batches: HashMap<Option<&OsStr>, Batch> = HashMap::default();
    for (path, entry) in files {
        if entry.stored.is_none()
            && let Some(path) = paths::below(folder, path)
            && let Some(id) = index.committed_id(path, entry.stat)
        {
            let batch = batches
                .entry(paths::folders_above(path).next())
                .or_default();
            batch.files.push(CleanFile { path, id, entry });
        }
    }
    batches.into_values().collect()
}

impl Batch<'_> {
    fn digest(&self) -> u64 {
        let of_file = |file: &CleanFile| hash((file.path, file.id, file.entry.stat));
        self.files.iter().map(of_file).fold(0, u64::wrapping_add)
    }
}

impl CleanFile<'_> {
    fn note_in_git(&mut self, folder: &OsStr) {
        self.entry.stored = Some(Stored::Git {
            repo: folder.into(),
            id: self.id.into(),
        });
    }
}

fn ask_git(repo: &Repo, folder: &OsStr, files: Vec<&mut CleanFile>) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let git = &repo.git;
    let ids: String = files.iter().flat_map(|file| [file.id, "\n"]).collect();
    let paths = git::joined(files.iter().map(|file| file.path.as_bytes()));
    let ask_sizes = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
    let ask_filters = ["check-attr", "--stdin", "-z", "filter"];
    let (sizes, filters) = rayon::join(
        || git.feed(&ask_sizes, ids.as_bytes()),
        || git.feed(&ask_filters, &paths),
    );
    let sizes = String::from_utf8(sizes?)?;
    let filters = filters?;
    let filters = filters.split(|&byte| byte == 0).skip(2).step_by(3);

    let mut pointers = Vec::new();
    for ((file, size), filter) in files.into_iter().zip(sizes.lines()).zip(filters) {
        match (filter, size.parse::<u64>()) {
            // Other line ends or another encoding show in the size.
            (b"unspecified" | b"unset", Ok(size)) if size == file.entry.stat.size => {
                file.note_in_git(folder)
            }
            (b"lfs", Ok(..=LFS_POINTER)) => pointers.push(file),
            _ => {}
        }
    }
    follow_pointers(repo, pointers)
}

fn follow_pointers(repo: &Repo, files: Vec<&mut CleanFile>) -> Result<()> {
    let ids: Vec<&str> = files.iter().map(|file| file.id).collect();
    let mut files = files.into_iter();
    repo.git.read_objects(ids.into_iter(), |pointer| {
        let (Some(file), Some((content, _))) = (files.next(), pointer) else {
            return Ok(());
        };
        let mut pointer = Vec::new();
        content.read_to_end(&mut pointer)?;
        if let Some(object) = lfs_object(repo, &String::from_utf8_lossy(&pointer))
            && Stat::at(&object).is_some_and(|found| found.size == file.entry.stat.size)
        {
            file.entry.stored = Some(Stored::File(object));
        }
        Ok(())
    })
}

fn lfs_object(repo: &Repo, pointer: &str) -> Option<PathBuf> {
    let id = pointer
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))?;
    let is_hex = id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hex.then(|| {
        repo.common_dir
            .join("lfs/objects")
            .join(&id[..2])
            .join(&id[2..4])
            .join(id)
    })
}
