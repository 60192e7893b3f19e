//! Composes what an agent is told around its prompt. `templates/flow/brief.md` gives it its words.

use super::{needs, remarks};
use crate::engine::{Destination, State, Step, proof_to_tell};
use crate::model::{
    Agent, Brief, EDITED, EarlierWork, Message, MoreNeeds, Need, Prose, Terms, answer_beside,
    log_name,
};
use crate::resolve::Resolver;
use crate::resolve::instance::StepInstance;
use crate::resolve::names::feedback::{self, MAX_QUOTED_ANSWER};
use crate::template::need_json;
use anyhow::{Context, Result};
use serde_json::Value as Json;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;

const MAX_NEEDS: usize = 100;

pub fn of(
    resolver: Resolver,
    instance: &StepInstance,
    terms: &Terms,
    agent: &Agent,
) -> Result<Brief> {
    let state = resolver.state;
    let step = state.find(&instance.id);
    let node = step.map(|step| &state[step]);
    let role = agent
        .role
        .as_ref()
        .and_then(|role| instance.plan().role(role));
    let subagent = agent
        .role
        .as_ref()
        .and_then(|role| instance.plan().subagents.get(role));
    let duty = role.and_then(|role| role.description.located()).cloned();
    let schema = instance
        .step
        .schema
        .as_ref()
        .filter(|_| !instance.is_added());
    // With `revise`, the criteria test what the agent reports on others. If the agent were given
    // them as its goal, it would bend its report to meet them.
    let judges_others = instance.keys().revise.is_set() && !instance.is_added();

    let test_rules = resolver.definition.test_rules;

    let mut needs = needs::of(resolver, instance)?;
    let more_needs = match step {
        Some(step) if needs.len() > MAX_NEEDS => {
            Some(save_needs(resolver, step, &needs.split_off(MAX_NEEDS))?)
        }
        _ => None,
    };
    let messages = node.iter().flat_map(|node| node.history.mailbox.unread());
    let messages: Vec<Message> = messages.cloned().collect();
    let own_notes = step
        .into_iter()
        .flat_map(|step| feedback::notes(state, step));
    let told = own_notes.chain(needs.iter().map(|need| &need.note));
    let told = told.chain(messages.iter().map(|message| &message.text));
    let remarks = remarks::of(resolver, told.map(String::as_str).collect())?;
    Ok(Brief {
        step: instance.id.clone(),
        role: agent.role.clone().unwrap_or_else(|| "agent".into()),
        duty: duty.map(Prose::Template).unwrap_or_default(),
        instructions: role.map(|role| role.instructions()).unwrap_or_default(),
        subagent_instructions: subagent
            .map(|subagent| subagent.instructions.clone())
            .unwrap_or_default(),
        prompt: match instance.added_prompt() {
            Some(prompt) => Prose::Fixed(prompt.into()),
            None => instance.step.prompt(),
        },
        workspace: terms.workspace,
        dir: terms.dir.clone(),
        scope: terms.scope().cloned(),
        criteria: if judges_others {
            Vec::new()
        } else {
            terms.criteria.clone()
        },
        checks: terms.checks,
        test_rules: test_rules.filter(|_| terms.scope().is_some()),
        proof: test_rules.and_then(|_| proof_to_tell(state, &terms.repo, step)),
        merge: state.branches.merge(&terms.repo).cloned(),
        needs,
        more_needs,
        earlier: step
            .map(|step| earlier_work(resolver, step))
            .transpose()?
            .flatten(),
        schema: schema
            .map(|schema| serde_json::to_string_pretty(&schema.json))
            .transpose()?,
        raw: terms.raw,
        interrupted: node.is_some_and(|node| node.was_cut_short()),
        reused: false,
        patch: node.and_then(|node| node.history.files.patch.clone()),
        messages,
        remarks,
    })
}

fn save_needs(resolver: Resolver, step: Step, needs: &[Need]) -> Result<MoreNeeds> {
    let node = &resolver.state[step];
    let file = log_name(
        &resolver.state.file_stem(step),
        node.attempt_count(),
        "needs.json",
    );
    if !resolver.is_preview {
        let places = resolver.places();
        let needs: Json = needs.iter().map(|need| need_json(need, &places)).collect();
        resolver
            .folder()
            .write(&file, &serde_json::to_vec_pretty(&needs)?)?;
    }
    Ok(MoreNeeds {
        count: needs.len(),
        file,
    })
}

/// `None` unless the step is being reworked, or starts over with its edits still there. The brief names the earlier answer even if there is a
/// conversation, since the provider may fail to resume that.
fn earlier_work(resolver: Resolver, step: Step) -> Result<Option<EarlierWork>> {
    let state = resolver.state;
    let node = &state[step];
    let changed = Vec::from_iter(still_changed(state, step).into_iter().map(String::from));
    let mut around = state.with_ancestors(step);
    if !around.any(|step| state[step].round.agent.feedback.is_some()) {
        let starts_over = node.attempt_count() > 1 && !node.was_cut_short();
        return Ok((starts_over && !changed.is_empty()).then_some(EarlierWork {
            file: None,
            answer: String::new(),
            edited: false,
            changed,
            starts_over,
        }));
    }

    // An attempt that was cut short has left no answer.
    let folder = resolver.folder();
    let name = |attempt, part| log_name(&state.file_stem(step), attempt, part);
    let versions = |attempt| [name(attempt, EDITED), answer_beside(&name(attempt, "log"))];
    let file = (1..node.attempt_count())
        .rev()
        .flat_map(versions)
        .find(|file| folder.path(file).is_file());
    let edited = file.as_ref().is_some_and(|file| file.ends_with(EDITED));
    let is_unknown_to_agent = edited || node.round.agent.session.is_none();
    let mut answer = Vec::new();
    if let Some(file) = file.as_ref().filter(|_| is_unknown_to_agent) {
        let path = folder.path(file);
        File::open(&path)
            .and_then(|file| file.take(MAX_QUOTED_ANSWER as u64).read_to_end(&mut answer))
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(Some(EarlierWork {
        file,
        answer: String::from_utf8_lossy(&answer).trim().into(),
        edited,
        changed,
        starts_over: false,
    }))
}

/// The step's changed paths that are still changed. A `playbook` step with `edit` drops the work of
/// its steps when it starts over.
fn still_changed(state: &State, step: Step) -> BTreeSet<&str> {
    let node = &state[step];
    let Destination::Inside(group) = state.destination(step) else {
        return node.changed();
    };
    let group = &state[group].round;
    let inner = group.group.inner_changes().iter();
    let unlanded = group.work.unlanded.iter().chain(&node.round.work.unlanded);
    let held = inner.flat_map(|delta| &delta.changes).chain(unlanded);
    &node.changed() & &held.map(|change| change.path.as_str()).collect()
}
