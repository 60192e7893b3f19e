//! The criteria that flow decides itself: commands, files, expressions and the project's checks.

use super::baseline::baseline;
use super::command::{self, matches};
use super::provide::{provide, release};
use super::verdicts::Verdicts;
use super::watch::WorkWatch;
use crate::attempt::attempt::Attempt;
use crate::attempt::hint::hint_of_lacks;
use crate::attempt::lease::warn_of_ignored;
use crate::attempt::shell::Shell;
use crate::attempt::step_changes::StepChanges;
use crate::attempt::workspace::Workspace;
use crate::model::{Criterion, DecidedBy, Located, Regex, Ruling, Test, Verdict};
use crate::template::{Renderer, criterion_label};
use crate::text::{excerpt, some_of};
use crate::workspace::blocking;
use anyhow::Result;
use serde_json::Value as Json;
use std::path::Path;

/// What gives one verdict.
enum Probe<'a> {
    Criterion(&'a Criterion),
    /// The project's check at this position.
    Check(usize),
}

struct Prober<'a> {
    attempt: &'a Attempt<'a>,
    workspace: &'a Workspace,
    renderer: Renderer<'a>,
    /// Where the project's checks run, which is mostly the workspace too.
    for_checks: &'a Shell,
}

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
        watch = WorkWatch::start(attempt, &workspace.shell, changes).await?;
        elsewhere = provide(attempt, &workspace.shell, changes).await?;
        watch.amend(attempt, changes).await?;
    }
    let for_checks = elsewhere.as_ref().unwrap_or(&workspace.shell);
    let prober = Prober {
        attempt,
        workspace,
        renderer,
        for_checks,
    };

    let first = verdicts.next_number();
    let mut found = Vec::new();
    let mut formatters = Vec::new();
    for (position, probe) in probes.iter().enumerate() {
        found.push(prober.verdict(probe, first + position).await?);
        if probe.is_command() && watch.amend(attempt, changes).await? {
            formatters.push(position);
        }
    }
    // Those before a criterion that changed files have seen a version that will not land.
    let last_formatter = formatters.last().copied().unwrap_or(0);
    for position in (0..last_formatter).filter(|position| !formatters.contains(position)) {
        found[position] = prober.verdict(&probes[position], first + position).await?;
        watch.amend(attempt, changes).await?;
    }

    prober.explain(&probes, &mut found, changes).await?;
    verdicts.0.extend(found);
    elsewhere.map_or(Ok(()), |shell| release(attempt, shell))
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
        let aside = attempt
            .workspaces()
            .aside(attempt.step(), attempt.request.workspace.number);
        let root = workspace.shell.root.clone();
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

impl Prober<'_> {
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
                return command::check_verdict(attempt, self.for_checks, check, number).await;
            }
        };
        let label = criterion_label(renderer, criterion);
        let contains = criterion
            .contains
            .as_ref()
            .map(|pattern| renderer.setting(pattern))
            .transpose()?;
        match &criterion.test {
            Test::Run(command) => {
                let job = workspace.job(command, renderer)?;
                command::verdict(
                    attempt,
                    &workspace.shell,
                    &label,
                    job,
                    contains.as_ref(),
                    number,
                )
                .await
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

    /// Adds to the evidence against each failed command what else than the work may be the cause.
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

        let shell = &self.workspace.shell;
        let aside = some_of(
            changes
                .aside
                .iter()
                .filter(|path| !shell.root.join(path).exists()),
        );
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
                verdict.evidence += &hint_of_lacks(&shell.lacks());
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

/// Of an expression `not LIST` that is false, what the list holds.
fn offending_list(expression: &Located<String>, renderer: Renderer) -> Option<Json> {
    let list = expression.trim().strip_prefix("not ")?;
    let list = Located {
        value: list.into(),
        span: expression.span.clone(),
    };
    let list = renderer
        .templates
        .expression(&list, renderer.context)
        .ok()?;
    serde_json::to_value(list).ok().filter(Json::is_array)
}
