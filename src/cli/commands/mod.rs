//! Each command has a file here, with its arguments and a `run` that gives the exit status.

mod add;
mod answer;
mod check;
mod clean;
mod completions;
mod detect;
mod diff;
mod doctor;
mod eval;
mod init;
mod list;
mod logs;
mod man;
mod manual;
mod new;
mod pr;
mod remove;
mod report;
mod resume;
mod run;
mod runs;
mod save;
mod schema;
mod show;
mod skill;
mod status;
mod stop;
mod tell;
mod test;
mod trust;
mod ui;
mod undo;
mod update;
mod wait;
mod watch;
mod worker;

pub use completions::answer_the_shell;

use crate::config::Project;
use anyhow::Result;
use clap::Subcommand;

/// Declares each command inside its group, so that the help cannot leave one out.
macro_rules! commands {
    ($($heading:literal { $($(#[doc = $about:literal])+ $variant:ident($module:ident),)+ })+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($($(#[doc = $about])+ #[command(name = stringify!($module))] $variant($module::Args),)+)+
        }

        /// Each group's heading, and the names of its commands.
        pub const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),+])),+];

        impl Command {
            pub fn run(self, project: &Project) -> Result<u8> {
                match self {
                    $($(Self::$variant(args) => $module::run(args, project),)+)+
                }
            }
        }
    };
}

commands! {
    "Run and steer a run" {
        /// Run a playbook on a task
        Run(run),
        /// Wait until a run asks a question or ends
        Wait(wait),
        /// Answer a run's question
        Answer(answer),
        /// Go on with a paused, failed, stopped or interrupted run
        Resume(resume),
        /// Send a message to an agent
        Tell(tell),
        /// Stop a run
        Stop(stop),
        /// Push a run's branch, and open a draft pull request
        Pr(pr),
        /// Take labelled issues to mergeable pull requests
        Watch(watch),
        /// Take a run's changes out of the tree
        Undo(undo),
        /// Remove ended runs and what they left
        Clean(clean),
    }
    "Look at runs" {
        /// Show where a run stands
        Status(status),
        /// List the project's runs, or all on this machine
        Runs(runs),
        /// Show what a run's steps have printed
        Logs(logs),
        /// Show what a run has changed
        Diff(diff),
        /// Show a run's report
        Report(report),
        /// Watch and steer the project's runs in the browser
        Ui(ui),
    }
    "Choose and write playbooks" {
        /// List the playbooks, and where each comes from
        List(list),
        /// Show what a playbook would do
        Show(show),
        /// Say which playbook a task would get
        Detect(detect),
        /// Create a playbook, with a rehearsal to test it
        New(new),
        /// Find the mistakes in playbooks, and run nothing
        Check(check),
        /// Test playbooks with rehearsals: runs with scripted agents
        Test(test),
        /// Save a finished run as a rehearsal
        Save(save),
        /// Measure playbooks on cases from the repo's history
        Eval(eval),
    }
    "Share playbooks as packs" {
        /// Add a pack of playbooks from a git repo
        Add(add),
        /// Move packs to the latest commit of their branch or tag
        Update(update),
        /// Remove a pack
        Remove(remove),
    }
    "Set up" {
        /// Write the project's configuration: its checks and related repos
        Init(init),
        /// Say what is installed, usable and missing
        Doctor(doctor),
        /// Agree to what the project asks for beyond the sandbox
        Trust(trust),
        /// Install the skill that starts runs from an agent's chat
        Skill(skill),
        /// Do work for runs that were started on other machines
        Worker(worker),
        /// Print a script that completes flow's commands in a shell
        Completions(completions),
        /// Print a page of the manual
        Manual(manual),
        /// Print the man page
        Man(man),
        /// Print the JSON Schema of playbooks, for editors
        Schema(schema),
    }
}
