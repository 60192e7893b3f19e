//! Knows which manifests a checkout's dependencies were installed from.

use super::python::python;
use crate::attempt::attempt::Attempt;
use crate::attempt::lease::Workspaces;
use crate::model::{Change, Manifests, RepoId, Tooling};
use crate::workspace::worktree::{DependencyOrigin, Installed, Python};
use crate::workspace::{Snapshot, blocking, manifest_digest};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

/// How a checkout's dependencies stand. Both are digests of manifests.
pub struct Stock {
    /// Of those that the dependencies were installed from.
    pub origin: String,
    now: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Later,
    AfterInstall,
}

impl Stock {
    pub fn is_stale(&self) -> bool {
        self.origin != self.now
    }

    async fn of(
        root: &Path,
        tooling: &Tooling,
        files: Arc<Snapshot>,
        python: Python,
        moment: Moment,
    ) -> Result<Self> {
        let root = root.to_owned();
        let manifests = manifests(tooling);
        blocking(move || {
            let outside = match &python {
                Python::Virtualenv(folder) => Some(folder.as_path()),
                _ => None,
            };
            let now = manifest_digest(manifests, &root, files.paths())?;
            let fingerprint = Installed::find(&root, &files).fingerprint(outside);
            let mut origin = DependencyOrigin::new(fingerprint, now.clone());
            match moment {
                Moment::AfterInstall => origin.save(&root)?,
                Moment::Later => origin = origin.recall(&root)?,
            }
            Ok(Self {
                origin: origin.manifests,
                now,
            })
        })
        .await
    }
}

pub(super) fn manifests(tooling: &Tooling) -> Manifests {
    Manifests {
        of_all_ecosystems: tooling.install_is_configured,
    }
}

pub fn changed_manifests<'a>(
    tooling: &Tooling,
    changes: impl IntoIterator<Item = &'a Change>,
) -> BTreeSet<String> {
    let manifests = manifests(tooling);
    let paths = changes.into_iter().map(|change| &change.path);
    paths
        .filter(|path| manifests.include(path))
        .cloned()
        .collect()
}

/// `files` are the checkout's. `None` if the repo has no way to install.
pub async fn stock(attempt: &Attempt<'_>, files: Arc<Snapshot>) -> Result<Option<Stock>> {
    let tooling = &attempt.request.tooling;
    if tooling.install.is_empty() {
        return Ok(None);
    }
    let python = python(attempt, &files).await?;
    Stock::of(
        attempt.checkout_root(),
        tooling,
        files,
        python,
        Moment::Later,
    )
    .await
    .map(Some)
}

/// The checkout's dependencies are now those that its manifests name.
pub async fn note_installed(attempt: &Attempt<'_>) -> Result<()> {
    let workspaces = attempt.workspaces();
    let files = workspaces
        .snapshot_of(workspaces.checkout(attempt.repo()).await?)
        .await?;
    let python = python(attempt, &files).await?;
    let tooling = &attempt.request.tooling;
    Stock::of(
        attempt.checkout_root(),
        tooling,
        files,
        python,
        Moment::AfterInstall,
    )
    .await?;
    Ok(())
}

/// Whether a checkout's dependencies are up to date. A process that has had no writer has not
/// looked at them, and does not know.
pub async fn is_known_to_be_installed(
    workspaces: &Workspaces,
    repo: &RepoId,
    tooling: &Tooling,
) -> Result<bool> {
    let Some(python) = workspaces.python(repo).get().cloned() else {
        return Ok(false);
    };
    let files = workspaces
        .snapshot_of(workspaces.checkout(repo).await?)
        .await?;
    let root = workspaces.places.checkout(repo);
    Ok(!Stock::of(root, tooling, files, python, Moment::Later)
        .await?
        .is_stale())
}
