//! The earlier steps that a brief tells of.

use crate::engine::{State, Step, StepState};
use crate::model::{Kind, Need, choice};
use crate::resolve::Resolver;
use crate::resolve::instance::StepInstance;
use crate::resolve::names::results;
use crate::text::{excerpt, some_of};
use anyhow::Result;
use indexmap::IndexSet;

const MAX_SUMMARY: usize = 300;

pub fn of(resolver: Resolver, instance: &StepInstance) -> Result<Vec<Need>> {
    let state = resolver.state;
    let Some(step) = state.find(&instance.id).filter(|_| !resolver.is_preview) else {
        return Ok(foreseen(resolver, instance));
    };
    let fan_out = state[step].parent.filter(|_| instance.item.is_some());
    let direct = fan_out
        .into_iter()
        .chain([step])
        .flat_map(|step| state[step].needs.clone());
    let describe = |need: Step| {
        let node = &state[need];
        let note = node
            .round
            .person
            .note
            .as_ref()
            .or(state.follow_up_note(need));
        Ok(Need {
            id: node.id().into(),
            status: state.step_status(need),
            file: results::answer_file(resolver, node)?,
            summary: excerpt(&results::text(resolver, node)?, MAX_SUMMARY),
            changed: some_of(state.changed(need)),
            note: note.cloned().unwrap_or_default(),
            edited: node.round.person.has_edited_answer,
        })
    };
    let needs = with_those_behind(state, direct.collect());
    needs
        .into_iter()
        .filter(|&need| has_something_to_tell(&state[need]))
        .map(describe)
        .collect()
}

/// Adds the steps behind each need: what a gate asked about, a fan-out's instances, and the needs
/// of a step that was not taken.
fn with_those_behind(state: &State, mut pending: Vec<Step>) -> IndexSet<Step> {
    pending.reverse();
    let mut found = IndexSet::new();
    while let Some(need) = pending.pop() {
        let node = &state[need];
        if !found.insert(need) {
            continue;
        }
        if node.is_on_skipped_path() || node.spec.kind == Kind::Gate {
            pending.extend(node.needs.iter().rev());
        } else if node.spec.kind == Kind::FanOut {
            pending.extend(state.members(need).into_iter().rev());
        }
    }
    found
}

fn has_something_to_tell(node: &StepState) -> bool {
    let person = &node.round.person;
    match node.spec.kind {
        _ if node.is_on_skipped_path() => false,
        Kind::Gate => {
            person.note.is_some()
                || person
                    .choice
                    .as_ref()
                    .is_some_and(|picked| picked != choice::APPROVE)
        }
        // A person's pick may have come with a note.
        Kind::FanOut => person.note.is_some(),
        _ => true,
    }
}

fn foreseen(resolver: Resolver, instance: &StepInstance) -> Vec<Need> {
    let planned = instance
        .step
        .needs
        .iter()
        .filter_map(|need| instance.plan().steps.get(need));
    planned
        .filter(|need| need.kind != Kind::Gate)
        .map(|need| {
            let result = results::placeholder(resolver, &instance.playbook, need);
            Need {
                id: need.id.clone(),
                status: result.status,
                file: result.file,
                summary: result.text.to_string(),
                changed: String::new(),
                note: String::new(),
                edited: false,
            }
        })
        .collect()
}
