//! Finds work that is only in a worktree's own git folder, which goes when the worktree does: a
//! stash, or a commit that `HEAD` has left behind.
//!
//! An agent may have written that folder's settings, so no git command here runs a filter.

use crate::git::Git;
use crate::model::Change;
use crate::workspace::{Base, Tree};
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

/// Commits with their parents, oldest first.
type Commits = IndexMap<String, Vec<String>>;

#[derive(Default)]
pub struct HiddenWork {
    /// The changes of the hidden commits, oldest first.
    pub patch: Vec<u8>,
    commits: Vec<String>,
    /// If git may have written a commit of the user's over the worktree's files, this has the id of
    /// each file in that commit.
    checked_out: Option<HashMap<String, String>>,
}

impl HiddenWork {
    /// If the tree `is_shared` with other steps, the commits that they have hidden are left out.
    pub fn find(tree: &Tree, base: &Base, is_shared: bool) -> Result<Self> {
        let (Some(users), Some(git_state)) = (&tree.checkout.repo, &base.git_state) else {
            return Ok(Self::default());
        };
        let git = tree.git().env("GIT_DIR", tree.dir.join(".git"));
        // A step that has damaged the git folder is reported for that.
        let Ok(made) = made_here(&git, &users.git) else {
            return Ok(Self::default());
        };
        let head = git.text(&["rev-parse", "--verify", "HEAD"]).ok();
        let first_parent = |commit: &&String| made.get(*commit)?.first();
        let under_head: Vec<&String> = std::iter::successors(head.as_ref(), first_parent).collect();
        // The second parent of a stash holds the index, which the stash itself covers.
        let indexes: HashSet<&String> = made.values().filter_map(|it| it.get(1)).collect();
        let is_covered = |commit: &String| {
            let has_child = || made.values().any(|parents| parents.first() == Some(commit));
            indexes.contains(commit) && !has_child() && is_index(&git, commit)
        };

        let mut hidden = Self::default();
        for (commit, parents) in &made {
            let is_saved = is_shared && note(tree, commit).exists();
            if under_head.contains(&commit) || is_saved || is_covered(commit) {
                continue;
            }
            let mut diff = vec!["diff-tree", "-p", "--binary", "--no-commit-id"];
            diff.extend(["--no-ext-diff", "--no-textconv"]);
            diff.extend([
                parents.first().map_or("--root", String::as_str),
                commit,
                "--",
            ]);
            hidden.patch.extend(git.bytes(&diff)?);
            hidden.commits.push(commit.clone());
        }
        if let Some(&start) = under_head.last()
            && !made.contains_key(start)
            && (!hidden.patch.is_empty() || Some(start) != git_state.commit.as_ref())
        {
            hidden.checked_out = Some(files_of(&git, start)?);
        }
        Ok(hidden)
    }

    /// Whether git has moved `HEAD` or made a stash in the tree, which costs no process to know.
    pub fn is_possible(tree: &Tree) -> bool {
        tree.dir.join(".git/logs").exists()
    }

    /// Corrects the `measured` changes for what git has written in the worktree. A stash also takes
    /// the user's uncommitted edits and the step's `earlier` work away, and another branch brings
    /// its own files. None of that is the step's work.
    pub fn correct(&self, measured: Vec<Change>, earlier: &[Change]) -> Vec<Change> {
        let Some(checked_out) = &self.checked_out else {
            return measured;
        };
        let own = measured.into_iter().filter(|change| {
            change.after.as_ref().map(|blob| &blob.id) != checked_out.get(&change.path)
        });
        let all = earlier.iter().cloned().chain(own);
        let by_path: BTreeMap<_, _> = all.map(|change| (change.path.clone(), change)).collect();
        by_path.into_values().collect()
    }

    /// Notes that the journal names the patch, so that no later step in the tree is blamed.
    pub fn note_saved(&self, tree: &Tree) -> Result<()> {
        for commit in &self.commits {
            fs::write(note(tree, commit), "")?;
        }
        Ok(())
    }
}

fn note(tree: &Tree, commit: &str) -> PathBuf {
    tree.checkout.scratch.join(format!("{commit}.hidden"))
}

/// Lists the commits that a ref or reflog of the worktree leads to, and the user's repo lacks.
fn made_here(git: &Git, users: &Git) -> Result<Commits> {
    let tips = git.bytes(&["rev-list", "--no-walk", "--all", "--reflog"])?;
    let answers = users.feed(&["cat-file", "--batch-check=^%(objectname)"], &tips)?;
    // The answers have a `^` before each commit that the user has, which ends the walk there.
    let range = String::from_utf8_lossy(&answers).replace(" missing", "");
    if range.lines().all(|line| line.starts_with('^')) {
        return Ok(Commits::new());
    }
    let list = [
        "rev-list",
        "--reverse",
        "--topo-order",
        "--parents",
        "--stdin",
    ];
    let listed = git.feed(&list, range.as_bytes())?;
    let parse = |line: &str| {
        let mut ids = line.split(' ').map(String::from);
        Some((ids.next()?, ids.collect()))
    };
    Ok(String::from_utf8_lossy(&listed)
        .lines()
        .filter_map(parse)
        .collect())
}

/// Whether `git stash` has made the commit to hold the index.
fn is_index(git: &Git, commit: &str) -> bool {
    git.text(&["cat-file", "commit", commit])
        .is_ok_and(|text| text.contains("\n\nindex on "))
}

fn files_of(git: &Git, commit: &str) -> Result<HashMap<String, String>> {
    let entries = git.tree_entries(commit)?.into_iter();
    let files = entries.filter_map(|(path, entry)| Some((path.into_string().ok()?, entry.id)));
    Ok(files.collect())
}
