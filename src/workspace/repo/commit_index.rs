//! The index of a commit, which git makes once and flow hands to each tree that builds on it.
//!
//! An index from `git read-tree` has no stats, so git would read every file of the tree at its next
//! `status` or `commit`. A snapshot knows which files are as committed, so flow fills their stats in.
//! git's manual describes the format in `gitformat-index`.

use crate::disk::{self, remove_all};
use crate::git::Git;
use crate::model::FileMode;
use crate::workspace::filesystem::{SECOND, Stat};
use anyhow::{Context, Result};
use sha1::{Digest, Sha1};
use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The signature and the version. The number of entries follows.
const HEADER: &[u8] = b"DIRC\0\0\0\x02";

/// An entry begins with ten numbers of four bytes. Its id, its flags and its path follow.
const NUMBERS_LENGTH: usize = 40;
const MODE_OFFSET: usize = 24;
const FLAGS_LENGTH: usize = 2;

const SHA1_LENGTH: usize = 20;
const SHA256_LENGTH: usize = 32;

const SUBMODULE: u32 = 0o160000;

#[derive(Debug)]
pub struct CommitIndex {
    pub commit: String,
    bytes: Vec<u8>,
    id_length: usize,
    /// Where each entry starts, and where its path ends.
    places: Vec<Range<usize>>,
}

/// What the commit has at one path.
pub struct IndexEntry<'a> {
    pub path: &'a OsStr,
    mode: u32,
    id: &'a [u8],
    start: usize,
}

impl CommitIndex {
    /// Has `git` write the index to `draft`, which is removed again.
    pub fn read(git: &Git, commit: &str, object_format: &str, draft: &Path) -> Result<Self> {
        remove_all(draft)?;
        let git = git.clone().env("GIT_INDEX_FILE", draft);
        git.env("GIT_INDEX_VERSION", "2").fill_index(commit)?;
        let bytes = fs::read(draft).with_context(|| format!("cannot read {}", draft.display()))?;
        remove_all(draft)?;
        let id_length = match object_format {
            "sha1" => SHA1_LENGTH,
            _ => SHA256_LENGTH,
        };
        let places = places(&bytes, id_length);
        Ok(Self {
            commit: commit.into(),
            places: places.context("git writes its index in an unknown form")?,
            bytes,
            id_length,
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = IndexEntry<'_>> {
        self.places.iter().map(|place| {
            let (numbers, rest) = self.bytes[place.clone()].split_at(NUMBERS_LENGTH);
            let (id, rest) = rest.split_at(self.id_length);
            IndexEntry {
                path: OsStr::from_bytes(&rest[FLAGS_LENGTH..]),
                mode: number(&numbers[MODE_OFFSET..]).unwrap_or_default(),
                id,
                start: place.start,
            }
        })
    }

    /// Writes the index for the tree at `dir` to `file`. `exact_copy` gives the stat of the tree's
    /// file, if that is known to be the entry's.
    pub fn write(
        &self,
        file: &Path,
        dir: &Path,
        exact_copy: impl Fn(&IndexEntry) -> Option<Stat>,
    ) -> Result<()> {
        let mut bytes = self.bytes.clone();
        // flow cannot work out the checksum of any other format, so git reads the files there.
        if self.id_length == SHA1_LENGTH {
            let folder = dir.metadata();
            let folder = folder.with_context(|| format!("cannot read {}", dir.display()))?;
            let (content, checksum) = bytes.split_at_mut(self.bytes.len() - SHA1_LENGTH);
            for entry in self.entries() {
                let Some(stat) = exact_copy(&entry) else {
                    continue;
                };
                let numbers = [
                    (stat.changed / SECOND) as u32,
                    (stat.changed % SECOND) as u32,
                    (stat.modified / SECOND) as u32,
                    (stat.modified % SECOND) as u32,
                    folder.dev() as u32,
                    stat.inode as u32,
                    entry.mode,
                    // If the file has another owner than its tree, git reads it.
                    folder.uid(),
                    folder.gid(),
                    stat.size as u32,
                ];
                content[entry.start..][..NUMBERS_LENGTH]
                    .copy_from_slice(numbers.map(u32::to_be_bytes).as_flattened());
            }
            checksum.copy_from_slice(&Sha1::digest(content));
        }
        remove_all(file)?;
        disk::write(file, bytes)
    }
}

impl IndexEntry<'_> {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    pub fn has_mode(&self, mode: FileMode) -> bool {
        u32::from_str_radix(mode.octal(), 8) == Ok(self.mode)
    }

    /// `id` is in hexadecimal digits.
    pub fn has_id(&self, id: &str) -> bool {
        let halves = self.id.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let digits = halves.map(|half| b"0123456789abcdef"[usize::from(half)]);
        digits.eq(id.bytes())
    }
}

fn places(bytes: &[u8], id_length: usize) -> Option<Vec<Range<usize>>> {
    let count = number(bytes.strip_prefix(HEADER)?)?;
    let content = bytes.get(..bytes.len().checked_sub(id_length)?)?;
    let mut start = HEADER.len() + size_of::<u32>();
    let mut places = Vec::new();
    for _ in 0..count {
        let path = start + NUMBERS_LENGTH + id_length + FLAGS_LENGTH;
        let end = path + memchr::memchr(0, content.get(path..)?)?;
        places.push(start..end);
        // One to eight zeros end the path, and make the entry's length a multiple of eight.
        start += (end + 1 - start).next_multiple_of(8);
    }
    Some(places)
}

fn number(bytes: &[u8]) -> Option<u32> {
    bytes.first_chunk().copied().map(u32::from_be_bytes)
}
