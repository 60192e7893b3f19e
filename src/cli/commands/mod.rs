//! A file for each command, with its arguments and a `run` that gives the exit status.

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
mod status;
mod stop;
mod tell;
mod test;
mod ui;
mod undo;
mod update;
mod worker;

pub use completions::answer_the_shell;

use crate::config::Project;
use anyhow::Result;
use clap::Subcommand;

macro_rules! commands {
    ($($(#[doc = $about:literal])+ $variant:ident($module:ident),)+) => {
        #[derive(Subcommand)]
        pub enum Command {
            $($(#[doc = $about])+ $variant($module::Args),)+
        }

        impl Command {
            pub fn run(self, project: &Project) -> Result<u8> {
                match self {
                    $(Self::$variant(args) => $module::run(args, project),)+
                }
            }
        }
    };
}

commands! {
    /// Run a playbook on a task
    Run(run),
    /// Go on with a paused, failed, stopped or interrupted run
    Resume(resume),
    /// Push a run's branch, and open a draft pull request
    Pr(pr),
    /// Find the mistakes in playbooks, and run nothing
    Check(check),
    /// Say which playbook a task would get
    Detect(detect),
    /// List the playbooks, and where each comes from
    List(list),
    /// Show what a playbook would do
    Show(show),
    /// List the project's runs, or all on this machine
    Runs(runs),
    /// Show where a run stands
    Status(status),
    /// Show what a run's steps have printed
    Logs(logs),
    /// Show what a run has changed
    Diff(diff),
    /// Show a run's report
    Report(report),
    /// Watch and steer the project's runs in the browser
    Ui(ui),
    /// Answer a run's question
    Answer(answer),
    /// Stop a run
    Stop(stop),
    /// Send a message to an agent
    Tell(tell),
    /// Take a run's changes out of the tree
    Undo(undo),
    /// Remove ended runs and what they left
    Clean(clean),
    /// Carry out the attempts of runs on other machines
    Worker(worker),
    /// Write the project's configuration: its checks and its neighbours
    Init(init),
    /// Say what is installed, usable and missing
    Doctor(doctor),
    /// Start a playbook, with a rehearsal
    New(new),
    /// Save a finished run as a rehearsal
    Save(save),
    /// Add a pack of playbooks from a git repo
    Add(add),
    /// Move packs to the latest commit of their ref
    Update(update),
    /// Remove a pack
    Remove(remove),
    /// Play rehearsals, and compare how they end
    Test(test),
    /// Measure playbooks on cases from the repo's history
    Eval(eval),
    /// Print the JSON Schema of playbooks, for editors
    Schema(schema),
    /// Print a script that completes flow's commands in a shell
    Completions(completions),
}
