//! Questions to a person, and what follows from the answers.

use super::redo::{self, By};
use super::{contests, settle};
use crate::engine::step::Feedback;
use crate::engine::{Phase, State, Step};
use crate::model::{Answer, Editable, Halt, Kind, MEMORY_GATE, Question, Remark, choice};
use anyhow::{Context, Result, ensure};

pub fn ask(state: &mut State, step: Step, question: &Question) -> Result<()> {
    let may_ask = matches!(
        state[step].phase,
        Phase::Due | Phase::Blocked | Phase::Accepted
    );
    ensure!(may_ask, "the step has nothing to ask");
    let mut editable = Vec::new();
    for Editable { step: id, digest } in &question.editable {
        if let Some(offered) = state.find(id) {
            // A gate that asks anew must still notice an edit from before, so the first digest stays.
            let known = &mut state.graph[offered].round.person.answer_digest;
            known.get_or_insert_with(|| digest.clone());
            editable.push(offered);
        }
    }
    let latest = &mut state.graph[step].history.question;
    latest.record = state.records + 1;
    latest.editable = editable;
    let asking = Phase::Asking(Box::new(question.clone()));
    state.graph.set_phase(step, asking);
    Ok(())
}

/// The memory gate is a step of flow's own, which a run only has once memory has run short.
pub fn ask_about_memory(state: &mut State, question: &Question) -> Result<()> {
    let gate = state.graph.find_or_add(MEMORY_GATE, None)?;
    state.graph[gate].spec.kind = Kind::Gate;
    state.graph.set_phase(gate, Phase::Due);
    ask(state, gate, question)
}

pub fn answer(state: &mut State, step: Step, picked: &str, note: Option<String>) -> Result<()> {
    let question = state.question(step);
    let choices = question.context("the step has no open question")?.choices;
    let is_retry_of_writer = picked == choice::REVISE && state.writer_behind(step).is_some();
    ensure!(
        is_retry_of_writer || choices.iter().any(|choice| choice == picked),
        "`{picked}` is not one of the step's choices"
    );
    if let Some(text) = note.clone() {
        state.remarks.add(Remark {
            step: state[step].id().into(),
            choice: Some(picked.into()),
            question: state[step].agents_question().map(String::from),
            text,
        });
    }
    if state[step].round.failure.is_some() {
        answer_failure(state, step, picked, note);
    } else if state[step].spec.pick.is_some() {
        contests::answer(state, step, picked, note);
    } else if state[step].spec.kind == Kind::Gate {
        answer_gate(state, step, picked, note);
    } else {
        answer_branch_switch(state, step, picked);
    }
    Ok(())
}

fn answer_gate(state: &mut State, gate: Step, picked: &str, note: Option<String>) {
    if let Some(target) = state
        .revise_target(gate)
        .filter(|_| picked == choice::REVISE)
    {
        return redo::send_back(state, target, Feedback::new(note, Vec::new()), By::Person);
    }
    let person = &mut state.graph[gate].round.person;
    person.choice = Some(picked.into());
    person.note = note;
    if picked != choice::STOP {
        return settle::settle(state, gate, Phase::Done);
    }
    state.halt(Halt::Stopped);
    // A playbook's gate that was not passed asks again if the run is resumed.
    let is_flows_own = state[gate].id() == MEMORY_GATE;
    let phase = if is_flows_own {
        Phase::Retired
    } else {
        Phase::Due
    };
    state.graph.set_phase(gate, phase);
}

/// Takes in the answer to whether work should land, now that the checkout is on another branch.
fn answer_branch_switch(state: &mut State, step: Step, picked: &str) {
    if picked == choice::LAND {
        state.graph[step].round.work.checkout_branch = None;
    } else {
        state.halt(Halt::Stopped);
    }
    settle::accept(state, step);
}

fn answer_failure(state: &mut State, step: Step, picked: &str, note: Option<String>) {
    let lands_again = note.is_none() && state[step].round.work.write_failed;
    let agent = &mut state.graph[step].round.agent;
    agent.update_if_set(|it| it.may_go_unanswered = false);
    match picked {
        choice::ANSWER => answer_agent(state, step, note),
        choice::REVISE
            if let Some(target) = state.writer_behind(step).or(state.plan_behind(step)) =>
        {
            let feedback = Feedback::new(note, Vec::from_iter(state[step].miss()));
            redo::send_back(state, target, feedback, By::Person);
        }
        choice::SKIP => {
            let skipped = Phase::Skipped("skipped after it failed".into());
            settle::settle(state, step, skipped);
        }
        choice::KEEP | choice::RETRY if picked == choice::KEEP || lands_again => {
            state.changes.keep_flagged(&state.graph, step);
            state.graph[step].round.failure = None;
            settle::accept(state, step);
        }
        choice::RETRY if state.last_checks.contains(step) => {
            state.graph[step].round.failure = None;
            state.graph.set_phase(step, Phase::Queued);
        }
        choice::RETRY => retry(state, step, note),
        _ => settle::abort(state, step),
    }
}

/// Has the agent go on in its conversation. That is neither a rework nor a new start.
fn answer_agent(state: &mut State, step: Step, note: Option<String>) {
    let node = &mut state.graph[step];
    let question = node.agents_question().map(String::from);
    let earlier = node.round.agent.feedback.take().unwrap_or_default();
    node.round.agent.feedback = Some(Feedback {
        note,
        question,
        ..earlier
    });
    node.round.failure = None;
    state.graph.set_phase(step, Phase::Due);
}

fn retry(state: &mut State, step: Step, note: Option<String>) {
    // A note to a `playbook` step is for its inner agents. Without one, their work is only checked again.
    let restarts_playbook = note.is_some() && state[step].spec.kind == Kind::Playbook;
    // A contest is held again, unless only its pick has failed.
    let is_contest = state[step].spec.pick.is_some();
    if restarts_playbook || (is_contest && state.finalists(step).is_empty()) {
        redo::retire_children(state, step);
    }
    let parent = state[step].parent;
    if let Some(fan_out) = parent.filter(|&parent| state[parent].spec.kind == Kind::FanOut) {
        state.graph[fan_out].history.reworks = 0;
    }

    let node = &mut state.graph[step];
    // An answer that is still to be judged would keep the note from the agent.
    node.round.agent.has_unjudged_answer &= note.is_none();
    node.forget_fallbacks();
    let earlier = node.round.agent.feedback.take().unwrap_or_default();
    // A workspace that was not ready is nothing to tell the agent about.
    let misses = if node.history.last_attempt_never_began {
        earlier.misses
    } else {
        Vec::from_iter(
            node.miss()
                .filter(|_| node.attempt_count() > 0 && !is_contest),
        )
    };
    let note = note.or(earlier.note);
    let feedback = Feedback::new(note, misses);
    node.round.agent.feedback = Some(feedback).filter(|it| *it != Feedback::default());
    node.round.failure = None;
    node.round.retries = 0;
    node.history.reworks = 0;

    // Preparing the step again picks up another provider, model or limit.
    let phase = if node.is_expanded() && !is_contest {
        Phase::Queued
    } else if node.spec.finally {
        Phase::Pending
    } else {
        Phase::Due
    };
    state.graph.set_phase(step, phase);
}

/// Takes in an answer that a person has edited, and redoes the `stale` steps made from the old one.
pub fn edit(
    state: &mut State,
    step: Step,
    answer: &Answer,
    digest: &str,
    stale: &[String],
) -> Result<()> {
    let node = &mut state.graph[step];
    ensure!(node.phase == Phase::Done, "the step has no answer to edit");
    node.round.answer = Some(answer.clone());
    node.round.person.answer_digest = Some(digest.into());
    node.round.person.has_edited_answer = true;
    state.reset_count += 1;
    let stale = stale.iter().filter_map(|id| state.find(id)).collect();
    redo::reset(state, stale, By::Flow);
    Ok(())
}
