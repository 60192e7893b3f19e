//! Asks git which files a sparse checkout leaves out.

use super::borrower::Borrower;
use super::git::{Git, fields};
use anyhow::Result;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const PATTERNS: &str = "info/sparse-checkout";
const KEYS: &str = r"^core\.(sparsecheckout|sparsecheckoutcone|ignorecase)$";

/// Gives the files and submodules of `commit` that the checkout at `root` would not write out.
pub fn left_out(root: &Path, commit: &str) -> Result<HashSet<OsString>> {
    let git = Git::at(root);
    let found = git.output(&["config", "--bool", "--get-regexp", KEYS])?;
    let found = String::from_utf8_lossy(&found.stdout);
    let settings: HashMap<&str, &str> = found
        .lines()
        .filter_map(|line| line.strip_prefix("core.")?.split_once(' '))
        .collect();
    if settings.get("sparsecheckout") != Some(&"true") {
        return Ok(HashSet::new());
    }
    let patterns = root.join(git.text(&["rev-parse", "--git-path", PATTERNS])?);
    if !patterns.exists() {
        return Ok(HashSet::new());
    }
    let lines = settings.iter().map(|(key, on)| format!("{key} = {on}\n"));
    let borrower = Borrower::of(root, &format!("[core]\n{}", lines.collect::<String>()))?;
    std::fs::copy(patterns, borrower.git_dir.join(PATTERNS))?;
    // `sparse-checkout check-rules` needs git 2.41. Any git applies the patterns in a merge, and
    // writes no file if the index has the commit already.
    borrower.git.bytes(&["read-tree", commit])?;
    borrower.git.bytes(&["read-tree", "-m", "-u", commit])?;
    let listing = borrower.git.bytes(&["ls-files", "-t", "-z"])?;
    let skipped = fields(&listing).filter_map(|entry| entry.strip_prefix(b"S "));
    Ok(skipped.map(|path| OsStr::from_bytes(path).into()).collect())
}
