//! flow runs teams of AI coding agents from TOML playbooks. docs/architecture.md is the map.

mod cli;
mod document;
mod engine;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod playbook;
mod process;
mod project;
mod provider;
mod runner;
mod store;
mod team_tools;
mod template;
mod text;
mod view;
mod workspace;

use std::process::ExitCode;

/// The whole program. This is a library only so that the fuzzer can link it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some(process::supervisor::ARGUMENT) => {
            process::supervisor::serve(arguments.next()).map(|()| cli::SUCCESS).map_err(Into::into)
        }
        Some(team_tools::ARGUMENT) => team_tools::serve(arguments).map(|()| cli::SUCCESS),
        Some(view::tmux::ARGUMENT) => cli::pane::serve(arguments),
        _ => cli::main(),
    };
    let status = outcome.unwrap_or_else(|error| cli::complain(&error));
    cli::check_output(status).into()
}
