//! Decides whether an attempt's work is accepted.

use super::attempt::{Attempt, Progress};
use super::command::shell_job;
use super::context::{extended, value};
use super::scene::Site;
use super::terms::label;
use crate::document::{Located, Regex};
use crate::engine::{Failure, Kind, Measure, Outcome, Ruling, Verdict};
use crate::playbook::{CriterionKeys, Renderer};
use crate::process::{Exit, Job};
use crate::text::{excerpt, some_of};
use anyhow::Result;
use serde_json::{Value as Json, json};
use std::io::Read;
use std::path::Path;

/// How much of a file or of a command's output `contains` searches.
const MAX_SEARCHED: u64 = 16 << 20;

impl Attempt<'_> {
    pub async fn accept(&mut self) -> Result<Progress> {
        let site = self.site.clone();
        let schema = site.step.schema.as_ref().filter(|_| !site.is_added());
        if self.lease.is_none() && schema.is_none() && self.terms.criteria.is_empty() {
            return Ok(Ok(()));
        }
        let mut text = self.runner.stage.run.text(self.answer.as_ref())?;
        if site.kind() == Kind::Command && text.ends_with('\n') {
            text.pop();
        }
        if let Some(reason) = declared_failure(&text).filter(|_| site.kind() == Kind::Agent) {
            return Ok(Err(Outcome::Failed(Failure::new(reason))));
        }
        if self.check_conduct() && !self.terms.isolated {
            // What happened in the user's tree is theirs to look at, and no agent's to repair.
            return Ok(Err(Outcome::Failed(self.failure())));
        }
        let data = match schema.map(|schema| schema.read(&text)) {
            Some(Ok(data)) => data,
            Some(Err(misfit)) => {
                self.rule("the answer fits its schema", Ruling::Failed, misfit, None);
                json!({})
            }
            None => json!({}),
        };
        if !self.has_missed() {
            self.check_lists(&data);
        }
        if self.has_missed() {
            return Ok(Err(Outcome::Missed { failure: self.failure(), own: true }));
        }

        let changed = json!(self.runner.state().changed(self.step));
        let context =
            extended(&self.context, [("text", text.into()), ("data", value(&data)), ("changed", value(&changed))]);
        let renderer = self.occasion.runner.stage.renderer(&context);
        for criterion in site.criteria().filter(|criterion| !criterion.judge.is_set()) {
            self.check(criterion, renderer).await?;
        }
        if self.launcher.is_cancelled() {
            return Ok(Err(Outcome::Interrupted));
        }
        if !self.has_missed()
            && let Err(outcome) = self.ask_judges(renderer).await?
        {
            return Ok(Err(outcome));
        }
        Ok(if self.has_missed() { Err(Outcome::Missed { failure: self.failure(), own: false }) } else { Ok(()) })
    }

    pub fn rule(
        &mut self,
        criterion: impl Into<String>,
        result: Ruling,
        evidence: impl Into<String>,
        log: Option<String>,
    ) {
        self.verdicts.push(Verdict { criterion: criterion.into(), result, evidence: evidence.into(), log });
    }

    fn has_missed(&self) -> bool {
        self.verdicts.iter().any(|verdict| verdict.result == Ruling::Failed)
    }

    fn failure(&self) -> Failure {
        let failed: Vec<&Verdict> = self.verdicts.iter().filter(|verdict| verdict.result == Ruling::Failed).collect();
        let reasons = failed
            .iter()
            .map(|verdict| format!("{} ({})", excerpt(&verdict.criterion, 120), excerpt(&verdict.evidence, 400)));
        Failure {
            reason: format!("not met: {}", some_of(reasons)),
            log: failed.iter().find_map(|verdict| verdict.log.clone()),
        }
    }

    /// Whether the step has done what it must not.
    fn check_conduct(&mut self) -> bool {
        let offences = self.runner.state()[self.step].detail().offences.clone();
        let is_writer = self.terms.scope().is_some();
        for Measure { strayed, strayed_patch, meddled, unsupported, .. } in offences {
            if is_writer && !strayed.is_empty() {
                let fate = if strayed_patch.is_some() { "taken out again" } else { "still in the tree" };
                self.rule(
                    "it changes only its own files",
                    Ruling::Failed,
                    format!("out of scope, and {fate}: {}", some_of(&strayed)),
                    strayed_patch,
                );
            }
            if let Some(meddled) = meddled {
                self.rule("it does not commit, stage, stash or switch branch", Ruling::Failed, meddled, None);
            }
            if is_writer && !unsupported.is_empty() {
                self.rule(
                    "its files have names in UTF-8",
                    Ruling::Failed,
                    format!("flow cannot carry {}", some_of(&unsupported)),
                    None,
                );
            }
        }
        self.has_missed()
    }

    /// A fan-out's list is checked where it is written, before any gate shows it.
    fn check_lists(&mut self, data: &Json) {
        let site = self.site.clone();
        for (fan_out, path) in site.step.feeds.iter().filter(|_| site.item.is_none()) {
            let (Some(fed), list) =
                (site.level.plan.steps.get(fan_out), path.iter().fold(data, |data, key| &data[key]))
            else {
                continue;
            };
            // A fan-out with a `when` may never want its list.
            if list.is_null() && fed.keys.when.is_set() {
                continue;
            }
            if let Err(problem) = self.runner.scene(|scene| scene.tasks(&Site::new(&site.level, fed), list)) {
                self.rule(
                    format!("`{}` is a sound list of tasks", [&["data".into()], &path[..]].concat().join(".")),
                    Ruling::Failed,
                    problem.to_string(),
                    None,
                );
            }
        }
    }

    async fn check(&mut self, criterion: &CriterionKeys, renderer: Renderer<'_>) -> Result<()> {
        let (label, contains) = (label(criterion, renderer), renderer.one(&criterion.contains)?);
        if let Some(command) = criterion.run.get() {
            self.check_command(label, self.job(command, renderer)?, contains.as_ref()).await?;
        } else if let Some(file) = renderer.one(&criterion.file)? {
            let path = self.dir.join(&file.0);
            let (result, evidence) = match &contains {
                _ if !path.exists() => (Ruling::Failed, "there is no such file"),
                Some(pattern) if !matches(pattern, &path) => (Ruling::Failed, "the file does not match"),
                Some(_) => (Ruling::Passed, "the file matches"),
                None => (Ruling::Passed, "the file exists"),
            };
            self.rule(label, result, evidence, None);
        } else if let Some(expression) = criterion.expr.get() {
            match renderer.templates.expression(&expression.0, renderer.context) {
                Ok(value) if value.is_true() => self.rule(label, Ruling::Passed, "it is true", None),
                Ok(_) => self.rule(label, Ruling::Failed, why_false(&expression.0, renderer), None),
                Err(error) => self.rule(label, Ruling::Failed, format!("{error:#}"), None),
            }
        } else {
            let checks = self.runner.scene(|scene| scene.facts(self.terms.repo.as_deref()).checks.clone());
            if checks.is_empty() {
                self.rule(
                    label,
                    Ruling::Unverified,
                    "no checks are known; name them in `checks` under [project] in .flow/config.toml",
                    None,
                );
            }
            for check in checks {
                self.check_command(format!("`{check}` passes"), shell_job(&check, &self.dir, self.env.clone()), None)
                    .await?;
            }
        }
        Ok(())
    }

    async fn check_command(&mut self, label: String, job: Job, contains: Option<&Regex>) -> Result<()> {
        self.runner.activities.borrow_mut().insert(self.step, format!("checking that {label}"));
        let mut log = self.log(&format!("check-{}.log", self.verdicts.len() + 1));
        // An agent's work may well make a check hang.
        let timeout = self.timeout.or((self.site.kind() == Kind::Agent).then_some(super::cast::TIMEOUT));
        let exit = self.execute(job, timeout, &mut log, None).await?;
        let (result, evidence) = match contains {
            _ if exit != Exit::Code(0) => (Ruling::Failed, format!("it {exit}{}", self.worktree_hint())),
            Some(pattern) if !matches(pattern, &self.runner.stage.run.path(&log.name)) => {
                (Ruling::Failed, "its output does not match".into())
            }
            _ => (Ruling::Passed, format!("it {exit}")),
        };
        self.rule(label, result, evidence, log.name_if_used());
        Ok(())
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

/// What cannot be read is empty.
fn matches(pattern: &Regex, path: &Path) -> bool {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = std::fs::File::open(path).and_then(|file| file.take(MAX_SEARCHED).read_to_end(&mut bytes));
    }
    pattern.0.is_match(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
}

/// The reason, if the answer's last line says that the agent is blocked or has failed.
pub fn declared_failure(answer: &str) -> Option<String> {
    let (before, last) = answer.trim_end().rsplit_once('\n').unwrap_or(("", answer));
    let last: String = last.to_lowercase().chars().filter(|c| !c.is_whitespace() && !"*_`.".contains(*c)).collect();
    let status = last.strip_prefix("status:").filter(|status| ["blocked", "failed"].contains(status))?;
    let reason =
        if before.trim().is_empty() { ", and gives no reason".into() } else { format!(": {}", excerpt(before, 1000)) };
    Some(format!("the agent says that it {}{reason}", if status == "blocked" { "is blocked" } else { "failed" }))
}
