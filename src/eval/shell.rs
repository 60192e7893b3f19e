//! Runs the install, the checks and flow itself in a throwaway repo.

use super::{Places, environment};
use crate::attempt::{Enclosure, shell_job};
use crate::model::Sandbox;
use crate::process::{Exit, Job, Launcher, Limits, Next, Pool};
use crate::text::{excerpt, shell_word};
use anyhow::{Context, Result, ensure};
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// Of each program's output, at least this much of the end is kept.
const KEPT_BYTES: usize = 1 << 20;

/// The error of work that Ctrl-C has cut short.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Gives `work` a launcher whose jobs end at Ctrl-C, and with flow.
pub fn supervised<T>(places: &Places, work: impl AsyncFnOnce(&Launcher) -> Result<T>) -> Result<T> {
    crate::run::block_on(async {
        let (launcher, cancel) = Launcher::new(Rc::new(Pool::new(places.owner())));
        let launcher = launcher.with(environment::apart_from(&places.checkout));
        let mut interrupts = signal(SignalKind::interrupt())?;
        let listen = async {
            interrupts.recv().await;
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            outcome = work(&launcher) => outcome,
            never = listen => never,
        }
    })
}

/// Runs a job to its end, and appends what it has printed to `log`, with its `name` and
/// how it ended.
pub async fn logged(
    launcher: &Launcher,
    name: &str,
    job: Job,
    input: &str,
    timeout: Option<Duration>,
    log: &Path,
) -> Result<Exit> {
    let mut output = Vec::new();
    let keep = |_, bytes: &[u8]| {
        output.extend(bytes);
        if output.len() > 2 * KEPT_BYTES {
            output.drain(..output.len() - KEPT_BYTES);
        }
        Ok(Next::More)
    };
    let limits = Limits {
        timeout,
        silence: None,
    };
    let exit = launcher.run(job, input.as_bytes(), limits, keep).await?;
    let write = || {
        fs::create_dir_all(log.parent().unwrap_or(log))?;
        let mut file = File::options().append(true).create(true).open(log)?;
        file.write_all(&output)?;
        writeln!(file, "--- `{name}` {exit}")
    };
    write().with_context(|| format!("cannot write {}", log.display()))?;
    ensure!(!launcher.is_cancelled(), Interrupted);
    Ok(exit)
}

/// A command that did not exit 0.
pub struct Miss {
    command: String,
    exit: Exit,
}

impl Miss {
    pub fn is_timeout(&self) -> bool {
        matches!(self.exit, Exit::TimedOut { .. })
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` {}", excerpt(&self.command, 100), self.exit)
    }
}

pub struct Shell {
    pub root: PathBuf,
    launcher: Launcher,
    /// For each command.
    timeout: Duration,
    enclosure: Option<Enclosure>,
}

impl Shell {
    pub fn new(
        launcher: &Launcher,
        root: &Path,
        sandbox: Option<&Sandbox>,
        timeout: Duration,
    ) -> Result<Self> {
        let enclosure = sandbox.map(|sandbox| Enclosure::outside_a_run(sandbox, root));
        Ok(Self {
            root: root.into(),
            launcher: launcher.clone(),
            timeout,
            enclosure: enclosure.transpose()?,
        })
    }

    /// Stops at the first that misses.
    pub async fn run(&self, commands: &[String], log: &Path) -> Result<Option<Miss>> {
        for command in commands {
            let launcher = match &self.enclosure {
                Some(enclosure) => self
                    .launcher
                    .wrapped(Rc::new(enclosure.around(&self.root, None)?)),
                None => self.launcher.clone(),
            };
            let job = shell_job(command, &self.root, Vec::new());
            let exit = logged(&launcher, command, job, "", Some(self.timeout), log).await?;
            if exit != Exit::Code(0) {
                let command = command.clone();
                return Ok(Some(Miss { command, exit }));
            }
        }
        Ok(None)
    }

    /// The sandbox too shows a checkout that lies in `/opt`, or in a folder that `read` names.
    pub async fn can_read(&self, checkout: &Path, log: &Path) -> Result<bool> {
        if self.enclosure.is_none() {
            return Ok(true);
        }
        let git = shell_word(&checkout.join(".git").to_string_lossy());
        Ok(self
            .run(&[format!("test ! -e {git}")], log)
            .await?
            .is_some())
    }
}
