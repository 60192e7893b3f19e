//! Knows which manifests a checkout's dependencies were installed from.

use super::python::python;
use crate::attempt::Attempt;
use crate::attempt::trees::Workspaces;
use crate::model::{Change, Manifests, RepoId, Tooling};
use crate::workspace::worktree::{DependencyOrigin, Installed, Python};
use crate::workspace::{Snapshot, blocking, manifest_digest};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

/// Whether a checkout's installed dependencies still match its manifests.
pub struct InstallStatus {
    /// The digest of the manifests that the dependencies were installed from.
    pub origin: String,
    /// The digest of the manifests as they are now.
    now: String,
}

/// When the dependencies are looked at. Just after an install, the present manifests are saved as
/// their origin. Later, the saved origin is read.
#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Later,
    AfterInstall,
}

impl InstallStatus {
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
    let changed = paths.filter(|path| manifests.include(path));
    changed.cloned().collect()
}

/// The status of the checkout, of which `files` is a snapshot. It is `None` if the repo has no
/// `install`.
pub async fn install_status(
    attempt: &Attempt<'_>,
    files: Arc<Snapshot>,
) -> Result<Option<InstallStatus>> {
    let tooling = &attempt.request.tooling;
    if tooling.install.is_empty() {
        return Ok(None);
    }
    let python = python(attempt, &files).await?;
    let root = attempt.checkout_root();
    let status = InstallStatus::of(root, tooling, files, python, Moment::Later);
    status.await.map(Some)
}

/// Records that the checkout's dependencies now match its manifests.
pub async fn note_installed(attempt: &Attempt<'_>) -> Result<()> {
    let workspaces = attempt.workspaces();
    let files = workspaces.snapshot_of(attempt.checkout().await?).await?;
    let python = python(attempt, &files).await?;
    let tooling = &attempt.request.tooling;
    let root = attempt.checkout_root();
    InstallStatus::of(root, tooling, files, python, Moment::AfterInstall).await?;
    Ok(())
}

/// Whether a checkout's dependencies are known to be up to date. A process that has run no writer
/// has not looked at them, and so gives false.
pub async fn is_known_to_be_installed(
    workspaces: &Workspaces,
    repo: &RepoId,
    tooling: &Tooling,
) -> Result<bool> {
    let Some(python) = workspaces.python(repo).get().cloned() else {
        return Ok(false);
    };
    let checkout = workspaces.checkout(repo).await?;
    let files = workspaces.snapshot_of(checkout).await?;
    let root = workspaces.places.checkout(repo);
    let status_at =
        |moment| InstallStatus::of(root, tooling, files.clone(), python.clone(), moment);
    let mut status = status_at(Moment::Later).await?;
    if workspaces.harmless_manifests.borrow().contains(&status.now) {
        status = status_at(Moment::AfterInstall).await?;
    }
    Ok(!status.is_stale())
}
