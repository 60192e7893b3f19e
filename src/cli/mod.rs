//! The command line: a file for each command. Arguments in, exit status out.

mod add;
mod answer;
mod check;
mod clean;
mod complete;
mod detect;
mod diff;
mod doctor;
mod init;
mod list;
mod logs;
mod new;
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

mod ask;
mod console;
mod flags;
mod notify;
mod offer;
mod opening;
mod packs;
pub mod pane;
mod rehearse;
mod session;
mod trial;

use crate::config::Project;
use crate::document::Rendered;
use crate::engine::{State, Step};
use crate::model::Problem;
use crate::process::{Mark, open_files, tree};
use crate::run::Failed;
use crate::store::{Run, Runs};
use crate::text::printable;
use crate::view;
use ::console::style;
use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use std::path::PathBuf;

pub const SUCCESS: u8 = 0;
const FAILED: u8 = 1;
/// Bad usage or a bad playbook: nothing ran.
const REFUSED: u8 = 2;
const PAUSED: u8 = 3;
const STOPPED: u8 = 4;
const INTERRUPTED: u8 = 130;

/// Runs teams of AI coding agents from TOML playbooks
#[derive(Parser)]
#[command(
    name = "flow",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
struct Cli {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

macro_rules! commands {
    ($($(#[doc = $about:literal])+ $variant:ident($module:ident),)+) => {
        #[derive(Subcommand)]
        enum Command {
            $($(#[doc = $about])+ $variant($module::Args),)+
        }

        impl Command {
            fn run(self, project: &Project) -> Result<u8> {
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
    /// Find the mistakes in playbooks, and run nothing
    Check(check),
    /// Say which playbook a task would get
    Detect(detect),
    /// List the playbooks, and where each comes from
    List(list),
    /// Show what a playbook would do
    Show(show),
    /// List the project's runs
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
    /// Print the JSON Schema of playbooks, for editors
    Schema(schema),
    /// Print a script that completes flow's commands in a shell
    Completions(complete),
}

pub fn main() -> Result<u8> {
    complete::answer_the_shell(Cli::command);
    let cli = match Cli::try_parse()
        .or_else(|error| Cli::try_parse_from(with_task_last()).map_err(|_| error))
    {
        Ok(cli) => cli,
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help_or_version) => {
            view::note_output(help_or_version.print());
            return Ok(SUCCESS);
        }
    };
    if let Some(directory) = &cli.directory {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot go to {}", directory.display()))?;
    }
    if matches!(
        cli.command,
        Command::Run(_) | Command::Resume(_) | Command::Test(_) | Command::Doctor(_)
    ) {
        open_files::reserve(1)?;
    }
    let project = Project::here()?;
    for folder in project
        .unused_folders()
        .filter(|_| !matches!(cli.command, Command::Schema(_) | Command::Completions(_)))
    {
        let (unused, used) = (folder.display(), project.folder());
        let message = format!(
            "{unused} is not read, since it is not at the repo's root; move what it holds to {}",
            used.display()
        );
        view::tell(view::progress::warning(&message));
    }
    cli.command.run(&project)
}

/// The command line, with a sentence that begins with `-` moved to where it cannot be taken for a flag.
fn with_task_last() -> Vec<std::ffi::OsString> {
    let is_sentence = |word: &str| {
        word.starts_with('-')
            && word
                .split('=')
                .next()
                .is_some_and(|name| name.contains(char::is_whitespace))
    };
    let (task, others): (Vec<_>, Vec<_>) =
        std::env::args_os().partition(|word| word.to_str().is_some_and(is_sentence));
    if task.is_empty() {
        others
    } else {
        [others, vec!["--".into()], task].concat()
    }
}

/// Gives the exit status.
pub fn complain(error: &anyhow::Error) -> u8 {
    let label = style("error:").red().bold().for_stderr();
    match (
        error.downcast_ref::<Rendered>(),
        error
            .downcast_ref::<Problem>()
            .filter(|_| error.chain().count() == 1),
    ) {
        (Some(rendered), _) => view::tell(rendered.0.trim_end().to_owned() + "\n"),
        (
            _,
            Some(Problem {
                message,
                help: Some(help),
            }),
        ) => view::tell(format!(
            "{label} {}\n help: {}\n",
            printable(message),
            printable(help)
        )),
        _ => view::tell(format!("{label} {}\n", printable(&format!("{error:#}")))),
    }
    if error.is::<Failed>() || crate::workspace::is_out_of_space(error) {
        FAILED
    } else {
        REFUSED
    }
}

/// A command whose result was lost has not succeeded. Gives the exit status.
pub fn check_output(status: u8) -> u8 {
    let Some(error) = view::output_error() else {
        return status;
    };
    complain(&anyhow::anyhow!(
        "cannot write to standard output: {error}; send it somewhere else"
    ));
    if status == SUCCESS { FAILED } else { status }
}

#[derive(clap::Args)]
struct RunArg {
    /// A run's id, or a unique part of one [default: the latest]
    #[arg(add = complete::runs())]
    run: Option<String>,
}

impl RunArg {
    fn find(&self, project: &Project) -> Result<Run> {
        Runs::of(&project.root).find(self.run.as_deref())
    }

    /// A lone word is a step of the latest run, if that has one of this name.
    fn find_with_step(
        &self,
        step: Option<&str>,
        project: &Project,
    ) -> Result<(Run, State, Option<Step>)> {
        if let (Some(word), None) = (&self.run, step) {
            let latest = Runs::of(&project.root).find(None)?;
            if let Ok(state) = latest.state()
                && let Some(step) = state.find_ever(word)
            {
                return Ok((latest, state, Some(step)));
            }
        }
        let run = self.find(project)?;
        let state = run.state()?;
        let step = step
            .map(|id| {
                state
                    .find_ever(id)
                    .map_or_else(|| crate::run::find_step(&state, id), Ok)
            })
            .transpose()?;
        Ok((run, state, step))
    }
}

/// Stops an agent from answering its own run's gate by accident.
fn refuse_own_steps(run: &Run) -> Result<()> {
    let owner = run.owner();
    let is_own = tree::descends_from_marked(Mark::of(&owner));
    ensure!(
        !is_own,
        "a step of run {} cannot answer for it or resume it; that is for a person",
        run.id
    );
    Ok(())
}

fn print_json(json: &serde_json::Value) {
    view::print(format!("{json:#}\n"));
}
