//! The criteria that flow decides itself: commands, files, expressions and the project's checks.

use super::verdicts::Verdicts;
use crate::attempt::checks::{Passed, check_work};
use crate::attempt::log::missing_files_hint;
use crate::attempt::trees::warn_of_ignored;
use crate::attempt::watch::WorkWatch;
use crate::attempt::{Attempt, CommandRunner, StepChanges, Workspace, dependencies};
use crate::model::{Criterion, DecidedBy, Located, Regex, Ruling, Test, Verdict};
use crate::process::{Exit, Job};
use crate::template::{Renderer, criterion_label};
use crate::text::{excerpt, some_of};
use crate::workspace::blocking;
use anyhow::{Context, Result};
use serde_json::Value as Json;
use std::cell::RefCell;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

/// Decides the criteria of one attempt.
struct Criteria<'a> {
    attempt: &'a Attempt<'a>,
    workspace: &'a Workspace,
    renderer: Renderer<'a>,
    /// The results of the project's checks, if those have passed when they last ran.
    passed: RefCell<Option<Rc<Passed>>>,
}

/// Tests each criterion in order, and adds the verdicts to `verdicts`. Gives the results of the
/// project's checks if those have passed.
pub async fn decide(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    renderer: Renderer<'_>,
    changes: &mut StepChanges<'_>,
    verdicts: &mut Verdicts,
) -> Result<Option<Rc<Passed>>> {
    let all = &attempt.request.acceptance.criteria;
    let has_checks = !attempt.request.tooling.checks.is_empty();
    let is_command = |criterion: &Criterion| match criterion.test {
        Test::Run(_) => true,
        Test::Checks => has_checks,
        _ => false,
    };
    if !changes.aside.is_empty() {
        lend_named_files(attempt, workspace, renderer).await?;
    }
    let mut watch = WorkWatch::default();
    if all.iter().any(is_command) {
        watch = WorkWatch::start(attempt, &workspace.runner, changes).await?;
        dependencies::install_for_criteria(attempt, &workspace.runner).await?;
        watch.amend(attempt, changes).await?;
    }
    let criteria = Criteria {
        attempt,
        workspace,
        renderer,
        passed: RefCell::default(),
    };

    // Each criterion has the number of its first log, and its verdicts.
    let mut found: Vec<(usize, Vec<Verdict>)> = Vec::new();
    let mut formatters = Vec::new();
    let mut number = verdicts.next_number();
    for (position, criterion) in all.iter().enumerate() {
        let own = criteria.verdicts(criterion, number, changes).await?;
        let next = number + own.len();
        found.push((std::mem::replace(&mut number, next), own));
        if is_command(criterion) && watch.amend(attempt, changes).await? {
            formatters.push(position);
        }
    }
    // A criterion that changed files, such as a formatter, makes the verdicts before it stale. So
    // those criteria run again.
    let last_formatter = formatters.last().copied().unwrap_or(0);
    for position in (0..last_formatter).filter(|position| !formatters.contains(position)) {
        let (number, own) = &mut found[position];
        *own = criteria.verdicts(&all[position], *number, changes).await?;
        watch.amend(attempt, changes).await?;
    }
    verdicts
        .0
        .extend(found.into_iter().flat_map(|(_, own)| own));
    Ok(criteria.passed.take())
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
        let aside = workspaces.aside(&attempt.file_stem());
        let root = workspace.runner.root.clone();
        let named = path.clone();
        if blocking(move || aside.lend(&root, &named)).await? {
            warn_of_ignored(attempt.sink, attempt.step(), &path)?;
        }
    }
    Ok(())
}

impl Criteria<'_> {
    /// Gives one verdict, or for `checks` one for each of the project's checks.
    async fn verdicts(
        &self,
        criterion: &Criterion,
        number: usize,
        changes: &StepChanges<'_>,
    ) -> Result<Vec<Verdict>> {
        let Self {
            attempt,
            workspace,
            renderer,
            ..
        } = *self;
        let runner = &workspace.runner;
        let label = criterion_label(renderer, criterion);
        let pattern = criterion.contains.as_ref();
        let contains = pattern.map(|text| renderer.setting(text)).transpose()?;
        let verdict = match &criterion.test {
            Test::Run(command) => {
                let job = workspace.job(command, renderer)?;
                let contains = contains.as_ref();
                let mut verdict =
                    command_verdict(attempt, runner, &label, job, contains, number).await?;
                if verdict.result == Ruling::Failed {
                    verdict.evidence += &ignored_files_hint(runner, changes);
                }
                verdict
            }
            Test::File(file) => {
                let path = workspace.start_dir().join(renderer.setting(file)?.0);
                file_verdict(&label, &path, contains.as_ref())?
            }
            Test::Expr(expression) => expression_verdict(&label, expression, renderer),
            Test::Checks if attempt.request.tooling.checks.is_empty() => Verdict::new(
                label,
                DecidedBy::Rule,
                Ruling::Unverified,
                "no checks are known; name them in `checks` under [project] in .flow/config.toml",
            ),
            Test::Checks => {
                let needs_results = attempt.request.acceptance.tests.is_some();
                let checked = check_work(attempt, runner, changes, number, needs_results).await?;
                self.passed.replace(checked.passed);
                return Ok(checked.verdicts);
            }
        };
        Ok(vec![verdict])
    }
}

/// Words the ignored files that a failed command did not have.
fn ignored_files_hint(runner: &CommandRunner, changes: &StepChanges) -> String {
    let is_absent = |path: &&String| !runner.root.join(path).exists();
    match some_of(changes.aside.iter().filter(is_absent)) {
        aside if aside.is_empty() => missing_files_hint(&runner.missing_ignored_files()),
        aside => format!(". It ran without {aside}, which git ignores and which would not land"),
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
            attempt.note_failed_check(&mut log)?;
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
