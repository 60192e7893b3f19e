//! How a step ends, well or badly, and what that means for the steps around it.
//!
//! These rules call each other, since a child's end can end its parent, pick a contest's winner, or
//! make a whole `playbook` step fail.

use super::redo::{self, By};
use crate::engine::state::conversation_of;
use crate::engine::step::Feedback;
use crate::engine::{Graph, Miss, Phase, State, Step, StepState};
use crate::model::{Failure, Halt, Kind, OnFailure, Pick};

/// Takes the step's work as it is. It lands next, unless it has nothing to land or must win first.
pub fn accept(state: &mut State, step: Step) {
    if let Some(contest) = state.contest_of(step).filter(|_| state.is_contending(step)) {
        return make_finalist(state, step, contest);
    }
    if state[step].round.work.unlanded.is_empty() {
        return succeed(state, step);
    }
    state.graph.set_phase(step, Phase::Accepted);
    state.graph.take_turn(step);
}

/// Call this when the step's work is accepted and in its destination.
pub fn succeed(state: &mut State, step: Step) {
    state.last_checks.note_success(&mut state.graph, step);
    let node = &state.graph[step];
    let repo = &node.terms().repo;
    if node.is_writing_agent() && state.branches.merge(repo).is_some() {
        let may_change = state.graph.may_change(step);
        state.branches.note_merge_seen(repo, may_change);
    }
    if node.terms().reuse {
        state.idle_conversations.extend(conversation_of(node));
    }
    if node.spec.kind != Kind::Agent || node.children.is_empty() {
        return settle(state, step, Phase::Done);
    }
    // The step's dependents also wait for the tasks that its agent has added.
    state.graph.set_phase(step, Phase::Open);
    for child in state[step].children.clone() {
        state.graph.advance_if_ready(child);
    }
    close_if_complete(state, step);
}

/// Ends the step in a `phase` that lets its dependents go on.
pub fn settle(state: &mut State, step: Step, phase: Phase) {
    if state.unsettled_children(step) > 0 {
        let reason = format!("{} did not end well", state[step].id());
        let children = state[step].children.clone();
        state.graph.skip_unsettled(children, &reason);
    }
    state.graph.set_phase(step, phase);
    if let Some(parent) = state[step].parent {
        close_if_complete(state, parent);
    }
}

/// Moves an open step on, if its children have gone as far as they can.
pub fn close_if_complete(state: &mut State, group: Step) {
    let node = &state[group];
    let awaits_pick = node.spec.pick.is_some() && state.winner(group).is_none();
    if node.phase != Phase::Open {
        return;
    }
    if state.unsettled_children(group) > 0 {
        if awaits_pick {
            pick_if_ready(state, group);
        }
    } else if let Some(failure) = node.round.group.pending_failure().cloned() {
        fail(state, group, failure);
    } else if let Some(failure) = state.pending_failure(group) {
        settle(state, group, Phase::Skipped(failure.reason.clone()));
    } else if node.spec.kind == Kind::Playbook {
        // The step's own attempt gives its summary, its verdicts and its work to land.
        state.graph.set_phase(group, Phase::Queued);
    } else {
        close_fan_out(state, group, awaits_pick);
    }
}

/// Ends a fan-out, or an agent that has added tasks, once all its children have ended.
fn close_fan_out(state: &mut State, group: Step, awaits_pick: bool) {
    let winner = state.winner(group);
    let members = winner.map_or_else(|| state[group].children.clone(), |it| vec![it]);
    let members = || members.iter().map(|&child| &state[child]);
    let missed = members().filter(|child| child.phase == Phase::Missed);
    let misses: Vec<Miss> = missed.filter_map(StepState::miss).collect();
    let failed = members().filter(|child| child.phase == Phase::Tolerated);
    let failed = failed.map(StepState::id).collect::<Vec<_>>().join(", ");

    if let Some(target) = state.revise_target(group).filter(|_| !misses.is_empty()) {
        state.graph[group].history.reworks += 1;
        redo::send_back(state, target, Feedback::new(None, misses), By::Flow);
    } else if awaits_pick {
        fail(state, group, Failure::new("none of its entrants can win"));
    } else if let Some(Phase::Skipped(reason)) = winner.map(|winner| &state[winner].phase) {
        let reason = format!("its winner was {reason}");
        settle(state, group, Phase::Skipped(reason));
    } else if !failed.is_empty() {
        let failure = Failure::new(format!("{failed} failed"));
        state.graph[group].round.failure = Some(Box::new(failure));
        settle(state, group, Phase::Tolerated);
    } else {
        settle(state, group, Phase::Done);
    }
}

/// Call this when an entrant has met its criteria.
fn make_finalist(state: &mut State, entrant: Step, contest: Step) {
    let node = &state[entrant];
    if node.terms().scope().is_some() && node.round.work.unlanded.is_empty() {
        let failure = Failure::new("it changed nothing, so it cannot win");
        return fail(state, entrant, failure);
    }
    state.graph.set_phase(entrant, Phase::Finalist);
    if state[contest].spec.pick == Some(Pick::First) {
        let reason = "it was the first to meet the criteria";
        return declare_winner(state, contest, entrant, reason);
    }
    close_if_complete(state, contest);
}

/// Moves a contest on to its pick, if every entrant has ended and some can win.
fn pick_if_ready(state: &mut State, contest: Step) {
    match state.finalists(contest)[..] {
        ref all if all.is_empty() || all.len() < state.unsettled_children(contest) => {}
        [only] if state[contest].spec.pick != Some(Pick::Ask) => {
            declare_winner(state, contest, only, "no other met the criteria");
        }
        _ => state.graph.set_phase(contest, Phase::Due),
    }
}

pub fn declare_winner(state: &mut State, contest: Step, winner: Step, reason: &str) {
    let id = state[winner].item_id().to_owned();
    let round = &mut state.graph[contest].round;
    round.contest.set_winner(winner, reason.into());
    round.person.choice = Some(id.clone());
    state.graph.set_phase(contest, Phase::Open);

    let mut losers = state[contest].children.clone();
    losers.retain(|&entrant| entrant != winner);
    state
        .graph
        .skip_unsettled(losers, &format!("{id} was picked"));
    accept(state, winner);
}

/// Carries a failure as far as `on_failure` says: to a person, to the whole run, or to the
/// `playbook` step around the failed one.
pub fn fail(state: &mut State, step: Step, failure: Failure) {
    // A contest's pick that could not be made is put to a person, once.
    let contest = &state[step].round.contest;
    if contest.why_a_person_picks().is_none() && !state.finalists(step).is_empty() {
        let contest = &mut state.graph[step].round.contest;
        contest.leave_to_a_person(failure.reason);
        return state.graph.set_phase(step, Phase::Due);
    }
    let deciding = step_that_decides(state, step);
    // An entrant that needs help merely loses.
    let is_worth_asking = failure.question.is_some() && !state.is_contending(deciding);
    state.graph[step].round.failure = Some(Box::new(failure));
    if is_worth_asking && on_failure(state, deciding) != OnFailure::Ask {
        state.graph[step].round.agent.may_go_unanswered = true;
        return state.block(step);
    }
    follow_on_failure(state, step);
}

/// Call this once the step has its failure, and nobody is to be asked first.
pub fn follow_on_failure(state: &mut State, step: Step) {
    let round = &mut state.graph[step].round;
    round.agent.update_if_set(|it| it.may_go_unanswered = false);
    let cause = round.failure.as_ref().map(|it| it.reason.clone());
    let reason = format!("{} failed: {}", state[step].id(), cause.unwrap_or_default());
    let deciding = step_that_decides(state, step);
    match on_failure(state, deciding) {
        // To go on would be to pass a gate that nobody has answered.
        OnFailure::Continue if state.has_gate_ahead(step) => state.block(step),
        OnFailure::Continue if deciding == step => settle(state, step, Phase::Tolerated),
        OnFailure::Continue => {
            state.graph.set_phase(step, Phase::Tolerated);
            skip_all_but_gates(state, deciding, &format!("{} failed", state[step].id()));
            if state.unsettled_children(deciding) == 0 {
                return fail(state, deciding, Failure::new(reason));
            }
            let group = &mut state.graph[deciding].round.group;
            group.fail_after_gates(Failure::new(reason));
        }
        OnFailure::Abort => abort(state, step),
        OnFailure::Ask => state.block(step),
    }
}

/// Ends the whole run because of the step's failure.
pub fn abort(state: &mut State, step: Step) {
    state.halt(Halt::Aborted(state[step].id().into()));
    state.block(step);
}

/// Gives the step's `on_failure`, except that an entrant that fails merely loses its contest.
fn on_failure(graph: &Graph, step: Step) -> OnFailure {
    if graph.is_contending(step) {
        return OnFailure::Continue;
    }
    graph[step].terms().on_failure
}

/// The step whose `on_failure` applies. A `playbook` step that sets it does so for its inner steps.
fn step_that_decides(graph: &Graph, step: Step) -> Step {
    let continues = |step: Step| on_failure(graph, step) == OnFailure::Continue;
    if continues(step) {
        return step;
    }
    let entrant = graph.ancestors(step).find(|&it| graph.is_contending(it));
    let playbook = graph.ancestors(step).find(|&group| {
        graph[group].spec.kind == Kind::Playbook && on_failure(graph, group) != OnFailure::Ask
    });
    // No entrant may end the run.
    let playbook = playbook.filter(|&group| entrant.is_none() || continues(group));
    playbook.or(entrant).unwrap_or(step)
}

/// Skips the steps that are left in a `playbook` step that is going to fail. A gate cannot be skipped.
pub fn skip_all_but_gates(state: &mut State, group: Step, reason: &str) {
    for step in state.with_descendants(state[group].children.clone()) {
        let node = &state[step];
        let is_gate = node.spec.gated && node.spec.kind == Kind::Gate;
        if is_gate && matches!(node.phase, Phase::Asking(_)) {
            // The gate's question was about work that is now dropped, so it is put anew.
            match node.round.failure {
                Some(_) => state.block(step),
                None => state.graph.set_phase(step, Phase::Due),
            }
        } else if !node.phase.is_settled() && !state.has_gate_ahead(step) {
            state.graph.set_phase(step, Phase::Skipped(reason.into()));
        }
    }
}
