//! Tells what a tool has left behind, such as `__pycache__` after a test run, from a step's work.

use crate::model::{Change, Patterns};
use crate::workspace::Tree;
use crate::workspace::worktree::is_litter;
use std::collections::HashSet;
use std::ffi::OsString;

/// These count as litter when an editor fills them. A step has no editor, so it means what it
/// writes there.
const EDITOR_SETTINGS: [&str; 2] = [".vscode", ".idea"];

pub fn is_by_product(path: &str) -> bool {
    let mut names = path.split('/');
    names.any(|name| !EDITOR_SETTINGS.contains(&name) && is_litter(name.as_ref()))
}

/// Takes the by-products out of `changes`. A file stays if `commit` has it, or if one of the
/// `wanted` patterns covers it. So does a deletion, which undo must be able to take back.
pub fn drop_by_products(changes: &mut Vec<Change>, tree: &Tree, commit: &str, wanted: &[String]) {
    let wanted = std::cell::LazyCell::new(|| Patterns::new(wanted));
    let tracked = std::cell::LazyCell::new(|| {
        let repo = tree.checkout.repo.as_ref()?;
        let entries = repo.git.tree_entries(commit).ok()?.into_iter();
        Some(entries.map(|(path, _)| path).collect::<HashSet<_>>())
    });
    // Where git cannot say, any file that was there before counts as the project's.
    let is_tracked = |path: &str| {
        let tracked = tracked.as_ref();
        tracked.is_none_or(|paths| paths.contains(&OsString::from(path)))
    };
    changes.retain(|change| {
        change.after.is_none()
            || !is_by_product(&change.path)
            || wanted.cover(&change.path)
            || (change.before.is_some() && is_tracked(&change.path))
    });
}
