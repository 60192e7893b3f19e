//! Tries the commands of a project's CI and its linters, to find the checks that work here.

use super::check_run::CheckRun;
use super::{ask, trust};
use crate::config::{Project, Proposal, Trust, linters};
use crate::git::{self, Git};
use crate::model::Facts;
use crate::text::{printable, some_of};
use crate::view::{self, progress, words};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What came of trying a command. A reason goes on from the command, as in "`x` exited with 1".
enum Outcome {
    Passed,
    Failed(String),
    ChangedFiles(String),
}

/// Only commands that pass now are added. One that already fails would tell nothing of a change.
/// `is_allowed` lets them run outside the sandbox, and `is_agreed` answers the question before CI's.
pub fn proposed_checks(
    project: &Project,
    facts: &Facts,
    is_allowed: bool,
    is_agreed: bool,
) -> Result<Vec<String>> {
    let root = &facts.root;
    let proposal = Proposal::of(root, &facts.checks);
    proposal.warnings.iter().for_each(|warning| warn(warning));
    let mut all = proposal.commands();
    all.extend(
        linters(root, &facts.checks)
            .into_iter()
            .flat_map(|linter| linter.commands),
    );
    if !is_allowed && !trust::may_try(project, &all)? {
        warn(
            "the linters and CI's commands are left out of the checks, since they would be tried \
             outside your sandbox; to try them, remove any `checks` from .flow/config.toml and add \
             --no-sandbox",
        );
        return Ok(facts.checks.clone());
    }

    let was_asked = !is_allowed && Trust::is_needed(project)?;
    let mut from_ci = proposal.commands();
    if !from_ci.is_empty() && !is_agreed && !was_asked && !agrees_to(&from_ci) {
        warn(
            "CI's commands are left out of the checks, since they were not tried; --yes tries them",
        );
        from_ci.clear();
    }
    let (mut passed, mut rewriting) = (Vec::new(), Vec::new());
    for command in from_ci {
        match try_out(&command, root)? {
            Outcome::Passed => passed.push(command),
            Outcome::Failed(reason) if facts.checks.contains(&command) => {
                warn(&format!("the check `{command}` {reason}"));
            }
            Outcome::Failed(reason) => {
                warn(&format!(
                    "CI's `{command}` is left out of the checks, since it {reason}"
                ));
            }
            Outcome::ChangedFiles(reason) => {
                warn(&format!(
                    "CI's `{command}` is left out of the checks, since it {reason}"
                ));
                rewriting.push(command);
            }
        }
    }
    let mut checks = proposal.checks(&passed);
    checks.retain(|check| !rewriting.contains(check));

    'linters: for linter in linters(root, &checks) {
        let mut failure = None;
        // The user has agreed to these commands alone.
        for command in linter.commands.into_iter().filter(|it| all.contains(it)) {
            match try_out(&command, root)? {
                Outcome::Passed => {
                    checks.push(command);
                    continue 'linters;
                }
                Outcome::Failed(reason) | Outcome::ChangedFiles(reason) => {
                    failure = Some(format!("`{command}` {reason}"));
                }
            }
        }
        if let Some(failure) = failure {
            warn(&format!(
                "{} is left out of the checks, since {failure}",
                linter.name
            ));
        }
    }
    Ok(checks)
}

/// flow cannot read all that a command does, and CI's are written for a machine that is thrown away.
fn agrees_to(commands: &[String]) -> bool {
    let listed = textwrap::indent(&commands.join("\n"), "    ");
    view::tell(printable(&format!(
        "The project's CI runs these commands:\n{listed}\n"
    )));
    ask::confirm("Try them in your checkout?")
}

fn warn(message: &str) {
    view::tell(progress::warning(message));
}

fn try_out(command: &str, root: &Path) -> Result<Outcome> {
    let before = edits(root)?;
    let check_run = CheckRun::of(command, root)?;
    let after = edits(root)?;
    let paths = before.keys().chain(after.keys());
    let changed: BTreeSet<&PathBuf> = paths
        .filter(|it| before.get(*it) != after.get(*it))
        .collect();
    Ok(if !changed.is_empty() {
        let names = some_of(changed.iter().map(|path| path.to_string_lossy()));
        let mut reason = format!("has changed {names}; see `git diff`");
        // git has no copy of an edit that was not staged.
        for (path, content) in before
            .iter()
            .filter(|(path, it)| changed.contains(path) && !it.is_empty())
        {
            reason += &format!(
                "; your {} is saved as {}",
                path.display(),
                save(root, content)?
            );
        }
        Outcome::ChangedFiles(reason)
    } else if check_run.has_passed() {
        Outcome::Passed
    } else {
        let last_line = check_run.output.lines().last();
        let last_line = last_line.map(|line| format!(": {}", words::line(line, 200)));
        Outcome::Failed(format!(
            "{}{}",
            check_run.exit,
            last_line.unwrap_or_default()
        ))
    })
}

/// Writes a new file at the root, and gives its name.
fn save(root: &Path, content: &[u8]) -> Result<String> {
    let mut file = tempfile::Builder::new()
        .prefix("saved-by-flow-")
        .tempfile_in(root)?;
    file.write_all(content)?;
    let (_, path) = file.keep()?;
    Ok(path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned())
}

/// Gives the tracked files that differ from git's index, each with its content.
fn edits(root: &Path) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    if !git::is_repo(root) {
        return Ok(BTreeMap::new());
    }
    let listed = Git::at(root).bytes(&["ls-files", "-z", "--modified"])?;
    let edit = |path: &[u8]| {
        let path = PathBuf::from(OsStr::from_bytes(path));
        let file = Some(root.join(&path)).filter(|file| file.is_file());
        let content = file.and_then(|file| std::fs::read(file).ok());
        (path, content.unwrap_or_default())
    };
    Ok(git::fields(&listed).map(edit).collect())
}
