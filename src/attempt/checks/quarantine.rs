//! Keeps the run's record of what its steps have done to a checkout's ignored files.

use crate::attempt::Attempt;
use crate::attempt::trees::Workspaces;
use crate::model::{QUARANTINE, RepoId};
use crate::workspace::worktree::{Aside, Quarantine};
use crate::workspace::{Snapshot, blocking};
use anyhow::{Context, Result};
use std::io::ErrorKind;
use std::sync::Arc;

/// Gives the quarantine of the attempt's repo. It includes what a step that is still at work, or that
/// a crash has cut short, has done so far. `checkout` is a new snapshot of the checkout.
pub async fn current(attempt: &Attempt<'_>, checkout: Arc<Snapshot>) -> Result<Quarantine> {
    let mut quarantine = load(attempt)?;
    if !quarantine.is_open() {
        return Ok(quarantine);
    }
    let root = attempt.checkout_root().to_owned();
    blocking(move || {
        quarantine.end_step(&root, &checkout);
        Ok(quarantine)
    })
    .await
}

/// Call this when a step has ended its work in the checkout. Once no other is at work there, changes
/// are the user's.
pub async fn end_quarantine(attempt: &Attempt<'_>) -> Result<()> {
    let mut at_work = attempt.host.checks.at_work.lock().await;
    let Some(steps) = at_work.get_mut(attempt.repo()) else {
        return Ok(());
    };
    if !steps.remove(attempt.step()) || !steps.is_empty() {
        return Ok(());
    }
    let checkout = attempt.checkout().await?;
    let files = attempt.workspaces().snapshot_of(checkout).await?;
    save(attempt, &current(attempt, files).await?)
}

/// Whether a step of the run has ever worked in the checkout.
pub fn exists(attempt: &Attempt) -> bool {
    attempt.folder().path(&file_name(attempt)).exists()
}

/// The folder for the ignored files that steps have made, while the checks run in the checkout.
pub fn aside(workspaces: &Workspaces, repo: &RepoId) -> Aside {
    Aside(
        workspaces
            .folder
            .path(&(name_for(workspaces, repo) + ".aside")),
    )
}

/// Puts back the ignored files that were moved out of a checkout for the checks. Gives a warning if
/// some could not return to their place.
pub fn restore_moved_files(workspaces: &Workspaces, repo: &RepoId) -> Result<Option<String>> {
    let name = format!(
        "patches/displaced-{}",
        jiff::Timestamp::now().as_millisecond()
    );
    let (root, displaced) = (
        workspaces.places.checkout(repo),
        workspaces.folder.path(&name),
    );
    let is_displaced = aside(workspaces, repo).restore(root, &displaced)?;
    Ok(is_displaced.then(|| {
        format!("some ignored files were made anew while they were out for the checks; {name} has the earlier ones")
    }))
}

fn name_for(workspaces: &Workspaces, repo: &RepoId) -> String {
    format!("{QUARANTINE}/{}", workspaces.places.number(repo))
}

fn file_name(attempt: &Attempt) -> String {
    name_for(attempt.workspaces(), attempt.repo())
}

fn load(attempt: &Attempt) -> Result<Quarantine> {
    let file = attempt.folder().path(&file_name(attempt));
    match std::fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Quarantine::default()),
        bytes => Quarantine::decode(&bytes?)
            .with_context(|| format!("cannot read {}; delete it to go on", file.display())),
    }
}

pub fn save(attempt: &Attempt, quarantine: &Quarantine) -> Result<()> {
    let folder = attempt.folder();
    folder.write_synced(&file_name(attempt), &quarantine.encode()?)
}
