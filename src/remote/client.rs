//! The run's side: sends an attempt to a worker, and takes in what comes back.

use super::follow::{ActivityEnd, Follower, Observed};
use super::interface::RemoteAttempt;
use super::messages::{REFUSAL, SENDER, VERSION, identity, own_queue};
use super::packer::{self, Packed, Packer};
use super::parcel::{Transport, take};
use super::server::{Activity, ParcelItem, Server};
use super::vet::{Vetted, has_valid_cost, vet};
use crate::attempt::{self, Unready, report_of};
use crate::model::{Event, Failure, Outcome, Report, Usage, Work};
use crate::text::excerpt;
use crate::workspace::blocking;
use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use std::cell::Cell;
use std::time::Duration;
use tokio::sync::OnceCell;

/// How long the worker that has an attempt's conversation may take to pick it up.
const FOLLOW_UP_WAIT: Duration = Duration::from_secs(5);
/// How long a run that is to stop waits for a worker's last report.
const LAST_REPORT_WAIT: Duration = Duration::from_secs(20);
/// An attempt that no worker begins, or a command that none finishes, is sent this many times.
const MAX_TRIES: usize = 5;

pub struct WorkerClient {
    server: OnceCell<Server>,
    packer: Packer,
    /// How many of the run's attempts have a worker.
    taken: Cell<usize>,
}

/// One attempt, from when it is packed until its report is in.
struct Delivery<'a> {
    client: &'a WorkerClient,
    attempt: &'a RemoteAttempt<'a>,
    transport: Transport<'a>,
    packed: Packed,
    /// The branch that the checkout is on, for work that will land there.
    branch: Option<String>,
}

/// Gives the server's address, if a run could use it.
pub async fn check() -> Result<String> {
    Ok(Server::connect(&identity()).await?.address)
}

/// Stops attempts that no process of their run is following.
pub async fn cancel_activities(activities: &[String]) -> Result<()> {
    let server = Server::connect(&identity()).await?;
    for activity in activities {
        server.cancel(activity).await?;
    }
    Ok(())
}

impl WorkerClient {
    pub fn new() -> Self {
        Self {
            server: OnceCell::new(),
            packer: Packer::default(),
            taken: Cell::new(0),
        }
    }

    pub async fn carry_out(&self, attempt: RemoteAttempt<'_>) -> Report {
        let launcher = &attempt.control.launcher;
        let give_up = async {
            launcher.cancelled().await;
            tokio::time::sleep(LAST_REPORT_WAIT).await;
            let step = &attempt.request.workspace.step;
            attempt.sink.warn(format!(
                "the worker of {step} has not said that it has stopped"
            ))?;
            Ok(Outcome::Interrupted.into())
        };
        let report = tokio::select! {
            report = self.deliver(&attempt) => report,
            report = give_up => report,
        };
        attempt.sink.activity(None);
        report.unwrap_or_else(|error| report_of(&error, launcher.is_cancelled()))
    }

    async fn deliver(&self, attempt: &RemoteAttempt<'_>) -> Result<Report> {
        let on_outage = |_: &str| {
            attempt.sink.activity(Some("waits for Temporal"));
            // A journal that cannot be written stops the run, and this attempt with it.
            _ = attempt
                .sink
                .warn("Temporal cannot be reached, so the run waits for it".into());
        };
        let server = tokio::select! {
            server = self.server.get_or_init(|| connect(&on_outage)) => server,
            () = attempt.control.launcher.cancelled() => return Ok(Outcome::Interrupted.into()),
        };
        attempt.sink.activity(Some("packing its files"));
        let pack = async {
            let (tree, branch) = attempt::destination(
                attempt.request,
                attempt.host,
                attempt.sink,
                attempt.control.clone(),
            )
            .await?;
            Ok((self.packer.pack(attempt, tree).await?, branch))
        };
        let (packed, branch) = pack.await.map_err(Unready::mark)?;
        let transport = Transport {
            server,
            on_outage: &on_outage,
        };
        Delivery {
            client: self,
            attempt,
            transport,
            packed,
            branch,
        }
        .deliver()
        .await
    }
}

/// The run could connect when it began, so a failure now is taken for an outage.
async fn connect(on_outage: &dyn Fn(&str)) -> Server {
    loop {
        match Server::connect(&identity()).await {
            Ok(server) => return server,
            Err(error) => on_outage(&error.to_string()),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Delivery<'_> {
    async fn deliver(&self) -> Result<Report> {
        let attempt = self.attempt;
        let mut pending_remote_attempt = attempt.pending_remote_attempt.clone();
        let mut holder = attempt
            .request
            .conversation()
            .and_then(|session| session.worker.as_deref());
        let mut cause = String::new();
        for _ in 0..MAX_TRIES {
            let (activity, collected) = match pending_remote_attempt.take() {
                Some(remote) => (remote.activity, remote.collected),
                None if attempt.control.launcher.is_cancelled() => {
                    return Ok(Outcome::Interrupted.into());
                }
                None => (self.send(holder.take()).await.map_err(Unready::mark)?, 0),
            };
            let mut observed = Observed::default();
            let (events, report) = match self.follow(&activity, &mut observed).await? {
                ActivityEnd::Result(items) => self.receive(&activity, items, &observed).await?,
                ActivityEnd::NoResult(why) if observed.progress.has_begun => {
                    let worker = observed.worker.as_deref().unwrap_or_default();
                    let outcome = self.transient(format!("its worker {worker} is lost ({why})"));
                    (self.unknown_cost(&observed), outcome.into())
                }
                // Nothing has been spent, so the attempt is simply sent again.
                ActivityEnd::NoResult(why) => {
                    cause = why;
                    continue;
                }
            };
            // An earlier process may have recorded the first few events.
            let (warnings, events): (Vec<_>, Vec<_>) = events
                .into_iter()
                .partition(|event| matches!(event, Event::Warned { .. }));
            for event in events.into_iter().skip(collected).chain(warnings) {
                attempt.sink.record(event)?;
            }
            return Ok(report);
        }
        Ok(self
            .transient(format!("no worker has begun it ({cause})"))
            .into())
    }

    /// Starts an activity, and gives its id. `holder` is the worker that has the conversation.
    async fn send(&self, holder: Option<&str>) -> Result<String> {
        let (attempt, transport) = (self.attempt, self.transport);
        let step = &attempt.request.workspace;
        let nonce =
            getrandom::u32().map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
        let name = step.file_stem();
        let id = format!(
            "flow/{}/{name}/{}/{nonce:08x}",
            attempt.request.run, step.attempt
        );
        let parcel = transport
            .wrap(&id, packer::parcel(attempt, &self.packed)?)
            .await;
        let mut input = parcel.context("cannot send the attempt to a worker")?;
        // The version goes outside the parcel, where a worker of any version finds it.
        input.push(ParcelItem::new(SENDER, VERSION));

        attempt.sink.record(Event::Dispatched {
            step: step.step.clone(),
            activity: id.clone(),
            branch: self.branch.clone(),
        })?;
        let queue = holder.map_or_else(
            || attempt.queue.clone(),
            |worker| own_queue(&attempt.queue, worker),
        );
        let activity = Activity {
            id: &id,
            queue: &queue,
            input: &input,
            queue_timeout: holder.map(|_| FOLLOW_UP_WAIT),
            heartbeat_timeout: attempt.heartbeat_timeout,
        };
        let start = transport.retry(async |server| server.start(&activity).await);
        start.await?;
        Ok(id)
    }

    async fn follow(&self, activity: &str, observed: &mut Observed) -> Result<ActivityEnd> {
        let (attempt, transport) = (self.attempt, self.transport);
        let packer = &self.client.packer;
        let supply = |request| {
            packer
                .supply(attempt, transport, &self.packed, request)
                .boxed_local()
        };
        let follower = Follower {
            attempt,
            transport,
            activity,
            taken: &self.client.taken,
            supply: &supply,
        };
        let pass_on_stop = async {
            attempt.control.launcher.cancelled().await;
            let cancel = transport.retry(async |server| server.cancel(activity).await);
            cancel.await?;
            std::future::pending().await
        };
        let ending = tokio::select! {
            ending = follower.until_end(observed) => ending,
            refusal = pass_on_stop => refusal,
        };
        if ending.is_err() {
            // Nobody would hear how the attempt ends. The first error is the one to tell.
            _ = transport.server.cancel(activity).await;
        }
        ending
    }

    /// Saves the result's files, and gives what is to be recorded.
    async fn receive(
        &self,
        activity: &str,
        mut items: Vec<ParcelItem>,
        observed: &Observed,
    ) -> Result<(Vec<Event>, Report)> {
        let attempt = self.attempt;
        let worker = observed.worker.as_deref().unwrap_or_default();
        if let Some(refusal) = take(&mut items, REFUSAL) {
            let reason = excerpt(&String::from_utf8_lossy(&refusal.bytes), 2000);
            let failure = Failure::new(format!("the worker {worker} cannot take it: {reason}"));
            return Ok((Vec::new(), Outcome::Unready(failure).into()));
        }
        let items = self.transport.unwrap(activity, items).await;
        let Vetted {
            events,
            mut report,
            files,
        } = match items.and_then(|items| vet(attempt.request, worker, items)) {
            Ok(vetted) => vetted,
            Err(flaw) => {
                let reason = format!(
                    "the report of the worker {worker} is refused, and nothing of it lands: {flaw:#}"
                );
                return Ok((
                    self.unknown_cost(observed),
                    Outcome::Failed(Failure::new(reason)).into(),
                ));
            }
        };
        let folder = attempt.host.workspaces.folder.clone();
        blocking(move || {
            files
                .iter()
                .try_for_each(|ParcelItem { name, bytes }| match name.split_once('/') {
                    Some(("logs" | "patches", _)) => folder.write(name, bytes),
                    _ => folder.write_synced(name, bytes),
                })
        })
        .await?;

        // What keeps one worker from working need not stop the run.
        if let Some(cause) = report.breakdown.take() {
            report.outcome = self.transient(format!("its worker {worker} cannot go on: {cause}"));
        } else if report.outcome == Outcome::Interrupted
            && attempt.interruptions >= MAX_TRIES
            && !self.has_spent_share(&events)
        {
            report.outcome = self.transient(format!("its worker {worker} has broken off"));
        }
        Ok((events, report))
    }

    /// Whether the attempt's costs explain why it has stopped, so that its worker is not to blame.
    fn has_spent_share(&self, events: &[Event]) -> bool {
        let costs = events.iter().filter_map(|event| match event {
            Event::Replied { usage, .. } => usage.cost,
            _ => None,
        });
        let cost: f64 = costs.sum();
        let share = self.attempt.control.share;
        share.is_some_and(|share| cost > 0.0 && cost >= share)
    }

    /// Gives an outcome that has the step done again, perhaps by another worker.
    fn transient(&self, reason: String) -> Outcome {
        // A command's `retries` are for its own failures.
        let is_command = matches!(self.attempt.request.work, Work::Command { .. });
        if self.attempt.control.launcher.is_cancelled()
            || (is_command && self.attempt.interruptions < MAX_TRIES)
        {
            return Outcome::Interrupted;
        }
        Outcome::Fault(Failure::new(reason))
    }

    /// Gives the cost events of an attempt with no result: what its heartbeats have reported, and
    /// that it may have cost more.
    fn unknown_cost(&self, observed: &Observed) -> Vec<Event> {
        let request = self.attempt.request;
        let reply = |usage, judge| Event::Replied {
            step: request.workspace.step.clone(),
            usage,
            session: None,
            answer: None,
            judge,
        };
        let known = Some(observed.progress.usage)
            .filter(|usage| usage.cost.is_some() && has_valid_cost(usage));
        let has_answer = matches!(&request.work, Work::Agent(work) if work.unjudged.is_some());
        let unknown = request
            .workspace
            .terms
            .provider
            .as_ref()
            .map(|_| reply(Usage::default(), has_answer));
        known
            .map(|usage| reply(usage, true))
            .into_iter()
            .chain(unknown)
            .collect()
    }
}
