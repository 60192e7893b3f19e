//! Lets a check run while no other check on the machine does. Two may want the same port, say.
//!
//! Every check holds a lock file, which only one that must be alone holds exclusively. A second
//! lock file, the door, keeps new checks waiting meanwhile, and names the last one that has started.

use crate::model::state_folder;
use crate::process::Launcher;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

/// A check has this variable, so that a run of flow inside it does not wait for that very check.
pub const IN_CHECK: &str = "FLOW_IN_CHECK";

/// After this wait a check goes ahead, since the one that it waits for may be stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Any,
    None,
}

/// One check's turn, which lasts until this is dropped.
pub struct Turn {
    _running: File,
    door: File,
    ticket: [u8; 8],
    began_alone: bool,
}

impl Turn {
    /// Gives `None` if turns cannot be had. The check then simply runs.
    pub async fn take(launcher: &Launcher, company: Company) -> Option<Self> {
        if std::env::var_os(IN_CHECK).is_some() {
            return None;
        }
        let folder = state_folder().ok()?.join("checks");
        fs::create_dir_all(&folder).ok()?;
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false);
        let door = options.open(folder.join("door")).ok()?;
        let running = options.open(folder.join("running")).ok()?;

        let deadline = Instant::now() + LONGEST_WAIT;
        wait_for(launcher, deadline, || door.try_lock()).await?;
        let began_alone = running.try_lock().is_ok();
        let lock = || match company {
            Company::Any => running.try_lock_shared(),
            Company::None => running.try_lock(),
        };
        wait_for(launcher, deadline, lock).await?;
        let ticket = getrandom::u64().ok()?.to_le_bytes();
        door.write_all_at(&ticket, 0).ok()?;
        door.unlock().ok()?;
        Some(Self {
            _running: running,
            door,
            ticket,
            began_alone: began_alone || company == Company::None,
        })
    }

    /// Whether another check has been running at any time during this turn.
    pub fn had_company(&self) -> bool {
        let mut last = [0; 8];
        !self.began_alone || self.door.read_exact_at(&mut last, 0).is_ok() && last != self.ticket
    }
}

async fn wait_for(
    launcher: &Launcher,
    deadline: Instant,
    lock: impl Fn() -> Result<(), TryLockError>,
) -> Option<()> {
    loop {
        match lock() {
            Err(TryLockError::WouldBlock)
                if Instant::now() < deadline && !launcher.is_cancelled() =>
            {
                tokio::time::sleep(PAUSE).await;
            }
            locked => return locked.ok(),
        }
    }
}
