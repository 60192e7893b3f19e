//! Runs the install, the checks and flow itself in a throwaway repo.

use super::EvalPaths;
use crate::attempt::{OpenSandbox, shell_job};
use crate::git::REPO_VARIABLES;
use crate::model::Sandbox;
use crate::process::{Environment, Exit, Job, Launcher, Limits, Next, Pool};
use crate::text::{excerpt, shell_word};
use crate::workspace::Ports;
use anyhow::{Context, Result, ensure};
use std::env;
use std::fmt;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// At least this much of the end of each program's output is kept.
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
pub fn supervised<T>(
    paths: &EvalPaths,
    work: impl AsyncFnOnce(&Launcher) -> Result<T>,
) -> Result<T> {
    crate::run::block_on(async {
        let (launcher, cancel) = Launcher::new(Rc::new(Pool::new(paths.owner())));
        let launcher = launcher.with(environment_apart_from(&paths.checkout));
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
pub async fn run_logged(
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
    let limits = Limits::timeout(timeout);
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
pub struct FailedCommand {
    command: String,
    exit: Exit,
}

impl FailedCommand {
    pub fn is_timeout(&self) -> bool {
        matches!(self.exit, Exit::TimedOut { .. })
    }
}

impl fmt::Display for FailedCommand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{}` {}", excerpt(&self.command, 100), self.exit)
    }
}

/// Runs shell commands in a throwaway repo, inside the sandbox if there is one.
pub struct RepoShell {
    pub root: PathBuf,
    launcher: Launcher,
    /// The time limit of each command.
    timeout: Duration,
    open_sandbox: Option<OpenSandbox>,
    ports: Ports,
}

impl RepoShell {
    pub fn new(
        launcher: &Launcher,
        root: &Path,
        sandbox: Option<&Sandbox>,
        timeout: Duration,
    ) -> Result<Self> {
        let open_sandbox = sandbox.map(|sandbox| OpenSandbox::outside_a_run(sandbox, root));
        Ok(Self {
            root: root.into(),
            launcher: launcher.clone(),
            timeout,
            open_sandbox: open_sandbox.transpose()?,
            ports: Ports::take(root, None)?,
        })
    }

    /// Runs the commands in order, and gives the first that fails.
    pub async fn run(&self, commands: &[String], log: &Path) -> Result<Option<FailedCommand>> {
        for command in commands {
            let launcher = match &self.open_sandbox {
                Some(open_sandbox) => self
                    .launcher
                    .wrapped(Rc::new(open_sandbox.confinement_for(&self.root, None)?)),
                None => self.launcher.clone(),
            };
            let job = shell_job(command, &self.root, vec![self.ports.variable()]);
            let exit = run_logged(&launcher, command, job, "", Some(self.timeout), log).await?;
            if exit != Exit::Code(0) {
                let command = command.clone();
                return Ok(Some(FailedCommand { command, exit }));
            }
        }
        Ok(None)
    }

    /// Whether commands can read the checkout. Even the sandbox shows a checkout that lies in
    /// `/opt`, or in a folder that `read` names.
    pub async fn can_read(&self, checkout: &Path, log: &Path) -> Result<bool> {
        if self.open_sandbox.is_none() {
            return Ok(true);
        }
        let git = shell_word(&checkout.join(".git").to_string_lossy());
        let is_hidden = [format!("test ! -e {git}")];
        Ok(self.run(&is_hidden, log).await?.is_some())
    }
}

const REMOVED_VARIABLES: [&str; 8] = [
    "VIRTUAL_ENV",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "PWD",
    "OLDPWD",
    "INIT_CWD",
];

/// The environment for a throwaway repo, without the variables and search paths that would lead it
/// to the checkout's code or builds.
fn environment_apart_from(checkout: &Path) -> Environment {
    let removed = REMOVED_VARIABLES.iter().chain(&REPO_VARIABLES);
    let mut environment = Environment {
        // Poetry would otherwise leave a virtualenv in its cache for each trial.
        set: vec![("POETRY_VIRTUALENVS_IN_PROJECT".into(), "true".into())],
        unset: removed.map(|&name| name.into()).collect(),
    };
    let venv = env::var_os("VIRTUAL_ENV").filter(|venv| !venv.is_empty());
    let leads_back = |path: &PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| path.is_absolute() && real.starts_with(checkout))
            || venv.as_ref().is_some_and(|venv| path.starts_with(venv))
    };
    for (name, value) in env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.ends_with("PATH")) else {
            continue;
        };
        if !env::split_paths(&value).any(|path| leads_back(&path)) {
            continue;
        }
        let others = env::split_paths(&value).filter(|path| !leads_back(path));
        match env::join_paths(others).ok().filter(|list| !list.is_empty()) {
            Some(list) => environment
                .set
                .push((name.into(), list.to_string_lossy().into())),
            None => environment.unset.push(name.into()),
        }
    }
    environment
}
