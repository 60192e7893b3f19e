//! flow runs teams of AI coding agents from TOML playbooks. docs/architecture.md is the map.

// Some of the code is only for workers. A build with them shows what is really unused.
#![cfg_attr(not(feature = "temporal"), allow(dead_code, unused_imports))]

mod attempt;
mod cli;
mod config;
mod disk;
mod document;
mod engine;
mod eval;
mod folder;
mod forge;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod git;
mod json_rpc;
mod model;
mod playbook;
mod process;
mod provider;
#[cfg_attr(not(feature = "temporal"), path = "remote/absent.rs")]
mod remote;
mod resolve;
mod run;
mod sandbox;
mod secrets;
mod store;
mod team_tools;
mod template;
mod test_files;
mod test_results;
mod text;
mod view;
mod watch;
mod web;
mod workspace;

use std::process::ExitCode;

/// Runs the whole program. The crate is a library only so that the fuzzer can link it.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let outcome = match arguments.next().as_ref().and_then(|first| first.to_str()) {
        Some(process::supervisor::ARGUMENT) => process::supervisor::serve(arguments.next())
            .map(|()| cli::SUCCESS)
            .map_err(Into::into),
        Some(provider::TEAM_TOOLS_ARGUMENT) => team_tools::serve(arguments).map(|()| cli::SUCCESS),
        Some(sandbox::inside::ARGUMENT) => sandbox::inside::serve(arguments),
        Some(sandbox::keeper::ARGUMENT) => sandbox::keeper::serve(arguments).map(|()| cli::SUCCESS),
        Some(view::tmux::ARGUMENT) => cli::pane::serve(arguments),
        Some(run::DETACHED_ARGUMENT) => cli::detached::serve(),
        _ => cli::main(),
    };
    let status = outcome.unwrap_or_else(|error| cli::complain(&error));
    cli::check_output(status).into()
}
