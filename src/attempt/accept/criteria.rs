//! The criteria that flow decides itself: commands, files, expressions and the project's checks.

use super::baseline::baseline;
use super::dependencies::{prepare_dependencies, release_worktree};
use super::verdicts::Verdicts;
use super::watch::WorkWatch;
use crate::attempt::confinement::SANDBOX_HINT;
use crate::attempt::log::missing_files_hint;
use crate::attempt::trees::warn_of_ignored;
use crate::attempt::{Attempt, CommandRunner, StepChanges, Workspace};
use crate::model::{Criterion, DecidedBy, Located, Regex, Ruling, Test, Verdict};
use crate::process::{Exit, Job};
use crate::template::{Renderer, check_label, criterion_label};
use crate::text::{excerpt, some_of};
use crate::workspace::blocking;
use anyhow::{Context, Result};
use serde_json::Value as Json;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// One test that gives one verdict. A `checks` criterion becomes one probe for each project check.
enum Probe<'a> {
    Criterion(&'a Criterion),
    /// The project's check at this position.
    Check(usize),
}

struct ProbeRunner<'a> {
    attempt: &'a Attempt<'a>,
    workspace: &'a Workspace,
    renderer: Renderer<'a>,
    /// Runs the project's checks. They run in the workspace, unless they need a worktree of their
    /// own.
    for_checks: &'a CommandRunner,
}

/// Tests each criterion in order, and adds the verdicts to `verdicts`.
pub async fn decide(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    renderer: Renderer<'_>,
    changes: &mut StepChanges<'_>,
    verdicts: &mut Verdicts,
) -> Result<()> {
    let probes = probes(attempt);
    if !changes.aside.is_empty() {
        lend_named_files(attempt, workspace, renderer).await?;
    }
    let mut watch = WorkWatch::default();
    let mut elsewhere = None;
    if probes.iter().any(Probe::is_command) {
        watch = WorkWatch::start(attempt, &workspace.runner, changes).await?;
        elsewhere = prepare_dependencies(attempt, &workspace.runner, changes).await?;
        watch.amend(attempt, changes).await?;
    }
    let for_checks = elsewhere.as_ref().unwrap_or(&workspace.runner);
    let probe_runner = ProbeRunner {
        attempt,
        workspace,
        renderer,
        for_checks,
    };

    let first = verdicts.next_number();
    let mut found = Vec::new();
    let mut formatters = Vec::new();
    for (position, probe) in probes.iter().enumerate() {
        found.push(probe_runner.verdict(probe, first + position).await?);
        if probe.is_command() && watch.amend(attempt, changes).await? {
            formatters.push(position);
        }
    }
    // A criterion that changed files, such as a formatter, makes the verdicts before it stale. So
    // those criteria run again.
    let last_formatter = formatters.last().copied().unwrap_or(0);
    for position in (0..last_formatter).filter(|position| !formatters.contains(position)) {
        found[position] = probe_runner
            .verdict(&probes[position], first + position)
            .await?;
        watch.amend(attempt, changes).await?;
    }

    probe_runner.explain(&probes, &mut found, changes).await?;
    verdicts.0.extend(found);
    elsewhere.map_or(Ok(()), |runner| release_worktree(attempt, runner))
}

fn probes<'a>(attempt: &Attempt<'a>) -> Vec<Probe<'a>> {
    let check_count = attempt.request.tooling.checks.len();
    let mut probes = Vec::new();
    for criterion in &attempt.request.acceptance.criteria {
        match criterion.test {
            Test::Checks if check_count > 0 => probes.extend((0..check_count).map(Probe::Check)),
            _ => probes.push(Probe::Criterion(criterion)),
        }
    }
    probes
}

/// Puts back the ignored files that were set aside and that `file` criteria name.
async fn lend_named_files(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    renderer: Renderer<'_>,
) -> Result<()> {
    for criterion in &attempt.request.acceptance.criteria {
        let Test::File(file) = &criterion.test else {
            continue;
        };
        let file = renderer.setting(file)?.0;
        let path = match &attempt.terms().dir {
            Some(dir) => format!("{dir}/{file}"),
            None => file,
        };
        let workspaces = attempt.workspaces();
        let aside = workspaces.aside(attempt.step(), attempt.step_number());
        let root = workspace.runner.root.clone();
        let named = path.clone();
        if blocking(move || aside.lend(&root, &named)).await? {
            warn_of_ignored(attempt.sink, attempt.step(), &path)?;
        }
    }
    Ok(())
}

impl Probe<'_> {
    fn is_command(&self) -> bool {
        match self {
            Self::Criterion(criterion) => matches!(criterion.test, Test::Run(_)),
            Self::Check(_) => true,
        }
    }
}

impl ProbeRunner<'_> {
    async fn verdict(&self, probe: &Probe<'_>, number: usize) -> Result<Verdict> {
        let Self {
            attempt,
            workspace,
            renderer,
            ..
        } = *self;
        let criterion = match *probe {
            Probe::Criterion(criterion) => criterion,
            Probe::Check(position) => {
                let check = &attempt.request.tooling.checks[position];
                return check_verdict(attempt, self.for_checks, check, number).await;
            }
        };
        let label = criterion_label(renderer, criterion);
        let pattern = criterion.contains.as_ref();
        let contains = pattern.map(|text| renderer.setting(text)).transpose()?;
        match &criterion.test {
            Test::Run(command) => {
                let job = workspace.job(command, renderer)?;
                let runner = &workspace.runner;
                command_verdict(attempt, runner, &label, job, contains.as_ref(), number).await
            }
            Test::File(file) => {
                let path = workspace.start_dir().join(renderer.setting(file)?.0);
                file_verdict(&label, &path, contains.as_ref())
            }
            Test::Expr(expression) => Ok(expression_verdict(&label, expression, renderer)),
            Test::Checks => Ok(Verdict::new(
                label,
                DecidedBy::Rule,
                Ruling::Unverified,
                "no checks are known; name them in `checks` under [project] in .flow/config.toml",
            )),
        }
    }

    /// Adds other possible causes than the work to the evidence of each failed command: the check
    /// failed before the run too, or ignored files were missing.
    async fn explain(
        &self,
        probes: &[Probe<'_>],
        verdicts: &mut [Verdict],
        changes: &StepChanges<'_>,
    ) -> Result<()> {
        let failed: Vec<(&Probe, &mut Verdict)> = probes
            .iter()
            .zip(verdicts)
            .filter(|(probe, verdict)| probe.is_command() && verdict.result == Ruling::Failed)
            .collect();
        let failed_checks = failed.iter().filter_map(|(probe, _)| match probe {
            Probe::Check(position) => Some(*position),
            Probe::Criterion(_) => None,
        });
        let mut before = None;
        if let Some(last) = failed_checks.max() {
            let checks = &self.attempt.request.tooling.checks[..=last];
            before = baseline(self.attempt, self.for_checks, changes, checks).await?;
        }

        let runner = &self.workspace.runner;
        let is_absent = |path: &&String| !runner.root.join(path).exists();
        let aside = some_of(changes.aside.iter().filter(is_absent));
        for (probe, verdict) in failed {
            let is_compared = match (probe, &before) {
                (Probe::Check(position), Some(before)) => before.compare(*position, verdict),
                (Probe::Check(_), None) => {
                    verdict.preexisting = true;
                    verdict.evidence += ", and the run has changed no file";
                    false
                }
                (Probe::Criterion(_), _) => false,
            };
            if !aside.is_empty() {
                verdict.evidence += &format!(
                    ". It ran without {aside}, which git ignores and which would not land"
                );
            } else if !is_compared {
                verdict.evidence += &missing_files_hint(&runner.missing_ignored_files());
            }
        }
        Ok(())
    }
}

fn file_verdict(label: &str, path: &Path, contains: Option<&Regex>) -> Result<Verdict> {
    let (ruling, evidence) = match contains {
        _ if !path.exists() => (Ruling::Failed, "there is no such file"),
        Some(pattern) if !matches(pattern, path)? => (Ruling::Failed, "the file does not match"),
        Some(_) => (Ruling::Passed, "the file matches"),
        None => (Ruling::Passed, "the file exists"),
    };
    Ok(Verdict::new(label, DecidedBy::File, ruling, evidence))
}

fn expression_verdict(label: &str, expression: &Located<String>, renderer: Renderer) -> Verdict {
    let (ruling, evidence) = match renderer.templates.expression(expression, renderer.context) {
        Ok(value) if value.is_true() => (Ruling::Passed, "it is true".into()),
        Ok(_) => match offending_list(expression, renderer) {
            Some(list) => {
                let items = excerpt(&list.to_string(), 1000);
                (Ruling::Failed, format!("not so for {items}"))
            }
            None => (Ruling::Failed, "it is false".into()),
        },
        Err(error) => (Ruling::Failed, format!("{error:#}")),
    };
    Verdict::new(label, DecidedBy::Expression, ruling, evidence)
}

/// For a false expression of the form `not LIST`, gives the items that made it false.
fn offending_list(expression: &Located<String>, renderer: Renderer) -> Option<Json> {
    let list = expression.trim().strip_prefix("not ")?;
    let list = Located {
        value: list.into(),
        span: expression.span.clone(),
    };
    let list = renderer.templates.expression(&list, renderer.context);
    serde_json::to_value(list.ok()?).ok().filter(Json::is_array)
}

/// How much of a file or of a command's output `contains` searches.
const MAX_SEARCHED: u64 = 16 << 20;

/// Runs a criterion's command and gives the verdict. `number`, counted from 1, names its log.
async fn command_verdict(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    label: &str,
    job: Job,
    contains: Option<&Regex>,
    number: usize,
) -> Result<Verdict> {
    attempt.show_activity(&format!("checking that {label}"));
    let mut log = attempt.fresh_log(&format!("check-{number}.log"));
    let exit = runner.run(job, &mut log, None).await?;
    let (ruling, evidence) = match contains {
        _ if exit != Exit::Code(0) => {
            if attempt.is_confined() {
                log.write(format!("The check failed{SANDBOX_HINT}.\n").as_bytes())?;
            }
            (Ruling::Failed, format!("it {exit}"))
        }
        Some(pattern) if !matches(pattern, &log.path)? => {
            (Ruling::Failed, "its output does not match".into())
        }
        _ => (Ruling::Passed, format!("it {exit}")),
    };
    Ok(Verdict {
        log: log.name_if_used(),
        ..Verdict::new(label, DecidedBy::Command, ruling, evidence)
    })
}

/// Runs one of the project's checks and gives the verdict.
pub async fn check_verdict(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    check: &str,
    number: usize,
) -> Result<Verdict> {
    let job = runner.check_job(check);
    command_verdict(attempt, runner, &check_label(check), job, None, number).await
}

/// Whether the file at `path` matches `pattern`. A folder counts as empty, and so does a missing
/// file, because a log that nothing was written to does not exist.
fn matches(pattern: &Regex, path: &Path) -> Result<bool> {
    let mut bytes = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(MAX_SEARCHED).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(pattern.0.is_match(text))
}
