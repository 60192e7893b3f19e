//! Follows one activity until it ends, and shows its progress as a local attempt's.

use super::interface::Errand;
use super::messages::{Lack, Progress};
use super::parcel::Post;
use super::server::{Item, Sight, Trouble, persist};
use crate::model::{Event, log_name};
use crate::text::excerpt;
use anyhow::Result;
use std::cell::Cell;
use std::io::Write;
use std::time::Duration;

/// After so long with no worker at work for it, a run says that it waits.
const WAIT_UNTIL_SAID: Duration = Duration::from_secs(3);

pub struct Watch<'a> {
    pub errand: &'a Errand<'a>,
    pub post: Post<'a>,
    pub activity: &'a str,
    /// How many of the run's attempts have a worker.
    pub taken: &'a Cell<usize>,
    pub supply: &'a dyn Fn(Lack) -> futures_util::future::LocalBoxFuture<'a, Result<()>>,
}

/// What has been seen of an activity.
#[derive(Default)]
pub struct Seen {
    pub worker: Option<String>,
    pub progress: Progress,
    /// How much of the worker's log is in the run's.
    logged: u64,
}

pub enum Ending {
    Result(Vec<Item>),
    /// With the server's words for why there is no result.
    None(String),
}

impl Watch<'_> {
    pub async fn until_end(&self, seen: &mut Seen) -> Result<Ending> {
        let Self {
            errand,
            post,
            activity,
            ..
        } = *self;
        errand.sink.activity(Some("waits for a worker"));
        let mut last: Option<Sight> = None;
        let mut counted = None;
        loop {
            let look = persist(post.on_outage, async || {
                post.server.look(activity, last.as_ref()).await
            });
            let sight = tokio::select! {
                sight = look => sight,
                said = self.tell_of_wait(), if seen.worker.is_none() => return said.map(|never| match never {}),
            };
            let mut sight = match sight {
                Ok(Some(sight)) => sight,
                Ok(None) => continue,
                Err(Trouble::NotFound) => return Ok(Ending::None(Trouble::NotFound.to_string())),
                Err(trouble) => return Err(trouble.into()),
            };
            if let Some(worker) = sight.worker.as_ref().filter(|_| seen.worker.is_none()) {
                let worker = seen.worker.insert(excerpt(worker, 100)).clone();
                counted.get_or_insert_with(|| Counted::new(self.taken));
                let step = errand.request.workspace.step.clone();
                errand.sink.record(Event::Taken { step, worker })?;
            }
            // A worker of another version says nothing that could be shown.
            if let Some(progress) = sight.heartbeat.take().and_then(|item| item.read().ok()) {
                self.show(seen, progress, sight.end.is_none()).await?;
            }
            match sight.end.take() {
                Some(Ok(items)) => return Ok(Ending::Result(items)),
                Some(Err(cause)) => return Ok(Ending::None(cause)),
                None => last = Some(sight),
            }
        }
    }

    async fn tell_of_wait(&self) -> Result<std::convert::Infallible> {
        loop {
            tokio::time::sleep(WAIT_UNTIL_SAID).await;
            if self.taken.get() == 0 {
                let queue = &self.errand.queue;
                self.errand.sink.warn(format!(
                    "no worker is free on the queue `{queue}`, so the run waits; start one with `flow worker --queue {queue}`"
                ))?;
                return std::future::pending().await;
            }
        }
    }

    async fn show(&self, seen: &mut Seen, progress: Progress, is_running: bool) -> Result<()> {
        let activity = progress.activity.as_ref().map(|text| excerpt(text, 200));
        self.errand.sink.activity(activity.as_deref());
        self.add_to_log(seen, &progress)?;
        let lack = progress
            .lack
            .clone()
            .filter(|lack| is_running && seen.progress.lack.as_ref() != Some(lack));
        seen.progress = progress;
        match lack {
            Some(lack) => (self.supply)(lack).await,
            None => Ok(()),
        }
    }

    /// The whole log comes with the result, and takes the place of this one.
    fn add_to_log(&self, seen: &mut Seen, progress: &Progress) -> Result<()> {
        let known = seen.logged.saturating_sub(progress.log_offset);
        let text = progress
            .log
            .as_bytes()
            .get(known as usize..)
            .unwrap_or_default();
        if text.is_empty() {
            return Ok(());
        }
        let step = &self.errand.request.workspace;
        let name = log_name(&step.step, step.number, step.attempt, "log");
        let folder = &self.errand.host.workspaces.folder;
        if seen.logged == 0 {
            folder.write(&name, b"")?;
        }
        let mut log = std::fs::File::options()
            .append(true)
            .open(folder.path(&name))?;
        if progress.log_offset > seen.logged {
            log.write_all("…\n".as_bytes())?;
        }
        seen.logged = progress
            .log_offset
            .saturating_add(progress.log.len() as u64);
        Ok(log.write_all(text)?)
    }
}

/// Counts as one for as long as it lives.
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
