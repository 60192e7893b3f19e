//! What earlier steps have given, as `steps.ID` shows it.

use crate::engine::{Step, StepState};
use crate::model::{Kind, StepResult, StepStatus};
use crate::playbook::PlannedStep;
use crate::resolve::Resolver;
use crate::resolve::instance::PlaybookInstance;
use crate::template::value;
use anyhow::Result;
use serde_json::json;
use std::sync::Arc;

const MAX_CACHED: usize = 16;

pub fn of(
    resolver: Resolver,
    playbook: &PlaybookInstance,
    planned: &PlannedStep,
) -> Result<Arc<StepResult>> {
    let state = resolver.state;
    let is_settled = |step: Step| state[step].phase.is_settled();
    let step = state.find(&playbook.id_of(&planned.id));
    let Some(step) = step.filter(|&step| !resolver.is_preview || is_settled(step)) else {
        return Ok(Arc::new(placeholder(resolver, playbook, planned)));
    };

    let cache = &resolver.definition.results;
    let key = (step, state.reset_count);
    if let Some(known) = cache.borrow().get(&key) {
        return Ok(known.clone());
    }
    let result = Arc::new(read(resolver, step, planned)?);
    if is_settled(step) {
        let mut cache = cache.borrow_mut();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key, result.clone());
    }
    Ok(result)
}

fn read(resolver: Resolver, step: Step, planned: &PlannedStep) -> Result<StepResult> {
    let state = resolver.state;
    let node = &state[step];
    let source = &state[state.winner_or_self(step)];
    let text = text(resolver, source)?;
    // A step that was skipped or has failed may have no answer that fits.
    // An answer that was cut short gives no data, so that no verdict can rest on it.
    let data = planned
        .schema
        .as_ref()
        .filter(|_| !source.has_run_out_of_turns())
        .and_then(|schema| schema.read(&text).ok());
    let each = || {
        node.children
            .iter()
            .map(|&child| read(resolver, child, planned))
            .collect::<Result<_>>()
    };
    Ok(StepResult {
        status: state.step_status(step),
        data: Some(value(&data.unwrap_or(json!({})))),
        text: text.into(),
        file: answer_file(resolver, source)?,
        changed: value(&json!(state.changed(step))),
        verdicts: source.round.verdicts.clone(),
        note: node.round.person.note.clone().unwrap_or_default(),
        item: node.spec.item.as_deref().cloned(),
        picked: (planned.keys.pick.is_set() && node.spec.item.is_none())
            .then(|| source.item_id().into()),
        each: (node.spec.kind == Kind::FanOut).then(each).transpose()?,
    })
}

pub fn text(resolver: Resolver, node: &StepState) -> Result<String> {
    let mut text = resolver.folder().text(node.round.answer.as_ref())?;
    match node.spec.kind {
        Kind::Gate => text = node.round.person.choice.clone().unwrap_or_default(),
        Kind::Command if text.ends_with('\n') => text.truncate(text.len() - 1),
        _ => {}
    }
    Ok(text)
}

/// The name of a step's answer file. An empty answer's file is only written now, when something may
/// read it.
pub fn answer_file(resolver: Resolver, node: &StepState) -> Result<Option<String>> {
    let Some(answer) = &node.round.answer else {
        return Ok(None);
    };
    let folder = resolver.folder();
    if answer.bytes == 0 && !resolver.is_preview && !folder.path(&answer.file).exists() {
        folder.write(&answer.file, b"")?;
    }
    Ok(Some(answer.file.clone()))
}

/// The result that a preview assumes for a step.
pub fn placeholder(
    resolver: Resolver,
    playbook: &PlaybookInstance,
    planned: &PlannedStep,
) -> StepResult {
    let skipped = StepResult {
        status: StepStatus::Skipped,
        data: Some(value(&json!({}))),
        text: "".into(),
        file: None,
        changed: value(&json!([])),
        verdicts: Vec::new(),
        note: String::new(),
        item: None,
        picked: Some(String::new()),
        each: None,
    };
    let role = planned.keys.role.get().and_then(|role| role.fixed());
    if role.is_some_and(|role| !resolver.team(playbook).contains(role)) {
        return skipped;
    }
    let output = planned.keys.output.get().and_then(|output| output.fixed());
    StepResult {
        status: StepStatus::Done,
        data: None,
        text: format!("‹the answer of {}›", planned.id).into(),
        file: Some(output.map_or_else(|| format!("{}.md", planned.id), |output| output.0.clone())),
        each: Some(Arc::default()),
        ..skipped
    }
}
