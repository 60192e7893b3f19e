//! Permits limit how many agents run on a machine. Each is a file lock, so a dead run holds none.

use crate::model::state_folder;
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::oneshot;

/// This is added to a permit's name when its holder lends it to the runs that it starts.
const LENT: char = '+';

/// The right to run one agent, which is held until this value is dropped.
pub struct AgentPermit {
    pub name: String,
    _lock: File,
}

pub struct AgentPermits {
    dir: PathBuf,
    count: usize,
    /// The name of the permit that is lent by the step which has started this run.
    borrowed: Option<String>,
    waiters: Arc<Mutex<Waiters>>,
}

/// A thread can only wait for one lock, and cannot be told to stop. So each taken permit gets a
/// thread, which passes the permit on if it is still wanted, and otherwise releases it.
#[derive(Default)]
struct Waiters {
    names: HashSet<String>,
    wanted_by: Option<oneshot::Sender<Result<AgentPermit>>>,
}

impl AgentPermits {
    /// `lender` names the permit that is held by the step which has started this run.
    pub fn new(count: usize, lender: Option<String>) -> Result<Self> {
        let dir = state_folder()?.join("agents");
        fs::create_dir_all(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
        let is_name = |name: &String| name.trim_end_matches(LENT).parse::<usize>().is_ok();
        Ok(Self {
            dir,
            count,
            borrowed: lender.filter(is_name).map(|name| format!("{name}{LENT}")),
            waiters: Arc::default(),
        })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let numbers = (1..=self.count).map(|number| number.to_string());
        self.borrowed.clone().into_iter().chain(numbers)
    }

    /// Takes a free permit, or gives `None` if all are taken.
    pub fn try_take(&self) -> Result<Option<AgentPermit>> {
        for name in self.names() {
            let path = self.dir.join(&name);
            let file = open(&path).with_context(|| cannot_lock(&path))?;
            match file.try_lock() {
                Ok(()) => return Ok(Some(AgentPermit { name, _lock: file })),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error).context(cannot_lock(&path)),
            }
        }
        Ok(None)
    }

    /// Waits for the first permit that comes free. If the wait is given up, none stays taken.
    pub async fn take(&self) -> Result<AgentPermit> {
        let (sender, receiver) = oneshot::channel();
        self.wait_for_each(sender)?;
        receiver.await?
    }

    fn wait_for_each(&self, sender: oneshot::Sender<Result<AgentPermit>>) -> Result<()> {
        let mut waiters = lock_waiters(&self.waiters);
        waiters.wanted_by = Some(sender);
        for name in self.names() {
            if waiters.names.insert(name.clone()) {
                let path = self.dir.join(&name);
                let shared = self.waiters.clone();
                std::thread::Builder::new()
                    .spawn(move || pass_on_when_free(&path, name, &shared))
                    .context("cannot wait for a place for an agent")?;
            }
        }
        Ok(())
    }
}

fn pass_on_when_free(path: &Path, name: String, waiters: &Mutex<Waiters>) {
    let locked = open(path).and_then(|file| file.lock().map(|()| file));
    let mut waiters = lock_waiters(waiters);
    waiters.names.remove(&name);
    let permit = locked.map(|file| AgentPermit { name, _lock: file });
    if let Some(sender) = waiters.wanted_by.take() {
        // If the wait has been given up, this frees the permit.
        _ = sender.send(permit.with_context(|| cannot_lock(path)));
    }
}

fn lock_waiters(waiters: &Mutex<Waiters>) -> MutexGuard<'_, Waiters> {
    waiters.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(path)
}

fn cannot_lock(path: &Path) -> String {
    format!("cannot lock {}", path.display())
}
