//! The process that keeps one copy of a login in step with the user's file. It is a process of its
//! own so that it can still save a new token after flow has been killed.

use super::copy::{self, LentGrants, LoginCopy};
use super::locks::{HeldFolder, LockFile, RefreshLock};
use crate::model::Login;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

/// This argument makes flow a keeper. The `Login` as JSON and the copy's path follow it.
pub const ARGUMENT: &str = "--keep-login";

/// The orders that flow sends, each while the agent program is not running.
pub(super) const RENEW: u8 = b'r';
pub(super) const END: u8 = b'e';

const PAUSE: Duration = Duration::from_millis(50);
/// A program refreshes as it starts. One that does not must not hold up the others for long.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// This is longer than a supervisor lets a program live once flow has gone.
const LAST_WATCH: Duration = Duration::from_secs(4);

/// What has become of a copy whose access token was refused.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Renewal {
    /// The copy now has a newer access token, or the refresh token with which to fetch one.
    Renewed,
    /// The program already had all that the user's login holds.
    Unchanged,
}

/// The keeper sends a reply as a line of JSON when it has begun, and another for each order.
pub(super) type KeeperReply = Result<Renewal, String>;

pub fn serve(mut arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let given = arguments.next().zip(arguments.next());
    let (login, copy) = given.context("a login and its copy must follow")?;
    let login: Login = serde_json::from_slice(login.as_encoded_bytes())?;
    // The keeper outlives these signals, and ends by itself soon after flow does.
    rustix::process::setsid()?;
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let flow = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    flow.set_read_timeout(Some(PAUSE))?;
    let kept = Keeper::begin(login, copy.into()).and_then(|keeper| keeper.obey(&flow));
    answer(&flow, kept.map(|()| Renewal::Unchanged));
    Ok(())
}

fn answer(mut flow: &UnixStream, outcome: io::Result<Renewal>) {
    let answer: KeeperReply = outcome.map_err(|error| error.to_string());
    // If flow is gone, the next read says so.
    _ = writeln!(flow, "{}", serde_json::json!(answer));
}

struct Keeper {
    login: Login,
    copy: LoginCopy,
    copy_path: PathBuf,
    lent: LentGrants,
    /// The user's login as it was when the copy was last written.
    copied: Json,
    /// The single-use tokens of the user's login when the program last started.
    started_with: Vec<(String, String)>,
    started_with_lock: bool,
    /// The refresh lock while this keeper holds it, and the time at which it was taken.
    lock: Option<(RefreshLock, Instant)>,
}

impl Keeper {
    fn begin(login: Login, copy_path: PathBuf) -> io::Result<Self> {
        let mut keeper = Self {
            copy: LoginCopy::open(&copy_path)?,
            login,
            copy_path,
            lent: LentGrants::default(),
            copied: Json::Null,
            started_with: Vec::new(),
            started_with_lock: false,
            lock: None,
        };
        if LockFile::has_record(&keeper.login) {
            keeper.take_lock_file()?;
        }
        keeper.copy.remove()?;
        keeper.prepare_start(None)?;
        Ok(keeper)
    }

    fn obey(mut self, mut flow: &UnixStream) -> io::Result<()> {
        answer(flow, Ok(Renewal::Renewed));
        let mut is_waiting = false;
        loop {
            let mut order = [0];
            match flow.read(&mut order).map_err(|error| error.kind()) {
                Ok(1) if order == [RENEW] => is_waiting = true,
                Ok(1) => break,
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => {
                    self.watch_last_moments();
                    break;
                }
            }
            if !is_waiting {
                // What fails here is tried again, and reported at the end.
                _ = self.keep_in_step();
            } else if let Some(renewal) = self.renew().transpose() {
                is_waiting = false;
                answer(flow, renewal);
            }
        }
        // If this fails, the copy and the lock's record stay for the next keeper.
        self.take_back()?;
        self.release_lock()?;
        self.copy.remove()
    }

    /// A program that is being stopped may still finish a refresh.
    fn watch_last_moments(&mut self) {
        let since = Instant::now();
        while self.lock.is_some() && since.elapsed() < LAST_WATCH {
            _ = self.keep_in_step();
            thread::sleep(PAUSE);
        }
    }

    fn keep_in_step(&mut self) -> io::Result<()> {
        self.lock.iter().for_each(|(lock, _)| lock.touch());
        self.take_back()?;
        let is_overdue =
            (self.lock.as_ref()).is_some_and(|(_, began)| began.elapsed() > LONGEST_HOLD);
        let Some(users) = self.users().or(is_overdue.then(|| self.copied.clone())) else {
            return Ok(());
        };
        let must_write = match self.lock {
            Some(_) => is_overdue || copy::single_use(&self.login, &users) != self.started_with,
            None => users != self.copied,
        };
        if must_write {
            let copy = self.lent.lend(&self.login, &users, false);
            self.copy.write(copy.to_string().as_bytes())?;
            self.copied = users;
            self.release_lock()?;
        }
        Ok(())
    }

    /// Renews the copy for a restart. `None` means that another program holds the refresh lock.
    fn renew(&mut self) -> io::Result<Option<Renewal>> {
        self.take_back()?;
        self.release_lock()?;
        let mut lock = None;
        if self.is_unrefreshed() {
            if self.started_with_lock || self.started_with.is_empty() {
                return Ok(Some(Renewal::Unchanged));
            }
            if let Some(file) = self.take_lock_file()? {
                lock = RefreshLock::take(&self.login, file)?;
            }
            if lock.is_none() {
                return Ok(None);
            }
        }
        // Another program may have finished its refresh just before the locks were taken.
        self.prepare_start(lock.filter(|_| self.is_unrefreshed()))?;
        Ok(Some(Renewal::Renewed))
    }

    fn is_unrefreshed(&self) -> bool {
        copy::single_use(&self.login, &self.users().unwrap_or_default()) == self.started_with
    }

    fn prepare_start(&mut self, lock: Option<RefreshLock>) -> io::Result<()> {
        self.copied = self.users().unwrap_or_default();
        self.started_with = copy::single_use(&self.login, &self.copied);
        self.started_with_lock = lock.is_some();
        let copy = self.lent.lend(&self.login, &self.copied, lock.is_some());
        if let Some(lock) = lock {
            lock.file().write(&self.copy_path, &self.lent)?;
            self.lock = Some((lock, Instant::now()));
        }
        if copy.is_null() {
            return self.copy.remove();
        }
        self.copy.write(copy.to_string().as_bytes())
    }

    /// Locks the lock file, and saves the tokens of an earlier holder whose keeper has died.
    fn take_lock_file(&self) -> io::Result<Option<LockFile>> {
        let Some(file) = LockFile::lock(&self.login)? else {
            return Ok(None);
        };
        if let Some((path, lent)) = file.record() {
            self.save(&lent, copy::read_copy(&path))?;
        }
        file.clear()?;
        Ok(Some(file))
    }

    fn release_lock(&mut self) -> io::Result<()> {
        let lock = self.lock.take();
        lock.map_or(Ok(()), |(lock, _)| lock.file().clear())
    }

    fn take_back(&self) -> io::Result<()> {
        self.save(&self.lent, self.copy.read())
    }

    fn save(&self, lent: &LentGrants, copy: Option<Json>) -> io::Result<()> {
        let refreshed = || {
            let users = self.users()?;
            let mut refreshed = users.clone();
            lent.take_back(&self.login, &mut refreshed, copy.as_ref()?);
            (refreshed != users).then_some(refreshed)
        };
        if refreshed().is_none() {
            return Ok(());
        }
        let _held = self.wait_for_write_lock()?;
        let Some(refreshed) = refreshed() else {
            return Ok(());
        };
        let file = self.login.file.canonicalize()?;
        let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        draft.write_all(refreshed.to_string().as_bytes())?;
        draft.as_file().sync_data()?;
        draft.persist(file)?;
        Ok(())
    }

    fn wait_for_write_lock(&self) -> io::Result<Option<HeldFolder>> {
        let Some(lock) = &self.login.write_lock else {
            return Ok(None);
        };
        loop {
            match HeldFolder::take(lock)? {
                None => thread::sleep(PAUSE),
                held => return Ok(held),
            }
        }
    }

    /// Reads the user's login. `None` means a logout, or a file that is only half written.
    fn users(&self) -> Option<Json> {
        serde_json::from_slice(&fs::read(&self.login.file).ok()?).ok()
    }
}
