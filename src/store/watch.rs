//! Sleeps until something happens to a live run.

use super::Run;
use super::control::{self, Instruction};
use crate::model::JOURNAL;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

/// How often to look at a journal that the system cannot watch.
const POLL: Duration = Duration::from_millis(100);
/// A suspended run gives no reply at all.
const REPLY_WAIT: Duration = Duration::from_secs(5);

pub struct RunWatch {
    run: Run,
    wake: Sender<()>,
    woken: Receiver<()>,
    journal: Option<RecommendedWatcher>,
    /// This thread waits for the run's lock, since a process that is killed writes no event.
    owner: Option<JoinHandle<()>>,
}

impl RunWatch {
    /// Whatever happens after this call ends the next sleep.
    pub fn new(run: &Run) -> Self {
        let (wake, woken) = mpsc::channel();
        let sender = wake.clone();
        let hear = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                _ = sender.send(());
            }
        };
        // On macOS, a write is reported only once its file is closed.
        let journal = cfg!(target_os = "linux").then(|| {
            let mut watcher = notify::recommended_watcher(hear).ok()?;
            let path = run.path(JOURNAL);
            watcher.watch(&path, RecursiveMode::NonRecursive).ok()?;
            Some(watcher)
        });
        Self {
            run: run.clone(),
            wake,
            woken,
            journal: journal.flatten(),
            owner: None,
        }
    }

    /// Returns once the run has recorded whatever follows at once from its latest event.
    pub fn catch_up(&self) {
        let (run, (reply, replied)) = (self.run.clone(), mpsc::channel());
        std::thread::spawn(move || _ = reply.send(control::send(&run, &Instruction::Ping)));
        _ = replied.recv_timeout(REPLY_WAIT);
    }

    /// Returns when the journal may have grown, the run has lost its owner, or `limit` has passed.
    pub fn sleep(&mut self, limit: Duration) {
        if self.owner.is_none() {
            let (run, wake) = (self.run.clone(), self.wake.clone());
            self.owner = Some(std::thread::spawn(move || {
                // A resume may take the lock before the sleeper has looked, so this goes on.
                loop {
                    run.wait_until_ownerless();
                    if wake.send(()).is_err() {
                        return;
                    }
                    std::thread::sleep(POLL);
                }
            }));
        }
        let limit = match self.journal {
            Some(_) => limit,
            None => limit.min(POLL),
        };
        _ = self.woken.recv_timeout(limit);
        self.woken.try_iter().for_each(drop);
    }
}
