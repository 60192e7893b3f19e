//! Runs one of flow's own commands, so that the page does just what the terminal does.

use crate::process::own_program;
use crate::store::Run;
use anyhow::{Context, Result, ensure};
use std::io::{Seek, Write};
use std::path::Path;

/// Gives what it has printed as its result, and else fails with what it has said. `words` are
/// never taken for flags.
pub fn flow(
    root: &Path,
    command: &str,
    flags: &[String],
    words: &[&str],
    input: &str,
) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let output = own_program()?
        .current_dir(root)
        .arg(command)
        .args(flags)
        .arg("--")
        .args(words)
        .stdin(stdin)
        .output()
        .with_context(|| format!("cannot run `flow {command}`"))?;
    let plain = |bytes| {
        let text = String::from_utf8_lossy(bytes);
        console::strip_ansi_codes(&text).trim().to_owned()
    };
    ensure!(output.status.success(), plain(&output.stderr));
    Ok(plain(&output.stdout))
}

/// For a command that takes a run.
pub fn on_run(run: &Run, command: &str, flags: &[String]) -> Result<String> {
    flow(run.project(), command, flags, &[&run.id], "")
}

pub fn resume(run: &Run, mut flags: Vec<String>) -> Result<()> {
    flags.push("--detach".into());
    on_run(run, "resume", &flags).map(drop)
}
