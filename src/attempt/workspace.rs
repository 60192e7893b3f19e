//! The workspace that an attempt has entered, and how commands run there.

use super::log::{execute, shell_job};
use super::trees::TrackedTree;
use super::{Attempt, Log};
use crate::model::Command;
use crate::process::{Exit, Job, Launcher};
use crate::template::{Renderer, Templates, context_value};
use crate::workspace::worktree::{Provisions, retarget};
use anyhow::{Context, Result, ensure};
use minijinja::Value;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

/// The workspace that an attempt has entered, as its commands and its templates see it.
pub struct Workspace {
    pub runner: CommandRunner,
    /// The tree in which the step's changes are measured. It is `None` if they are not measured.
    pub tracked: Option<Rc<TrackedTree>>,
    /// The step's `dir` key: the subfolder in which it starts.
    dir: Option<String>,
    pub templates: Rc<Templates>,
    pub context: Value,
}

impl Workspace {
    pub fn enter(
        attempt: &Attempt,
        root: PathBuf,
        tracked: Option<Rc<TrackedTree>>,
    ) -> Result<Self> {
        let request = attempt.request;
        let templates = attempt.host.templates(&request.templates);
        let context = match &request.context {
            Some(context) => context_value(context, attempt.places(), Some(&root)),
            None => Value::default(),
        };

        let renderer = Renderer {
            templates: &templates,
            context: &context,
        };
        let mut env = attempt.flow_env(&root)?;
        for (name, value) in &request.env {
            env.push((name.clone(), renderer.setting(value)?));
        }

        let own_worktree = tracked
            .clone()
            .filter(|tracked| tracked.kind().is_own_worktree());
        let worktree =
            own_worktree.or_else(|| attempt.workspaces().worktree_around(&request.workspace));
        let provisions = worktree.as_ref().and_then(|tracked| tracked.provisions());
        let launcher = attempt.launcher_in(&root, provisions)?;
        Ok(Self {
            runner: CommandRunner {
                root,
                launcher,
                worktree,
                env,
                timeout: request.timeout,
            },
            tracked,
            dir: attempt.terms().dir.clone(),
            templates,
            context,
        })
    }

    pub fn renderer(&self) -> Renderer<'_> {
        Renderer {
            templates: &self.templates,
            context: &self.context,
        }
    }

    /// The folder in which the step's agent, its command and its own criteria start.
    pub fn start_dir(&self) -> PathBuf {
        let root = &self.runner.root;
        self.dir.as_ref().map_or(root.clone(), |dir| root.join(dir))
    }

    pub fn check_start_dir(&self) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        let start = self.start_dir();
        ensure!(
            start.is_dir(),
            "there is no folder {dir} to start in; mend the step's `dir`"
        );
        let root = self.runner.root.canonicalize()?;
        ensure!(
            start.canonicalize()?.starts_with(root),
            "{dir} is a link that leads out of the workspace; mend the step's `dir`"
        );
        Ok(())
    }

    /// Renders a command of the playbook into a job that starts in [`Self::start_dir`].
    pub fn job(&self, command: &Command, renderer: Renderer) -> Result<Job> {
        let Renderer { templates, context } = renderer;
        let env = self.runner.env.clone();
        match command {
            Command::Shell(script) => {
                let script = templates.script(script, context)?;
                let env = [env, script.env].concat();
                Ok(shell_job(&script.code, &self.start_dir(), env))
            }
            Command::Program(items) => {
                let mut words = Vec::new();
                for item in items {
                    words.extend(templates.arguments(item, context)?);
                }
                let mut words = words.into_iter();
                let program = words.next().context("the command is empty")?;
                Ok(Job {
                    program,
                    args: words.collect(),
                    dir: self.start_dir(),
                    env,
                })
            }
        }
    }
}

/// Runs an attempt's commands in one tree, with the right environment and time limit.
#[derive(Clone)]
pub struct CommandRunner {
    pub root: PathBuf,
    /// Starts programs with the environment of the tree at `root`.
    pub launcher: Launcher,
    /// The worktree at `root`: the step's own, that of a `playbook` step around it, or the run's
    /// tree. It is `None` in the checkout.
    pub worktree: Option<Rc<TrackedTree>>,
    /// flow's variables, followed by those of the step's `env`.
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

impl CommandRunner {
    /// The variables for a command in the tree at `root`, which then name that tree and not this one.
    pub fn env_in(&self, root: &Path) -> Vec<(String, String)> {
        let moved = |(name, value): &(String, String)| match name.starts_with("FLOW_") {
            true => (name.clone(), value.clone()),
            false => (name.clone(), retarget(value, &self.root, root)),
        };
        self.env.iter().map(moved).collect()
    }

    pub async fn run(&self, job: Job, log: &mut Log, answer: Option<&mut Log>) -> Result<Exit> {
        execute(&self.launcher, job, self.timeout, log, answer).await
    }

    /// The checkout's ignored files that the worktree did not get, and that no command has made
    /// since.
    pub fn missing_ignored_files(&self) -> Vec<String> {
        let lacks = self.provisions().map_or(&[][..], |given| &given.lacks);
        let is_missing = |path: &&String| !self.root.join(path).exists();
        lacks.iter().filter(is_missing).cloned().collect()
    }

    /// What the worktree was given besides tracked files. It is `None` in the checkout.
    pub fn provisions(&self) -> Option<&Provisions> {
        self.worktree.as_ref()?.provisions()
    }
}
