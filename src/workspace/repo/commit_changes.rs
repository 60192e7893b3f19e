//! Reads what a commit changes from git's own objects, so that nothing between the tree and the
//! commit, such as a hook or a filter, can make the two accounts differ.

use crate::git::{self, Borrower, Git};
use crate::model::{Blob, Change, FileMode, net};
use crate::workspace::{Blobs, Content, Finding, Screening};
use anyhow::{Context, Result, bail};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const SUBMODULE: &str = "160000";

/// The changes from the commit `parent` to another commit, or to a tree object.
pub struct CommitChanges {
    root: PathBuf,
    blobs: Blobs,
    parent: String,
    pub changes: Vec<Change>,
}

impl CommitChanges {
    /// Stores both versions of each file in `blobs`, so that they outlive the branch.
    pub fn read(root: &Path, blobs: Blobs, parent: &str, target: &str) -> Result<Self> {
        let git = Git::at(root);
        let list = ["diff-tree", "-r", "-z", "--no-renames", "--no-abbrev"];
        let listing = git.bytes(&[&list[..], &[parent, target, "--"]].concat())?;
        let fields: Vec<_> = git::fields(&listing).map(String::from_utf8_lossy).collect();
        let mut changes = Vec::new();
        for entry in fields.chunks_exact(2) {
            let words: Vec<&str> = entry[0].trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, _] = words[..] else {
                bail!("git lists a commit's changes in an unknown form");
            };
            changes.push(Change {
                path: entry[1].to_string(),
                before: version(old_mode, old_id),
                after: version(new_mode, new_id),
                empty_folder: None,
            });
        }
        changes.retain(|change| change.before != change.after);
        store(&git, &blobs, parent, &mut changes)?;
        Ok(Self {
            root: root.into(),
            blobs,
            parent: parent.into(),
            changes,
        })
    }

    /// Runs a screening of these changes, whose base is the parent.
    pub fn screen(&self, screening: &Screening) -> Result<Vec<Finding>> {
        screening.run(&self.blobs, |value| {
            // git reads a pattern from each line, so a value of several lines goes by its longest.
            let line = value.lines().max_by_key(|line| line.len()).unwrap_or(value);
            // The value goes through a pipe, since anyone can see a program's arguments.
            let search = ["grep", "-q", "-F", "-f", "-", &self.parent, "--"];
            // A file that a partial clone lacks is passed over, so what only it holds counts as new.
            let borrower = Borrower::of(&self.root, "")?;
            let searched = borrower.git.feeding(&search, line.as_bytes())?.output()?;
            Ok(searched.status.success())
        })
    }
}

/// The changes from a commit of the repo at `root` to the files in `dir`, whose ids are in `content`.
pub fn changes_since(
    root: &Path,
    blobs: &Blobs,
    commit: &str,
    dir: &Path,
    content: &Content,
) -> Result<Vec<Change>> {
    let git = Git::at(root);
    git::fetch_files(&git, commit, |_| false)?;
    let mut old: HashMap<_, _> = git.tree_entries(commit)?.into_iter().collect();
    let mut left_out = git::left_out(root, commit)?;
    let mut paths: Vec<_> = Vec::new();
    for (path, id) in content.ids() {
        left_out.remove(path);
        match old.get(path) {
            Some(entry) if entry.id == id => _ = old.remove(path),
            Some(_) => {}
            None => paths.push(path.to_owned()),
        }
    }
    // The files of a submodule are another repo's.
    let is_submodule = |folder: &Path| {
        let entry = old.get(folder.as_os_str());
        entry.is_some_and(|entry| entry.mode == SUBMODULE)
    };
    paths.retain(|path| !Path::new(path).ancestors().any(is_submodule));
    // What a sparse checkout has not written out is not deleted.
    old.retain(|path, _| !left_out.contains(path));
    let mut changes = Vec::new();
    for path in paths.iter().chain(old.keys()) {
        changes.push(Change {
            path: path.to_string_lossy().into(),
            before: old
                .get(path)
                .and_then(|entry| version(&entry.mode, &entry.id)),
            after: blobs.take(&dir.join(path))?,
            empty_folder: None,
        });
    }
    store(&git, blobs, commit, &mut changes)?;
    Ok(net(&changes))
}

/// Gives `None` for a path that has no file, or that is a submodule.
fn version(mode: &str, id: &str) -> Option<Blob> {
    let modes = [FileMode::File, FileMode::Executable, FileMode::Link];
    Some(Blob {
        id: id.into(),
        mode: modes.into_iter().find(|known| known.octal() == mode)?,
        permissions: None,
    })
}

/// Copies the versions that the run lacks out of git. In a SHA-256 repo that changes their ids.
/// The old versions are those of `parent`.
fn store(git: &Git, blobs: &Blobs, parent: &str, changes: &mut [Change]) -> Result<()> {
    let is_lacking = |blob: &Blob| blobs.size(blob).is_none();
    let lacking: HashSet<&OsStr> = changes
        .iter()
        .filter(|change| change.before.as_ref().is_some_and(is_lacking))
        .map(|change| OsStr::new(&change.path))
        .collect();
    if !lacking.is_empty() {
        git::fetch_files(git, parent, |path| lacking.contains(path))?;
    }
    let versions = changes.iter().flat_map(Change::versions);
    let missing = versions.filter(|blob| is_lacking(blob));
    let missing: Vec<String> = missing.map(|blob| blob.id.clone()).collect();
    let mut stored = HashMap::new();
    let mut ids = missing.iter();
    git.read_objects(missing.iter().map(String::as_str), |object| {
        let id = ids.next().context("git gives more than it was asked for")?;
        // A damaged repo may lack an old version, which a patch then names without showing it.
        if let Some((content, size)) = object {
            stored.insert(id, blobs.add(content, size)?);
        }
        Ok(())
    })?;
    for change in changes {
        for blob in change.before.iter_mut().chain(&mut change.after) {
            if let Some(id) = stored.get(&blob.id) {
                blob.id.clone_from(id);
            }
        }
    }
    Ok(())
}
