//! One attempt on a worker, from its task to its result.

use super::folders::JobFolders;
use super::heartbeat::Heartbeat;
use super::worker::Worker;
use super::{adapt, checkout, results};
use crate::attempt::{self, Control, Host, Workspaces};
use crate::config::declare;
use crate::model::{Outcome, Report, log_name};
use crate::process::{Cancel, Launcher};
use crate::provider::Registry;
use crate::remote::inputs::may_be_sent;
use crate::remote::messages::{ASSIGNMENT, Assignment, PACK, REFUSAL, SENDER, VERSION};
use crate::remote::parcel::{Transport, take};
use crate::remote::server::{ActivityTask, ParcelItem, Server};
use crate::text::excerpt;
use crate::workspace::blocking;
use anyhow::{Context, Result, ensure};
use std::rc::Rc;
use std::time::Duration;

struct WorkerJob<'a> {
    worker: &'a Worker,
    task: &'a ActivityTask,
    heartbeat: &'a Heartbeat,
    transport: Transport<'a>,
    launcher: Launcher,
    cancel: &'a Cancel,
}

/// An attempt that has all that it needs on this machine.
struct Ready {
    assignment: Assignment,
    folders: JobFolders,
    providers: Registry,
}

pub async fn carry_out(worker: &Worker, mut task: ActivityTask) {
    let input = std::mem::take(&mut task.input);
    let name = excerpt(&task.id, 200);
    let (launcher, cancel) = Launcher::new(worker.supervisors.clone());
    let launcher = launcher.without_temporal();
    let heartbeat = Heartbeat::default();
    let job = WorkerJob {
        worker,
        task: &task,
        heartbeat: &heartbeat,
        transport: Transport {
            server: &worker.server,
            on_outage: &|_| {},
        },
        launcher,
        cancel: &cancel,
    };
    worker.tell(format!("{name}: taken"));
    let (disowned, is_disowned) = tokio::sync::oneshot::channel();
    let keep_in_touch = async {
        tokio::select! {
            () = heartbeat.beat(worker, &task, &cancel) => {
                disowned.send(()).ok();
            }
            () = job.cancel_on_abort() => {}
        }
        std::future::pending().await
    };
    let work = async {
        // The attempt itself is never dropped, so that its processes are gone when this ends.
        let (result, summary) = job.result(input).await;
        tokio::select! {
            biased;
            _ = is_disowned => "stopped, since Temporal has not heard from this worker in time".into(),
            sent = job.respond(result) => sent.map_or_else(|error| format!("cannot report: {error:#}"), |()| summary),
        }
    };
    let summary: String = tokio::select! {
        summary = work => summary,
        never = keep_in_touch => never,
    };
    worker.tell(format!("{name}: {summary}"));
}

impl WorkerJob<'_> {
    /// Cancels the attempt when the worker is told to end at once. It never returns.
    async fn cancel_on_abort(&self) {
        _ = self.worker.is_aborting.subscribe().wait_for(|&is| is).await;
        self.cancel.cancel();
        std::future::pending().await
    }

    /// Carries out the attempt. Gives the parcel for the run, and a summary for the worker's log.
    async fn result(&self, input: Vec<ParcelItem>) -> (Vec<ParcelItem>, String) {
        let ready = async {
            let slot = self.worker.slots.acquire().await?;
            let ready = self.prepare(input).await?;
            self.heartbeat.begin().await;
            anyhow::Ok((slot, ready))
        };
        let result = tokio::select! {
            ready = ready => match ready {
                Ok((_slot, ready)) => self.attempt(ready).await,
                Err(error) if error.is::<checkout::FilesNotReceived>() || crate::disk::is_out_of_space(&error) => {
                    results::without_files(self.interrupted(Some(format!("{error:#}"))))
                }
                Err(error) => Err(error),
            },
            () = self.launcher.cancelled() => results::without_files(self.interrupted(None)),
        };
        result.unwrap_or_else(|error| {
            let reason = format!("{error:#}");
            let refusal = ParcelItem::new(REFUSAL, reason.clone());
            (vec![refusal], format!("refused: {reason}"))
        })
    }

    /// Reports an interruption. If it has a cause, the run counts it as a fault of this worker.
    fn interrupted(&self, cause: Option<String>) -> Report {
        let is_aborting = *self.worker.is_aborting.borrow();
        Report {
            breakdown: cause.or(is_aborting.then(|| "it has been told to end".into())),
            ..Outcome::Interrupted.into()
        }
    }

    async fn prepare(&self, mut input: Vec<ParcelItem>) -> Result<Ready> {
        let Self { worker, task, .. } = *self;
        let sender = take(&mut input, SENDER)
            .context("that is no attempt of flow's; give flow a queue of its own")?;
        ensure!(
            sender.bytes == VERSION.as_bytes(),
            "it is flow {VERSION}, and the run is flow {}; give both the same version",
            excerpt(&String::from_utf8_lossy(&sender.bytes), 100)
        );
        let mut files = self.transport.unwrap(&task.id, input).await?;
        let assignment = take(&mut files, ASSIGNMENT).context("the attempt has no assignment")?;
        let mut assignment: Assignment = assignment.read()?;
        let pack = take(&mut files, PACK);
        ensure!(
            files.iter().all(|file| may_be_sent(&file.name)),
            "the attempt comes with a file that is no run's"
        );

        let here = std::env::current_dir()?;
        let providers = Registry::new(&here, declare(&worker.options.config.providers), None);
        adapt::to_worker(&mut assignment.request, worker, &providers)?;
        let folders = worker.folders.take_for(&assignment).await?;
        let (transport, heartbeat) = (self.transport, self.heartbeat);
        checkout::fill(worker, transport, heartbeat, &folders, &assignment, pack).await?;
        let folder = folders.folder.clone();
        blocking(move || {
            files
                .iter()
                .try_for_each(|file| folder.write(&file.name, &file.bytes))
        })
        .await?;
        Ok(Ready {
            assignment,
            folders,
            providers,
        })
    }

    async fn attempt(&self, ready: Ready) -> Result<(Vec<ParcelItem>, String)> {
        let (assignment, folders) = (ready.assignment, ready.folders);
        let (request, time) = (assignment.request, assignment.time);
        let heartbeat = self.heartbeat;
        let step = &request.workspace;
        let log = log_name(&step.file_stem(), step.attempt, "log");
        heartbeat.log.replace(Some((folders.folder.clone(), log)));

        let workspaces = Workspaces::new(folders.folder.clone(), folders.places(step.repo()));
        let mut host = Host::new(workspaces, Rc::new(ready.providers));
        host.is_worker = true;
        let control = Control {
            launcher: self.launcher.clone(),
            budget_is_spent: Rc::default(),
            share: assignment.budget,
            agent_slot: None,
            serve_team_call: None,
        };
        let deadline = async {
            let left = time.map_or(Duration::MAX, |time| time.saturating_sub(self.task.waited));
            tokio::time::sleep(left).await;
            self.cancel.cancel();
            std::future::pending().await
        };
        let mut report = tokio::select! {
            report = attempt::run(&request, &host, heartbeat, control) => report,
            never = deadline => never,
        };
        drop(host);
        if report.outcome == Outcome::Interrupted {
            report.breakdown = self.interrupted(report.breakdown).breakdown;
        }
        let result =
            results::with_files(&request, &folders.folder, heartbeat.events.take(), report);
        if let Err(error) = blocking(move || folders.clear()).await {
            self.worker.tell(format!("{error:#}"));
        }
        result
    }

    async fn respond(&self, result: Vec<ParcelItem>) -> Result<()> {
        let result = self.transport.wrap(&self.task.id, result).await?;
        let complete = async |server: &Server| server.complete(self.task, &result).await;
        Ok(self.transport.retry(complete).await?)
    }
}
