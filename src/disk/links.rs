//! A repo can hold a link at any path that flow writes in a project, and the link can lead to any
//! file of the user's. So flow follows none below a project's root, except to read.

use anyhow::{Result, bail};
use std::fs;
use std::path::Path;

/// Fails if `path` is a link, or if a folder between `root` and it is one. A path that is not
/// below `root` passes.
pub fn refuse_links(root: &Path, path: &Path) -> Result<()> {
    let mut way = path
        .ancestors()
        .take_while(|part| part.starts_with(root) && *part != root);
    match way.find(|part| part.is_symlink()) {
        Some(link) => refuse(link),
        None => Ok(()),
    }
}

/// Fails if there is a link anywhere in `folder`.
pub fn refuse_links_inside(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let kind = entry.file_type()?;
        if kind.is_symlink() {
            return refuse(&entry.path());
        }
        if kind.is_dir() {
            refuse_links_inside(&entry.path())?;
        }
    }
    Ok(())
}

fn refuse(link: &Path) -> Result<()> {
    bail!(
        "{} is a symbolic link, and flow changes nothing through one; \
         remove the link, or replace it with a copy of what it leads to",
        link.display()
    )
}
