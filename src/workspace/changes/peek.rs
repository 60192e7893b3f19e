//! Looks at the work of an attempt that another process is still carrying out.

use super::comparison::compare;
use crate::model::{Change, Placement, Places};
use crate::process::tree::unsupervised_mark;
use crate::workspace::checkout::Checkout;
use crate::workspace::{Blobs, Copies, Tree};
use anyhow::Result;
use std::sync::Arc;

/// What has changed since the attempt began. Both versions go to `blobs`, and nothing else is
/// written. It is empty once the attempt has been measured.
pub fn peek(
    places: &Places,
    repo: Option<&str>,
    placement: &Placement,
    blobs: &Blobs,
) -> Result<Vec<Change>> {
    let root = places.checkout(repo);
    // The run's own mark would have a resume end this process's git as a survivor.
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
