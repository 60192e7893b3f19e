//! Reads a repo's index, which says which files are tracked, and which of them are unchanged.

use super::repo::Repo;
use crate::git;
use crate::workspace::filesystem::{SECOND, Stat};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub struct Index {
    pub repo: Repo,
    /// The stat that the index file had when it was read.
    stat: Option<Stat>,
    pub files: HashMap<OsString, Tracked>,
    pub submodules: Vec<OsString>,
    staged: Option<HashSet<OsString>>,
}

pub struct Tracked {
    id: String,
    /// The file's stat when git last found it to have this content, cut to 32 bits a number.
    seen: Option<[u32; 6]>,
}

impl Index {
    pub fn read(repo: Repo) -> Result<Self> {
        let stat = Stat::at(&repo.git_dir.join("index"));
        let listing = repo.git.bytes(&["ls-files", "--stage", "--debug", "-z"])?;
        let (staged, entries) = rayon::join(|| staged(&repo), || parse(&listing));
        let (files, submodules) = entries?;
        Ok(Self {
            repo,
            stat,
            files,
            submodules,
            staged,
        })
    }

    pub fn is_current(&self) -> bool {
        self.stat == Stat::at(&self.repo.git_dir.join("index"))
    }

    /// Gives the file's object, if the file is unchanged and a commit holds that object. The bytes
    /// of the two may still differ, as when a filter applies.
    pub fn committed_id(&self, path: &OsStr, stat: Stat) -> Option<&str> {
        let tracked = self.files.get(path)?;
        // A file as new as the index may have been written again within the same tick.
        let is_older = stat.modified < self.stat?.modified;
        let is_unchanged = is_older && tracked.seen == Some(as_git_keeps(stat));
        // `git gc` may drop what is only staged.
        let is_committed = !self.staged.as_ref()?.contains(path);
        (is_unchanged && is_committed).then_some(&tracked.id)
    }
}

/// Lists the staged paths. It gives `None` if `HEAD` cannot be read, as before the first commit. No
/// file counts as committed then.
fn staged(repo: &Repo) -> Option<HashSet<OsString>> {
    let list = ["diff-index", "--cached", "--name-only", "-z", "HEAD", "--"];
    let listing = repo.git.bytes(&list).ok()?;
    let path = |path| OsStr::from_bytes(path).to_owned();
    Some(git::fields(&listing).map(path).collect())
}

fn parse(mut rest: &[u8]) -> Result<(HashMap<OsString, Tracked>, Vec<OsString>)> {
    let mut files = HashMap::default();
    files.reserve(memchr::memchr_iter(0, rest).count());
    let mut submodules = Vec::new();
    // Each entry is `MODE ID STAGE\tPATH\0`, and then lines that begin with a space.
    while let Some(end) = memchr::memchr(0, rest) {
        let tab = memchr::memchr(b'\t', &rest[..end]).context("git lists no path")?;
        let about = str::from_utf8(&rest[..tab])?;
        let path = OsStr::from_bytes(&rest[tab + 1..end]).to_owned();
        let details = &rest[end + 1..];
        rest = details;
        while rest.starts_with(b" ") {
            rest = &rest[memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1)..];
        }
        let seen = parse_details(&details[..details.len() - rest.len()]);
        let (mode, about) = about.split_once(' ').context("git lists no object")?;
        let (id, stage) = about.rsplit_once(' ').context("git lists no stage")?;
        if mode == git::SUBMODULE {
            submodules.push(path);
            continue;
        }
        let tracked = Tracked {
            id: id.into(),
            seen: seen.filter(|_| stage == "0"),
        };
        files.insert(path, tracked);
    }
    Ok((files, submodules))
}

/// Gives `None` if git prints the stat in an unknown form. flow then simply copies the file.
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
