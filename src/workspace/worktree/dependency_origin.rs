//! Remembers, from run to run, which manifests a checkout's installed dependencies came from.

use crate::disk::{self, refuse_links};
use crate::model::{Manifests, origin_file};
use crate::workspace::blobs::identify;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

const FORMAT: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct DependencyOrigin {
    format: u32,
    /// See [`super::Installed::fingerprint`].
    dependencies: u64,
    /// The digest of the manifests.
    pub manifests: String,
}

impl DependencyOrigin {
    pub fn new(dependencies: u64, manifests: String) -> Self {
        Self {
            format: FORMAT,
            dependencies,
            manifests,
        }
    }

    /// Gives the saved origin of the checkout at `root`, if it is about the same dependencies.
    /// Otherwise they are taken to come from today's manifests, and `self` is saved.
    pub fn recall(self, root: &Path) -> Result<Self> {
        let known = fs::read(origin_file(root))
            .ok()
            .and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        match known
            .filter(|known| known.format == FORMAT && known.dependencies == self.dependencies)
        {
            Some(known) => Ok(known),
            None => self.save(root).map(|()| self),
        }
    }

    /// Saves nothing if the folder is missing or is a link, as it may be in a repo that is only
    /// read.
    pub fn save(&self, root: &Path) -> Result<()> {
        let file = origin_file(root);
        if !file.parent().is_some_and(Path::exists) || refuse_links(root, &file).is_err() {
            return Ok(());
        }
        disk::write(&file, serde_json::to_vec(self)?)
    }
}

/// Gives a digest of the content of the manifests among `paths`.
pub fn manifest_digest<'a>(
    manifests: Manifests,
    dir: &Path,
    paths: impl Iterator<Item = &'a str>,
) -> Result<String> {
    let paths: BTreeSet<&str> = paths
        .filter(|path| manifests.include(path) && dir.join(path).is_file())
        .collect();
    let mut listing = String::new();
    for path in paths {
        let file = dir.join(path);
        let id =
            std::fs::File::open(&file).and_then(|content| identify(content, 0, &mut io::sink()));
        let id = id.with_context(|| format!("cannot read {}", file.display()))?;
        listing += &format!("{id} {path}\n");
    }
    Ok(identify(listing.as_bytes(), 0, &mut io::sink())?)
}
