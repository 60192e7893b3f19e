//! Asks for work whenever there is room for it.

use super::folders::WorkerFolders;
use super::job;
use super::worker::Worker;
use crate::process::Pool;
use crate::remote::WorkerOptions;
use crate::remote::messages::{identity, own_queue};
use crate::remote::server::{ActivityTask, CallError, Server};
use crate::text::count;
use anyhow::{Result, bail};
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::JoinSet;

const PAUSE: Duration = Duration::from_secs(1);

struct Poller {
    worker: Rc<Worker>,
    jobs: RefCell<JoinSet<()>>,
    /// The attempts that are at work, or wait for a slot.
    busy: Rc<Cell<usize>>,
    freed: Rc<Notify>,
    /// Whether Temporal is out of reach, so that an outage is reported only once.
    is_cut_off: Cell<bool>,
}

/// Runs a worker. It returns after a signal, once its attempts have ended.
pub async fn work(options: WorkerOptions) -> Result<()> {
    let name = identity();
    let supervisors = Pool::new(format!("worker {name}"));
    let worker = Rc::new(Worker {
        server: Server::connect(&name).await?,
        folders: WorkerFolders::open()?,
        supervisors: Rc::new(supervisors),
        slots: Semaphore::new(options.slots),
        fetching: Default::default(),
        is_aborting: watch::Sender::new(false),
        name,
        options,
    });
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut next_signal = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let WorkerOptions {
        queue,
        slots,
        sandbox,
        ..
    } = &worker.options;
    worker.tell(format!(
        "Worker {} takes {} at a time from the queue `{queue}` at {}, {} the sandbox.",
        worker.name,
        count(*slots, "attempt"),
        worker.server.address,
        if sandbox.is_some() { "in" } else { "without" }
    ));

    let poller = Poller {
        worker: worker.clone(),
        jobs: RefCell::default(),
        busy: Rc::default(),
        freed: Rc::default(),
        is_cut_off: Cell::new(false),
    };
    // An attempt that carries on a conversation is worth its wait for a slot here.
    let own = own_queue(queue, &worker.name);
    let outcome = tokio::select! {
        refusal = poller.poll(queue, *slots) => refusal,
        refusal = poller.poll(&own, slots * 2) => refusal,
        () = next_signal() => Ok(()),
    };

    if let busy @ 1.. = poller.busy.get() {
        worker.tell(format!(
            "It takes no more, and finishes {}. Another signal ends that at once.",
            count(busy, "attempt")
        ));
    }
    let mut jobs = poller.jobs.into_inner();
    loop {
        tokio::select! {
            ended = jobs.join_next() => if ended.is_none() { return outcome },
            () = next_signal() => {
                worker.is_aborting.send_replace(true);
            }
        }
    }
}

impl Poller {
    /// Takes attempts while fewer than `most` are busy. It only returns if the server refuses.
    async fn poll(&self, queue: &str, most: usize) -> Result<()> {
        let worker = &self.worker;
        loop {
            self.wait_for_room(most).await;
            match worker.server.poll(queue).await {
                Ok(task) => {
                    if self.is_cut_off.replace(false) {
                        worker.tell("Temporal is back.");
                    }
                    task.into_iter().for_each(|task| self.start(task));
                }
                Err(outage @ CallError::Unreachable(_)) => {
                    if !self.is_cut_off.replace(true) {
                        worker.tell(format!("{outage}. The worker waits for it."));
                    }
                    tokio::time::sleep(PAUSE).await;
                }
                Err(refusal) => bail!(refusal),
            }
        }
    }

    async fn wait_for_room(&self, most: usize) {
        let mut has_told = false;
        loop {
            if self.busy.get() >= most {
                self.freed.notified().await;
            } else if (self.worker.options.has_room)(self.busy.get()) {
                return;
            } else {
                if !std::mem::replace(&mut has_told, true) {
                    self.worker
                        .tell("Memory is short, so the worker takes no more for now.");
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    fn start(&self, task: ActivityTask) {
        let worker = self.worker.clone();
        let busy = self.busy.clone();
        let freed = self.freed.clone();
        busy.set(busy.get() + 1);
        let mut jobs = self.jobs.borrow_mut();
        while jobs.try_join_next().is_some() {}
        jobs.spawn_local(async move {
            job::carry_out(&worker, task).await;
            busy.set(busy.get() - 1);
            freed.notify_waiters();
            if let Err(error) = worker.folders.expire().await {
                worker.tell(format!("{error:#}"));
            }
        });
    }
}
