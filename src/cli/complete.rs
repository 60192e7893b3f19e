//! Shell completions. The script calls flow back, so that it knows today's playbooks and runs.

use super::SUCCESS;
use crate::config::Project;
use crate::playbook::Library;
use crate::store::Runs;
use anyhow::{Context, Result};
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

const VARIABLE: &str = "FLOW_COMPLETE";

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

pub fn run(args: Args, _: &Project) -> Result<u8> {
    let shells = Shells::builtins();
    let mut script = Vec::new();
    shells
        .completer(&args.shell)
        .context("unknown shell")?
        .write_registration(VARIABLE, "flow", "flow", "flow", &mut script)?;
    crate::view::print(script);
    Ok(SUCCESS)
}

/// Exits if it is the script that has started flow.
pub fn answer_the_shell(command: fn() -> clap::Command) {
    CompleteEnv::with_factory(command).var(VARIABLE).complete();
}

fn candidates(names: fn(&Project) -> Vec<String>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        Project::here()
            .iter()
            .flat_map(names)
            .map(CompletionCandidate::new)
            .collect()
    })
}

pub fn playbooks() -> ArgValueCandidates {
    candidates(|project| {
        let Ok(library) = Library::new(project) else {
            return Vec::new();
        };
        let files = library
            .files_in(&project.cwd)
            .into_iter()
            .filter(|path| crate::playbook::is_toml(path))
            .map(|path| project.shown(&path));
        library
            .playbooks()
            .into_iter()
            .map(|(name, _)| name)
            .chain(files)
            .collect()
    })
}

pub fn runs() -> ArgValueCandidates {
    candidates(|project| {
        Runs::of(&project.root)
            .list()
            .into_iter()
            .rev()
            .map(|run| run.id)
            .collect()
    })
}
