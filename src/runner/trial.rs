//! Runs the commands that are criteria.

use super::attempt::Occasion;
use super::blocking;
use super::command::shell_job;
use super::workplaces::Lease;
use crate::document::Regex;
use crate::engine::{Event, Ruling, Verdict};
use crate::process::{Exit, Job, Launcher};
use crate::text::some_of;
use crate::workspace::Watch;
use anyhow::{Context, Result};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

/// How much of a file or of a command's output `contains` searches.
const MAX_SEARCHED: u64 = 16 << 20;

pub const CURE_FOR_LACKS: &str =
    "If it needs them, name them in `link` or `copy` under [workspace], or make them in `setup`";

/// Where and how the commands of one attempt's criteria run.
#[derive(Clone)]
pub struct Trial<'a> {
    pub occasion: &'a Occasion<'a>,
    pub repo: Option<String>,
    pub root: PathBuf,
    pub launcher: Launcher,
    /// `None` in the checkout.
    pub worktree: Option<Rc<Lease>>,
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

pub fn check_label(check: &str) -> String {
    format!("`{check}` passes")
}

impl Trial<'_> {
    pub fn moved_to(&self, lease: Rc<Lease>) -> Self {
        let launcher = self.launcher.with(lease.environment());
        Self { root: lease.tree.dir.clone(), launcher, worktree: Some(lease), ..self.clone() }
    }

    /// `number` is the criterion's, from 1.
    pub async fn command(&self, label: String, job: Job, contains: Option<&Regex>, number: usize) -> Result<Verdict> {
        let occasion = self.occasion;
        occasion.say(&format!("checking that {label}"));
        let mut log = occasion.log(&format!("check-{number}.log"));
        let exit = super::command::execute(&self.launcher, job, self.timeout, &mut log, None).await?;
        let (result, evidence) = match contains {
            _ if exit != Exit::Code(0) => (Ruling::Failed, format!("it {exit}")),
            Some(pattern) if !matches(pattern, &occasion.runner.stage.run.path(&log.name))? => {
                (Ruling::Failed, "its output does not match".into())
            }
            _ => (Ruling::Passed, format!("it {exit}")),
        };
        Ok(Verdict { criterion: label, result, evidence, log: log.name_if_used(), preexisting: false })
    }

    /// One of the project's checks. They start at the root, whatever the step's `dir`.
    pub async fn check(&self, check: &str, number: usize) -> Result<Verdict> {
        self.command(check_label(check), shell_job(check, &self.root, self.env.clone()), None, number).await
    }

    /// The checkout's ignored files that are not here, and that no command has made here since.
    pub fn lacks(&self) -> Vec<String> {
        let furnishings = self.worktree.as_ref().and_then(|lease| lease.furnishings());
        let lacks = furnishings.into_iter().flat_map(|furnishings| &furnishings.lacks);
        lacks.filter(|path| !self.root.join(path).exists()).cloned().collect()
    }

    /// A command that passes in the user's tree may fail in a worktree for want of an ignored file.
    pub fn hint_of_lacks(&self) -> String {
        match some_of(self.lacks()) {
            lacks if lacks.is_empty() => lacks,
            lacks => format!(", in a worktree that lacks the ignored {lacks}. {CURE_FOR_LACKS}"),
        }
    }

    /// Follows the files of the step's work, and the lock files that go with it.
    pub async fn watch(&self) -> Result<Option<Watch>> {
        let (runner, step) = (self.occasion.runner, self.occasion.step);
        let mut paths = self.locks();
        runner.scene(|scene| {
            if scene.state[step].terms().scope().is_some() {
                paths.extend(scene.state.changed(step).into_iter().map(String::from));
            } else if scene.state.is_last_check(step) {
                let deltas = scene.state.ledger.iter().filter(|delta| delta.repo == self.repo);
                paths.extend(deltas.flat_map(|delta| &delta.changes).map(|change| change.path.clone()));
            }
        });
        if paths.is_empty() {
            return Ok(None);
        }
        let tree = match &self.worktree {
            Some(lease) => lease.tree.clone(),
            None => runner.repo_tree(self.repo.clone()).await?,
        };
        blocking(move || Watch::start(tree, paths.into_iter().collect())).await.map(Some)
    }

    /// Makes what has happened to the watched files a part of the step's work. Whether anything had.
    pub async fn amend(&self, watch: &mut Option<Watch>) -> Result<bool> {
        let Some(mut taken) = watch.take() else { return Ok(false) };
        let (changes, taken) = blocking(move || Ok((taken.changes()?, taken))).await?;
        *watch = Some(taken);
        if changes.is_empty() {
            return Ok(false);
        }
        let (runner, step) = (self.occasion.runner, self.occasion.step);
        runner.record(Event::Amended { step: self.occasion.id.clone(), changes })?;
        let detail = runner.state()[step].detail().clone();
        if let Some(patch) = detail.patch.filter(|_| !detail.kept.is_empty()) {
            let run = runner.stage.run.clone();
            blocking(move || run.write(&patch, &run.blobs().patch(&detail.kept, "")?)).await?;
        }
        Ok(true)
    }
}

/// A log that nothing was written to does not exist, and is empty. So is a folder.
pub fn matches(pattern: &Regex, path: &Path) -> Result<bool> {
    let mut bytes = Vec::new();
    if path.is_file() {
        let read = std::fs::File::open(path).and_then(|file| file.take(MAX_SEARCHED).read_to_end(&mut bytes));
        read.with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(pattern.0.is_match(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)))
}
