//! The loop.

use super::attempt::is_out_of_space;
use super::{Prearranged, Runner};
use crate::engine::{Action, Event, Halt, RunStatus, Situation, Step};
use crate::process::{Cancel, Launcher};
use crate::store::{SUMMARY, control};
use crate::workspace::Stop;
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;

#[derive(Default)]
struct Attempts {
    tasks: JoinSet<Result<()>>,
    cancels: HashMap<Step, Cancel>,
    /// Set while one of the tasks is a landing.
    landing: Rc<RefCell<Option<Stop>>>,
}

/// A hang-up is left alone: it ends flow at once, unless `nohup` says otherwise.
struct Signals {
    interrupt: Signal,
    terminate: Signal,
    suspend: Signal,
}

impl Runner {
    /// Returns only when no attempt is alive.
    pub async fn drive(self: &Rc<Self>, mut prearranged: Prearranged) -> Result<RunStatus> {
        let mut signals = Signals {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            suspend: signal(SignalKind::from_raw(signal_hook::consts::SIGTSTP))?,
        };
        let listener = control::listen(&self.stage.run)?;
        listener.set_nonblocking(true)?;
        let listening = tokio::task::spawn_local(self.clone().listen(listener.try_into()?));
        self.warn_of_links()?;
        let mut attempts = Attempts::default();
        let status = loop {
            match self.advance(&mut attempts, &mut prearranged).await {
                Ok(None) => {}
                Ok(Some(status)) => break Ok(status),
                Err(error) => break Err(error),
            }
            if let Err(error) = self.wait(&mut attempts, &mut signals).await {
                break Err(error);
            }
        };
        listening.abort();
        control::close(&self.stage.run);
        attempts.cancels.values().for_each(Cancel::cancel);
        while attempts.tasks.join_next().await.is_some() {}
        self.finish(status?, &prearranged).await
    }

    /// Does all that can be done now.
    async fn advance(
        self: &Rc<Self>,
        attempts: &mut Attempts,
        prearranged: &mut Prearranged,
    ) -> Result<Option<RunStatus>> {
        loop {
            let unwanted: Vec<Step> = self.state().unwanted().collect();
            unwanted.iter().filter_map(|step| attempts.cancels.get(step)).for_each(Cancel::cancel);
            // While files land, orders and output are heard, but nothing new begins.
            if let Some(landing) = &*attempts.landing.borrow() {
                if self.state().halt.is_some() {
                    landing.request();
                }
                return Ok(None);
            }
            if unwanted.is_empty() {
                self.close_groups().await?;
            }
            let answer =
                self.scene(|scene| scene.state.halt.is_none().then(|| prearranged.take(scene.state)).flatten());
            if let Some(answer) = answer {
                self.record(answer)?;
                continue;
            }
            let action = self.state().next(Situation { now: Timestamp::now(), attended: self.attended.get() });
            match action {
                None => return Ok(None),
                Some(Action::Finish(status)) => return Ok(Some(status)),
                Some(Action::Prepare(step)) => self.admit(step, self.scene(|scene| scene.prepare(step)))?,
                Some(Action::Open(step)) => self.admit(step, self.scene(|scene| scene.open(step)))?,
                Some(Action::Start(step)) => self.start(step, attempts)?,
                Some(Action::Wake(step)) => self.record(Event::Woke { step: self.id(step) })?,
                Some(Action::Land(step)) => self.start_landing(step, attempts),
                Some(Action::Ask(step)) => {
                    let question = self.state().question(step).context("a step is held up with no failure")?;
                    self.record(Event::Asked { step: self.id(step), question })?;
                }
                Some(Action::RunOutOfTime) => self.record(Event::Halted { reason: Halt::OutOfTime })?,
            }
        }
    }

    fn admit(&self, step: Step, events: Result<Vec<Event>>) -> Result<()> {
        match events {
            Ok(events) => events.into_iter().try_for_each(|event| self.record(event)),
            Err(error) if is_out_of_space(&error) => Err(error),
            Err(error) => self.record(Event::Refused { step: self.id(step), reason: format!("{error:#}") }),
        }
    }

    fn start(self: &Rc<Self>, step: Step, attempts: &mut Attempts) -> Result<()> {
        if self.state()[step].asks_agents() {
            self.watch_memory()?;
            if self.state().obstacle(step, Timestamp::now()).is_some() {
                return Ok(());
            }
        }
        let attempt = self.state()[step].next_attempt();
        self.record(Event::Started { step: self.id(step), attempt })?;
        let (launcher, cancel) = Launcher::new(self.pool.clone());
        attempts.cancels.retain(|&other, _| self.state().live().any(|live| live == other));
        attempts.cancels.insert(step, cancel);
        let runner = self.clone();
        attempts.tasks.spawn_local(async move { runner.attempt(step, launcher).await });
        Ok(())
    }

    fn start_landing(self: &Rc<Self>, step: Step, attempts: &mut Attempts) {
        let (runner, landing, stop) = (self.clone(), attempts.landing.clone(), Stop::default());
        landing.replace(Some(stop.clone()));
        attempts.tasks.spawn_local(async move {
            let landed = runner.land(step, &stop).await;
            landing.take();
            landed
        });
    }

    async fn wait(&self, attempts: &mut Attempts, signals: &mut Signals) -> Result<()> {
        let now = Timestamp::now();
        let alarm = self.state().alarm(now).filter(|_| attempts.landing.borrow().is_none());
        // One that is past rings at once.
        let alarm = alarm.map(|alarm| alarm.duration_since(now).try_into().unwrap_or_default());
        tokio::select! {
            Some(ended) = attempts.tasks.join_next() => ended?,
            () = self.wake.notified() => Ok(()),
            () = async { tokio::time::sleep(alarm.unwrap_or_default()).await }, if alarm.is_some() => Ok(()),
            _ = signals.interrupt.recv() => self.interrupt(),
            _ = signals.terminate.recv() => self.interrupt(),
            _ = signals.suspend.recv() => {
                self.record(Event::Suspended)?;
                self.pool.suspend();
                self.record(Event::Continued)
            }
        }
    }

    /// The first time gracefully, and then at once.
    fn interrupt(&self) -> Result<()> {
        if self.state().halt.is_none() {
            return self.record(Event::Halted { reason: Halt::Interrupted });
        }
        self.pool.kill_all();
        Ok(())
    }

    async fn finish(&self, status: RunStatus, prearranged: &Prearranged) -> Result<RunStatus> {
        self.measure_what_is_left(false).await?;
        self.trim_asides().await?;
        self.warn_of_installs().await?;
        self.remove_scratch()?;
        if self.stage.plan().keys.summary.is_set() {
            match self.scene(|scene| scene.summary(None)) {
                Ok(summary) => self.stage.run.write(SUMMARY, summary.as_bytes())?,
                Err(error) => self.warn(format!("the summary cannot be rendered: {error:#}"))?,
            }
        }
        if !self.state().ledger.is_empty() {
            self.scene(|scene| scene.diff_file(None))?;
        }
        prearranged.unused(status).try_for_each(|warning| self.warn(warning))?;
        self.warn_of_unread_messages()?;
        self.record(Event::Finished { status })?;
        self.stage.run.unshield(status).map(|()| status)
    }
}
