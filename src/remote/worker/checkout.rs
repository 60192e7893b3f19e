//! Fills a worker's checkout: with the run's files, and with the ignored ones that are its own.

use super::folders::{Bench, is_folder_name};
use super::heartbeat::Pulse;
use super::worker::Worker;
use crate::attempt::Sink;
use crate::model::Patterns;
use crate::remote::messages::{Assignment, Lack};
use crate::remote::parcel::Post;
use crate::remote::server::Item;
use crate::workspace::{Depot, blocking};
use anyhow::{Context, Result, bail};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long a run may take to shelve a pack.
const PATIENCE: Duration = Duration::from_secs(5 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The error of a worker whose run has not sent it the repo, as when that has been killed.
#[derive(Debug)]
pub struct Unsupplied;

impl fmt::Display for Unsupplied {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the repo's files have not come")
    }
}

pub async fn fill(
    worker: &Worker,
    post: Post<'_>,
    pulse: &Pulse,
    bench: &Bench,
    assignment: &Assignment,
    mut inline: Option<Item>,
) -> Result<()> {
    let own_files = own_files(worker, assignment)?;
    let shipment = assignment.shipment.clone();
    // The other attempts on this repo then find that it has come.
    let turn = worker.fetching.turn(&assignment.repo_key).await;
    let depot = Depot::open(&bench.objects, &shipment.object_format)?;
    let latest = depot.latest();
    let lacks = [
        (&shipment.base, latest.as_ref().map(|latest| &latest.base)),
        (
            &shipment.files,
            latest
                .as_ref()
                .map(|latest| &latest.files)
                .or(Some(&shipment.base)),
        ),
    ];
    for (wanted, had) in lacks {
        let is_known = latest
            .as_ref()
            .is_some_and(|latest| [&latest.base, &latest.files].contains(&wanted));
        if is_known || depot.has(wanted) {
            continue;
        }
        let pack = match inline.take_if(|_| *wanted == shipment.files) {
            Some(pack) => pack,
            None => ask_for(
                post,
                pulse,
                Lack {
                    wanted: wanted.clone(),
                    had: had.cloned(),
                },
            )
            .await
            .context(Unsupplied)?,
        };
        let depot = depot.clone();
        blocking(move || depot.add(&pack.bytes)).await?;
    }
    drop(turn);

    let checkout = bench.checkout.clone();
    blocking(move || {
        depot.check_out(&shipment, &checkout)?;
        own_files
            .iter()
            .try_for_each(|(from, path)| copy(from, &checkout.join(path)))
    })
    .await
}

async fn ask_for(post: Post<'_>, pulse: &Pulse, lack: Lack) -> Result<Item> {
    pulse.activity(Some("getting the repo's files"));
    let asked = Instant::now();
    while asked.elapsed() < PATIENCE {
        if let Some(mut items) = post.fetch(&lack.shelf()).await? {
            pulse.progress.borrow_mut().lack = None;
            return items.pop().context("the pack is empty");
        }
        if pulse
            .progress
            .borrow_mut()
            .lack
            .replace(lack.clone())
            .is_none()
        {
            pulse.urgent.notify_one();
        }
        tokio::time::sleep((asked.elapsed() / 4).clamp(Duration::from_millis(20), LONGEST_PAUSE))
            .await;
    }
    bail!("the run has not sent them")
}

/// Each file of the worker's folder for this repo, with its path in the repo.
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

/// Never through a link, which the repo may have in that place.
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
