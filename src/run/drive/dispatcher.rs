use super::budget::Budget;
use super::land::Lander;
use crate::attempt::{
    self, Control, Host, MergeVerdict, Sink, TreeOperations, Unready, Workspaces,
};
use crate::config::Config;
use crate::engine::{Destination, State, Step};
use crate::model::{Access, Event, Halt, Kind, Merge, Outcome, RepoId, Report, Request, Work};
use crate::process::Launcher;
use crate::remote::{RemoteAttempt, WorkerClient};
use crate::resolve::{self, Resolver, workspace_request};
use crate::run::input::socket;
use crate::run::live_run::LiveRun;
use crate::run::recorder::{JournalSink, Recorder, RunSink};
use crate::store::{AgentPermit, Lock};
use crate::workspace::CancelFlag;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// Where an attempt is carried out.
pub enum AttemptLocation {
    /// The attempt runs here, and holds an agent permit if it needs one.
    ThisMachine(Option<AgentPermit>),
    Worker,
}

/// Hands each attempt its request and records its report. It also owns the run's workspaces and its
/// locks on other repos.
pub struct Dispatcher {
    live: Rc<LiveRun>,
    host: Rc<Host>,
    client: WorkerClient,
    budget: Budget,
    budget_is_spent: Rc<Cell<bool>>,
    /// The ids of idle conversations that attempts have taken, which the journal may not show yet.
    claimed: RefCell<HashSet<String>>,
    /// The locks on the other repos in which a writer has worked, by the repo's name.
    locks: RefCell<HashMap<String, Lock>>,
}

impl Dispatcher {
    pub fn new(live: &Rc<LiveRun>) -> Self {
        let places = live.resolve(|resolver| resolver.places());
        let workspaces = Workspaces::new(live.definition.folder.clone(), places);
        let mut host = Host::new(workspaces, live.definition.providers.clone());
        if live.read(|state| state.header.assignment.is_some()) {
            host.hidden_variables = crate::forge::TOKEN_VARIABLES;
        }
        let dispatcher = Self {
            live: live.clone(),
            host: Rc::new(host),
            client: WorkerClient::new(),
            budget: Budget::default(),
            budget_is_spent: Rc::new(Cell::new(live.read(|state| state.budget_is_spent()))),
            claimed: RefCell::default(),
            locks: RefCell::default(),
        };
        dispatcher.keep_attempts_informed();
        dispatcher
    }

    /// Lets running attempts see when the budget is spent, and which changes have landed.
    fn keep_attempts_informed(&self) {
        let host = self.host.clone();
        let budget_is_spent = self.budget_is_spent.clone();
        let known = Cell::new(self.live.read(|state| state.changes.ledger().len()));
        self.recorder().add_observer(Box::new(move |state, _| {
            budget_is_spent.set(state.budget_is_spent());
            let before = known.replace(state.changes.ledger().len());
            host.workspaces
                .note_deliveries(&state.changes.ledger()[before..]);
        }));
    }

    pub fn recorder(&self) -> &Recorder {
        &self.live.recorder
    }

    pub fn workspaces(&self) -> &Workspaces {
        &self.host.workspaces
    }

    pub fn config(&self) -> &Config {
        &self.live.definition.config
    }

    pub fn resolve<T>(&self, look: impl FnOnce(Resolver) -> T) -> T {
        self.live.resolve(look)
    }

    pub fn tree_request(&self, repo: &RepoId) -> Request {
        self.resolve(|resolver| resolve::tree_request(resolver, repo))
    }

    pub fn tree_operations<'a>(
        &'a self,
        request: &'a Request,
        sink: &'a dyn Sink,
        launcher: &Launcher,
    ) -> TreeOperations<'a> {
        TreeOperations::new(request, &self.host, sink, self.control(launcher.clone()))
    }

    fn control(&self, launcher: Launcher) -> Control {
        Control {
            launcher,
            budget_is_spent: self.budget_is_spent.clone(),
            share: None,
            agent_slot: None,
            serve_team_call: None,
        }
    }

    /// Carries out and records one attempt. It fails only if the run's folder cannot be written.
    pub async fn attempt(
        &self,
        step: Step,
        launcher: Launcher,
        location: AttemptLocation,
    ) -> Result<()> {
        let report = self.report(step, &launcher, location).await;
        let report =
            report.unwrap_or_else(|error| attempt::report_of(&error, launcher.is_cancelled()));

        let recorder = self.recorder();
        let Report {
            outcome,
            answer,
            verdicts,
            breakdown,
        } = report;
        if let Some(cause) = breakdown {
            recorder.record(Event::Halted {
                reason: Halt::Broken(cause),
            })?;
        }
        recorder.run.ensure_ignored()?;
        recorder.record(Event::Ended {
            step: recorder.id(step),
            outcome,
            answer,
            verdicts,
        })
    }

    async fn report(
        &self,
        step: Step,
        launcher: &Launcher,
        location: AttemptLocation,
    ) -> Result<Report> {
        if self.live.read(|state| waits_for_inner_check(state, step)) {
            let check = self.resolve(|resolver| resolve::last_check_request(resolver, step))?;
            let here = AttemptLocation::ThisMachine(None);
            let report = Box::pin(self.carry_out(step, &check, launcher.clone(), here, None)).await;
            if report.outcome != Outcome::Passed {
                return Ok(report);
            }
        }
        let share = self.budget.share(self.recorder(), step, launcher).await;
        let dollars = share.as_ref().map(|share| share.dollars);
        let is_sent = self
            .live
            .read(|state| state[step].pending_remote_attempt().is_some());
        if dollars == Some(0.0) && !is_sent {
            return Ok(Outcome::Interrupted.into());
        }
        let request = self.request(step)?;
        Ok(self
            .carry_out(step, &request, launcher.clone(), location, dollars)
            .await)
    }

    /// Whether the run has a verdict on its work in a repo as that is now. If that cannot be found
    /// out, it has none, and the last check will name the cause.
    pub async fn has_verdict(&self, repo: &RepoId, launcher: &Launcher) -> bool {
        let Ok(request) = self.resolve(|resolver| resolve::verdict_request(resolver, repo)) else {
            return false;
        };
        let sink = RunSink(self.recorder());
        let control = self.control(launcher.clone());
        let found = Box::pin(attempt::has_verdict(&request, &self.host, &sink, control));
        found.await.unwrap_or(false)
    }

    /// Runs the project's checks on the result of a merge, in a tree of their own.
    pub async fn check_merge(
        &self,
        repo: &RepoId,
        merge: &Merge,
        launcher: &Launcher,
    ) -> Result<MergeVerdict> {
        let request = self.resolve(|resolver| resolve::verdict_request(resolver, repo))?;
        let sink = RunSink(self.recorder());
        let control = self.control(launcher.clone());
        attempt::check_merge(&request, merge, &self.host, &sink, control).await
    }

    /// Gathers all that the step's attempt needs.
    fn request(&self, step: Step) -> Result<Request> {
        if self.live.read(|state| state.last_checks.contains(step)) {
            return self.resolve(|resolver| resolve::last_check_request(resolver, step));
        }
        let request = self
            .live
            .resolve(|resolver| resolve::request(resolver, step, &self.claimed.borrow()))?;
        self.lock_other_repo(&request).map_err(Unready::mark)?;
        Ok(request)
    }

    async fn carry_out(
        &self,
        step: Step,
        request: &Request,
        launcher: Launcher,
        location: AttemptLocation,
        share: Option<f64>,
    ) -> Report {
        let reused = match &request.work {
            Work::Agent(work) if work.brief.reused => {
                work.conversation.session().map(|session| &session.id)
            }
            _ => None,
        };
        self.claimed.borrow_mut().extend(reused.cloned());
        let ledger_start = self.live.read(|state| state.changes.ledger().len());
        let sink = JournalSink {
            recorder: self.recorder(),
            step,
            ledger_start,
        };
        let is_member = matches!(&request.work, Work::Agent(work) if work.wants_team_tools);
        let is_confined_member = is_member && request.sandbox.is_some();
        let mut control = Control {
            serve_team_call: is_confined_member
                .then(|| socket::member_listener(&self.live, &request.workspace.step)),
            share,
            ..self.control(launcher)
        };
        let report = match &location {
            AttemptLocation::ThisMachine(permit) => {
                control.agent_slot = permit.as_ref().map(|permit| permit.name.clone());
                attempt::run(request, &self.host, &sink, control).await
            }
            AttemptLocation::Worker => {
                let remote_attempt = self.remote_attempt(step, request, &sink, control);
                Box::pin(self.client.carry_out(remote_attempt)).await
            }
        };
        if let Some(session) = reused {
            self.claimed.borrow_mut().remove(session);
        }
        report
    }

    fn remote_attempt<'a>(
        &'a self,
        step: Step,
        request: &'a Request,
        sink: &'a dyn Sink,
        control: Control,
    ) -> RemoteAttempt<'a> {
        self.live.read(|state| {
            let sent = state[step]
                .history
                .attempts
                .iter()
                .filter(|attempt| attempt.remote.is_some());
            let interrupted =
                sent.filter(|attempt| matches!(attempt.ended, Some((_, Outcome::Interrupted))));
            RemoteAttempt {
                request,
                host: &self.host,
                sink,
                control,
                queue: state.settings.overrides.workers.clone().unwrap_or_default(),
                heartbeat_timeout: self.config().worker_timeout(),
                time: state.time_left(Timestamp::now()),
                pending_remote_attempt: state[step].pending_remote_attempt().cloned(),
                interruptions: interrupted.count(),
            }
        })
    }

    /// Locks the other repo that a step writes to, if any. A run on a branch locks none.
    fn lock_other_repo(&self, request: &Request) -> Result<()> {
        let workspace = &request.workspace;
        if self.live.read(|state| state.header.branch.is_some()) {
            let has_tree = self.workspaces().places.tree(workspace.repo()).is_some();
            ensure!(
                has_tree || workspace.terms.access == Access::Read,
                "the run has no branch in the repo `{}`, so the step would work in your checkout",
                workspace.repo().name().unwrap_or_default()
            );
            return Ok(());
        }
        let writes = workspace.is_writer() || workspace.around.is_some();
        let Some(repo) = workspace.repo().name().filter(|_| writes) else {
            return Ok(());
        };
        let mut locks = self.locks.borrow_mut();
        if !locks.contains_key(repo) {
            let root = self.workspaces().places.root(workspace.repo());
            locks.insert(repo.into(), self.recorder().run.lock_tree(root)?);
        }
        Ok(())
    }

    pub async fn land(&self, step: Step, stop: &CancelFlag) -> Result<()> {
        let lander = Lander {
            recorder: self.recorder(),
            workspaces: self.workspaces(),
        };
        lander.land(step, stop).await?;
        lander.clear().await
    }

    /// Frees the workspaces of `playbook` steps that have failed or are being redone.
    pub async fn close_groups(&self) -> Result<()> {
        for id in self.workspaces().open_groups() {
            let closed = self.live.read(|state| {
                let group = state
                    .find_including_retired(&id)
                    .filter(|&group| !state[group].is_open_group())?;
                Some((group, workspace_request(state, group)))
            });
            if let Some((step, group)) = closed {
                let sink = JournalSink {
                    recorder: self.recorder(),
                    step,
                    ledger_start: 0,
                };
                attempt::close_group(self.workspaces(), &sink, &group).await?;
            }
        }
        Ok(())
    }
}

/// Whether the step is a command inside a `playbook` step with `edit`, which must not use work there
/// that fails the checks. A last check only covers what has landed in a repo.
fn waits_for_inner_check(state: &State, step: Step) -> bool {
    let destination = state.destination(step);
    state[step].spec.kind == Kind::Command
        && state[step].terms().access == Access::Command
        && matches!(destination, Destination::Inside(_))
        && state.last_checks.must_pass_now(state, destination)
}
