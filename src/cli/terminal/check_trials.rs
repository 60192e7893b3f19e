//! Tries the commands of a project's CI and its linters, to find the checks that work here.

use super::check_run::CheckRun;
use super::trust;
use crate::config::{Project, Proposal, linters};
use crate::git::{self, Git};
use crate::model::Facts;
use crate::text::some_of;
use crate::view::{self, progress, words};
use anyhow::Result;
use sha1::{Digest, Sha1};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What came of trying a command. A reason goes on from the command, as in "`x` exited with 1".
enum Outcome {
    Passed,
    Failed(String),
    ChangedFiles(String),
}

/// Only commands that pass now are added. One that already fails would tell nothing of a change.
pub fn proposed_checks(project: &Project, facts: &Facts, is_allowed: bool) -> Result<Vec<String>> {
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

    let (mut passed, mut rewriting) = (Vec::new(), Vec::new());
    for command in proposal.commands() {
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

fn warn(message: &str) {
    view::tell(progress::warning(message));
}

fn try_out(command: &str, root: &Path) -> Result<Outcome> {
    let before = edits(root)?;
    let check_run = CheckRun::of(command, root)?;
    let after = edits(root)?;
    let changed: BTreeSet<&String> = before
        .symmetric_difference(&after)
        .map(|(path, _)| path)
        .collect();
    Ok(if !changed.is_empty() {
        Outcome::ChangedFiles(format!("has changed {}; see `git diff`", some_of(changed)))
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

/// Gives the tracked files that differ from git's index, each with a digest of its content.
fn edits(root: &Path) -> Result<BTreeSet<(String, Vec<u8>)>> {
    if !git::is_repo(root) {
        return Ok(BTreeSet::new());
    }
    let listed = Git::at(root).bytes(&["ls-files", "-z", "--modified"])?;
    let edit = |path: &[u8]| {
        let file = Some(root.join(OsStr::from_bytes(path))).filter(|file| file.is_file());
        let content = file
            .and_then(|file| std::fs::read(file).ok())
            .unwrap_or_default();
        (
            String::from_utf8_lossy(path).into_owned(),
            Sha1::digest(content).to_vec(),
        )
    };
    Ok(git::fields(&listed).map(edit).collect())
}
