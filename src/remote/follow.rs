//! Follows one activity until it ends, and shows its progress as a local attempt's.

use super::interface::RemoteAttempt;
use super::messages::{PackRequest, Progress};
use super::parcel::Transport;
use super::server::{ActivityState, CallError, ParcelItem};
use crate::model::{Event, log_name};
use crate::text::excerpt;
use anyhow::Result;
use std::cell::Cell;
use std::io::Write;
use std::time::Duration;

/// After this long with no worker at work for it, a run warns that it waits.
const WARN_AFTER: Duration = Duration::from_secs(3);

pub struct Follower<'a> {
    pub attempt: &'a RemoteAttempt<'a>,
    pub transport: Transport<'a>,
    pub activity: &'a str,
    /// How many of the run's attempts have a worker.
    pub taken: &'a Cell<usize>,
    pub supply: &'a dyn Fn(PackRequest) -> futures_util::future::LocalBoxFuture<'a, Result<()>>,
}

/// What has been seen of an activity.
#[derive(Default)]
pub struct Observed {
    pub worker: Option<String>,
    pub progress: Progress,
    /// How much of the worker's log is in the run's.
    logged: u64,
}

pub enum ActivityEnd {
    Result(Vec<ParcelItem>),
    /// This holds the server's words for why there is no result.
    NoResult(String),
}

impl Follower<'_> {
    pub async fn until_end(&self, observed: &mut Observed) -> Result<ActivityEnd> {
        let (attempt, transport, activity) = (self.attempt, self.transport, self.activity);
        attempt.sink.activity(Some("waits for a worker"));
        let mut last: Option<ActivityState> = None;
        let mut counted = None;
        loop {
            let describe =
                transport.retry(async |server| server.describe(activity, last.as_ref()).await);
            let state = tokio::select! {
                state = describe => state,
                said = self.warn_if_no_worker(), if observed.worker.is_none() => return said.map(|never| match never {}),
            };
            let mut state = match state {
                Ok(Some(state)) => state,
                Ok(None) => continue,
                Err(CallError::NotFound) => {
                    return Ok(ActivityEnd::NoResult(CallError::NotFound.to_string()));
                }
                Err(error) => return Err(error.into()),
            };
            if let Some(worker) = state.worker.as_ref().filter(|_| observed.worker.is_none()) {
                let worker = observed.worker.insert(excerpt(worker, 100)).clone();
                counted.get_or_insert_with(|| Counted::new(self.taken));
                let step = attempt.request.workspace.step.clone();
                attempt.sink.record(Event::Taken { step, worker })?;
            }
            // The heartbeat of a worker of another version cannot be read, and is skipped.
            if let Some(progress) = state.heartbeat.take().and_then(|item| item.read().ok()) {
                self.show(observed, progress, state.end.is_none()).await?;
            }
            match state.end.take() {
                Some(Ok(items)) => return Ok(ActivityEnd::Result(items)),
                Some(Err(cause)) => return Ok(ActivityEnd::NoResult(cause)),
                None => last = Some(state),
            }
        }
    }

    async fn warn_if_no_worker(&self) -> Result<std::convert::Infallible> {
        loop {
            tokio::time::sleep(WARN_AFTER).await;
            if self.taken.get() == 0 {
                let queue = &self.attempt.queue;
                self.attempt.sink.warn(format!(
                    "no worker is free on the queue `{queue}`, so the run waits; start one with `flow worker --queue {queue}`"
                ))?;
                return std::future::pending().await;
            }
        }
    }

    async fn show(
        &self,
        observed: &mut Observed,
        progress: Progress,
        is_running: bool,
    ) -> Result<()> {
        let activity = progress.activity.as_ref().map(|text| excerpt(text, 200));
        self.attempt.sink.activity(activity.as_deref());
        self.add_to_log(observed, &progress)?;
        let pack_request = progress.pack_request.clone().filter(|pack_request| {
            is_running && observed.progress.pack_request.as_ref() != Some(pack_request)
        });
        observed.progress = progress;
        match pack_request {
            Some(pack_request) => (self.supply)(pack_request).await,
            None => Ok(()),
        }
    }

    /// Appends a heartbeat's piece of the log. The whole log comes with the result, and replaces
    /// it.
    fn add_to_log(&self, observed: &mut Observed, progress: &Progress) -> Result<()> {
        let known = observed.logged.saturating_sub(progress.log_offset);
        let text = progress
            .log
            .as_bytes()
            .get(known as usize..)
            .unwrap_or_default();
        if text.is_empty() {
            return Ok(());
        }
        let step = &self.attempt.request.workspace;
        let name = log_name(&step.file_stem(), step.attempt, "log");
        let folder = &self.attempt.host.workspaces.folder;
        if observed.logged == 0 {
            folder.write(&name, b"")?;
        }
        let mut log = std::fs::File::options()
            .append(true)
            .open(folder.path(&name))?;
        if progress.log_offset > observed.logged {
            log.write_all("…\n".as_bytes())?;
        }
        observed.logged = progress
            .log_offset
            .saturating_add(progress.log.len() as u64);
        Ok(log.write_all(text)?)
    }
}

/// Adds one to a counter for as long as it lives.
pub struct Counted<'a>(&'a Cell<usize>);

impl<'a> Counted<'a> {
    pub fn new(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}
