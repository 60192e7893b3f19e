use super::commands::{Command, answer_the_shell};
use super::exit::SUCCESS;
use super::help;
use crate::config::Project;
use crate::process::open_files;
use crate::view;
use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use std::path::PathBuf;

/// Runs teams of AI coding agents from TOML playbooks
#[derive(Parser)]
#[command(
    name = "flow",
    version,
    arg_required_else_help = true,
    max_term_width = 100
)]
pub(super) struct Cli {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

pub fn main() -> Result<u8> {
    answer_the_shell(Cli::command);
    let cli = match parse() {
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
        Command::Run(_)
            | Command::Resume(_)
            | Command::Test(_)
            | Command::Eval(_)
            | Command::Doctor(_)
            | Command::Worker(_)
    ) {
        open_files::reserve(1)?;
    }
    let project = Project::here()?;
    let reads_project = !matches!(
        cli.command,
        Command::Schema(_) | Command::Completions(_) | Command::Man(_) | Command::Manual(_)
    );
    for folder in project.unused_folders().filter(|_| reads_project) {
        let unused = folder.display();
        let used = project.folder();
        let message = format!(
            "{unused} is not read, since it is not at the repo's root; move what it holds to {}",
            used.display()
        );
        view::tell(view::progress::warning(&message));
    }
    cli.command.run(&project)
}

/// Parses the command line. clap reports a request for help as an error too.
fn parse() -> Result<Cli, clap::Error> {
    Cli::try_parse().or_else(|error| {
        Cli::try_parse_from(with_task_last()).map_err(|_| {
            // The help is laid out only now, so that no command's start pays for it.
            let with_help = help::grouped(Cli::command());
            with_help.try_get_matches().err().unwrap_or(error)
        })
    })
}

/// Gives the arguments, with any sentence that begins with `-` moved behind `--`, so that it is not
/// taken for a flag.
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
