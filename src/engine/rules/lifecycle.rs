//! What happens to a run when a process takes it on or leaves it.

use super::redo;
use crate::engine::state::ProcessState;
use crate::engine::{Phase, State};
use crate::model::{Outcome, Overrides, RunStatus, Settings};
use anyhow::{Result, ensure};

pub fn begin_process(state: &mut State, settings: &Settings) {
    end_process(state, RunStatus::Running);
    apply_provider_flags(state, &settings.overrides);
    state.settings = settings.clone();
    state.process = ProcessState::default();
    state.branches.forget_refusals();
    // A person who resumes may have fixed what the sleeping steps were waiting for.
    for (_, step) in state.indexes().sleeping.clone() {
        state.graph.set_phase(step, Phase::Queued);
    }
}

/// Records that the process that had the run is gone, and ends its attempts as interrupted.
pub fn end_process(state: &mut State, status: RunStatus) {
    state.status = status;
    state.is_finished = false;
    state.process.reached_agent_limit = None;
    state.clock.set_suspended(false);
    for step in state.indexes().live.clone() {
        state.graph.set_live(step, false);
        if let Some(attempt) = state.graph[step].history.attempts.last_mut() {
            attempt.ended = Some((state.clock.updated(), Outcome::Interrupted));
        }
        if state[step].phase == Phase::Running {
            state.graph.set_phase(step, Phase::Queued);
        }
    }
    // With nobody left to ask, a failed step goes back to being blocked.
    for step in state.indexes().asking.clone() {
        if state[step].round.failure.is_some() {
            state.block(step);
        }
    }
    state.finally.end_closing(&mut state.graph);
}

/// Takes in the `--provider` and `--model` that a resume has been given.
fn apply_provider_flags(state: &mut State, given: &Overrides) {
    let earlier = &state.settings.overrides;
    if given.provider == earlier.provider && given.model == earlier.model {
        return;
    }
    forget_fallbacks(state);
    let Some(provider) = &given.provider else {
        return;
    };
    for step in state.all_steps() {
        let node = &mut state.graph[step];
        if !node.phase.is_settled() && node.provider() != Some(provider) {
            node.round.agent.update_if_set(|it| it.session = None);
        }
    }
}

/// Gives every step that is still to do back to its role's own provider. Call this when the user
/// has reloaded the playbook, or named a provider or a model.
pub fn forget_fallbacks(state: &mut State) {
    for step in state.all_steps() {
        if !state[step].phase.is_settled() {
            state.graph[step].forget_fallbacks();
        }
    }
}

/// Schedules the commands that `finally` steps cleaned up after to run again first. The steps
/// that came after them keep their results.
pub fn restore(state: &mut State, ids: &[String]) -> Result<()> {
    let commands = state.finally.commands_to_restore(state);
    let expected = commands.iter().map(|&step| state[step].id());
    ensure!(expected.eq(ids), "those are not the commands to redo");
    for &step in &commands {
        if let Some(fan_out) = state[step].parent {
            state.graph[fan_out].round.failure = None;
            state.graph.set_phase(fan_out, Phase::Open);
        }
        redo::forget_round(state, step);
        state.graph[step].history.reworks = 0;
        state.graph.set_phase(step, Phase::Due);
    }
    for step in Vec::from_iter(state.finally.steps()) {
        redo::forget_round(state, step);
        state.graph.set_phase(step, Phase::Pending);
    }
    state.finally.begin_restoring(&state.graph, commands);
    Ok(())
}
