//! Fetches the objects that a partial clone lacks. Apart from a merge, no other git of flow's may
//! fetch one, so whatever reads the files of a commit asks for them here first.

use super::git::Git;
use super::sparse::left_out;
use anyhow::{Result, bail};
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Output;

const KEYS: &str = r"^(remote\..*\.promisor|extensions\.partialclone)$";

/// git ends with this status if it does not know a flag.
const UNKNOWN_FLAG: i32 = 129;

/// Makes sure that the repo can list the files of `commit`, and has each one that `is_wanted`.
pub fn fetch_files(git: &Git, commit: &str, is_wanted: impl Fn(&OsStr) -> bool) -> Result<()> {
    let Some(clone) = PartialClone::of(git, commit)? else {
        return Ok(());
    };
    clone.fetch_trees()?;
    clone.fetch_blobs(is_wanted)
}

/// Fetches the files of `commit` that the checkout at `root` would write out.
pub fn fetch_checkout(root: &Path, commit: &str) -> Result<()> {
    let git = Git::at(root);
    let Some(clone) = PartialClone::of(&git, commit)? else {
        return Ok(());
    };
    clone.fetch_trees()?;
    let left_out = left_out(root, commit)?;
    clone.fetch_blobs(|path| !left_out.contains(path))
}

pub fn is_partial(git: &Git) -> Result<bool> {
    Ok(!promisors(git)?.is_empty())
}

/// Lists the remotes that have promised the objects which the repo lacks.
fn promisors(git: &Git) -> Result<BTreeSet<String>> {
    let remote = |line: &str| {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        match key.strip_prefix("remote.") {
            Some(_) if value == "false" => None,
            Some(rest) => rest.strip_suffix(".promisor").map(String::from),
            None => Some(value.into()),
        }
    };
    let found = git.output(&["config", "--get-regexp", KEYS])?;
    let found = String::from_utf8_lossy(&found.stdout);
    Ok(found.lines().filter_map(remote).collect())
}

struct PartialClone<'a> {
    git: &'a Git,
    commit: &'a str,
    remotes: BTreeSet<String>,
}

impl<'a> PartialClone<'a> {
    fn of(git: &'a Git, commit: &'a str) -> Result<Option<Self>> {
        let remotes = promisors(git)?;
        Ok((!remotes.is_empty()).then_some(Self {
            git,
            commit,
            remotes,
        }))
    }

    /// A clone with `--filter=tree:0` lacks even these. Each comes with all the trees below it.
    fn fetch_trees(&self) -> Result<()> {
        self.fetch(&self.missing(&["--filter=blob:none"])?)
    }

    fn fetch_blobs(&self, is_wanted: impl Fn(&OsStr) -> bool) -> Result<()> {
        let mut entries = self.git.tree_entries(self.commit)?;
        entries.retain(|(path, _)| is_wanted(path));
        if entries.is_empty() {
            return Ok(());
        }
        let wanted: HashSet<String> = entries.into_iter().map(|(_, entry)| entry.id).collect();
        let mut missing = self.missing(&[])?;
        missing.retain(|id| wanted.contains(id));
        self.fetch(&missing)
    }

    fn missing(&self, flags: &[&str]) -> Result<Vec<String>> {
        let list = [
            "rev-list",
            "--objects",
            "--quiet",
            "--no-walk",
            "--missing=print",
        ];
        let listing = self
            .git
            .text(&[&list, flags, &[self.commit, "--"]].concat())?;
        let ids = listing.lines().filter_map(|line| line.strip_prefix('?'));
        Ok(ids.map(String::from).collect())
    }

    fn fetch(&self, ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        // These are the flags with which git fetches for itself. They change no ref.
        let fetch = [
            "-c",
            "fetch.negotiationAlgorithm=noop",
            "-c",
            "gc.auto=0",
            "-c",
            "maintenance.auto=false",
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
            "--filter=blob:none",
            "--stdin",
            "--",
        ];
        let mut refusals = Vec::new();
        for remote in &self.remotes {
            let mut output = self.run(&[&fetch[..], &[remote.as_str()]].concat(), ids)?;
            if output.status.code() == Some(UNKNOWN_FLAG) {
                // git before 2.29 has no `--stdin`, but fetches each object that it is asked about.
                output = self.run(&["cat-file", "--batch-check"], ids)?;
            }
            if output.status.success() {
                return Ok(());
            }
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.lines().next().unwrap_or_default();
            refusals.push(format!("from `{remote}`: \"{said}\""));
        }
        bail!(
            "this partial clone lacks files of the commit {}, and git cannot fetch them {}; \
             make `git fetch` work without a prompt, and try again",
            self.commit.get(..10).unwrap_or(self.commit),
            refusals.join(", or ")
        )
    }

    /// git stays in flow's process group, so that Ctrl-C ends a fetch that hangs.
    fn run(&self, args: &[&str], ids: &[String]) -> Result<Output> {
        let mut input = tempfile::tempfile()?;
        input.write_all((ids.join("\n") + "\n").as_bytes())?;
        input.rewind()?;
        let mut command = self.git.command(args);
        Ok(command
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(input)
            .output()?)
    }
}
