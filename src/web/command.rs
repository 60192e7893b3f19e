//! Runs one of flow's own commands, so that the page does just what the terminal does.

use crate::process::own_program;
use crate::store::Run;
use anyhow::{Context, Result, ensure};
use std::io::{Seek, Write};
use std::path::Path;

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
    ensure!(output.status.success(), plain(&output.stderr));
    Ok(plain(&output.stdout))
}

/// For a command that takes a run.
pub fn on_run(run: &Run, command: &str, flags: &[String]) -> Result<String> {
    let arguments = [&[command.into()], flags, &["--".into(), run.id.clone()]];
    flow(run.project(), &arguments.concat(), "")
}

pub fn resume(run: &Run, mut flags: Vec<String>) -> Result<()> {
    flags.push("--detach".into());
    on_run(run, "resume", &flags).map(drop)
}
