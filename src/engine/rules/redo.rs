//! Forgets the results of steps, for a redo or a reload.

use crate::engine::step::{Feedback, Round};
use crate::engine::{Phase, State, Step};
use crate::model::{Kind, Session};

/// Who has asked for a redo. A person's redo resets the steps' counts of reworks.
#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Person,
    Flow,
}

/// Sends a step's work back to it with `feedback`. The step keeps its conversation, and the steps
/// after it start afresh. In a contest that has a winner, only the winner is redone.
pub fn send_back(state: &mut State, step: Step, feedback: Feedback, by: By) {
    if let Some(winner) = state.winner(step) {
        reopen(state, step, by);
        return send_back(state, winner, feedback, by);
    }
    let session = take_conversation(state, step);
    reset(state, vec![step], by);
    let agent = &mut state.graph[step].round.agent;
    agent.feedback = Some(feedback);
    agent.session = session;
}

/// Makes a fan-out wait for its instances again. They keep their results, and later steps do not.
pub fn reopen(state: &mut State, fan_out: Step, by: By) {
    state.graph[fan_out].round.failure = None;
    state.graph.set_phase(fan_out, Phase::Open);
    reset(state, state.dependents(fan_out).to_vec(), by);
}

/// Gives the step's conversation, unless another step has continued it. No other step can take it
/// after this.
pub fn take_conversation(state: &mut State, step: Step) -> Option<Session> {
    let session = state[step].round.agent.session.clone()?;
    let idle = &mut state.idle_conversations;
    let was_idle = idle.extract_if(.., |it| it.session == session).count() > 0;
    (was_idle || !state[step].terms().reuse).then_some(session)
}

/// Resets the `starts` and all later steps, so that they run again. Files that have landed stay.
pub fn reset(state: &mut State, starts: Vec<Step>, by: By) {
    let steps = state.downstream(starts);
    for &step in &steps {
        forget_round(state, step);
        state.graph.set_phase(step, Phase::Pending);
        if by == By::Person {
            state.graph[step].history.reworks = 0;
        }
    }
    for &step in &steps {
        state.graph.advance_if_ready(step);
    }
}

/// Takes a step out of the run.
pub fn retire(state: &mut State, step: Step) {
    forget_round(state, step);
    state.graph.forget_dependents(step);
    state.graph[step].history.reworks = 0;
    state.graph.set_phase(step, Phase::Retired);
}

/// Takes a step's children out of the run, so that it is expanded anew.
pub fn retire_children(state: &mut State, step: Step) {
    for child in std::mem::take(&mut state.graph[step].children) {
        let is_task = state[child].spec.item.is_some();
        state.task_count = state.task_count.saturating_sub(is_task.into());
        retire(state, child);
    }
    let round = &mut state.graph[step].round;
    round.group.update_if_set(|group| group.collapse());
    if std::mem::take(&mut round.contest).winner().is_some() {
        round.person.choice = None;
    }
}

/// Forgets a step's result, and leaves its phase to the caller.
pub fn forget_round(state: &mut State, step: Step) {
    retire_children(state, step);
    state.finally.stop_restoring(step);
    state.reset_count += 1;
    // A live attempt will still report what it has cost.
    if !state.is_live(step) {
        state.spending.has_unknown_cost |= state[step].history.cost_unreported;
        abandon_remote_attempt(state, step);
    }
    let node = &mut state.graph[step];
    node.round = Round::default();
    // A `playbook` step's worktree holds the work of the inner steps that have just been retired.
    if node.spec.kind == Kind::Playbook && node.terms().workspace.is_own_worktree() {
        node.history.files.placement = None;
    }
}

/// Gives up on the step's attempt on a worker, whose cost will then never be known.
pub fn abandon_remote_attempt(state: &mut State, step: Step) {
    if state[step].pending_remote_attempt().is_some() {
        state.spending.has_unknown_cost |= state[step].asks_agents();
        state.graph[step].history.close_remote();
    }
}
