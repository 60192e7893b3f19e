use crate::attempt::lease::Workspaces;
use crate::model::{Sandbox, runs_folder};
use crate::sandbox::{Bubblewrap, Mount, Mounts, system_mounts};
use anyhow::{Context, Result};
use std::path::Path;

/// What all the programs of a run see, whatever their workspace.
pub struct SharedMounts {
    pub bubblewrap: Bubblewrap,
    pub mounts: Mounts,
}

impl SharedMounts {
    pub async fn new(sandbox: &Sandbox, workspaces: &Workspaces) -> Result<Self> {
        let places = &workspaces.places;
        let others = places.repos.keys().map(|name| Some(name.as_str()));
        let repos: Vec<Option<&str>> = std::iter::once(None).chain(others).collect();
        let checkouts: Vec<&Path> = repos.iter().map(|&repo| places.checkout(repo)).collect();
        let mut shared = Self::hiding(sandbox, &checkouts, &places.run)?;
        for &repo in &repos {
            // Each worktree borrows the objects of its checkout.
            for folder in workspaces.checkout(repo).await?.git_folders()? {
                shared.mounts.read(&folder);
            }
        }
        Ok(shared)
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
        // `read` and `write` may name a folder that holds these.
        let closed = checkouts.iter().map(|checkout| runs_folder(checkout));
        for folder in closed
            .chain(crate::model::cache_folder())
            .chain([run.into()])
        {
            mounts.add(&folder, |real| Mount::Empty(real.into()));
        }
        Ok(Self { bubblewrap, mounts })
    }
}
