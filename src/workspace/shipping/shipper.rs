//! Turns a tree's files into git objects, for another machine. `object_store.rs` receives them.
//!
//! The objects hold the bytes on disk, with no filter applied, so a worker's change fits here.

use crate::git::{self, Git, TreeEntry};
use crate::workspace::checkout::Checkout;
use crate::workspace::snapshot::{FileEntry, Stored};
use crate::workspace::{Snapshot, Tree, blobs};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::io::{BufWriter, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

const REF: &str = "refs/heads/shipped";

/// Names the files that an attempt starts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shipment {
    pub object_format: String,
    /// The raw object of the commit that git is to compare the files with. It has no history,
    /// and none of the files that a sparse checkout leaves out.
    pub commit: Option<Vec<u8>>,
    /// The id of that commit's tree, or else the same as `files`.
    pub base: String,
    /// The id of a tree with the files as they are.
    pub files: String,
    /// The ignore rules that are not among the files: the user's global ones, and `info/exclude`.
    #[serde(default)]
    pub ignore_rules: Vec<u8>,
}

/// A shipper has a repo of its own in the run's folder, which borrows the user's objects.
pub struct Shipper {
    git: Git,
    object_format: String,
    last: Option<Shipped>,
    /// The id of the last commit that was shipped, and the raw object that went for it.
    head: Option<(String, Vec<u8>)>,
}

struct Shipped {
    snapshot: Arc<Snapshot>,
    commit: String,
    tree: String,
}

impl Shipper {
    pub fn new(tree: &Tree) -> Result<Self> {
        let checkout = &tree.checkout;
        let dir = checkout.scratch.join("shipping");
        let object_format = checkout
            .repo
            .as_ref()
            .map_or("sha1", |repo| &repo.object_format);
        git::init(&dir, object_format, "[core]\nbare = true\n")?;
        if let Some(repo) = &checkout.repo {
            git::borrow_objects(&dir, &repo.common_dir)?;
        }
        Ok(Self {
            git: Git::at(&dir).env("GIT_DIR", &dir).marked(&checkout.mark),
            object_format: object_format.into(),
            last: None,
            head: None,
        })
    }

    /// `head` is the commit that the tree builds on, if that is not the checkout's own.
    pub fn ship(&mut self, tree: &Tree, head: Option<String>) -> Result<Shipment> {
        let files = self.store(tree)?;
        let head = match (head, &tree.checkout.repo) {
            (None, Some(repo)) => repo.head()?,
            (head, _) => head,
        };
        let commit = head.map(|id| self.commit(&tree.checkout, id));
        let commit = commit.transpose()?;
        let base = commit.as_ref().and_then(|commit| {
            let first_line = commit.split(|&byte| byte == b'\n').next()?;
            Some(String::from_utf8_lossy(first_line.strip_prefix(b"tree ")?).into())
        });
        Ok(Shipment {
            object_format: self.object_format.clone(),
            commit,
            base: base.unwrap_or_else(|| files.clone()),
            files,
            ignore_rules: ignore_rules(&tree.checkout)?,
        })
    }

    /// Gives the raw object that stands for the commit `id` on a worker.
    fn commit(&mut self, checkout: &Checkout, id: String) -> Result<Vec<u8>> {
        if let Some((_, raw)) = self.head.as_ref().filter(|(last, _)| *last == id) {
            return Ok(raw.clone());
        }
        git::fetch_checkout(&checkout.root, &id)?;
        let mut raw = self.git.bytes(&["cat-file", "commit", &id])?;
        let repo = checkout.repo.as_ref().context("the repo is gone")?;
        let left_out = repo.left_out(&id)?;
        if !left_out.is_empty() {
            let mut kept = self.git.tree_entries(&id)?;
            kept.retain(|(path, _)| !left_out.contains(path));
            let line = |(path, entry): &(OsString, TreeEntry)| {
                [
                    format!("{} {}\t", entry.mode, entry.id).as_bytes(),
                    path.as_bytes(),
                ]
                .concat()
            };
            let folder = tempfile::tempdir_in(&checkout.scratch)?;
            let git = self
                .git
                .clone()
                .env("GIT_INDEX_FILE", folder.path().join("index"));
            git.feed(
                &["update-index", "-z", "--index-info"],
                &git::joined(kept.iter().map(line)),
            )?;
            let first_line = format!("tree {}", git.text(&["write-tree"])?);
            let end = memchr::memchr(b'\n', &raw).context("the commit names no tree")?;
            raw = [first_line.as_bytes(), &raw[end..]].concat();
        }
        self.head = Some((id, raw.clone()));
        Ok(raw)
    }

    /// Packs the objects of the tree `wanted`, less those of the tree `had` if git knows that one.
    pub fn pack(&self, wanted: &str, had: Option<&str>) -> Result<Vec<u8>> {
        let had = had.filter(|id| git::has_tree(&self.git, id));
        let list = format!(
            "{wanted}\n{}",
            had.map(|id| format!("^{id}\n")).unwrap_or_default()
        );
        let pack = ["pack-objects", "--revs", "--stdout", "--quiet"];
        self.git.feed(&pack, list.as_bytes())
    }

    /// Stores the files as a tree object, and gives its id. It reads only the files that git lacks,
    /// and that have changed since the last call.
    fn store(&mut self, tree: &Tree) -> Result<String> {
        let snapshot = tree.snapshot()?;
        let before = self.last.as_ref().map(|last| &last.snapshot.files);
        let is_new = |(path, entry): &(&OsString, &FileEntry)| {
            before
                .and_then(|files| files.get(*path))
                .is_none_or(|old| old.stat != entry.stat)
        };
        let changed: Vec<_> = snapshot.files.iter().filter(is_new).collect();
        let old_paths = before.into_iter().flat_map(|files| files.keys());
        let gone: Vec<_> = old_paths
            .filter(|path| !snapshot.files.contains_key(*path))
            .collect();
        if let Some(last) = self
            .last
            .as_ref()
            .filter(|_| changed.is_empty() && gone.is_empty())
        {
            return Ok(last.tree.clone());
        }

        let mut script = BufWriter::new(tempfile::tempfile_in(&tree.checkout.scratch)?);
        writeln!(
            script,
            "commit {REF}\ncommitter flow <flow@localhost> 0 +0000\ndata 0"
        )?;
        if let Some(last) = &self.last {
            writeln!(script, "from {}", last.commit)?;
        }
        for path in gone {
            writeln!(script, "D {}", quoted(path))?;
        }
        for (path, entry) in changed {
            write_file(&mut script, tree, path, entry)
                .with_context(|| format!("cannot read {}", tree.dir.join(path).display()))?;
        }
        let mut script = script.into_inner()?;
        script.rewind()?;
        let mut import = self
            .git
            .feeding(&["fast-import", "--quiet", "--force"], &[])?;
        self.git.finish(import.stdin(script))?;

        let ids = self
            .git
            .text(&["rev-parse", REF, &format!("{REF}^{{tree}}")])?;
        let (commit, id) = ids.split_once('\n').context("git gave no tree")?;
        self.last = Some(Shipped {
            snapshot: snapshot.clone(),
            commit: commit.into(),
            tree: id.into(),
        });
        Ok(id.into())
    }
}

/// The global rules come first, since those of `info/exclude` win over them.
fn ignore_rules(checkout: &Checkout) -> Result<Vec<u8>> {
    let git = Git::at(&checkout.root).marked(&checkout.mark);
    let named = git.output(&["config", "-z", "--path", "--get", "core.excludesFile"])?;
    let global = if named.status.success() {
        let path = git::fields(&named.stdout).next();
        path.map(|path| checkout.root.join(OsStr::from_bytes(path)))
    } else {
        let chosen = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let usual = || Some(std::env::home_dir()?.join(".config"));
        let folder = chosen.map(PathBuf::from).or_else(usual);
        folder.map(|folder| folder.join("git/ignore"))
    };
    let repo = checkout.repo.as_ref();
    let own = repo.map(|repo| repo.common_dir.join("info/exclude"));
    let mut rules = Vec::new();
    for file in global.into_iter().chain(own) {
        // git, too, goes on without a file that it cannot read.
        let content = std::fs::read(file).unwrap_or_default();
        rules.extend(content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&content));
        rules.push(b'\n');
    }
    Ok(rules)
}

fn write_file(script: &mut impl Write, tree: &Tree, path: &OsStr, entry: &FileEntry) -> Result<()> {
    let Some(mode) = entry.stat.mode().map(|mode| mode.octal()) else {
        return Ok(());
    };
    if let Some(Stored::Git { repo, id }) = &entry.stored
        && repo.is_empty()
    {
        return Ok(writeln!(script, "M {mode} {id} {}", quoted(path))?);
    }
    let mut content = Vec::new();
    blobs::content(&tree.dir.join(path), entry.stat)?.read_to_end(&mut content)?;
    writeln!(
        script,
        "M {mode} inline {}\ndata {}",
        quoted(path),
        content.len()
    )?;
    Ok(script.write_all(&content)?)
}

/// Quotes a path of any bytes for `git fast-import`.
fn quoted(path: &OsStr) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !br#""\"#.contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!(
        "\"{}\"",
        path.as_bytes().iter().map(escape).collect::<String>()
    )
}
