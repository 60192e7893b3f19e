//! The names that templates see.

use super::scene::{Level, Scene, Site};
use crate::engine::{Kind, Node, Step, StepStatus};
use crate::playbook::{self, Reads};
use crate::project::Facts;
use crate::store::{RUN_DIFF, TASK};
use anyhow::Result;
use minijinja::Value;
use minijinja::value::{Serde, merge_maps};
use serde_json::{Value as Json, json};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

/// Spares each instance of a fan-out from reading the planner's answer anew.
#[derive(Default)]
pub struct Cache {
    steps: RefCell<HashMap<(Step, u64), Value>>,
    /// For each diff on disk, how many changes it was made from.
    diffs: RefCell<HashMap<String, (usize, usize)>>,
}

const CACHED_STEPS: usize = 16;

/// `context` with more names.
pub fn extended<'a>(context: &Value, names: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    merge_maps([context.clone(), Value::from_pairs(names)])
}

pub fn value(json: &Json) -> Value {
    Serde(json).into()
}

impl Scene<'_> {
    /// For a step's own texts. In a `workspace`, that is what `project.root` names.
    pub(super) fn context(self, site: &Site, repo: Option<&str>, workspace: Option<&Path>) -> Result<Value> {
        let (level, reads) = (&site.level, &site.step.reads);
        let step = self.state.find(&site.id);
        let upstream = if reads.every_step { level.plan.upstream(&site.step) } else { Default::default() };
        let is_read = |id: &str| upstream.contains(id);
        let mut names = self.common(level, reads, is_read, step)?;
        let facts = self.facts(repo);
        let node = step.map(|step| &self.state[step]);
        // A running attempt is already counted.
        let is_live = step.is_some_and(|step| self.state.live().any(|live| live == step));
        names.extend([
            ("project", Serde(Facts { root: workspace.unwrap_or(&facts.root).into(), ..facts.clone() }).into()),
            ("attempt", node.map_or(1, |node| if is_live { node.attempt_count() } else { node.next_attempt() }).into()),
            ("feedback", step.map(|step| self.feedback(step)).transpose()?.unwrap_or_default().into()),
        ]);
        names.extend(site.item.iter().map(|item| ("item", value(&item.value))));
        let context = Value::from_pairs(names);
        Ok(if reads.roles { extended(&context, [("roles", self.roles(site, &context)?)]) } else { context })
    }

    fn roles(self, site: &Site, context: &Value) -> Result<Value> {
        let describe = |name: &str| {
            let cast = self.preview().cast_role(site, Some(name.into()), self.stage.renderer(context))?;
            let tools: Vec<String> = cast.tools.iter().map(ToString::to_string).collect();
            let [provider, model] = [cast.provider, cast.model].map(Option::unwrap_or_default);
            Ok((name.to_owned(), json!({ "provider": provider, "model": model, "tools": tools })))
        };
        Ok(value(&site.level.plan.keys.roles.names().map(describe).collect::<Result<_>>()?))
    }

    /// A playbook's `summary`, which sees every step.
    pub(super) fn summary(self, group: Option<Step>) -> Result<String> {
        let level = self.level(group)?;
        let reads = &level.plan.summary_reads;
        let mut names = self.common(&level, reads, |_| true, group)?;
        names.push(("project", Serde(self.facts(level.repo.as_deref())).into()));
        Ok(self.stage.renderer(&Value::from_pairs(names)).text(&level.plan.keys.summary)?.unwrap_or_default())
    }

    fn common(
        self,
        level: &Level,
        reads: &Reads,
        sees: impl Fn(&str) -> bool,
        step: Option<Step>,
    ) -> Result<Vec<(&'static str, Value)>> {
        let (header, run) = (&self.state.header, &self.stage.run);
        let mut inputs = level.with.as_ref().unwrap_or(&header.inputs).clone();
        let own_task = inputs.shift_remove("task").and_then(|task| task.as_str().map(String::from));
        let task_file = match &own_task {
            Some(_) => format!("logs/{}.task.txt", self.stem(level.prefix.trim_end_matches('/'))),
            None => TASK.into(),
        };
        if let Some(task) = own_task.as_ref().filter(|_| reads.task_file && !self.is_preview) {
            run.write(&task_file, task.as_bytes())?;
        }
        let task = own_task.as_deref().unwrap_or(&header.task);
        let diff = if reads.diff { self.diff_file(step)? } else { RUN_DIFF.into() };

        let read: Vec<&playbook::Step> = match reads.every_step {
            true => level.plan.steps.values().filter(|step| sees(&step.id)).map(AsRef::as_ref).collect(),
            false => reads.steps.iter().filter_map(|id| Some(level.plan.steps.get(id)?.as_ref())).collect(),
        };
        let steps = read.into_iter().map(|step| Ok((step.id.clone(), self.step_value(level, step)?)));
        let repos = [&header.project].into_iter().chain(header.repos.values());
        let run = json!({
            "id": header.id,
            "slug": if task.trim().is_empty() { crate::text::slug(&level.plan.name) } else { crate::text::slug(task) },
            "dir": run.dir.to_string_lossy(),
            "playbook": level.plan.name,
            "mode": self.state.settings.mode.name(),
            "agents": self.team(level),
            "swarm": self.has_team_tools(),
            "task_file": run.path(&task_file).to_string_lossy(),
            "diff": run.path(&diff).to_string_lossy(),
        });
        Ok(vec![
            ("task", task.into()),
            ("inputs", Serde(inputs).into()),
            ("run", value(&run)),
            ("repos", Value::from_pairs(repos.map(|facts| (facts.name.clone(), Value::from(Serde(facts)))))),
            ("steps", Value::from_pairs(steps.collect::<Result<Vec<_>>>()?)),
        ])
    }

    /// Brings the patch of the run's changes up to date. Inside a `playbook` step that is one
    /// writer, it also holds that step's, which have not landed.
    pub(super) fn diff_file(self, step: Option<Step>) -> Result<String> {
        let state = self.state;
        let around = step.into_iter().flat_map(|step| std::iter::once(step).chain(state.ancestors(step)));
        let groups: Vec<&Node> =
            around.map(|step| &state[step]).filter(|node| !node.detail().gathered.is_empty()).collect();
        let name =
            groups.first().map_or_else(|| RUN_DIFF.into(), |group| format!("patches/{}.diff", self.stem(group.id())));
        let gathered = groups.iter().rev().flat_map(|group| &group.detail().gathered);
        let deltas = state.ledger.iter().chain(gathered);
        let version = (deltas.clone().count(), groups.len() * state.resets as usize);
        if !self.is_preview && self.stage.cache.diffs.borrow().get(&name) != Some(&version) {
            self.stage.run.write(&name, &self.stage.run.diff(deltas)?)?;
            self.stage.cache.diffs.borrow_mut().insert(name.clone(), version);
        }
        Ok(name)
    }

    fn step_value(self, level: &Level, keys: &playbook::Step) -> Result<Value> {
        let id = format!("{}{}", level.prefix, keys.id);
        let Some(step) = self.state.find(&id).filter(|&step| !self.is_preview || self.state[step].phase.is_settled())
        else {
            return Ok(value(&self.placeholder(level, keys)));
        };
        let (cache, key) = (&self.stage.cache.steps, (step, self.state.resets));
        if let Some(known) = cache.borrow().get(&key) {
            return Ok(known.clone());
        }
        let found = value(&self.describe(step, keys)?);
        if self.state[step].phase.is_settled() {
            let mut cache = cache.borrow_mut();
            if cache.len() >= CACHED_STEPS {
                cache.clear();
            }
            cache.insert(key, found.clone());
        }
        Ok(found)
    }

    fn describe(self, step: Step, keys: &playbook::Step) -> Result<Json> {
        let node = &self.state[step];
        let text = self.text(node)?;
        // A step that was skipped or has failed may have no answer that fits.
        let data = keys.schema.as_ref().and_then(|schema| schema.read(&text).ok());
        let mut described = json!({
            "status": self.state.step_status(step),
            "data": data.unwrap_or(json!({})),
            "text": text,
            "file": self.answer_path(node)?,
            "changed": self.state.changed(step),
            "verdicts": self.verdicts(node),
            "note": node.detail().note.clone().unwrap_or_default(),
        });
        if let Some(item) = &node.spec.item {
            (described["id"], described["item"]) = (item.id.clone().into(), item.value.clone());
        }
        if node.spec.kind == Kind::FanOut {
            described["each"] = node.children.iter().map(|&child| self.describe(child, keys)).collect::<Result<_>>()?;
        }
        Ok(described)
    }

    pub(super) fn text(self, node: &Node) -> Result<String> {
        let mut text = self.stage.run.text(node.answer.as_ref())?;
        match node.spec.kind {
            Kind::Gate => text = node.detail().choice.clone().unwrap_or_default(),
            Kind::Command if text.ends_with('\n') => text.truncate(text.len() - 1),
            _ => {}
        }
        Ok(text)
    }

    /// An empty answer gets its file only now.
    pub(super) fn answer_path(self, node: &Node) -> Result<String> {
        let Some(answer) = &node.answer else { return Ok(String::new()) };
        let path = self.stage.run.path(&answer.file);
        if answer.bytes == 0 && !self.is_preview && !path.exists() {
            self.stage.run.write(&answer.file, b"")?;
        }
        Ok(path.to_string_lossy().into_owned())
    }

    fn verdicts(self, node: &Node) -> Json {
        let path = |log: &String| self.stage.run.path(log).to_string_lossy().into_owned();
        let describe = |verdict: &crate::engine::Verdict| {
            let log = verdict.log.as_ref().map(path).unwrap_or_default();
            json!({ "criterion": verdict.criterion, "result": verdict.result, "evidence": verdict.evidence, "log": log })
        };
        node.verdicts.iter().map(describe).collect()
    }

    /// What a preview takes a step to give.
    pub(super) fn placeholder(self, level: &Level, keys: &playbook::Step) -> Json {
        let role = keys.keys.role.get().and_then(|role| role.fixed());
        if role.is_some_and(|role| !self.team(level).contains(role)) {
            return json!({ "status": StepStatus::Skipped, "text": "", "data": {}, "file": "", "changed": [], "verdicts": [], "note": "" });
        }
        let output = keys.keys.output.get().and_then(|output| output.fixed()).map(|output| output.0.clone());
        let file = self.stage.run.path(&output.unwrap_or_else(|| format!("{}.md", keys.id)));
        let text = format!("‹the answer of {}›", keys.id);
        json!({ "status": StepStatus::Done, "text": text, "file": file.to_string_lossy(), "changed": [], "verdicts": [], "note": "", "each": [] })
    }
}
