//! Finds the programs that a project's checks name and `PATH` lacks.

use crate::model::Facts;
use crate::text::excerpt;
use std::path::Path;
use std::process::{Command, Stdio};

/// A check with one of these may pass though a program fails, or change where programs are found.
const SHELL_OPERATORS: [&str; 8] = ["|", ";", "\n", "(", "`", "PATH", " & ", "<<"];

pub struct Missing {
    check: String,
    program: String,
    /// Whether nothing that flow knows of could install the program before the check runs.
    pub is_certain: bool,
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "the check `{}` needs `{}`, which is not on PATH",
            excerpt(&self.check, 120),
            self.program
        )
    }
}

impl Missing {
    pub fn help(&self) -> String {
        format!(
            "install `{}`, or correct `checks` in .flow/config.toml",
            self.program
        )
    }
}

/// Finds the first missing program of each check.
pub fn missing_programs(facts: &Facts, has_setup: bool) -> Vec<Missing> {
    let missing = |(position, check): (usize, &String)| {
        let programs = programs(check);
        let place = programs
            .iter()
            .position(|program| is_bare(program) && !is_found(program, &facts.root))?;
        let program = programs[place].clone();
        let may_come = has_setup
            || install_may_bring(facts, &program)
            || facts.checks[..position]
                .iter()
                .any(|earlier| earlier.contains("install"))
            || programs[..place].iter().any(|earlier| earlier != "cd");
        let is_certain = !may_come
            && !SHELL_OPERATORS
                .iter()
                .any(|sign| check.trim().contains(sign));
        Some(Missing {
            check: check.clone(),
            program,
            is_certain,
        })
    };
    facts
        .checks
        .iter()
        .enumerate()
        .filter_map(missing)
        .collect()
}

/// Whether an install command could put `program` on `PATH`. A command that flow has discovered
/// only fills the project's folders and the active virtualenv. No command can install itself.
fn install_may_bring(facts: &Facts, program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_filled = |folder: &Path| {
        folder.is_relative()
            || folder.starts_with(&facts.root)
            || folder.with_file_name("pyvenv.cfg").exists()
    };
    let can_run = |install: &String| programs(install).iter().all(|own| own != program);
    facts.install.iter().any(can_run)
        && (facts.install_is_configured
            || std::env::split_paths(&path).any(|folder| is_filled(&folder)))
}

/// Gives the first word of each command that `&&` joins, up to one that may change `PATH`.
fn programs(check: &str) -> Vec<String> {
    let words = shlex::split(check.trim().lines().next().unwrap_or_default()).unwrap_or_default();
    let commands = words.split(|word| word == "&&").take_while(|command| {
        !command
            .first()
            .is_some_and(|first| [".", "source", "eval"].contains(&first.as_str()))
            && !command.iter().any(|word| word.starts_with("PATH="))
    });
    let program = |command: &[String]| {
        Some(
            command
                .iter()
                .find(|word| !word.contains('='))?
                .trim_end_matches(';')
                .into(),
        )
    };
    commands.filter_map(program).collect()
}

fn is_bare(program: &str) -> bool {
    program.starts_with(char::is_alphanumeric)
        && program
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.+".contains(c))
}

/// The shell also knows its own words, such as `cd` and `if`.
fn is_found(program: &str, root: &Path) -> bool {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", r#"command -v "$0""#, program])
        .current_dir(root);
    which::which(program).is_ok()
        || shell
            .stdin(Stdio::null())
            .output()
            .map_or(true, |output| output.status.success())
}
