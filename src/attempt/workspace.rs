use super::attempt::Attempt;
use super::lease::Lease;
use super::process::shell_job;
use super::shell::Shell;
use crate::model::Command;
use crate::process::Job;
use crate::template::{Renderer, Templates, context_value};
use anyhow::{Context, Result, ensure};
use minijinja::Value;
use std::path::PathBuf;
use std::rc::Rc;

/// The workspace that an attempt has entered, as its commands and its templates see it.
pub struct Workspace {
    pub shell: Shell,
    /// `None` if the step's changes are not measured.
    pub lease: Option<Rc<Lease>>,
    /// The step's `dir`.
    dir: Option<String>,
    pub templates: Rc<Templates>,
    pub context: Value,
}

impl Workspace {
    pub fn enter(attempt: &Attempt, root: PathBuf, lease: Option<Rc<Lease>>) -> Result<Self> {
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
        let mut env = attempt.flow_env();
        for (name, value) in &request.env {
            env.push((name.clone(), renderer.setting(value)?));
        }

        let own_worktree = lease.clone().filter(|lease| lease.is_worktree());
        let worktree =
            own_worktree.or_else(|| attempt.workspaces().worktree_around(&request.workspace));
        let provisions = worktree.as_ref().and_then(|lease| lease.provisions());
        let launcher = attempt.launcher_in(&root, provisions)?;
        Ok(Self {
            shell: Shell {
                root,
                launcher,
                worktree,
                env,
                timeout: request.timeout,
            },
            lease,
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

    /// Where its agent, its command and its own criteria start.
    pub fn start_dir(&self) -> PathBuf {
        let root = &self.shell.root;
        self.dir
            .as_ref()
            .map_or_else(|| root.clone(), |dir| root.join(dir))
    }

    pub fn check_start_dir(&self) -> Result<()> {
        let Some(dir) = &self.dir else { return Ok(()) };
        let start = self.start_dir();
        ensure!(
            start.is_dir(),
            "there is no folder {dir} to start in; mend the step's `dir`"
        );
        ensure!(
            start
                .canonicalize()?
                .starts_with(self.shell.root.canonicalize()?),
            "{dir} is a link that leads out of the workspace; mend the step's `dir`"
        );
        Ok(())
    }

    pub fn job(&self, command: &Command, renderer: Renderer) -> Result<Job> {
        let Renderer { templates, context } = renderer;
        let env = self.shell.env.clone();
        match command {
            Command::Shell(script) => {
                let script = templates.script(script, context)?;
                Ok(shell_job(
                    &script.code,
                    &self.start_dir(),
                    [env, script.env].concat(),
                ))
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
