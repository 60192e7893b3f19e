//! Runs the commands that are criteria, and tells a check that the run has broken from one that failed before.

use super::attempt::Occasion;
use super::blocking;
use super::command::shell_job;
use super::workplaces::Lease;
use crate::document::Regex;
use crate::engine::{Event, Ruling, Verdict};
use crate::process::{Exit, Job, Launcher};
use crate::text::some_of;
use crate::workspace::{Change, Watch, net};
use anyhow::{Result, ensure};
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::OnceCell;

/// How much of a file or of a command's output `contains` searches.
const MAX_SEARCHED: u64 = 16 << 20;

/// By repo and command, whether a check fails without the run's changes.
pub type Baselines = RefCell<HashMap<(Option<String>, String), Rc<OnceCell<bool>>>>;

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
            Some(pattern) if !matches(pattern, &occasion.runner.stage.run.path(&log.name)) => {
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

    /// Adds to the evidence against a check whether it is the run's doing. `None` if that cannot be told.
    pub async fn compare(&self, check: &str, verdict: &mut Verdict, number: usize) -> Result<Option<bool>> {
        let runner = self.occasion.runner;
        let cell = runner.baselines.borrow_mut().entry((self.repo.clone(), check.into())).or_default().clone();
        match cell.get_or_try_init(|| self.fails_without_changes(check, number)).await {
            Ok(true) => verdict.evidence += ", and it fails without the run's changes too",
            Ok(false) => verdict.evidence += ", though it passes without the run's changes",
            Err(_) if self.launcher.is_cancelled() => {}
            Err(error) => runner.warn(format!("cannot tell whether `{check}` failed before the run: {error:#}"))?,
        }
        verdict.preexisting = cell.get() == Some(&true);
        Ok(cell.get().copied())
    }

    async fn fails_without_changes(&self, check: &str, number: usize) -> Result<bool> {
        let (occasion, runner) = (self.occasion, self.occasion.runner);
        let (undone, has_more) = runner.scene(|scene| {
            let state = scene.state;
            let groups = || state.ancestors(occasion.step).map(|group| &state[group]);
            let in_place = groups().filter(|group| !group.terms().isolated).flat_map(|group| &group.detail().gathered);
            let made = state.ledger.iter().chain(in_place).filter(|delta| delta.repo == self.repo);
            let undone: Vec<Change> = net(made.flat_map(|delta| &delta.changes)).iter().map(Change::reversed).collect();
            let has_more =
                !state.changed(occasion.step).is_empty() || groups().any(|group| !group.detail().gathered.is_empty());
            (undone, has_more)
        });
        if undone.is_empty() && !has_more {
            return Ok(true);
        }
        let checkout = runner.repo_tree(self.repo.clone()).await?;
        let (worktree, mut fresh) = occasion.fresh_worktree(None, &self.repo, checkout).await?;
        fresh = blocking(move || fresh.amend(&undone).map(|()| fresh)).await?;
        occasion.stock_up(&self.repo, &mut fresh).await?;
        let trial = self.moved_to(Lease::for_checks(worktree, fresh).await?);
        occasion.say(&format!("trying `{check}` without the run's changes"));
        let (job, mut log) =
            (shell_job(check, &trial.root, self.env.clone()), occasion.log(&format!("before-{number}.log")));
        let exit = super::command::execute(&trial.launcher, job, self.timeout, &mut log, None).await?;
        trial.finish()?;
        ensure!(exit != Exit::Cancelled, "it {exit}");
        Ok(exit != Exit::Code(0))
    }

    /// A command that passes in the user's tree may fail in a worktree for want of an ignored file.
    pub fn hint_of_lacks(&self) -> String {
        let lacks = self.worktree.as_ref().and_then(|lease| lease.furnishings()).map(|furnishings| &furnishings.lacks);
        match lacks.filter(|lacks| !lacks.is_empty()) {
            Some(lacks) => format!(
                ", in a worktree that lacks the ignored {}. If it needs them, name them in `link` or `copy` under [workspace], or make them in `setup`",
                some_of(lacks),
            ),
            None => String::new(),
        }
    }

    /// Follows the files of the step's work, and the lock files that go with it.
    pub async fn watch(&self) -> Result<Option<Watch>> {
        let (runner, step) = (self.occasion.runner, self.occasion.step);
        let mut paths = self.locks();
        runner.scene(|scene| {
            if scene.state[step].terms().scope().is_some() {
                paths.extend(scene.state.changed(step).into_iter().map(String::from));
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

/// What cannot be read is empty.
pub fn matches(pattern: &Regex, path: &Path) -> bool {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = std::fs::File::open(path).and_then(|file| file.take(MAX_SEARCHED).read_to_end(&mut bytes));
    }
    pattern.0.is_match(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
}
