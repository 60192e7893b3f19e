//! What an agent is told around its prompt.

use super::cast::Cast;
use super::context::{extended, value};
use super::scene::{Scene, Site};
use crate::engine::{Kind, Miss, Place, Ruling, Step, Terms};
use crate::playbook::{BRIEF, FLOW_TEMPLATES};
use crate::store::{answer_beside, log_name};
use crate::text::{excerpt, some_of};
use anyhow::{Context, Result};
use minijinja::Value;
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs::File;
use std::io::Read;

const SUMMARY: usize = 300;
const LOG_TAIL: u64 = 6 * 1024;
const QUOTED_ANSWER: usize = 32 * 1024;
const MAX_NEEDS: usize = 100;

/// How an attempt differs from a first one in a new conversation.
#[derive(Default)]
pub struct Circumstances {
    /// Its conversation has been on another task.
    pub reused: bool,
    pub has_team_tools: bool,
    /// Paths at which its earlier work gave way to someone else's.
    pub lost: Vec<String>,
}

impl Scene<'_> {
    pub(super) fn brief(
        self,
        site: &Site,
        terms: &Terms,
        cast: &Cast,
        context: &Value,
        circumstances: &Circumstances,
    ) -> Result<String> {
        let (renderer, plan) = (self.stage.renderer(context), &site.level.plan);
        let step = self.state.find(&site.id);
        let role = cast.role.as_ref().and_then(|role| plan.role(role));
        let mut instructions = role.map(|role| role.instructions().render(renderer)).transpose()?.unwrap_or_default();
        if let Some(subagent) =
            cast.role.as_ref().and_then(|role| plan.subagents.get(role)).filter(|_| instructions.is_empty())
        {
            instructions.clone_from(&subagent.instructions);
        }
        let prompt = match site.item.as_ref().filter(|_| site.is_added()) {
            Some(item) => item.value["prompt"].as_str().unwrap_or_default().into(),
            None => site.step.prompt().render(renderer).or_else(|error| match self.is_preview {
                true => Ok(format!("‹the prompt cannot be rendered yet: {error}›")),
                false => Err(error),
            })?,
        };
        let node = step.map(|step| &self.state[step]);
        let messages = step.into_iter().flat_map(|step| self.state.unread(step));
        let schema = site.step.schema.as_ref().filter(|_| !site.is_added());
        // With `revise`, the criteria test what the agent reports. As its goal, they would bend the report.
        let judges_others = site.step.keys.revise.is_set() && !site.is_added();
        let mut needs = self.needs(site)?;
        let more_needs = step.map(|step| self.set_aside(step, &mut needs)).transpose()?;
        let earlier = step.map(|step| self.earlier_work(step, &circumstances.lost)).transpose()?;
        let brief = json!({
            "step": site.id,
            "role": cast.role.as_deref().unwrap_or("agent"),
            "duty": role.map(|role| renderer.text(&role.description)).transpose()?.flatten().unwrap_or_default().trim(),
            "instructions": instructions.trim(),
            "prompt": prompt.trim_matches('\n'),
            "isolated": terms.isolated,
            "dir": terms.dir,
            "scope": terms.scope(),
            "criteria": if judges_others { &[] } else { &terms.criteria[..] },
            "checks": terms.checks,
            "needs": needs,
            "more_needs": more_needs,
            "earlier": earlier,
            "schema": schema.map(|schema| serde_json::to_string_pretty(&schema.json)).transpose()?,
            "interrupted": node.is_some_and(|node| node.was_cut_short()),
            "reused": circumstances.reused,
            "lost": circumstances.lost,
            "patch": node.and_then(|node| node.detail().patch.as_ref()).map(|patch| self.stage.run.path(patch).to_string_lossy().into_owned()),
            "team_tools": circumstances.has_team_tools,
            "messages": messages.map(|message| json!({ "from": message.from, "text": message.text })).collect::<Json>(),
        });
        self.stage.loaded.templates.file(FLOW_TEMPLATES, BRIEF, &extended(context, [("brief", value(&brief))]))
    }

    /// Moves the needs that the brief has no room for to a file.
    fn set_aside(self, step: Step, needs: &mut Vec<Json>) -> Result<Json> {
        if needs.len() <= MAX_NEEDS {
            return Ok(Json::Null);
        }
        let rest = needs.split_off(MAX_NEEDS);
        let node = &self.state[step];
        let run = &self.stage.run;
        let name = log_name(node.id(), step, node.attempt_count(), "needs.json");
        if !self.is_preview {
            run.write(&name, &serde_json::to_vec_pretty(&rest)?)?;
        }
        Ok(json!({ "count": rest.len(), "file": run.path(&name).to_string_lossy() }))
    }

    /// What work that comes back builds on. Even with a conversation the brief names it, since the
    /// provider may fail to resume that.
    fn earlier_work(self, step: Step, lost: &[String]) -> Result<Json> {
        let state = self.state;
        let node = &state[step];
        let run = &self.stage.run;
        let mut around = std::iter::once(step).chain(state.ancestors(step));
        if !around.any(|step| state[step].detail().feedback.is_some()) {
            return Ok(Json::Null);
        }
        // An attempt that was cut short has left no answer.
        let answer_of = |attempt| answer_beside(&log_name(node.id(), step, attempt, "log"));
        let file = (1..node.attempt_count()).rev().map(answer_of).find(|file| run.path(file).is_file());
        let mut answer = Vec::new();
        if let Some(path) = file.as_ref().filter(|_| node.detail().session.is_none()).map(|file| run.path(file)) {
            File::open(&path)
                .and_then(|file| file.take(QUOTED_ANSWER as u64).read_to_end(&mut answer))
                .with_context(|| format!("cannot read {}", path.display()))?;
        }

        let mut changed: BTreeSet<&str> = node.changed();
        // A `playbook` step that is one writer drops its work when it starts over.
        if let Place::Inside(group) = state.place(step) {
            let gathered = state[group].detail().gathered.iter().flat_map(|delta| &delta.changes);
            let held = gathered.chain(&state[group].detail().kept).chain(&node.detail().kept);
            changed = &changed & &held.map(|change| change.path.as_str()).collect();
        }
        changed.retain(|path| !lost.iter().any(|lost| lost == path));
        Ok(json!({
            "file": file.map(|file| run.path(&file).to_string_lossy().into_owned()),
            "answer": String::from_utf8_lossy(&answer).trim(),
            "changed": some_of(changed),
        }))
    }

    /// A gate stands for what it asked about too, a fan-out for its instances, and a step that was not
    /// taken for its own needs.
    fn needs(self, site: &Site) -> Result<Vec<Json>> {
        let state = self.state;
        let Some(step) = state.find(&site.id).filter(|_| !self.is_preview) else {
            let needs = site
                .step
                .needs
                .iter()
                .filter_map(|need| site.level.plan.steps.get(need))
                .filter(|need| need.kind != Kind::Gate);
            let foresee = |need: &std::rc::Rc<crate::playbook::Step>| {
                let known = self.placeholder(&site.level, need);
                json!({ "id": need.id, "status": known["status"], "file": known["file"], "summary": known["text"], "changed": "", "note": "" })
            };
            return Ok(needs.map(foresee).collect());
        };
        let group = state[step].parent.filter(|_| site.item.is_some());
        let mut pending: Vec<Step> =
            group.into_iter().chain([step]).flat_map(|step| state[step].needs.clone()).rev().collect();
        let mut found = indexmap::IndexSet::new();
        while let Some(need) = pending.pop() {
            let node = &state[need];
            if found.insert(need) {
                match node.spec.kind {
                    _ if node.is_untaken() => pending.extend(node.needs.iter().rev()),
                    Kind::Gate => pending.extend(node.needs.iter().rev()),
                    Kind::FanOut => pending.extend(node.children.iter().rev()),
                    _ => {}
                }
            }
        }
        let tells = |&need: &Step| match state[need].spec.kind {
            _ if state[need].is_untaken() => false,
            Kind::Gate => {
                state[need].detail().note.is_some()
                    || state[need]
                        .detail()
                        .choice
                        .as_ref()
                        .is_some_and(|choice| choice != crate::engine::choice::APPROVE)
            }
            kind => kind != Kind::FanOut,
        };
        let describe = |need: Step| {
            let node = &state[need];
            Ok(json!({
                "id": node.id(),
                "status": state.step_status(need),
                "file": self.answer_path(node)?,
                "summary": excerpt(&self.text(node)?, SUMMARY),
                "changed": some_of(state.changed(need)),
                "note": node.detail().note.clone().unwrap_or_default(),
            }))
        };
        found.into_iter().filter(tells).map(describe).collect()
    }

    /// Why the step is being done again. An instance, and a step inside a playbook, hear it too.
    pub(super) fn feedback(self, step: Step) -> Result<String> {
        let mut around = std::iter::once(step).chain(self.state.ancestors(step));
        let Some(feedback) = around.find_map(|step| self.state[step].detail().feedback.as_ref()) else {
            return Ok(String::new());
        };
        let misses = feedback.misses.iter().map(|miss| self.describe_miss(miss, miss.step == self.state[step].id()));
        let parts = feedback.note.iter().cloned().map(Ok).chain(misses).collect::<Result<Vec<_>>>()?;
        Ok(parts.join("\n\n"))
    }

    fn describe_miss(self, miss: &Miss, is_own: bool) -> Result<String> {
        let run = &self.stage.run;
        let mut text = if is_own {
            "The last attempt did not pass".into()
        } else {
            format!("Step {} sent the work back", miss.step)
        };
        let failed: Vec<_> = miss.verdicts.iter().filter(|verdict| verdict.result == Ruling::Failed).collect();
        let quote = |text: &mut String, log: &Option<String>| match log
            .as_ref()
            .map(|log| (run.path(log), run.tail(log, LOG_TAIL)))
        {
            Some((path, tail)) if !tail.trim().is_empty() => write!(
                text,
                "\n\nIts output, from {}:\n\n{}\n",
                path.display(),
                textwrap::indent(tail.trim_end(), "    ")
            ),
            _ => Ok(()),
        };
        if failed.is_empty() {
            write!(text, ": {}", miss.failure.reason)?;
            quote(&mut text, &miss.failure.log)?;
        } else {
            text += ".\n";
        }
        for verdict in failed {
            write!(text, "\nNot met: {}. {}", verdict.criterion, verdict.evidence)?;
            quote(&mut text, &verdict.log)?;
        }
        if let Some(answer) = miss.answer.as_ref().filter(|answer| !is_own && answer.bytes > 0) {
            let said = run.text(Some(answer))?;
            write!(
                text,
                "\n\nIts answer, from {}:\n\n{}",
                run.path(&answer.file).display(),
                &said[..said.floor_char_boundary(QUOTED_ANSWER)]
            )?;
        }
        Ok(text.trim_end().into())
    }
}
