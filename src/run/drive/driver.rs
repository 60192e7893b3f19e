//! The loop: it asks the engine what to do, does it, and waits for something to happen.

use super::admission::{Admission, AdmissionResult};
use super::branch_actions::{BranchAction, BranchActions};
use super::dispatcher::{AttemptLocation, Dispatcher};
use super::finish::{Ending, finish, note_in_history};
use super::last_check::VerdictGuard;
use super::memory;
use crate::disk::is_out_of_space;
use crate::engine::{Action, Situation, State, Step};
use crate::model::{Event, Halt, RunStatus};
use crate::process::Cancel;
use crate::resolve;
use crate::run::branch::{restore_trees, rework};
use crate::run::input::early_answer::EarlyAnswers;
use crate::run::input::{edits, socket};
use crate::run::live_run::{LiveRun, LoopInput};
use crate::run::recorder::Recorder;
use crate::run::{recover, workers};
use crate::store::control;
use crate::workspace::CancelFlag;
use crate::workspace::worktree::Installed;
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;

/// Rebuilds are limited, or something that keeps deleting worktrees would keep a run going.
const MAX_REBUILDS: u32 = 3;

struct Driver {
    live: Rc<LiveRun>,
    dispatcher: Rc<Dispatcher>,
    admission: Admission,
    verdict_guard: VerdictGuard,
    answers: EarlyAnswers,
    branch_actions: Rc<BranchActions>,
    /// The tasks under way: attempts, and at most one landing and one branch action.
    tasks: JoinSet<Result<()>>,
    cancels: HashMap<Step, Cancel>,
    /// The flag that stops the landing under way, if there is one.
    landing: Rc<RefCell<Option<CancelFlag>>>,
    signals: Signals,
    /// How often this process has replaced trees that were deleted.
    rebuilds: u32,
}

/// The signals that the loop handles. SIGHUP is left to end flow at once, unless under `nohup`.
struct Signals {
    interrupt: Signal,
    terminate: Signal,
    suspend: Signal,
}

/// Takes the run to its end or to a pause. Returns only when no attempt is alive.
pub async fn drive(live: &Rc<LiveRun>) -> Result<Ending> {
    let LoopInput {
        mut answers,
        resume_events,
    } = live.loop_input.take();
    if let Some(events) = resume_events {
        apply_resume(live, events, &mut answers).await?;
    }
    let mut driver = Driver::new(live, answers)?;
    let listening =
        tokio::task::spawn_local(socket::listen(live.clone(), control::listen(live.run())?));
    note_in_history(&live.recorder, RunStatus::Running)?;
    live.on_ready.replace(Box::new(|| {}))();

    let status = driver.run().await;
    listening.abort();
    control::close(live.run());
    driver.end_tasks().await;
    let status = status?;
    driver.branch_actions.trees.release_empty(&live.recorder)?;
    finish(
        live,
        driver.dispatcher.workspaces(),
        status,
        &driver.answers,
    )
    .await
}

/// Recovers and records the resume. Each failed step gets its early answer, or else a retry.
async fn apply_resume(
    live: &LiveRun,
    events: Vec<Event>,
    answers: &mut EarlyAnswers,
) -> Result<()> {
    let recorder = &live.recorder;
    restore_trees(recorder, &recover::recover(recorder).await?).await?;
    recorder.read(|state| edits::back_up_manual_edits(&recorder.run, state))?;
    let mut unwanted = recorder.read(State::open_activities);
    recorder.record_all(events)?;
    if recorder.read(|state| state.settings.overrides.workers.is_some()) {
        let wanted = recorder.read(State::open_activities);
        unwanted.retain(|activity| !wanted.contains(activity));
    }
    recorder.warn_all(workers::cancel_on_workers(&unwanted).await)?;
    live.save_edits_since_pause(answers)?;
    while let Some(answer) = recorder.read(|state| answers.take_or_retry(state)) {
        recorder.record(answer)?;
    }
    Ok(())
}

impl Driver {
    fn new(live: &Rc<LiveRun>, answers: EarlyAnswers) -> Result<Self> {
        // The trees are reserved first, since the dispatcher must know where they are.
        let branch_actions = Rc::new(BranchActions::new(live, Rc::default())?);
        Ok(Self {
            live: live.clone(),
            branch_actions,
            dispatcher: Rc::new(Dispatcher::new(live)),
            admission: Admission::new(live),
            verdict_guard: VerdictGuard::default(),
            answers,
            tasks: JoinSet::new(),
            cancels: HashMap::new(),
            landing: Rc::default(),
            rebuilds: 0,
            signals: Signals {
                interrupt: signal(SignalKind::interrupt())?,
                terminate: signal(SignalKind::terminate())?,
                suspend: signal(SignalKind::from_raw(signal_hook::consts::SIGTSTP))?,
            },
        })
    }

    fn recorder(&self) -> &Recorder {
        &self.live.recorder
    }

    async fn run(&mut self) -> Result<RunStatus> {
        self.warn_of_links()?;
        loop {
            let status = self.advance().await?;
            self.admission.release_reserved();
            if let Some(status) = status {
                return Ok(status);
            }
            self.wait().await?;
        }
    }

    /// Cancels and awaits the tasks that an error has left. Their own errors are ignored.
    async fn end_tasks(&mut self) {
        self.cancels.values().for_each(Cancel::cancel);
        self.branch_actions.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    fn warn_of_links(&self) -> Result<()> {
        let root = &self.dispatcher.workspaces().places.project;
        let links = self
            .live
            .definition
            .worktree_settings()
            .link
            .unwrap_or_default();
        for link in links
            .iter()
            .filter(|link| Installed::leads_back(root, link))
        {
            self.recorder().warn(format!(
                "the linked {link} leads back into the checkout, so checks in a worktree may \
                 test the old code; \
                 take it out of `link` under [workspace], and worktrees get a copy"
            ))?;
        }
        Ok(())
    }

    /// Does all that can be done now. Gives the run's status once it is over.
    async fn advance(&mut self) -> Result<Option<RunStatus>> {
        let live = self.live.clone();
        loop {
            let unwanted: Vec<Step> = live.read(|state| state.attempts_to_cancel().collect());
            unwanted
                .iter()
                .filter_map(|step| self.cancels.get(step))
                .for_each(Cancel::cancel);
            let is_halted = live.read(|state| state.process.halt.is_some());
            // While files land, commands and output are still handled, but nothing new begins.
            if let Some(landing) = &*self.landing.borrow() {
                if is_halted {
                    landing.request();
                }
                return Ok(None);
            }
            if self.branch_actions.is_busy() {
                if is_halted {
                    self.branch_actions.cancel();
                }
                return Ok(None);
            }
            if self.has_lost_tree() {
                if !self.tasks.is_empty() {
                    return Ok(None);
                }
                self.rebuild().await?;
                continue;
            }
            if let Some(action) = self.branch_actions.before_steps().filter(|_| !is_halted) {
                self.start_branch_action(action);
                continue;
            }
            if unwanted.is_empty() {
                self.dispatcher.close_groups().await?;
            }
            if let Some(event) = live.read(rework::after_last_check).filter(|_| !is_halted) {
                live.recorder.record(event)?;
                continue;
            }
            if let Some(answer) = live.read(|state| self.answers.take(state)) {
                live.recorder.record(answer)?;
                continue;
            }

            let optional = live.read(State::optional_question);
            if let Some(step) = optional.filter(|_| !live.is_attended.get() && !is_halted) {
                let step = live.recorder.id(step);
                live.recorder.record(Event::Unanswered { step })?;
                continue;
            }

            let situation = Situation {
                now: live.recorder.now()?,
                attended: live.is_attended.get(),
            };
            let action = live.read(|state| state.next(situation));
            if let Some(action) = action
                && !self
                    .verdict_guard
                    .lets_pass(action, &live, &self.dispatcher)
                    .await?
            {
                continue;
            }
            match action {
                None => return Ok(None),
                Some(Action::Finish(status)) => {
                    match live.read(|state| self.branch_actions.before_finish(state, status)) {
                        Some(action) => self.start_branch_action(action),
                        None => return Ok(Some(status)),
                    }
                }
                Some(Action::Prepare(step)) => self.record_or_refuse(
                    step,
                    live.resolve(|resolver| resolve::prepare(resolver, step)),
                )?,
                Some(Action::Open(step)) => self.record_or_refuse(
                    step,
                    live.resolve(|resolver| resolve::open(resolver, step)),
                )?,
                Some(Action::Start(step)) => self.start(step)?,
                Some(Action::Wake(step)) => live.recorder.record(Event::Woke {
                    step: live.recorder.id(step),
                })?,
                Some(Action::Land(step)) => self.start_landing(step),
                Some(Action::Ask(step)) => self.ask_about_failure(step)?,
                Some(Action::Close(status)) => live.recorder.record(Event::Closing { status })?,
                Some(Action::Restore) => {
                    let commands = live
                        .read(|state| state.finally.commands_to_restore(state))
                        .into_iter();
                    let steps = commands.map(|step| live.recorder.id(step)).collect();
                    live.recorder.record(Event::Restoring { steps })?;
                }
                Some(Action::RunOutOfTime) => live.recorder.record(Event::Halted {
                    reason: Halt::OutOfTime,
                })?,
            }
        }
    }

    /// Whether a run that is to go on has had a tree deleted, or has given one up for a merge.
    fn has_lost_tree(&self) -> bool {
        self.live.read(|state| {
            let has_given_up = state.branches.values().any(|branch| branch.tree.is_none());
            (has_given_up || self.dispatcher.workspaces().has_loss())
                && state.process.halt.is_none()
        })
    }

    /// Replaces the run's lost trees, as a resume does. No attempt may be alive.
    async fn rebuild(&mut self) -> Result<()> {
        let recorder = &self.live.recorder;
        self.branch_actions.trees.release_empty(recorder)?;
        recover::repair_workspaces(recorder).await?;
        self.rebuilds += u32::from(self.dispatcher.workspaces().has_loss());
        if self.rebuilds > MAX_REBUILDS {
            let cause = "something keeps deleting the run's worktrees; stop it, and then resume";
            recorder.record(Event::Halted {
                reason: Halt::Broken(cause.into()),
            })?;
        }
        self.branch_actions = Rc::new(self.branch_actions.renewed(&self.live)?);
        self.dispatcher = Rc::new(Dispatcher::new(&self.live));
        Ok(())
    }

    /// A step whose settings cannot be worked out fails before any attempt.
    fn record_or_refuse(&self, step: Step, events: Result<Vec<Event>>) -> Result<()> {
        let recorder = self.recorder();
        match events {
            Ok(events) => recorder.record_all(events),
            Err(error) if is_out_of_space(&error) => Err(error),
            Err(error) => recorder.record(Event::Refused {
                step: recorder.id(step),
                reason: format!("{error:#}"),
            }),
        }
    }

    fn ask_about_failure(&self, step: Step) -> Result<()> {
        let recorder = self.recorder();
        let question = recorder
            .read(|state| state.question(step))
            .context("a step is held up with no failure")?;
        recorder.record(Event::Asked {
            step: recorder.id(step),
            question,
        })
    }

    /// Decides where a step runs. `None` means that it must wait for memory or an agent permit.
    fn location(&mut self, step: Step) -> Result<Option<AttemptLocation>> {
        let live = &self.live;
        // This machine's limits on memory and agents do not apply to a worker.
        if live.resolve(|resolver| resolve::is_remote(resolver, step)) {
            return Ok(Some(AttemptLocation::Worker));
        }
        let recorder = &live.recorder;
        if recorder.read(|state| state[step].asks_agents()) {
            recorder.record_all(recorder.read(memory::events))?;
            if recorder.read(|state| state.obstacle(step, Timestamp::now()).is_some()) {
                return Ok(None);
            }
        }
        Ok(match self.admission.admit(recorder, step)? {
            AdmissionResult::Admitted(permit) => Some(AttemptLocation::ThisMachine(permit)),
            AdmissionResult::MustWait => None,
        })
    }

    fn start(&mut self, step: Step) -> Result<()> {
        let Some(location) = self.location(step)? else {
            return Ok(());
        };
        let recorder = &self.live.recorder;
        let attempt = recorder.read(|state| state[step].next_attempt());
        recorder.record(Event::Started {
            step: recorder.id(step),
            attempt,
        })?;

        let (launcher, cancel) = self.live.launcher();
        recorder.read(|state| {
            self.cancels
                .retain(|&other, _| state.live().any(|live| live == other))
        });
        self.cancels.insert(step, cancel);
        let dispatcher = self.dispatcher.clone();
        let branch_actions = self.branch_actions.clone();
        self.tasks.spawn_local(async move {
            if branch_actions
                .fill_tree_for(step, &dispatcher, &launcher)
                .await?
            {
                dispatcher.attempt(step, launcher, location).await?;
            }
            Ok(())
        });
        Ok(())
    }

    fn start_branch_action(&mut self, action: BranchAction) {
        let (launcher, cancel) = self.live.launcher();
        self.branch_actions.begin(cancel);
        let branch_actions = self.branch_actions.clone();
        let dispatcher = self.dispatcher.clone();
        self.tasks.spawn_local(async move {
            branch_actions
                .carry_out(action, &dispatcher, launcher)
                .await
        });
    }

    fn start_landing(&mut self, step: Step) {
        let stop = CancelFlag::default();
        self.landing.replace(Some(stop.clone()));
        let landing = self.landing.clone();
        let dispatcher = self.dispatcher.clone();
        self.tasks.spawn_local(async move {
            let landed = dispatcher.land(step, &stop).await;
            landing.take();
            landed
        });
    }

    async fn wait(&mut self) -> Result<()> {
        let live = &self.live;
        let now = live.recorder.now()?;
        let alarm = live
            .read(|state| state.next_deadline(now))
            .filter(|_| self.landing.borrow().is_none() && !self.branch_actions.is_busy())
            .filter(|_| self.tasks.is_empty() || !self.has_lost_tree());
        // A deadline that has passed becomes a wait of zero.
        let alarm = alarm.map(|alarm| alarm.duration_since(now).try_into().unwrap_or_default());
        let ring = async { tokio::time::sleep(alarm.unwrap_or_default()).await };
        tokio::select! {
            Some(ended) = self.tasks.join_next() => ended?,
            () = live.recorder.wake_loop.notified() => Ok(()),
            admitted = self.admission.wait(&live.recorder) => admitted,
            failed = live.recorder.watch_clock() => failed,
            () = ring, if alarm.is_some() => Ok(()),
            _ = self.signals.interrupt.recv() => interrupt(live),
            _ = self.signals.terminate.recv() => interrupt(live),
            _ = self.signals.suspend.recv() => suspend(live),
        }
    }
}

/// Stops the run, gracefully at first. A second interrupt kills all, even a `finally` step.
fn interrupt(live: &LiveRun) -> Result<()> {
    let is_stopping = |state: &State| state.process.halt.is_some() && !state.finally.is_closing();
    if live.read(|state| state.process.interrupts > 0 || is_stopping(state)) {
        live.supervisors.kill_all();
    }
    live.recorder.record(Event::Halted {
        reason: Halt::Interrupted,
    })
}

/// Suspends flow and its children, and returns when the shell continues flow.
fn suspend(live: &LiveRun) -> Result<()> {
    live.recorder.record(Event::Suspended)?;
    live.supervisors.suspend();
    live.recorder.record(Event::Continued)
}
