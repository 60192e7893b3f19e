//! What a repo's index says: which files are tracked, and of which git has an exact copy.

use super::file_entry::Stored;
use super::repo::Repo;
use super::stat::{SECOND, Stat};
use crate::git;
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// No pointer of Git LFS is longer.
const LFS_POINTER: u64 = 1024;

pub(super) struct Index {
    repo: Repo,
    /// Of the index's own file, when it was read.
    stat: Option<Stat>,
    pub files: HashMap<OsString, Tracked>,
    pub submodules: Vec<OsString>,
}

pub(super) struct Tracked {
    id: String,
    /// The file as it was when git last found it to have that content. git keeps 32 bits of each
    /// number.
    seen: Option<[u32; 6]>,
}

impl Index {
    pub fn read(repo: Repo) -> Result<Self> {
        let stat = Stat::at(&repo.git_dir.join("index"));
        let listing = repo.git.bytes(&["ls-files", "--stage", "--debug", "-z"])?;
        let mut index = Self {
            repo,
            stat,
            files: HashMap::new(),
            submodules: Vec::new(),
        };
        // `MODE ID STAGE\tPATH\0`, and then lines that begin with a space.
        let mut rest = &listing[..];
        while let Some(end) = memchr::memchr(0, rest) {
            let (about, path) =
                rest[..end].split_at(memchr::memchr(b'\t', rest).context("git lists no path")?);
            let path = OsStr::from_bytes(&path[1..]).to_owned();
            let details = &rest[end + 1..];
            rest = details;
            while rest.starts_with(b" ") {
                rest = &rest[memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)..];
            }
            let seen = parse_details(&details[..details.len() - rest.len()]);
            match str::from_utf8(about)?.split(' ').collect::<Vec<_>>()[..] {
                ["160000", ..] => index.submodules.push(path),
                [_, id, stage] => {
                    let tracked = Tracked {
                        id: id.into(),
                        seen: seen.filter(|_| stage == "0"),
                    };
                    index.files.insert(path, tracked);
                }
                _ => {}
            }
        }
        Ok(index)
    }

    pub fn is_current(&self) -> bool {
        self.stat == Stat::at(&self.repo.git_dir.join("index"))
    }

    /// Where git keeps each of these files' bytes, if it does and a commit holds them. `folder` is
    /// the repo's own.
    pub fn find_stored(
        &self,
        folder: &OsStr,
        files: &[(&OsStr, Stat)],
    ) -> Result<Vec<(OsString, Stored)>> {
        let unchanged = |&(path, stat): &(&OsStr, Stat)| {
            let (path, tracked) = self.files.get_key_value(path)?;
            // A file as new as the index may have been written again within the same tick.
            let is_older = self
                .stat
                .is_some_and(|index| stat.modified < index.modified);
            let is_unchanged = is_older && tracked.seen == Some(as_git_keeps(stat));
            is_unchanged.then_some((path, &tracked.id, stat.size))
        };
        let files: Vec<(&OsString, &String, u64)> = files.iter().filter_map(unchanged).collect();
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let git = &self.repo.git;
        let ids: String = files.iter().map(|(_, id, _)| format!("{id}\n")).collect();
        let paths = git::joined(files.iter().map(|(path, ..)| path.as_bytes()));
        let ask_sizes = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
        let ask_filters = ["check-attr", "--stdin", "-z", "filter"];
        let (sizes, (staged, filters)) = rayon::join(
            || git.feed(&ask_sizes, ids.as_bytes()),
            || (self.staged(), git.feed(&ask_filters, &paths)),
        );
        let Some(staged) = staged? else {
            return Ok(Vec::new());
        };
        let sizes = String::from_utf8(sizes?)?;
        let filters = filters?;
        let filters = filters.split(|&byte| byte == 0).skip(2).step_by(3);

        let mut stored = Vec::new();
        let mut pointers = Vec::new();
        for ((&(path, id, size), stored_size), filter) in
            files.iter().zip(sizes.lines()).zip(filters)
        {
            match (filter, stored_size.parse::<u64>()) {
                _ if staged.contains(path) => {}
                // Other line ends or another encoding show in the size.
                (b"unspecified" | b"unset", Ok(stored_size)) if stored_size == size => {
                    let place = Stored::Git {
                        repo: folder.into(),
                        id: id.clone(),
                    };
                    stored.push((path.clone(), place));
                }
                (b"lfs", Ok(..=LFS_POINTER)) => pointers.push((path, id.as_str(), size)),
                _ => {}
            }
        }
        let mut pointed = pointers.iter();
        git.read_objects(pointers.iter().map(|&(_, id, _)| id), |pointer| {
            let (Some(&(path, _, size)), Some((content, _))) = (pointed.next(), pointer) else {
                return Ok(());
            };
            let mut pointer = Vec::new();
            content.read_to_end(&mut pointer)?;
            let object = self.lfs_object(&String::from_utf8_lossy(&pointer));
            if let Some(object) = object
                && Stat::at(&object).is_some_and(|found| found.size == size)
            {
                stored.push((path.clone(), Stored::File(object)));
            }
            Ok(())
        })?;
        Ok(stored)
    }

    /// `git gc` may drop what is only staged. `None` before the first commit, when that is
    /// everything.
    fn staged(&self) -> Result<Option<HashSet<OsString>>> {
        let Some(head) = self.repo.head()? else {
            return Ok(None);
        };
        let listing =
            self.repo
                .git
                .bytes(&["diff-index", "--cached", "--name-only", "-z", &head, "--"])?;
        Ok(Some(
            git::fields(&listing)
                .map(|path| OsStr::from_bytes(path).into())
                .collect(),
        ))
    }

    fn lfs_object(&self, pointer: &str) -> Option<PathBuf> {
        let id = pointer
            .lines()
            .find_map(|line| line.strip_prefix("oid sha256:"))?;
        let is_hex = id.len() == 64 && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hex.then(|| {
            self.repo
                .common_dir
                .join("lfs/objects")
                .join(&id[..2])
                .join(&id[2..4])
                .join(id)
        })
    }
}

/// `None` for a form that this git does not print, which only means that flow copies the file.
fn parse_details(details: &[u8]) -> Option<[u32; 6]> {
    let mut words = str::from_utf8(details).ok()?.split_ascii_whitespace();
    let mut value = |name: &str| words.by_ref().skip_while(|word| *word != name).nth(1);
    let changed = value("ctime:")?.split_once(':')?;
    let modified = value("mtime:")?.split_once(':')?;
    let numbers = [
        changed.0,
        changed.1,
        modified.0,
        modified.1,
        value("ino:")?,
        value("size:")?,
    ];
    let mut parsed = [0; 6];
    for (number, text) in parsed.iter_mut().zip(numbers) {
        *number = text.parse().ok()?;
    }
    Some(parsed)
}

fn as_git_keeps(stat: Stat) -> [u32; 6] {
    let [changed, modified] =
        [stat.changed, stat.modified].map(|time| [(time / SECOND) as u32, (time % SECOND) as u32]);
    [
        changed[0],
        changed[1],
        modified[0],
        modified[1],
        stat.inode as u32,
        stat.size as u32,
    ]
}
