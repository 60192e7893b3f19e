//! Fills a worker's checkout: with the run's files, and with the ignored ones that are its own.

use super::folders::{JobFolders, is_folder_name};
use super::heartbeat::Heartbeat;
use super::worker::Worker;
use crate::attempt::Sink;
use crate::model::Patterns;
use crate::remote::messages::{Assignment, PackRequest};
use crate::remote::parcel::Transport;
use crate::remote::server::ParcelItem;
use crate::workspace::{ObjectStore, blocking};
use anyhow::{Context, Result, bail};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a run may take to upload a pack.
const PACK_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The run has not sent the repo's files, perhaps because it has been killed.
#[derive(Debug)]
pub struct FilesNotReceived;

impl fmt::Display for FilesNotReceived {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the repo's files have not come")
    }
}

pub async fn fill(
    worker: &Worker,
    transport: Transport<'_>,
    heartbeat: &Heartbeat,
    folders: &JobFolders,
    assignment: &Assignment,
    mut inline: Option<ParcelItem>,
) -> Result<()> {
    let own_files = own_files(worker, assignment)?;
    let shipment = assignment.shipment.clone();
    // Other attempts on this repo wait here, and then find that its objects have come.
    let lock = worker.fetching.lock(&assignment.repo_key).await;
    let store = ObjectStore::open(&folders.objects, &shipment.object_format)?;
    let latest = store.latest();
    let had_base = latest.as_ref().map(|latest| &latest.base);
    let had_files = latest.as_ref().map(|latest| &latest.files);
    let needed = [
        (&shipment.base, had_base),
        (&shipment.files, had_files.or(Some(&shipment.base))),
    ];
    for (wanted, had) in needed {
        if [had_base, had_files].contains(&Some(wanted)) || store.has(wanted) {
            continue;
        }
        let request = PackRequest {
            wanted: wanted.clone(),
            had: had.cloned(),
        };
        let pack = match inline.take_if(|_| *wanted == shipment.files) {
            Some(pack) => pack,
            None => ask_for(transport, heartbeat, request)
                .await
                .context(FilesNotReceived)?,
        };
        let store = store.clone();
        blocking(move || store.add(&pack.bytes)).await?;
    }
    drop(lock);

    let checkout = folders.checkout.clone();
    blocking(move || {
        store.check_out(&shipment, &checkout)?;
        own_files
            .iter()
            .try_for_each(|(from, path)| copy(from, &checkout.join(path)))
    })
    .await
}

async fn ask_for(
    transport: Transport<'_>,
    heartbeat: &Heartbeat,
    pack_request: PackRequest,
) -> Result<ParcelItem> {
    heartbeat.activity(Some("getting the repo's files"));
    let asked = Instant::now();
    while asked.elapsed() < PACK_TIMEOUT {
        if let Some(mut items) = transport.download(&pack_request.storage_id()).await? {
            heartbeat.progress.borrow_mut().pack_request = None;
            return items.pop().context("the pack is empty");
        }
        if heartbeat.progress.borrow().pack_request.is_none() {
            heartbeat.progress.borrow_mut().pack_request = Some(pack_request.clone());
            heartbeat.urgent.notify_one();
        }
        tokio::time::sleep((asked.elapsed() / 4).clamp(Duration::from_millis(20), LONGEST_PAUSE))
            .await;
    }
    bail!("the run has not sent them")
}

/// Lists the files that `--files` has for this repo, each with its path in the repo.
fn own_files(worker: &Worker, assignment: &Assignment) -> Result<Vec<(PathBuf, String)>> {
    let name = &assignment.repo_name;
    let folder = worker
        .options
        .files
        .as_ref()
        .filter(|_| is_folder_name(name));
    let mut files = Vec::new();
    if let Some(folder) = folder
        .map(|folder| folder.join(name))
        .filter(|folder| folder.is_dir())
    {
        list(&folder, "", &mut files)
            .with_context(|| format!("cannot read {}", folder.display()))?;
    }
    for pattern in &assignment.request.worktree.copy {
        let patterns = Patterns::new(std::slice::from_ref(pattern));
        if !files.iter().any(|(_, path)| patterns.cover(path)) {
            bail!(
                "it lacks {pattern}, which `copy` names; put that in FOLDER/{name}/ on the worker, and start it with `--files FOLDER`"
            );
        }
    }
    Ok(files)
}

fn list(folder: &Path, prefix: &str, files: &mut Vec<(PathBuf, String)>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{path}/"), files)?;
        } else {
            files.push((entry.path(), path));
        }
    }
    Ok(())
}

/// Copies a file, but never through a link, which the repo may have on the way.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    let existing = folder
        .ancestors()
        .find(|folder| folder.symlink_metadata().is_ok());
    if existing.is_none_or(|folder| folder.canonicalize().ok().as_deref() != Some(folder)) {
        bail!(
            "cannot copy {} into the repo, which has a link on the way",
            from.display()
        );
    }
    crate::disk::remove_all(to)?;
    std::fs::create_dir_all(folder)?;
    std::fs::copy(from, to).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(())
}
