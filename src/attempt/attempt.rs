//! An attempt that is under way, with what all of its stages need.

use super::confinement::{OpenSandbox, SANDBOX_HINT, SharedMounts};
use super::trees::Workspaces;
use super::{Control, Host, Log, Sink};
use crate::folder::RunFolder;
use crate::model::{
    Change, EARLIER_ANSWER, Failure, PLACE_VARIABLE, Places, RepoId, Request, Terms, log_name,
};
use crate::process::{Cancel, Launcher};
use crate::workspace::worktree::{Provisions, Slot};
use crate::workspace::{CancelFlag, Tree, blocking};
use anyhow::{Context, Result};
use std::cell::{Cell, RefCell};
use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tokio::sync::OnceCell;

/// An attempt that is under way.
pub struct Attempt<'a> {
    pub request: &'a Request,
    pub host: &'a Host,
    pub sink: &'a dyn Sink,
    pub control: Control,
    /// Ends the attempt's own processes.
    cancel: Cancel,
    /// How many sets of changes had reached the checkouts when the attempt began.
    deliveries_before: usize,
    /// What the attempt's agents have cost so far, in US dollars.
    spent: Cell<f64>,
    sandbox: OnceCell<OpenSandbox>,
    /// The worktrees that have been prepared for this attempt's work or checks.
    worktrees: RefCell<Vec<PathBuf>>,
}

impl<'a> Attempt<'a> {
    pub fn new(request: &'a Request, host: &'a Host, sink: &'a dyn Sink, control: Control) -> Self {
        let deliveries_before = host.workspaces.delivery_count();
        let (launcher, cancel) = control.launcher.child();
        Self {
            request,
            host,
            sink,
            control: Control {
                launcher,
                ..control
            },
            cancel,
            deliveries_before,
            spent: Cell::new(0.0),
            sandbox: OnceCell::new(),
            worktrees: RefCell::default(),
        }
    }

    /// Gives an attempt with the same request, for work beside this one's. It has its own sandbox, and
    /// can be cancelled alone.
    pub fn beside<'b>(&'b self, sink: &'b dyn Sink) -> Attempt<'b> {
        let control = Control {
            serve_team_call: None,
            ..self.control.clone()
        };
        Attempt::new(self.request, self.host, sink, control)
    }

    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    pub fn spend(&self, dollars: f64) {
        self.spent.set(self.spent.get() + dollars);
    }

    /// What is left of the attempt's share of the budget. `None` means no limit.
    pub fn share_left(&self) -> Option<f64> {
        self.control.share.map(|share| share - self.spent.get())
    }

    pub fn has_spent_share(&self) -> bool {
        self.share_left().is_some_and(|left| left <= 0.0)
    }

    /// Whether the attempt may ask a further agent, such as a judge.
    pub fn may_spend(&self) -> bool {
        !self.has_spent_share() && !self.control.budget_is_spent.get()
    }

    /// The id of the attempt's step.
    pub fn step(&self) -> &'a str {
        &self.request.workspace.step
    }

    /// The attempt's number within its step, counted from 1.
    pub fn number(&self) -> u32 {
        self.request.workspace.attempt
    }

    /// The step's id as it stands in the names of files.
    pub fn file_stem(&self) -> String {
        self.request.workspace.file_stem()
    }

    /// The step's position in the run, which keeps the names of its files apart from others'.
    pub fn step_number(&self) -> usize {
        self.request.workspace.number
    }

    pub fn is_confined(&self) -> bool {
        self.request.sandbox.is_some()
    }

    /// The advice for a command that has failed in the sandbox. It is empty outside the sandbox.
    pub fn sandbox_hint(&self) -> &'static str {
        if self.is_confined() { SANDBOX_HINT } else { "" }
    }

    /// Ends the log of a check that has failed in the sandbox with advice.
    pub fn note_failed_check(&self, log: &mut Log) -> Result<()> {
        if self.is_confined() {
            log.write(format!("The check failed{SANDBOX_HINT}.\n").as_bytes())?;
        }
        Ok(())
    }

    pub fn warn(&self, message: String) -> Result<()> {
        self.sink.warn(message)
    }

    /// Turns a failed `setup` or install into a warning while a merge needs mending, since an agent
    /// can only resolve a conflict in a manifest if it gets a tree to do that in.
    pub fn excuse_if_unmended(&self, prepared: Result<()>) -> Result<()> {
        let is_excused = self.request.workspace.is_unmended && !self.launcher().is_cancelled();
        match prepared {
            Err(error) if is_excused && error.is::<Unready>() => {
                self.warn(format!("before the merge was mended, {error}"))
            }
            prepared => prepared,
        }
    }

    pub fn terms(&self) -> &'a Terms {
        &self.request.workspace.terms
    }

    pub fn repo(&self) -> &'a RepoId {
        self.request.workspace.repo()
    }

    /// The launcher for flow's own programs. A step's programs need [`Self::launcher_in`].
    pub fn launcher(&self) -> &Launcher {
        &self.control.launcher
    }

    /// Opens the sandbox, if the run has one. Call this before starting any program of the step.
    pub async fn open_sandbox(&self) -> Result<()> {
        let Some(sandbox) = &self.request.sandbox else {
            return Ok(());
        };
        let workspaces = self.workspaces();
        let shared = &self.host.shared_mounts;
        let shared = shared
            .get_or_try_init(async || SharedMounts::new(sandbox, &workspaces.places))
            .await?;
        let open = || OpenSandbox::open(sandbox, shared, self.request, workspaces, &self.control);
        self.sandbox.get_or_try_init(open).await.map(drop)
    }

    /// The sandbox that [`Self::open_sandbox`] has opened, or `None` if the run has no sandbox.
    pub fn sandbox(&self) -> Result<Option<&OpenSandbox>> {
        let open = |_| self.sandbox.get().context("the sandbox is not open");
        self.request.sandbox.as_ref().map(open).transpose()
    }

    /// The launcher for a step's programs in the tree at `root`. Only a worktree has `provisions`.
    pub fn launcher_in(&self, root: &Path, provisions: Option<&Provisions>) -> Result<Launcher> {
        let environment = provisions.map(Provisions::environment).unwrap_or_default();
        let hidden = self.host.hidden_variables.iter().copied();
        let launcher = self.launcher().with(environment).without(hidden);
        Ok(match self.sandbox()? {
            Some(sandbox) => launcher.wrapped(Rc::new(sandbox.confinement_for(root, provisions)?)),
            None => launcher,
        })
    }

    /// The hosts that the sandbox has refused, and that no warning has named yet.
    pub fn refused_hosts(&self) -> Vec<String> {
        let refused = self.sandbox.get().map(OpenSandbox::refused_hosts);
        refused.unwrap_or_default()
    }

    /// Names the hosts that the sandbox has refused, in the step's log and in the report.
    pub fn warn_of_refused_hosts(&self) -> Result<()> {
        let refused = self.sandbox.get().map(OpenSandbox::take_refused_hosts);
        for host in refused.unwrap_or_default() {
            let message = format!(
                "the sandbox kept {} from {host}; to allow that, add it to `hosts` under [sandbox]",
                self.step()
            );
            self.log("log").write(format!("{message}\n").as_bytes())?;
            self.sink.warn(message)?;
        }
        Ok(())
    }

    pub fn workspaces(&self) -> &'a Workspaces {
        &self.host.workspaces
    }

    pub async fn checkout(&self) -> Result<Tree> {
        self.workspaces().checkout(self.repo()).await
    }

    pub fn note_worktree(&self, dir: &Path) {
        self.worktrees.borrow_mut().push(dir.into());
    }

    /// Whether a tree that the attempt used has been deleted, which makes its result worthless.
    pub fn has_lost_tree(&self) -> bool {
        let around = self.workspaces().worktree_around(&self.request.workspace);
        around.is_some_and(|tracked| tracked.tree.is_lost())
            || self.worktrees.borrow().iter().any(|dir| Slot::is_lost(dir))
    }

    pub fn folder(&self) -> &'a RunFolder {
        &self.workspaces().folder
    }

    pub fn places(&self) -> &'a Places {
        &self.workspaces().places
    }

    /// The root of the user's checkout of the step's repo.
    pub fn checkout_root(&self) -> &'a Path {
        self.places().checkout(self.repo())
    }

    /// The name of one of the attempt's files in the run's folder: `logs/STEP.ATTEMPT.PART`.
    pub fn file_name(&self, part: &str) -> String {
        log_name(&self.file_stem(), self.number(), part)
    }

    /// Opens a log that appends to what an earlier try of the same attempt has written.
    pub fn log(&self, part: &str) -> Log {
        Log::new(self.folder(), self.file_name(part))
    }

    pub fn save_brief(&self, brief: &str) -> Result<()> {
        let name = self.file_name("brief.md");
        self.folder().write(&name, brief.as_bytes())
    }

    pub fn fresh_log(&self, part: &str) -> Log {
        Log::afresh(self.folder(), self.file_name(part))
    }

    /// Opens the file of a command's or a text's answer. An earlier attempt's answer is moved aside.
    pub fn answer_log(&self, file: &str) -> Log {
        let folder = self.folder();
        if self.number() == 1 {
            return Log::new(folder, file.into());
        }
        // After an earlier try of this attempt, the file no longer holds that answer.
        let aside = folder.path(&self.file_name(EARLIER_ANSWER));
        if !aside.exists() && folder.make_parent(&aside).is_ok() {
            _ = std::fs::rename(folder.path(file), aside);
        }
        Log::afresh(folder, file.into())
    }

    /// The variables that every program of the attempt gets in the workspace at `root`.
    pub fn flow_env(&self, root: &Path) -> Result<Vec<(String, String)>> {
        let mut env = vec![
            ("FLOW_RUN".into(), self.request.run.clone()),
            ("FLOW_RUN_DIR".into(), self.folder().owner()),
            ("FLOW_STEP".into(), self.step().into()),
            ("FLOW_ATTEMPT".into(), self.number().to_string()),
            self.host.port_variable(root).map_err(Unready::mark)?,
        ];
        let program = std::env::current_exe()?.display().to_string();
        env.push((crate::model::PROGRAM_VARIABLE.into(), program));
        let agent_slot = self.control.agent_slot.clone();
        env.extend(agent_slot.map(|name| (PLACE_VARIABLE.into(), name)));
        Ok(env)
    }

    /// Tells the views what the step is doing.
    pub fn show_activity(&self, activity: &str) {
        self.sink.activity(Some(activity));
    }

    /// All that the run has changed in the checkout, including work that landed during this
    /// attempt.
    pub fn run_changes(&self) -> Vec<Change> {
        let workspaces = self.workspaces();
        let later = workspaces.delivered_since(self.deliveries_before, self.repo());
        [self.request.history.run_changes.clone(), later].concat()
    }

    /// Runs slow file work on another thread, and tells it to stop if the attempt is cancelled.
    pub async fn cancellable_file_work<T: Send + 'static>(
        &self,
        work: impl FnOnce(&CancelFlag) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stop = CancelFlag::default();
        let heard = stop.clone();
        let mut work = std::pin::pin!(blocking(move || work(&heard)));
        tokio::select! {
            done = &mut work => return done,
            () = self.launcher().cancelled() => stop.request(),
        }
        work.await
    }
}

/// The error for a workspace that cannot be prepared, as when an install fails. It does not count
/// as one of the step's attempts.
#[derive(Debug)]
pub struct Unready(pub Failure);

impl Unready {
    /// Wraps any error as an [`Unready`], unless it is one already.
    pub fn mark(error: anyhow::Error) -> anyhow::Error {
        if error.is::<Self>() {
            return error;
        }
        let failure = Failure::new(format!("{error:#}"));
        error.context(Self(failure))
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}
