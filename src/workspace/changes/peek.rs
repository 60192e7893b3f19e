//! Looks at the work of an attempt that another process is still carrying out.

use super::comparison::compare;
use crate::model::{Change, Placement, Places};
use crate::process::tree::unsupervised_mark;
use crate::workspace::checkout::Checkout;
use crate::workspace::{Blobs, Copies, Tree};
use anyhow::Result;
use std::sync::Arc;

/// Gives what has changed since the attempt began, or nothing once it has been measured. Both
/// versions of each file go to `blobs`, and nothing else is written.
pub fn peek(
    places: &Places,
    repo: Option<&str>,
    placement: &Placement,
    blobs: &Blobs,
) -> Result<Vec<Change>> {
    let root = places.checkout(repo);
    // With the run's own mark, a resume would take this process's git for a stray, and end it.
    let mark = unsupervised_mark(&blobs.0.to_string_lossy());
    let checkout = Checkout::opened(root, &places.scratch(repo), blobs.clone(), &mark)?;
    let checkout = Tree::new(Arc::new(checkout), root, Vec::new());
    let Some(base) = checkout.load(placement)? else {
        return Ok(Vec::new());
    };
    let own_worktree = placement.worktree.is_some().then_some(placement);
    let tree = match own_worktree.or(places.tree(repo)) {
        Some(outer) => {
            let base = checkout.load(outer)?;
            checkout.at(outer, base.as_ref())
        }
        None => checkout,
    };
    Ok(compare(&tree, &base.snapshot, Copies::Small)?.changes)
}
