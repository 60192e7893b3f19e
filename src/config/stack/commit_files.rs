//! The files that the tree of a run on a branch will have, before that tree exists: those of a
//! commit, and the checkout's dependencies.

use crate::git::{self, Git, SUBMODULE, TreeEntry};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

const LINK: &str = "120000";

/// A path that takes more links than this to follow leads nowhere.
const MAX_LINKS: usize = 16;

/// Its methods take the path that a file would have in the checkout.
pub struct CommitFiles {
    root: PathBuf,
    entries: BTreeMap<PathBuf, TreeEntry>,
    ignored: BTreeSet<PathBuf>,
}

/// What is at a path.
pub enum Found {
    /// This is a file of the commit, with its object's id.
    File(String),
    /// This is a folder of the commit, with the path that links have led to.
    Folder(PathBuf),
    /// The commit does not decide what is at the path, so the disk does.
    OnDisk(PathBuf),
    Nothing,
}

impl CommitFiles {
    pub fn of(root: &Path, commit: &str) -> Result<Self> {
        let git = Git::at(root);
        git::fetch_checkout(root, commit)?;
        let left_out = git::left_out(root, commit)?;
        let entries = git.tree_entries(commit)?.into_iter();
        let entries = entries.filter(|(path, _)| !left_out.contains(path));
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let ignored = git.bytes(&list)?;
        let ignored = git::fields(&ignored).map(|path| root.join(OsStr::from_bytes(path)));
        Ok(Self {
            root: root.into(),
            entries: entries.map(|(path, it)| (root.join(path), it)).collect(),
            ignored: ignored.collect(),
        })
    }

    pub fn find(&self, path: &Path) -> Found {
        let Some(path) = self.follow(path, MAX_LINKS) else {
            return Found::Nothing;
        };
        if let Some(entry) = self.entries.get(&path).filter(|it| it.mode != SUBMODULE) {
            return Found::File(entry.id.clone());
        }
        if path == self.root || self.below(&path).next().is_some() {
            return Found::Folder(path);
        }
        // A tree gets submodules and virtualenvs from the checkout, whether git ignores them or not.
        let comes_from_checkout = |above: &Path| {
            self.ignored.contains(above)
                || self
                    .entries
                    .get(above)
                    .is_some_and(|it| it.mode == SUBMODULE)
                || above.join("pyvenv.cfg").exists()
        };
        let mut way = path.ancestors().take_while(|above| *above != self.root);
        if !path.starts_with(&self.root) || way.any(comes_from_checkout) {
            return Found::OnDisk(path);
        }
        Found::Nothing
    }

    /// Gives the text of a [`Found::File`].
    pub fn text(&self, id: &str) -> Result<String> {
        let bytes = Git::at(&self.root).bytes(&["cat-file", "blob", id])?;
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.trim_start_matches('\u{feff}').into())
    }

    /// Lists the names that the commit has in a [`Found::Folder`].
    pub fn names(&self, folder: &Path) -> BTreeSet<String> {
        let inner = self.below(folder);
        let names = inner.filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
        names.filter_map(OsStr::to_str).map(Into::into).collect()
    }

    fn below(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let after = (Bound::Excluded(folder), Bound::Unbounded);
        let paths = self.entries.range::<Path, _>(after).map(|(path, _)| path);
        paths.take_while(move |path| path.starts_with(folder))
    }

    /// Resolves `..` and the commit's links.
    fn follow(&self, path: &Path, links_left: usize) -> Option<PathBuf> {
        let mut followed = PathBuf::new();
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            match part {
                Component::ParentDir => _ = followed.pop(),
                part => followed.push(part),
            }
            if let Some(link) = self.entries.get(&followed).filter(|it| it.mode == LINK) {
                let target = followed.with_file_name(self.text(&link.id).ok()?);
                return self.follow(&target.join(parts), links_left.checked_sub(1)?);
            }
        }
        Some(followed)
    }
}
