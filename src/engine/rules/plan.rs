//! Gives a run its steps: from the playbook, from a fan-out or an inner playbook, or from an agent.

use super::redo::{self, By};
use super::{lifecycle, settle};
use crate::engine::state::FollowUp;
use crate::engine::step::Feedback;
use crate::engine::{Phase, State, Step};
use crate::model::{Kind, Spec};
use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use std::collections::HashSet;

/// Takes in the playbook's own steps, at the start or after a reload. The steps `redone` start over.
/// With a `note`, they continue their conversations. One of them may be an instance of a fan-out.
pub fn load(
    state: &mut State,
    specs: &[Spec],
    redone: &[String],
    note: Option<&String>,
) -> Result<()> {
    let find_redone = |state: &State| Vec::from_iter(redone.iter().filter_map(|id| state.find(id)));
    let mut to_reset = find_redone(state);
    let mut conversations = Vec::new();
    if note.is_some() {
        // A note on a contest is about its winner's work.
        for contest in to_reset.clone() {
            if state.winner(contest).is_some() {
                redo::send_back(state, contest, Feedback::default(), By::Person);
                to_reset.retain(|&step| step != contest);
            }
        }
        for &step in &to_reset {
            let provider = state[step].provider().cloned();
            conversations.push((step, provider, redo::take_conversation(state, step)));
        }
    }
    let (instances, whole): (Vec<Step>, _) =
        to_reset.iter().partition(|&&it| state[it].parent.is_some());
    redo::reset(state, whole, By::Person);
    for &instance in &instances {
        // The redo of an earlier step may have dropped the instance by now.
        if let Some(fan_out) = state.redoable_within(instance)
            && state[instance].phase != Phase::Retired
        {
            redo::reopen(state, fan_out, By::Person);
            redo::reset(state, vec![instance], By::Person);
        }
    }
    set_children(state, None, specs)?;
    lifecycle::forget_fallbacks(state);

    for (step, earlier_provider, session) in conversations {
        // One program cannot continue another's conversation.
        let provider = state[step].provider();
        let is_same = provider.is_none() || provider == earlier_provider.as_ref();
        if is_same && state[step].phase != Phase::Retired {
            state.graph[step].round.agent.session = session;
        }
    }
    // The steps are looked up again, since the reload may have brought one in.
    let mut steps = find_redone(state);
    let dropped = instances
        .iter()
        .filter(|&&it| state[it].phase == Phase::Retired);
    steps.extend(dropped.filter_map(|&it| state[it].parent));
    if let Some(note) = note.cloned() {
        for &step in &steps {
            state.graph[step].round.agent.feedback = Some(Feedback::default());
        }
        state.follow_up = Some(FollowUp { note, steps });
    } else if let Some(follow_up) = &mut state.follow_up {
        let is_redone = |step| {
            state
                .graph
                .with_ancestors(step)
                .any(|it| steps.contains(&it))
        };
        follow_up.steps.retain(|&step| !is_redone(step));
    }
    state.follow_up.take_if(|it| it.steps.is_empty());
    Ok(())
}

/// Gives a fan-out its instances, or a `playbook` step its inner steps and their `inputs`.
pub fn expand(
    state: &mut State,
    step: Step,
    specs: &[Spec],
    inputs: &Map<String, Value>,
) -> Result<()> {
    state.graph.set_phase(step, Phase::Open);
    state.graph.take_turn(step);
    state.finally.note_start(&state.graph, step);
    state.graph[step].round.group.expand(inputs.clone());
    state.task_count += specs.iter().filter(|spec| spec.item.is_some()).count();
    set_children(state, Some(step), specs)?;
    if let Some(failure) = state.pending_failure(step).cloned() {
        settle::skip_all_but_gates(state, step, &failure.reason);
    }
    settle::close_if_complete(state, step);
    Ok(())
}

/// Adds one task to a fan-out, or under the agent step that asked for it.
pub fn add_task(state: &mut State, group: Step, spec: &Spec) -> Result<()> {
    // An added task may add another while the agent that added it waits for rework or for a person.
    let phase = &state[group].phase;
    ensure!(
        !phase.is_settled() && *phase != Phase::Pending,
        "the step can take no task"
    );
    let id = &spec.id;
    ensure!(state.find(id).is_none(), "two steps are called `{id}`");
    let sibling = |id: &String| state.find(id).filter(|&it| state[it].parent == Some(group));
    let needs = spec.needs.iter().filter(|&need| need != state[group].id());
    let needs: Option<Vec<Step>> = needs.map(sibling).collect();
    let needs = needs.context("a need is unknown")?;

    let step = state.graph.find_or_add(id, Some(group))?;
    state.graph[step].spec = spec.clone();
    state.graph[step].needs = needs;
    state.graph.append_child(group, step);
    state.task_count += 1;
    Ok(())
}

/// Makes `specs` the children of `parent`. The steps that it already has keep their progress.
fn set_children(state: &mut State, parent: Option<Step>, specs: &[Spec]) -> Result<()> {
    state.graph.reserve(specs.len());
    let steps = specs
        .iter()
        .map(|it| state.graph.find_or_add(&it.id, parent));
    let steps: Vec<Step> = steps.collect::<Result<_>>()?;
    let wanted: HashSet<Step> = steps.iter().copied().collect();
    ensure!(wanted.len() == steps.len(), "two steps have the same id");
    let sibling = |id: &String| {
        state
            .find_including_retired(id)
            .filter(|it| wanted.contains(it))
    };
    let needs = specs
        .iter()
        .map(|it| it.needs.iter().map(sibling).collect());
    let needs: Vec<Vec<Step>> = needs.collect::<Option<_>>().context("a need is unknown")?;

    for former in state.graph.replace_children(parent, &steps) {
        if !wanted.contains(&former) {
            redo::retire(state, former);
        }
    }
    for ((&step, spec), needs) in steps.iter().zip(specs).zip(needs) {
        set_spec(state, step, spec);
        state.graph[step].needs = needs;
    }
    state.graph.link_siblings(parent, &steps);
    if parent.is_none() {
        state.finally.list_steps(&state.graph);
    }

    // A reload may put a new need, such as a gate, before work that has begun.
    let is_unmet =
        |&need: &Step| !state[need].phase.is_settled() && !state.finally.is_restoring(state, need);
    let mut overtaken = steps.clone();
    overtaken
        .retain(|&it| state[it].phase != Phase::Pending && state[it].needs.iter().any(is_unmet));
    redo::reset(state, overtaken, By::Person);
    for step in steps {
        state.graph.advance_if_ready(step);
    }
    Ok(())
}

/// Gives a step its new spec. A step that has begun keeps its terms.
fn set_spec(state: &mut State, step: Step, spec: &Spec) {
    let node = &state[step];
    let is_unstarted = node.attempt_count() == 0
        && !node.is_open_contest()
        && matches!(node.phase, Phase::Due | Phase::Queued);
    // An open gate asks anew, since a reload may have changed what its choices do.
    let is_open_gate =
        spec.gated && spec.kind == Kind::Gate && matches!(node.phase, Phase::Asking(_));
    let is_another_kind = node.spec.kind != spec.kind || node.spec.finally != spec.finally;
    if node.phase == Phase::Retired || is_another_kind || is_unstarted || is_open_gate {
        redo::forget_round(state, step);
        state.graph.set_phase(step, Phase::Pending);
    }
    let node = &mut state.graph[step];
    let former = std::mem::replace(&mut node.spec, spec.clone());
    if !matches!(node.phase, Phase::Pending | Phase::Blocked) {
        node.spec.terms = former.terms;
    }
    // An expanded step keeps its `pick`, since its instances were made with that setting.
    if node.is_expanded() {
        node.spec.pick = former.pick;
    }
}
