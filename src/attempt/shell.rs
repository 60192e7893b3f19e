use super::attempt::Attempt;
use super::lease::Lease;
use super::log::Log;
use super::process::{execute, shell_job};
use crate::process::{Exit, Job, Launcher};
use anyhow::Result;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

/// Where and how an attempt's commands run.
#[derive(Clone)]
pub struct Shell {
    pub root: PathBuf,
    /// Gives programs the environment of that tree.
    pub launcher: Launcher,
    /// The step's own, or that of a `playbook` step around it. `None` in the checkout.
    pub worktree: Option<Rc<Lease>>,
    /// The step's own, after flow's.
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

impl Shell {
    /// The same commands, in another worktree.
    pub fn moved_to(&self, attempt: &Attempt, worktree: Rc<Lease>) -> Result<Self> {
        let root = worktree.tree.dir.clone();
        Ok(Self {
            launcher: attempt.launcher_in(&root, worktree.provisions())?,
            root,
            worktree: Some(worktree),
            ..self.clone()
        })
    }

    pub async fn run(&self, job: Job, log: &mut Log, answer: Option<&mut Log>) -> Result<Exit> {
        execute(&self.launcher, job, self.timeout, log, answer).await
    }

    /// The project's checks start at the root, whatever the step's `dir`.
    pub fn check_job(&self, check: &str) -> Job {
        shell_job(check, &self.root, self.env.clone())
    }

    /// The checkout's ignored files that are not here, and that no command has made here since.
    pub fn lacks(&self) -> Vec<String> {
        let provisions = self.worktree.as_ref().and_then(|lease| lease.provisions());
        let lacks = provisions
            .into_iter()
            .flat_map(|provisions| &provisions.lacks);
        lacks
            .filter(|path| !self.root.join(path).exists())
            .cloned()
            .collect()
    }
}
