//! The criteria that flow decides itself: commands, files, expressions and the project's checks.

use super::attempt::Attempt;
use super::blocking;
use super::terms::label;
use super::trial::{Trial, matches};
use crate::document::Located;
use crate::engine::{Ruling, Verdict};
use crate::playbook::{CriterionKeys, Renderer};
use crate::text::{excerpt, some_of};
use anyhow::Result;
use serde_json::Value as Json;

/// What gives one verdict.
enum Probe<'a> {
    Criterion(&'a CriterionKeys),
    /// With its position among the project's checks.
    Check(usize, String),
}

impl Attempt<'_> {
    pub async fn probe(&mut self, renderer: Renderer<'_>) -> Result<()> {
        let site = self.site.clone();
        let checks = self.runner.facts(&self.terms.repo).checks;
        let mut probes = Vec::new();
        for criterion in site.criteria_in_force(renderer)?.into_iter().filter(|criterion| !criterion.judge.is_set()) {
            if criterion.checks.is_set() && !checks.is_empty() {
                probes.extend(checks.iter().enumerate().map(|(position, check)| Probe::Check(position, check.clone())));
            } else {
                probes.push(Probe::Criterion(criterion));
            }
        }
        let aside = self.lend_named_files(renderer).await?;
        let trial = self.trial();
        let (mut watch, mut elsewhere) = (None, None);
        if probes.iter().any(Probe::is_command) {
            watch = trial.watch().await?;
            elsewhere = trial.provide(self.terms.checks).await?;
            trial.amend(&mut watch).await?;
        }
        let for_checks = elsewhere.as_ref().unwrap_or(&trial);

        let first = self.verdicts.len() + 1;
        let (mut verdicts, mut editors) = (Vec::new(), Vec::new());
        for (position, probe) in probes.iter().enumerate() {
            verdicts.push(self.verdict(probe, &trial, for_checks, renderer, first + position).await?);
            if probe.is_command() && trial.amend(&mut watch).await? {
                editors.push(position);
            }
        }
        // Those before a formatter have seen files that will not land.
        for position in (0..editors.last().copied().unwrap_or(0)).filter(|position| !editors.contains(position)) {
            verdicts[position] =
                self.verdict(&probes[position], &trial, for_checks, renderer, first + position).await?;
            trial.amend(&mut watch).await?;
        }

        let failed = probes.iter().zip(&mut verdicts).filter(|(_, verdict)| verdict.result == Ruling::Failed);
        explain(failed.collect(), &checks, &aside, &trial, for_checks).await?;
        self.verdicts.extend(verdicts);
        elsewhere.map_or(Ok(()), Trial::finish)
    }

    /// Puts back the ignored files that `file` criteria name. Gives all that were set aside.
    async fn lend_named_files(&self, renderer: Renderer<'_>) -> Result<Vec<String>> {
        let runner = self.runner;
        let aside = runner.state()[self.step].detail().aside.clone();
        for criterion in self.site.criteria().take_while(|_| !aside.is_empty()) {
            let Some(file) = renderer.one(&criterion.file)? else { continue };
            let path = self.terms.dir.iter().chain([&file.0]).cloned().collect::<Vec<_>>().join("/");
            let (folder, dir, named) = (runner.aside(self.step), self.dir.clone(), path.clone());
            if blocking(move || folder.lend(&dir, &named)).await? {
                runner.warn_of_ignored(self.step, &path)?;
            }
        }
        Ok(aside)
    }

    async fn verdict(
        &self,
        probe: &Probe<'_>,
        trial: &Trial<'_>,
        for_checks: &Trial<'_>,
        renderer: Renderer<'_>,
        number: usize,
    ) -> Result<Verdict> {
        let criterion = match probe {
            Probe::Check(_, check) => return for_checks.check(check, number).await,
            Probe::Criterion(criterion) => criterion,
        };
        let (label, contains) = (label(criterion, renderer), renderer.one(&criterion.contains)?);
        if let Some(command) = criterion.run.get() {
            return trial.command(label, self.job(command, renderer)?, contains.as_ref(), number).await;
        }
        let (result, evidence) = if let Some(file) = renderer.one(&criterion.file)? {
            let path = self.start_dir().join(&file.0);
            match &contains {
                _ if !path.exists() => (Ruling::Failed, "there is no such file".into()),
                Some(pattern) if !matches(pattern, &path)? => (Ruling::Failed, "the file does not match".into()),
                Some(_) => (Ruling::Passed, "the file matches".into()),
                None => (Ruling::Passed, "the file exists".into()),
            }
        } else if let Some(expression) = criterion.expr.get() {
            match renderer.templates.expression(&expression.0, renderer.context) {
                Ok(value) if value.is_true() => (Ruling::Passed, "it is true".into()),
                Ok(_) => (Ruling::Failed, why_false(&expression.0, renderer)),
                Err(error) => (Ruling::Failed, format!("{error:#}")),
            }
        } else {
            (
                Ruling::Unverified,
                "no checks are known; name them in `checks` under [project] in .flow/config.toml".into(),
            )
        };
        Ok(Verdict { criterion: label, result, evidence, log: None, preexisting: false })
    }
}

/// Adds to the evidence against each failed command what else than the work may be the cause.
async fn explain(
    failed: Vec<(&Probe<'_>, &mut Verdict)>,
    checks: &[String],
    aside: &[String],
    trial: &Trial<'_>,
    for_checks: &Trial<'_>,
) -> Result<()> {
    let last = failed
        .iter()
        .filter_map(|(probe, _)| if let Probe::Check(position, _) = probe { Some(*position) } else { None })
        .max();
    let baseline = match last.filter(|_| for_checks.reversal().is_some()) {
        Some(last) => Some(for_checks.baseline(&checks[..=last]).await?),
        None => None,
    };
    let aside = some_of(aside.iter().filter(|path| !trial.root.join(path).exists()));
    for (probe, verdict) in failed.into_iter().filter(|(probe, _)| probe.is_command()) {
        let is_compared = match (probe, &baseline) {
            (Probe::Check(position, _), Some(baseline)) => baseline.compare(*position, verdict).is_some(),
            (Probe::Check(..), None) => {
                verdict.preexisting = true;
                verdict.evidence += ", and the run has changed no file";
                false
            }
            (Probe::Criterion(_), _) => false,
        };
        if !aside.is_empty() {
            verdict.evidence += &format!(". It ran without {aside}, which git ignores and which would not land");
        } else if !is_compared {
            verdict.evidence += &trial.hint_of_lacks();
        }
    }
    Ok(())
}

impl Probe<'_> {
    fn is_command(&self) -> bool {
        match self {
            Self::Criterion(criterion) => criterion.run.is_set(),
            Self::Check(..) => true,
        }
    }
}

/// Of `not LIST`, it names what the list holds.
fn why_false(expression: &Located<String>, renderer: Renderer) -> String {
    let negated = expression
        .trim()
        .strip_prefix("not ")
        .map(|rest| Located { value: rest.into(), span: expression.span.clone() });
    let list = negated.and_then(|list| renderer.templates.expression(&list, renderer.context).ok());
    match list.and_then(|list| serde_json::to_value(list).ok()).filter(Json::is_array) {
        Some(list) => format!("not so for {}", excerpt(&list.to_string(), 1000)),
        None => "it is false".into(),
    }
}
