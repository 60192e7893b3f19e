//! "The checks pass" is true of the delivered files, and an agent is blamed only for what it did.

mod base;
mod counts;
mod leaks;
mod promise;
mod reruns;

use crate::support::{Outcome, Sandbox};

/// Where a step works.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Checkout,
    Worktree,
    Branch,
}

pub const PLACES: [Place; 3] = [Place::Checkout, Place::Worktree, Place::Branch];

impl Place {
    /// The playbook `job`, whose step `work` is accepted on `checks`. `more` follows that step's keys.
    pub fn job(self, more: &str) -> String {
        let edit = if self == Self::Worktree {
            "edit = '**'"
        } else {
            ""
        };
        format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\naccept = {{ checks = true }}\n{edit}\n{more}"
        )
    }

    #[track_caller]
    pub fn run(self, sandbox: &Sandbox) -> Outcome {
        match self {
            Self::Branch => sandbox.run(&["run", "job", "--branch-name", "work"]),
            _ => sandbox.run(&["run", "job"]),
        }
    }

    /// A project whose one check is `check`, and which counts that check's runs in `../runs`.
    fn project(self, more: &str, agent: &str, check: &str) -> Sandbox {
        Sandbox::new()
            .agent(agent)
            .job(&self.job(more))
            .config("project.checks = 'sh -e check.sh'")
            .file("check.sh", format!("echo >> $SANDBOX/runs\n{check}\n"))
            .file("../runs", "")
    }
}

/// How often the check has run since this was last asked.
fn take_runs(sandbox: &Sandbox) -> usize {
    let runs = sandbox.read("../runs").len();
    sandbox.write("../runs", "");
    runs
}
