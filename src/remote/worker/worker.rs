use super::folders::WorkerFolders;
use crate::process::Pool;
use crate::remote::WorkerOptions;
use crate::remote::server::Server;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore, watch};

/// What a worker's attempts share.
pub struct Worker {
    pub name: String,
    pub options: WorkerOptions,
    pub server: Server,
    pub folders: WorkerFolders,
    pub supervisors: Rc<Pool>,
    pub slots: Semaphore,
    pub fetching: KeyedLocks,
    /// This is set when a second signal tells the worker to end its attempts at once.
    pub is_aborting: watch::Sender<bool>,
}

impl Worker {
    pub fn tell(&self, line: impl AsRef<str>) {
        (self.options.tell)(line.as_ref());
    }
}

/// A lock for each key.
#[derive(Default)]
pub struct KeyedLocks(RefCell<HashMap<String, Arc<Mutex<()>>>>);

impl KeyedLocks {
    pub async fn lock(&self, key: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.borrow_mut();
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            locks.entry(key.into()).or_default().clone()
        };
        lock.lock_owned().await
    }
}
