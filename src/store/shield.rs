//! Keeps an unfinished run's folder from `git clean`, which passes over a folder that looks like a
//! repo.
//!
//! An ended run is not shielded: `git clean -x` also removes the rule that ignores it, and git
//! would then show the folder to the user until flow next ran.

use crate::disk::remove_all;
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

const SHIELD: &str = ".git";

pub(super) fn raise(run: &Path) -> Result<()> {
    let shield = run.join(SHIELD);
    let make = || {
        fs::create_dir_all(shield.join("objects"))?;
        fs::create_dir_all(shield.join("refs"))?;
        fs::write(shield.join("HEAD"), "ref: refs/heads/none\n")
    };
    make().with_context(|| format!("cannot write {}", shield.display()))
}

pub(super) fn lower(run: &Path) -> Result<()> {
    remove_all(&run.join(SHIELD))
}
