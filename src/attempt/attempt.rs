use super::confinement::{Enclosure, SharedMounts};
use super::lease::Workspaces;
use super::log::Log;
use super::{Control, Host, Sink};
use crate::folder::RunFolder;
use crate::model::{Change, PLACE_VARIABLE, Places, RepoId, Request, Terms, log_name};
use crate::process::Launcher;
use crate::workspace::worktree::{Provisions, Slot};
use crate::workspace::{CancelFlag, blocking};
use anyhow::{Context, Result};
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use tokio::sync::OnceCell;

/// An attempt that is under way.
pub struct Attempt<'a> {
    pub request: &'a Request,
    pub host: &'a Host,
    pub sink: &'a dyn Sink,
    pub control: Control,
    /// How many deliveries the host knew of when the attempt began.
    deliveries_before: usize,
    enclosure: OnceCell<Enclosure>,
    /// The worktrees that have been made for its work or its checks.
    worktrees: RefCell<Vec<PathBuf>>,
}

impl<'a> Attempt<'a> {
    pub fn new(request: &'a Request, host: &'a Host, sink: &'a dyn Sink, control: Control) -> Self {
        let deliveries_before = host.workspaces.delivery_count();
        Self {
            request,
            host,
            sink,
            control,
            deliveries_before,
            enclosure: OnceCell::new(),
            worktrees: RefCell::default(),
        }
    }

    /// The id of its step.
    pub fn step(&self) -> &'a str {
        &self.request.workspace.step
    }

    /// From 1.
    pub fn number(&self) -> u32 {
        self.request.workspace.attempt
    }

    pub fn terms(&self) -> &'a Terms {
        &self.request.workspace.terms
    }

    pub fn repo(&self) -> &'a RepoId {
        self.request.workspace.repo()
    }

    /// For flow's own programs. Those of a step need [`Self::launcher_in`].
    pub fn launcher(&self) -> &Launcher {
        &self.control.launcher
    }

    /// Must come before it starts any program of a step's.
    pub async fn open_sandbox(&self) -> Result<()> {
        let Some(sandbox) = &self.request.sandbox else {
            return Ok(());
        };
        let workspaces = self.workspaces();
        let shared = &self.host.shared_mounts;
        let shared = shared
            .get_or_try_init(async || SharedMounts::new(sandbox, &workspaces.places))
            .await?;
        let open = || Enclosure::open(sandbox, shared, self.request, workspaces, &self.control);
        self.enclosure.get_or_try_init(open).await.map(drop)
    }

    /// `None` if the sandbox is off.
    pub fn enclosure(&self) -> Result<Option<&Enclosure>> {
        let open = |_| self.enclosure.get().context("the sandbox is not open");
        self.request.sandbox.as_ref().map(open).transpose()
    }

    /// For programs in the tree at `root`, which is a worktree if it has `provisions`.
    pub fn launcher_in(&self, root: &Path, provisions: Option<&Provisions>) -> Result<Launcher> {
        let environment = provisions.map(Provisions::environment).unwrap_or_default();
        let launcher = self.launcher().with(environment);
        Ok(match self.enclosure()? {
            Some(enclosure) => launcher.wrapped(Rc::new(enclosure.around(root, provisions)?)),
            None => launcher,
        })
    }

    /// Names the hosts that the sandbox has refused, in the step's log and in the report.
    pub fn tell_of_refusals(&self) -> Result<()> {
        for host in self
            .enclosure
            .get()
            .iter()
            .flat_map(|open| open.take_refused_hosts())
        {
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

    pub fn note_worktree(&self, dir: &Path) {
        self.worktrees.borrow_mut().push(dir.into());
    }

    /// Whether a tree that it has used has been deleted, so that its result cannot be believed.
    pub fn has_lost_tree(&self) -> bool {
        let around = self.workspaces().worktree_around(&self.request.workspace);
        around.is_some_and(|lease| lease.tree.is_lost())
            || self.worktrees.borrow().iter().any(|dir| Slot::is_lost(dir))
    }

    pub fn folder(&self) -> &'a RunFolder {
        &self.workspaces().folder
    }

    pub fn places(&self) -> &'a Places {
        &self.workspaces().places
    }

    /// The root of the user's own tree of its repo.
    pub fn checkout_root(&self) -> &'a Path {
        self.places().checkout(self.repo())
    }

    /// `logs/STEP.ATTEMPT.PART`
    pub fn file(&self, part: &str) -> String {
        log_name(
            self.step(),
            self.request.workspace.number,
            self.number(),
            part,
        )
    }

    /// Adds to what an earlier try of the same attempt has written.
    pub fn log(&self, part: &str) -> Log {
        Log::new(self.folder(), self.file(part))
    }

    pub fn fresh_log(&self, part: &str) -> Log {
        Log::afresh(self.folder(), self.file(part))
    }

    /// The variables that every program of the attempt gets.
    pub fn flow_env(&self) -> Vec<(String, String)> {
        let mut env = vec![
            ("FLOW_RUN".into(), self.request.run.clone()),
            ("FLOW_RUN_DIR".into(), self.folder().owner()),
            ("FLOW_STEP".into(), self.step().into()),
            ("FLOW_ATTEMPT".into(), self.number().to_string()),
        ];
        let place = self.control.place.clone();
        env.extend(place.map(|name| (PLACE_VARIABLE.into(), name)));
        env
    }

    /// Tells the views what the step is doing.
    pub fn say(&self, activity: &str) {
        self.sink.activity(Some(activity));
    }

    /// What the run has changed in the checkout, with the work that has landed since the request.
    pub fn run_changes(&self) -> Vec<Change> {
        let later = self
            .workspaces()
            .delivered_since(self.deliveries_before, self.repo());
        [self.request.history.run_changes.clone(), later].concat()
    }

    /// Long work with files, which is cut short when the attempt is.
    pub async fn with_files<T: Send + 'static>(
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
