//! The projects and runs that a server shows. A request can name no others.

use crate::config::Project;
use crate::engine::{State, Step};
use crate::model::{DISMISSED, JOURNAL, Problem};
use crate::run::find_step;
use crate::store::{History, Run, Runs};
use crate::view::web::inbox::Entry;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

#[derive(Clone, PartialEq)]
pub enum ServerScope {
    /// The server shows the project, and ends when the run with this id does.
    Run(String),
    Project,
    /// The server also shows every project in the machine's history.
    Machine,
}

/// What a request is about.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Selector {
    /// A project's root. `None` means the project that flow was started in.
    pub project: Option<PathBuf>,
    /// A run's whole id.
    id: Option<String>,
    /// A part of a run's id, as on the command line. It is used if `id` is `None`.
    run: String,
    pub step: Option<String>,
    pub attempt: Option<u32>,
    /// The name that picks one of the attempt's logs.
    pub log: String,
    pub file: Option<String>,
    pub playbook: String,
}

pub struct Site {
    here: Project,
    pub scope: ServerScope,
    history: Mutex<(FileVersion, Vec<PathBuf>)>,
    /// Each run's entry in the list of runs is cached here, under the run's folder.
    entries: Mutex<HashMap<PathBuf, KnownEntry>>,
    /// Whether a page has seen the run that the server ends with, and has no copy of it yet.
    is_copy_due: AtomicBool,
}

/// A file's size and time, which tell whether it must be read again.
type FileVersion = Option<(u64, SystemTime)>;

/// An entry, with the versions of the journal and of the note of a dismissal that it was read from.
type KnownEntry = ([FileVersion; 2], Arc<Entry>);

fn file_version(path: &Path) -> FileVersion {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

/// Finds a step that the page may show, which includes those that a redo has dropped.
pub fn shown_step(state: &State, id: &str) -> Result<Step, Problem> {
    let found = state.find_including_retired(id);
    found.map_or_else(|| find_step(state, id), Ok)
}

impl Site {
    pub fn new(here: Project, scope: ServerScope) -> Self {
        Self {
            here,
            scope,
            history: Mutex::default(),
            entries: Mutex::default(),
            is_copy_due: AtomicBool::new(false),
        }
    }

    /// Lists the roots of the projects shown, beginning with the one that flow was started in.
    pub fn roots(&self) -> Result<Vec<PathBuf>> {
        let mut roots = vec![self.here.root.clone()];
        if self.scope == ServerScope::Machine {
            let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
            let now = file_version(&History::path()?);
            if history.0 != now {
                *history = (now, History::read()?.projects().into_iter().collect());
            }
            let is_other =
                |root: &&PathBuf| **root != self.here.root && Runs::of(root).dir.is_dir();
            roots.extend(history.1.iter().filter(is_other).cloned());
        }
        Ok(roots)
    }

    pub fn project(&self, selector: &Selector) -> Result<Project> {
        let root = selector.project.as_ref().unwrap_or(&self.here.root);
        anyhow::ensure!(
            self.roots()?.contains(root),
            "{} is not a project of this page; `flow ui --all` shows every project that has runs",
            root.display()
        );
        Ok(self.here.another(root))
    }

    pub fn run(&self, selector: &Selector) -> Result<Run> {
        let runs = Runs::of(&self.project(selector)?.root);
        let Some(id) = &selector.id else {
            return runs.find(Some(&selector.run));
        };
        let found = runs.folders().into_iter().find(|run| run.id == *id);
        found.with_context(|| format!("there is no run `{id}` here; it may have been removed"))
    }

    /// Gives an entry for every run. It only reads the journals that changed since the last call.
    pub fn entries(&self, roots: &[PathBuf]) -> Vec<Arc<Entry>> {
        let runs = roots.iter().flat_map(|root| Runs::of(root).folders());
        runs.filter_map(|run| self.entry(&run)).collect()
    }

    pub fn entry(&self, run: &Run) -> Option<Arc<Entry>> {
        let mut known = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let now = [JOURNAL, DISMISSED].map(|file| file_version(&run.path(file)));
        // A run that is just beginning has no line yet.
        if now[0].is_none_or(|(size, _)| size == 0 && run.is_live()) {
            return None;
        }
        let is_current =
            |(then, entry): &&KnownEntry| *then == now && (!entry.is_live() || run.is_live());
        let entry = match known.get(&run.dir).filter(is_current) {
            Some((_, entry)) => entry.clone(),
            None => Arc::new(Entry::read(run)),
        };
        known.insert(run.dir.clone(), (now, entry.clone()));
        Some(entry)
    }

    /// Whether the server ends when this run does.
    pub fn ends_with(&self, run: &Run) -> bool {
        matches!(&self.scope, ServerScope::Run(id) if *id == run.id)
    }

    pub fn is_copy_due(&self) -> bool {
        self.is_copy_due.load(Ordering::Relaxed)
    }

    pub fn set_copy_due(&self, is_due: bool) {
        self.is_copy_due.store(is_due, Ordering::Relaxed);
    }
}
