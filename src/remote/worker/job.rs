//! One attempt on a worker, from its task to its result.

use super::folders::Bench;
use super::heartbeat::Pulse;
use super::worker::Worker;
use super::{adapt, checkout, results};
use crate::attempt::{self, Control, Host, Workspaces};
use crate::config::declare;
use crate::model::{Outcome, Report, log_name};
use crate::process::{Cancel, Launcher};
use crate::provider::Registry;
use crate::remote::inputs::may_travel;
use crate::remote::messages::{ASSIGNMENT, Assignment, PACK, REFUSAL, SENDER, VERSION};
use crate::remote::parcel::{Post, take};
use crate::remote::server::{Item, Task, persist};
use crate::text::excerpt;
use crate::workspace::blocking;
use anyhow::{Context, Result, ensure};
use std::rc::Rc;
use std::time::Duration;

struct Job<'a> {
    worker: &'a Worker,
    task: &'a Task,
    pulse: &'a Pulse,
    post: Post<'a>,
    launcher: Launcher,
    cancel: &'a Cancel,
}

/// An attempt that has all that it needs on this machine.
struct Ready {
    assignment: Assignment,
    bench: Bench,
    providers: Registry,
}

pub async fn carry_out(worker: &Worker, mut task: Task) {
    let input = std::mem::take(&mut task.input);
    let name = excerpt(&task.id, 200);
    let (launcher, cancel) = Launcher::new(worker.supervisors.clone());
    let launcher = launcher.without_temporal();
    let pulse = Pulse::default();
    let job = Job {
        worker,
        task: &task,
        pulse: &pulse,
        post: Post {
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
            () = pulse.beat(worker, &task, &cancel) => {
                disowned.send(()).ok();
            }
            () = job.heed_leaving() => {}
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

impl Job<'_> {
    /// Never returns.
    async fn heed_leaving(&self) {
        _ = self.worker.is_leaving.subscribe().wait_for(|&is| is).await;
        self.cancel.cancel();
        std::future::pending().await
    }

    /// Also gives a few words on it.
    async fn result(&self, input: Vec<Item>) -> (Vec<Item>, String) {
        let ready = async {
            let slot = self.worker.slots.acquire().await?;
            let ready = self.prepare(input).await?;
            self.pulse.begin().await;
            anyhow::Ok((slot, ready))
        };
        let result = tokio::select! {
            ready = ready => match ready {
                Ok((_slot, ready)) => self.attempt(ready).await,
                Err(error) if error.is::<checkout::Unsupplied>() || crate::disk::is_out_of_space(&error) => {
                    results::without_files(self.broken_off(Some(format!("{error:#}"))))
                }
                Err(error) => Err(error),
            },
            () = self.launcher.cancelled() => results::without_files(self.broken_off(None)),
        };
        result.unwrap_or_else(|error| {
            let reason = format!("{error:#}");
            let refusal = Item {
                name: REFUSAL.into(),
                bytes: reason.clone().into(),
            };
            (vec![refusal], format!("refused: {reason}"))
        })
    }

    /// With a cause, the run counts it as a fault of this worker.
    fn broken_off(&self, cause: Option<String>) -> Report {
        let is_leaving = *self.worker.is_leaving.borrow();
        Report {
            breakdown: cause.or(is_leaving.then(|| "it has been told to end".into())),
            ..Outcome::Interrupted.into()
        }
    }

    async fn prepare(&self, mut input: Vec<Item>) -> Result<Ready> {
        let Self { worker, task, .. } = *self;
        let sender = take(&mut input, SENDER)
            .context("that is no attempt of flow's; give flow a queue of its own")?;
        ensure!(
            sender.bytes == VERSION.as_bytes(),
            "it is flow {VERSION}, and the run is flow {}; give both the same version",
            excerpt(&String::from_utf8_lossy(&sender.bytes), 100)
        );
        let mut files = self.post.unwrap(&task.id, input).await?;
        let assignment = take(&mut files, ASSIGNMENT).context("the attempt has no assignment")?;
        let mut assignment: Assignment = assignment.read()?;
        let pack = take(&mut files, PACK);
        ensure!(
            files.iter().all(|file| may_travel(&file.name)),
            "the attempt comes with a file that is no run's"
        );

        let here = std::env::current_dir()?;
        let providers = Registry::new(&here, declare(&worker.options.config.providers), None);
        adapt::to_worker(&mut assignment.request, worker, &providers)?;
        let bench = worker.premises.take_bench(&assignment).await?;
        checkout::fill(worker, self.post, self.pulse, &bench, &assignment, pack).await?;
        let folder = bench.folder.clone();
        blocking(move || {
            files
                .iter()
                .try_for_each(|file| folder.write(&file.name, &file.bytes))
        })
        .await?;
        Ok(Ready {
            assignment,
            bench,
            providers,
        })
    }

    async fn attempt(
        &self,
        Ready {
            assignment,
            bench,
            providers,
        }: Ready,
    ) -> Result<(Vec<Item>, String)> {
        let Assignment {
            request,
            budget,
            time,
            ..
        } = assignment;
        let pulse = self.pulse;
        let step = &request.workspace;
        let log = log_name(&step.step, step.number, step.attempt, "log");
        pulse.log.replace(Some((bench.folder.clone(), log)));
        pulse.budget.set(budget);

        let workspaces = Workspaces::new(bench.folder.clone(), bench.places(step.repo()));
        let mut host = Host::new(workspaces, Rc::new(providers));
        host.is_worker = true;
        let control = Control {
            launcher: self.launcher.clone(),
            budget_is_spent: pulse.budget_is_spent.clone(),
            place: None,
            hear_member: None,
        };
        let deadline = async {
            let left = time.map_or(Duration::MAX, |time| time.saturating_sub(self.task.waited));
            tokio::time::sleep(left).await;
            self.cancel.cancel();
            std::future::pending().await
        };
        let mut report = tokio::select! {
            report = attempt::run(&request, &host, pulse, control) => report,
            never = deadline => never,
        };
        drop(host);
        if report.outcome == Outcome::Interrupted {
            report.breakdown = self.broken_off(report.breakdown).breakdown;
        }
        let result = results::with_files(&request, &bench.folder, pulse.events.take(), report);
        if let Err(error) = blocking(move || bench.clear()).await {
            self.worker.tell(format!("{error:#}"));
        }
        result
    }

    async fn respond(&self, result: Vec<Item>) -> Result<()> {
        let Self {
            worker, task, post, ..
        } = *self;
        let result = post.wrap(&task.id, result).await?;
        Ok(persist(post.on_outage, async || {
            worker.server.complete(task, &result).await
        })
        .await?)
    }
}
