//! Shell completions. The script calls flow back, so that it knows today's playbooks and runs.

use crate::cli::exit::SUCCESS;
use crate::config::Project;
use anyhow::{Context, Result};
use clap_complete::env::{CompleteEnv, Shells};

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
