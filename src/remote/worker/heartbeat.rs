//! Tells the run how an attempt is going, and hears whether it is to stop.

use super::worker::Worker;
use crate::attempt::Sink;
use crate::folder::RunFolder;
use crate::model::Event;
use crate::process::Cancel;
use crate::remote::messages::{PROGRESS, Progress};
use crate::remote::server::{ActivityTask, CallError, ParcelItem};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// An attempt that has news sends a heartbeat this often.
const INTERVAL: Duration = Duration::from_secs(1);
/// An attempt with no news sends fewer, since Temporal Cloud bills each. A worker only hears of a
/// stop in the reply to one, so the pause has this limit.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A run may miss a heartbeat, so each repeats the log's text from this many before it.
const OVERLAP: usize = 3;
const MAX_LOG: u64 = 32 << 10;

/// Collects the events and the progress of an attempt on a worker, and sends its heartbeats.
#[derive(Default)]
pub struct Heartbeat {
    pub progress: RefCell<Progress>,
    pub events: RefCell<Vec<Event>>,
    /// The step's own log, once it has a folder.
    pub log: RefCell<Option<(RunFolder, String)>>,
    /// The log's sizes at the last few heartbeats.
    sizes: RefCell<VecDeque<u64>>,
    /// A notification here sends the next heartbeat at once.
    pub urgent: Notify,
    /// This is notified once the server has a heartbeat with `has_begun`.
    begun: Notify,
}

/// All that a heartbeat tells, in a form that is cheap to compare.
#[derive(PartialEq)]
struct News {
    progress: serde_json::Value,
    log_size: Option<u64>,
}

impl Sink for Heartbeat {
    fn record(&self, event: Event) -> Result<()> {
        match &event {
            // The worker's worktree means nothing to the run.
            Event::Placed { .. } => return Ok(()),
            Event::Replied { usage, .. } => {
                let spent = &mut self.progress.borrow_mut().usage;
                *spent = spent.plus(*usage);
            }
            _ => {}
        }
        self.events.borrow_mut().push(event);
        Ok(())
    }

    fn activity(&self, activity: Option<&str>) {
        self.progress.borrow_mut().activity = activity.map(Into::into);
    }
}

impl Heartbeat {
    /// Returns once the run can know that losing this attempt may cost money.
    pub async fn begin(&self) {
        self.progress.borrow_mut().has_begun = true;
        self.urgent.notify_one();
        self.begun.notified().await;
    }

    /// Sends heartbeats until the attempt is no longer this worker's, and then cancels the attempt.
    pub async fn beat(&self, worker: &Worker, task: &ActivityTask, cancel: &Cancel) {
        // The attempt must have stopped by the time that the run gives the work to another worker.
        let limit = task.heartbeat_timeout.mul_f64(0.75);
        let longest_pause = LONGEST_PAUSE.min(task.heartbeat_timeout / 6);
        let mut heard = Instant::now();
        let (mut told, mut changed) = (self.news(), Instant::now());
        loop {
            let sent = Instant::now();
            let news = self.news();
            if news != told {
                (told, changed) = (news, sent);
            }
            let has_begun = self.progress.borrow().has_begun;
            let Ok(details) = self.details() else { break };
            let call = worker.server.heartbeat(task, details);
            match tokio::time::timeout(limit.saturating_sub(heard.elapsed()), call).await {
                Ok(Ok(is_to_stop)) => {
                    heard = sent;
                    if is_to_stop {
                        cancel.cancel();
                    }
                    if has_begun {
                        self.begun.notify_one();
                    }
                }
                Ok(Err(CallError::Unreachable(_))) if heard.elapsed() < limit => {}
                _ => break,
            }
            // The pause grows with the quiet. A heartbeat that has failed is soon sent again.
            let pause = if heard == sent {
                (changed.elapsed() / 2).min(longest_pause)
            } else {
                Duration::ZERO
            };
            self.wait_for_news(&told, pause).await;
        }
        cancel.cancel();
    }

    /// Waits for one interval, and then until the news differ from `told` or `pause` is over.
    async fn wait_for_news(&self, told: &News, pause: Duration) {
        let start = Instant::now();
        loop {
            let urgent = tokio::time::timeout(INTERVAL, self.urgent.notified());
            if urgent.await.is_ok() || start.elapsed() >= pause || self.news() != *told {
                return;
            }
        }
    }

    fn news(&self) -> News {
        let progress = Progress {
            log: String::new(),
            log_offset: 0,
            ..self.progress.borrow().clone()
        };
        let log = self.log.borrow();
        News {
            progress: serde_json::to_value(progress).unwrap_or_default(),
            log_size: log.as_ref().map(|(folder, name)| folder.size(name)),
        }
    }

    fn details(&self) -> Result<ParcelItem> {
        let mut progress = self.progress.borrow_mut();
        if let Some((folder, name)) = &*self.log.borrow() {
            let size = folder.size(name);
            let mut sizes = self.sizes.borrow_mut();
            let known = if sizes.len() < OVERLAP {
                0
            } else {
                sizes.pop_front().unwrap_or(0)
            };
            sizes.push_back(size);
            progress.log_offset = known.max(size.saturating_sub(MAX_LOG));
            let tail = folder
                .piece(name, progress.log_offset, MAX_LOG)
                .unwrap_or_default();
            // Each byte that is no text stays one byte, so that offsets hold.
            let chunks = tail.utf8_chunks();
            progress.log = chunks
                .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
                .collect();
        }
        ParcelItem::json(PROGRESS, &*progress)
    }
}
