use crate::model::{Places, Sandbox, cache_folder, private_folders, runs_folder};
use crate::sandbox::{Bubblewrap, Mount, Mounts, system_mounts};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// What all the programs of a run see, whatever their workspace.
pub struct SharedMounts {
    pub bubblewrap: Bubblewrap,
    pub mounts: Mounts,
}

impl SharedMounts {
    pub fn new(sandbox: &Sandbox, places: &Places) -> Result<Self> {
        // The cache is hidden as a whole, which spares each job a mount for every clone in it.
        let cache = cache_folder().ok();
        let is_in_cache = |root: &&PathBuf| cache.as_ref().is_some_and(|it| root.starts_with(it));
        let others = places.repos.values().filter(|root| !is_in_cache(root));
        let checkouts = std::iter::once(&places.project).chain(others);
        let checkouts: Vec<&Path> = checkouts.map(PathBuf::as_path).collect();
        Self::hiding(sandbox, &checkouts, &places.run)
    }

    /// The machine and what `sandbox` names, without the checkouts and the run's folder.
    pub(super) fn hiding(sandbox: &Sandbox, checkouts: &[&Path], run: &Path) -> Result<Self> {
        let bubblewrap = Bubblewrap::find()?;
        let mut mounts = system_mounts(checkouts, bubblewrap.has_overlays);
        for path in &sandbox.read {
            mounts.read(path);
        }
        for path in &sandbox.write {
            if !path.exists() {
                std::fs::create_dir_all(path).with_context(|| {
                    format!(
                        "cannot make {}, which `write` under [sandbox] names",
                        path.display()
                    )
                })?;
            }
            mounts.add(path, Mount::write);
        }
        // Only a folder that exists can be hidden, and Codex's own sandbox fails on a missing one.
        for folder in private_folders() {
            // If it cannot be made, it will never hold anything.
            _ = std::fs::create_dir_all(folder);
        }
        // `read` and `write` may name a folder that holds these.
        let closed = checkouts.iter().map(|checkout| runs_folder(checkout));
        for folder in closed.chain(private_folders()).chain([run.into()]) {
            mounts.add(&folder, |real| Mount::Empty(real.into()));
        }
        Ok(Self { bubblewrap, mounts })
    }
}
