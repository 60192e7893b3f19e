//! Tells a base whose checks are red from one whose checks cannot run, for want of an ignored file or
//! of something that the sandbox hides. No agent can mend the second, so the run stops for it.

use super::runner::{CheckRun, CheckRunner};
use super::turns::Company;
use crate::attempt::Attempt;
use crate::model::Failure;
use crate::process::{Job, Limits, Next, Stream};
use crate::text::some_of;
use crate::workspace::blocking;
use crate::workspace::worktree::copy_smallest;
use anyhow::Result;
use serde_json::json;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

/// How much of the end of a check's output is searched for what it lacks.
const SEARCHED: u64 = 64 << 10;
/// At most this many bytes of ignored files are copied, to see whether a check needs them.
const MOST_TRIED: u64 = 256 << 20;
const MOST_PROBED: usize = 200;

/// The ways in which programs say that a file is not there, in lower case.
const COMPLAINTS: [&str; 9] = [
    "no such file",
    "not found",
    "cannot find",
    "can't open",
    "cannot open",
    "could not find",
    "does not exist",
    "no module named",
    "enoent",
];

/// Prints those of its arguments that name no file or variable. Each is a whole path, or a name in
/// capitals.
const PROBE: &str = r#"for name; do
  case $name in
    /*) test -e "$name" ;;
    *) eval "test -n \"\${$name+set}\"" ;;
  esac || echo "$name"
done"#;

/// Looks for what keeps the first failed check from passing on the base. `missing` are the ignored
/// paths that its tree lacks.
pub async fn find(
    attempt: &Attempt<'_>,
    runner: &CheckRunner,
    runs: &[CheckRun],
    missing: &[String],
) -> Result<Option<Failure>> {
    let Some(position) = runs.iter().position(|run| !run.has_passed()) else {
        return Ok(None);
    };
    let check = &attempt.request.tooling.checks[position];
    let log = &runs[position].log;
    let tail = |log: &String| attempt.folder().tail(log, SEARCHED);
    let output = log.as_ref().map(tail).unwrap_or_default();

    let files = needed_files(attempt, runner, position, &output, missing).await?;
    let cause = if !files.is_empty() {
        Some(format!(
            "its tree lacks the ignored {}. Add `copy = {}` under [workspace], or make that in `setup`",
            some_of(&files),
            json!(files)
        ))
    } else if attempt.is_confined() {
        hidden_by_sandbox(attempt, runner, &output).await?
    } else {
        None
    };
    Ok(cause.map(|cause| {
        let reason = format!("`{check}` fails without the run's changes too, since {cause}");
        Failure::new(reason).with_log(log.clone())
    }))
}

/// Gives the `missing` paths that the check at `position` needs. Where it may, it copies them and tries
/// again. Otherwise it goes by the check's `output`.
async fn needed_files(
    attempt: &Attempt<'_>,
    runner: &CheckRunner,
    position: usize,
    output: &str,
    missing: &[String],
) -> Result<Vec<String>> {
    let is_complaint = |line: &&str| {
        let line = line.to_lowercase();
        COMPLAINTS.iter().any(|words| line.contains(words))
    };
    let complaints: Vec<&str> = output.lines().filter(is_complaint).collect();
    let is_named = |path: &&String| complaints.iter().any(|line| names(line, path));

    let tried = copy_for_trial(attempt, &runner.root, missing).await?;
    if !tried.is_empty() {
        let mut has_passed = false;
        for check in &attempt.request.tooling.checks[..=position] {
            let run = runner.run(attempt, check, "with-ignored.log", Company::Any);
            has_passed = run.await?.has_passed();
        }
        if has_passed {
            let named: Vec<String> = tried.iter().filter(is_named).cloned().collect();
            return Ok(if named.is_empty() { tried } else { named });
        }
    }
    let untried = missing.iter().filter(|path| !tried.contains(path));
    Ok(untried.filter(is_named).cloned().collect())
}

/// Copies missing paths into the tree at `dir`. They may hold secrets, so only the user's own code
/// gets them, and never in the sandbox.
async fn copy_for_trial(
    attempt: &Attempt<'_>,
    dir: &Path,
    missing: &[String],
) -> Result<Vec<String>> {
    if missing.is_empty() || attempt.is_confined() {
        return Ok(Vec::new());
    }
    let checkout = attempt.checkout().await?;
    let head = attempt.request.workspace.head.clone();
    let (dir, missing) = (dir.to_owned(), missing.to_vec());
    blocking(move || {
        if head.is_some() && head != checkout.head()? {
            return Ok(Vec::new());
        }
        Ok(copy_smallest(&checkout.dir, &dir, &missing, MOST_TRIED))
    })
    .await
}

/// Whether a line names a file or folder. A module is named without its extension.
fn names(line: &str, path: &str) -> bool {
    let path = Path::new(path);
    let is_about_module = line.to_lowercase().contains("module");
    let is_source = path
        .extension()
        .is_some_and(|it| !["log", "txt", "db"].map(OsStr::new).contains(&it));
    let name = if is_about_module && is_source {
        path.file_stem()
    } else {
        path.file_name()
    };
    let stem = name.unwrap_or_default().to_string_lossy();
    let is_in_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
    line.match_indices(&*stem).any(|(start, _)| {
        !line[..start].ends_with(is_in_word) && !line[start + stem.len()..].starts_with(is_in_word)
    })
}

/// Words what the check's `output` names that the machine has and the sandbox hides.
async fn hidden_by_sandbox(
    attempt: &Attempt<'_>,
    runner: &CheckRunner,
    output: &str,
) -> Result<Option<String>> {
    let mut hosts = attempt.refused_hosts();
    hosts.retain(|host| {
        let name = host.split(':').next().unwrap_or(host);
        output.contains(name) || output.contains("403")
    });
    if !hosts.is_empty() {
        return Ok(Some(format!(
            "the sandbox keeps it from {}. Add that to `hosts` under [sandbox]",
            some_of(&hosts)
        )));
    }

    let words = |line: &'_ str| -> Vec<String> {
        let words = line.split(|c: char| c.is_whitespace() || "'\"`:,;()[]<>=$".contains(c));
        words
            .filter(|word| word.len() > 1)
            .map(String::from)
            .collect()
    };
    let is_path = |word: &str| word.starts_with('/') && Path::new(word).exists();
    let is_variable = |word: &str| {
        word.chars().all(|c| c.is_ascii_uppercase() || c == '_') && std::env::var_os(word).is_some()
    };
    let mut known: BTreeSet<String> = words(output).into_iter().collect();
    known.retain(|word| is_path(word) || is_variable(word));
    for line in output.lines().filter(|line| line.ends_with("not found")) {
        let programs = words(line)
            .into_iter()
            .filter_map(|word| which::which(word).ok());
        known.extend(programs.map(|program| program.display().to_string()));
    }
    let hidden = not_in_sandbox(attempt, runner, known).await?;
    let (paths, variables): (Vec<_>, Vec<_>) = hidden.iter().partition(|word| is_path(word));
    let advice = |names: &[&String], key: &str| {
        let names = some_of(names);
        format!("the sandbox hides {names}. Add that to `{key}` under [sandbox]")
    };
    Ok(match (&paths[..], &variables[..]) {
        ([], []) => None,
        ([], _) => Some(advice(&variables, "env")),
        _ => Some(advice(&paths, "read")),
    })
}

/// Gives those of the paths and variables in `names` that a check does not have.
async fn not_in_sandbox(
    attempt: &Attempt<'_>,
    runner: &CheckRunner,
    names: BTreeSet<String>,
) -> Result<Vec<String>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let start = ["-c", PROBE, "sh"].map(String::from);
    let job = Job {
        program: "/bin/sh".into(),
        args: start
            .into_iter()
            .chain(names.into_iter().take(MOST_PROBED))
            .collect(),
        dir: runner.root.clone(),
        env: runner.env.clone(),
    };
    let launcher = attempt.launcher_in(&runner.root, runner.provisions.as_ref())?;
    let mut printed = Vec::new();
    let read = |stream, bytes: &[u8]| {
        if stream == Stream::Out {
            printed.extend_from_slice(bytes);
        }
        Ok(Next::More)
    };
    launcher.run(job, &[], Limits::default(), read).await?;
    let printed = String::from_utf8_lossy(&printed);
    Ok(printed.lines().map(String::from).collect())
}
