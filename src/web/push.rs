//! Tells open pages which runs have changed. They then ask for what they show.
//!
//! Nothing polls: the system reports writes to the runs' folders, and the end of each run's owner.

use super::site::{ServerScope, Site};
use crate::model::{DISMISSED, JOURNAL, LOCK};
use crate::store::{History, Run, Runs, pull_requests};
use anyhow::{Context, Result};
use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use serde_json::json;
use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock, mpsc};
use std::time::Duration;
use tokio::sync::broadcast;

/// Changes that come within this time are sent as one.
const DEBOUNCE: Duration = Duration::from_millis(20);
const BACKLOG: usize = 64;
/// A write to one of these changes a run's page. The empty name is the run's folder itself.
const TELLING_FILES: [&str; 4] = ["", JOURNAL, LOCK, DISMISSED];
/// This line tells a page to fetch everything again.
const EVERYTHING: &str = "{\"everything\":true}\n";

pub struct ChangeFeed {
    site: Arc<Site>,
    lines: broadcast::Sender<String>,
    watching: Once,
    /// Once watching has failed, this holds the line that tells a page why.
    failure: Arc<OnceLock<String>>,
}

enum WatchEvent {
    Written(PathBuf),
    OwnerGone(Run),
    /// The system has dropped some events.
    Missed,
}

struct Watcher {
    site: Arc<Site>,
    system: RecommendedWatcher,
    watch_events: mpsc::Sender<WatchEvent>,
    folders: HashSet<PathBuf>,
    /// The folders of the live runs, for each of which a thread waits until the owner ends.
    live: HashSet<PathBuf>,
}

impl ChangeFeed {
    pub fn new(site: Arc<Site>) -> Self {
        Self {
            site,
            lines: broadcast::Sender::new(BACKLOG),
            watching: Once::new(),
            failure: Arc::default(),
        }
    }

    pub fn has_listeners(&self) -> bool {
        self.lines.receiver_count() > 0
    }

    /// Streams the changes as lines of JSON, for as long as the page listens.
    pub fn stream(&self) -> Response {
        let receiver = self.lines.subscribe();
        self.watching.call_once(|| {
            let (site, lines) = (self.site.clone(), self.lines.clone());
            let failure = self.failure.clone();
            std::thread::spawn(move || {
                let Err(error) = watch(site, &lines);
                let line = format!("{}\n", json!({ "failure": format!("{error:#}") }));
                _ = lines.send(failure.get_or_init(|| line).clone());
            });
        });
        let first = self
            .failure
            .get()
            .map_or(EVERYTHING, String::as_str)
            .to_owned();
        let later = stream::unfold(receiver, async |mut receiver| {
            let line = receiver.recv().await.unwrap_or_else(|_| EVERYTHING.into());
            Some((line, receiver))
        });
        let lines = stream::iter([first]).chain(later).map(Ok::<_, Infallible>);
        let kind = [(header::CONTENT_TYPE, "application/jsonl")];
        (kind, Body::from_stream(lines)).into_response()
    }
}

fn watch(site: Arc<Site>, lines: &broadcast::Sender<String>) -> Result<Infallible> {
    let (watch_events, received) = mpsc::channel();
    let mut watcher = Watcher::new(site, watch_events)?;
    watcher.find_runs()?;
    // Sending only fails while no page listens.
    _ = lines.send(EVERYTHING.into());
    loop {
        let first = received.recv()?;
        std::thread::sleep(DEBOUNCE);
        let gathered = std::iter::once(first).chain(received.try_iter()).collect();
        if let Some(line) = watcher.summarize(gathered)? {
            _ = lines.send(line);
        }
    }
}

impl Watcher {
    fn new(site: Arc<Site>, watch_events: mpsc::Sender<WatchEvent>) -> Result<Self> {
        let sender = watch_events.clone();
        let hear = move |event: notify::Result<notify::Event>| match event {
            // Reads are ignored, or the server's own would count as changes.
            Ok(event) if event.kind.is_access() => {}
            Ok(event) if !event.need_rescan() => {
                for path in event.paths {
                    _ = sender.send(WatchEvent::Written(path));
                }
            }
            _ => _ = sender.send(WatchEvent::Missed),
        };
        Ok(Self {
            site,
            system: notify::recommended_watcher(hear).context("cannot watch the runs")?,
            watch_events,
            folders: HashSet::new(),
            live: HashSet::new(),
        })
    }

    /// Turns events into one line for the pages, or `None` if nothing that they show has changed.
    fn summarize(&mut self, watch_events: Vec<WatchEvent>) -> Result<Option<String>> {
        let roots = self.site.roots()?;
        let (mut runs, mut logs) = (BTreeSet::new(), BTreeSet::new());
        let mut other_files = BTreeSet::new();
        let mut is_anything = false;
        for watch_event in watch_events {
            match watch_event {
                WatchEvent::Missed => is_anything = true,
                WatchEvent::OwnerGone(run) => {
                    self.live.remove(&run.dir);
                    runs.insert(run.dir.clone());
                }
                WatchEvent::Written(path) => match run_of(&roots, &path) {
                    Some((dir, within)) if within.starts_with("logs") => _ = logs.insert(dir),
                    Some((dir, within)) if TELLING_FILES.iter().any(|it| within == *it) => {
                        runs.insert(dir);
                    }
                    Some((dir, within)) => _ = other_files.insert((dir, within.to_owned())),
                    None => is_anything |= self.may_change_lists(&roots, &path),
                },
            }
        }
        if is_anything {
            self.find_runs()?;
            return Ok(Some(EVERYTHING.into()));
        }
        for (dir, file) in other_files {
            if !runs.contains(&dir) && self.is_shown_at_gate(&dir, &file) {
                runs.insert(dir);
            }
        }
        runs.retain(|dir| !dir.is_file());
        for dir in runs.union(&logs) {
            self.follow(run_at(dir))?;
        }
        let name = |dir: &PathBuf| run_at(dir).id;
        let line = json!({
            "runs": runs.iter().map(name).collect::<Vec<_>>(),
            "logs": logs.iter().map(name).collect::<Vec<_>>(),
        });
        Ok((!runs.is_empty() || !logs.is_empty()).then(|| format!("{line}\n")))
    }

    fn is_shown_at_gate(&self, dir: &Path, file: &Path) -> bool {
        let entry = self.site.entry(&run_at(dir));
        entry.is_some_and(|entry| entry.shown_files.iter().any(|shown| file == shown))
    }

    fn may_change_lists(&self, roots: &[PathBuf], path: &Path) -> bool {
        let pull_requests = pull_requests::folder().ok();
        let history = History::path().ok();
        let history = history.filter(|_| self.site.scope == ServerScope::Machine);
        let folders = roots.iter().map(|root| Runs::of(root).dir);
        let mut leads = folders.chain(history).chain(pull_requests.clone());
        leads.any(|lead| lead.starts_with(path)) || path.parent() == pull_requests.as_deref()
    }

    fn find_runs(&mut self) -> Result<()> {
        self.folders.retain(|folder| folder.exists());
        // With no folder for flow's state, no pull request's state is noted either.
        if let Ok(folder) = pull_requests::folder() {
            self.watch_nearest(&folder)?;
        }
        if self.site.scope == ServerScope::Machine {
            self.watch_nearest(&History::path()?)?;
        }
        for root in self.site.roots()? {
            let runs = Runs::of(&root);
            self.watch_nearest(&runs.dir)?;
            for run in runs.folders() {
                if !self.folders.contains(&run.dir) {
                    self.follow(run)?;
                }
            }
        }
        Ok(())
    }

    /// Watches the nearest folder that exists at or above `path`, to notice when `path` appears.
    fn watch_nearest(&mut self, path: &Path) -> Result<()> {
        let nearest = || path.ancestors().find(|folder| folder.is_dir());
        while let Some(folder) = nearest().filter(|folder| !self.folders.contains(*folder)) {
            self.watch(folder)?;
        }
        Ok(())
    }

    fn follow(&mut self, run: Run) -> Result<()> {
        self.watch(&run.dir)?;
        if !run.is_live() {
            return Ok(());
        }
        self.watch(&run.path("logs"))?;
        if self.live.insert(run.dir.clone()) {
            let watch_events = self.watch_events.clone();
            // A killed run writes nothing more, so only its lock shows that it has ended.
            std::thread::spawn(move || {
                run.wait_until_ownerless();
                _ = watch_events.send(WatchEvent::OwnerGone(run));
            });
        }
        Ok(())
    }

    fn watch(&mut self, folder: &Path) -> Result<()> {
        if !folder.is_dir() {
            self.folders.remove(folder);
        } else if self.folders.insert(folder.into())
            && let Err(error) = self.system.watch(folder, RecursiveMode::NonRecursive)
            // Other errors affect only this folder, as when it is gone or is another user's.
            && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
        {
            return Err(error).context("cannot watch the runs; `flow clean` removes old ones");
        }
        Ok(())
    }
}

/// Splits `path` into the folder of the run that it is in, and the path from there.
fn run_of<'a>(roots: &[PathBuf], path: &'a Path) -> Option<(PathBuf, &'a Path)> {
    roots.iter().find_map(|root| {
        let runs = Runs::of(root).dir;
        let mut below = path.strip_prefix(&runs).ok()?.components();
        Some((runs.join(below.next()?), below.as_path()))
    })
}

fn run_at(dir: &Path) -> Run {
    let id = dir.file_name().unwrap_or_default().to_string_lossy();
    Run::new(dir.into(), id.into())
}
