use super::blobs::identify;
use crate::model::Manifests;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::io;
use std::path::Path;

/// Changes whenever the content of one of the manifests among `paths` does.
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
        listing += &format!(
            "{id} {path}
"
        );
    }
    Ok(identify(listing.as_bytes(), 0, &mut io::sink())?)
}
