//! Decides whether an attempt's work is accepted.

use super::attempt::{Attempt, Progress};
use super::context::{extended, value};
use super::scene::Site;
use super::status_line::declared_failure;
use crate::engine::{Failure, Kind, Measure, Outcome, Ruling, Verdict};
use crate::text::{excerpt, some_of};
use anyhow::Result;
use serde_json::{Value as Json, json};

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
            return Ok(Err(Outcome::Failed(failure(&self.verdicts))));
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
            return Ok(Err(Outcome::Missed { failure: failure(&self.verdicts), own: true }));
        }

        let changed = json!(self.runner.state().changed(self.step));
        let context =
            extended(&self.context, [("text", text.into()), ("data", value(&data)), ("changed", value(&changed))]);
        let renderer = self.occasion.runner.stage.renderer(&context);
        self.probe(renderer).await?;
        if self.launcher.is_cancelled() {
            return Ok(Err(Outcome::Interrupted));
        }
        // A person may keep work that only misses checks which failed before, so that must be judged too.
        if self.verdicts.iter().all(|verdict| verdict.result != Ruling::Failed || verdict.preexisting)
            && let Err(outcome) = self.ask_judges(renderer).await?
        {
            return Ok(Err(outcome));
        }
        Ok(if self.has_missed() {
            Err(Outcome::Missed { failure: failure(&self.verdicts), own: false })
        } else {
            Ok(())
        })
    }

    pub fn rule(
        &mut self,
        criterion: impl Into<String>,
        result: Ruling,
        evidence: impl Into<String>,
        log: Option<String>,
    ) {
        self.verdicts.push(Verdict {
            criterion: criterion.into(),
            result,
            evidence: evidence.into(),
            log,
            preexisting: false,
        });
    }

    fn has_missed(&self) -> bool {
        self.verdicts.iter().any(|verdict| verdict.result == Ruling::Failed)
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
}

pub fn failure(verdicts: &[Verdict]) -> Failure {
    let failed: Vec<&Verdict> = verdicts.iter().filter(|verdict| verdict.result == Ruling::Failed).collect();
    let reasons = failed
        .iter()
        .map(|verdict| format!("{} ({})", excerpt(&verdict.criterion, 120), excerpt(&verdict.evidence, 400)));
    Failure {
        reason: format!("not met: {}", some_of(reasons)),
        log: failed.iter().find_map(|verdict| verdict.log.clone()),
    }
}
