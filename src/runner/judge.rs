//! Criteria in prose, which a fresh agent that can only read decides.

use super::agent::outcome_of;
use super::attempt::{Attempt, Progress};
use super::context::{extended, value};
use super::status_line::declared_failure;
use super::terms::label;
use crate::engine::{Event, Failure, Outcome, Ruling};
use crate::playbook::{FLOW_TEMPLATES, JUDGE, Renderer, extract_json};
use crate::provider::Conversation;
use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

/// An unreadable verdict is asked for once more.
const TRIES: usize = 2;

#[derive(Deserialize)]
struct Judgement {
    pass: bool,
    #[serde(default)]
    reason: String,
}

impl Attempt<'_> {
    pub async fn ask_judges(&mut self, renderer: Renderer<'_>) -> Result<Progress> {
        let site = self.site.clone();
        let mut cases = Vec::new();
        for criterion in site.criteria() {
            cases.extend(
                renderer
                    .text(&criterion.judge)?
                    .map(|statement| (label(criterion, renderer), statement, criterion.role.get())),
            );
        }
        cases.extend(site.task.accept.iter().map(|statement| (statement.clone(), statement.clone(), None)));
        let diff = if cases.is_empty() { String::new() } else { self.change_to_judge()? };
        for (label, statement, role) in cases {
            if let Err(outcome) = self.ask_judge(label, &statement, role, &diff).await? {
                return Ok(Err(outcome));
            }
        }
        Ok(Ok(()))
    }

    /// The file with the step's change, or else the run's.
    fn change_to_judge(&self) -> Result<String> {
        let (run, state) = (&self.runner.stage.run, self.runner.state());
        let own = run.step_diff(&state, self.step)?;
        if own.is_empty() {
            return self.runner.scene(|scene| scene.diff_file(Some(self.step)));
        }
        run.write(&self.file("diff"), &own).map(|()| self.file("diff"))
    }

    async fn ask_judge(
        &mut self,
        label: String,
        statement: &str,
        role: Option<&String>,
        diff: &str,
    ) -> Result<Progress> {
        let (runner, run) = (self.runner, &self.occasion.runner.stage.run);
        let cast = runner.scene(|scene| scene.cast_judge(&self.site, role, self.renderer()))?;
        let keys = role.and_then(|role| self.site.level.plan.role(role));
        let instructions =
            keys.map(|keys| keys.instructions().render(self.renderer())).transpose()?.unwrap_or_default();
        let answer = self.answer.as_ref().filter(|answer| answer.bytes > 0).map(|answer| run.path(&answer.file));
        let mut log = self.log(&format!("judge-{}.log", self.verdicts.len() + 1));
        for asked in 0..TRIES {
            if runner.state().budget_is_spent() {
                return Ok(Err(Outcome::Interrupted));
            }
            let brief = json!({
                "step": self.id,
                "instructions": instructions.trim(),
                "statement": statement.trim(),
                "diff": run.path(diff).to_string_lossy(),
                "answer": answer.as_ref().map(|path| path.to_string_lossy()),
                "again": asked > 0,
            });
            let brief = runner.stage.loaded.templates.file(
                FLOW_TEMPLATES,
                JUDGE,
                &extended(&self.context, [("brief", value(&brief))]),
            )?;
            let mut request = self.request(&cast, brief, Conversation::Fresh);
            request.env.push(("FLOW_JUDGE".into(), "1".into()));
            request.scope = None;
            let reply = self.converse(&cast, &request, &mut log, true).await?;
            runner.record(Event::Replied {
                step: self.id.clone(),
                usage: reply.usage,
                session: None,
                answer: None,
                judge: true,
            })?;
            let said = match reply.answer {
                Ok(said) => said,
                Err(mut fault) => {
                    fault.message = format!("the judge gave no verdict: {}", fault.message);
                    return Ok(Err(outcome_of(fault, &log)));
                }
            };
            let judgement =
                extract_json(&said).ok().filter(|json| json.is_object() && declared_failure(&said).is_none());
            if let Some(Judgement { pass, reason }) = judgement.and_then(|json| serde_json::from_value(json).ok()) {
                let reason = crate::text::excerpt(&reason, 2000);
                self.rule(label, if pass { Ruling::Passed } else { Ruling::Failed }, reason, None);
                return Ok(Ok(()));
            }
        }
        let reason = "the judge twice gave no readable verdict";
        self.rule(label, Ruling::Failed, reason, log.name_if_used());
        Ok(Err(Outcome::Failed(Failure { reason: reason.into(), log: log.name_if_used() })))
    }
}
