//! Runs one of flow's own commands, so that the page does just what the terminal does.

use crate::engine::State;
use crate::model::Scalar;
use crate::process::own_program;
use crate::store::Run;
use crate::text::dollars;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use std::io::{Seek, Write};
use std::path::Path;
use std::time::Duration;

/// Returns the command's standard output. If the command fails, its standard error is the error.
pub fn flow(root: &Path, arguments: &[String], input: &str) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let output = own_program()?
        .current_dir(root)
        .args(arguments)
        .stdin(stdin)
        .output()
        .with_context(|| format!("cannot run `flow {}`", arguments[0]))?;
    let plain = |bytes| {
        let text = String::from_utf8_lossy(bytes);
        console::strip_ansi_codes(&text).trim().to_owned()
    };
    ensure!(output.status.success(), for_page(&plain(&output.stderr)));
    Ok(plain(&output.stdout))
}

/// Drops the label of an error, and advice on a command line that the form stands for.
fn for_page(complaint: &str) -> String {
    let is_for_terminal =
        |line: &&str| line.trim().starts_with("help:") && line.contains("`flow run ");
    let lines = complaint.lines().filter(|line| !is_for_terminal(line));
    let lines = lines.map(|line| line.strip_prefix("error: ").unwrap_or(line));
    Vec::from_iter(lines).join("\n")
}

/// Runs a command that takes a run's id as its argument.
pub fn on_run(run: &Run, command: &str, flags: &[String]) -> Result<String> {
    let arguments = [&[command.into()], flags, &["--".into(), run.id.clone()]];
    flow(run.project(), &arguments.concat(), "")
}

pub fn resume(run: &Run, mut flags: Vec<String>) -> Result<()> {
    flags.push("--detach".into());
    on_run(run, "resume", &flags).map(drop)
}

/// The limits that a person has raised, as they were typed.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RaisedLimits {
    budget: Option<String>,
    timeout: Option<String>,
}

impl RaisedLimits {
    /// Gives the flags for `flow resume`. It fails if the run has already spent a new limit.
    pub fn flags(&self, state: &State) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        if let Some(text) = &self.budget {
            let number = text.trim().trim_start_matches('$').parse::<f64>().ok();
            let budget = number.context("give the budget as a number, such as 10")?;
            let spent = state.spending.cost.unwrap_or(0.0);
            ensure!(
                budget > spent,
                "the run has spent {}; give more than that",
                dollars(spent)
            );
            flags.push(format!("--budget={budget}"));
        }
        if let Some(text) = &self.timeout {
            ensure!(
                Duration::from_json(&text.as_str().into())? > state.worked_by(Timestamp::now()),
                "the run has worked for longer than {text}; give more than that"
            );
            flags.push(format!("--timeout={text}"));
        }
        Ok(flags)
    }
}
