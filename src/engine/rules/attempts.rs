//! The events of one attempt, and what follows from its outcome: done, rework, retry or failure.

use super::redo::{self, By};
use super::{contests, settle};
use crate::engine::step::Feedback;
use crate::engine::{AttemptRecord, Handover, Phase, State, Step};
use crate::model::{
    Answer, Event, Failure, Kind, Outcome, Placement, Remote, Session, Usage, Verdict,
};
use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};

const FIRST_AGENT_BACKOFF: SignedDuration = SignedDuration::from_secs(2);
const FIRST_COMMAND_BACKOFF: SignedDuration = SignedDuration::from_millis(250);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_secs(120);

/// Makes the step wait for its next attempt. With `fresh`, a rework gets a new conversation.
pub fn queue(state: &mut State, step: Step) {
    if state[step].starts_afresh() {
        state.graph[step].round.agent.session = None;
    }
    state.graph.set_phase(step, Phase::Queued);
}

pub fn start(state: &mut State, step: Step, number: u32, at: Timestamp) -> Result<()> {
    // Releases differ in which attempts repeat a number, so both numberings are accepted.
    let is_repeated = number > 0 && number == state[step].attempt_count();
    let is_next = number == state[step].attempt_count() + 1;
    ensure!(
        (is_repeated || is_next) && state.graph.set_live(step, true),
        "the attempt is out of turn"
    );
    state.graph.set_phase(step, Phase::Running);
    state.graph.take_turn(step);
    state.finally.note_start(&state.graph, step);
    if state[step].asks_agents() {
        state.remarks.mark_read();
    }
    let node = &mut state.graph[step];
    node.round.failure = None;
    node.round.work.update_if_set(|it| it.write_failed = false);
    node.history.last_attempt_never_began = false;
    let attempts = &mut node.history.attempts;
    match attempts.last_mut() {
        Some(attempt) if is_repeated => {
            attempt.ended = None;
            attempt.remote.take_if(|remote| !remote.is_open);
        }
        _ => {
            attempts.reserve_exact(1);
            attempts.push(AttemptRecord::new(at));
        }
    }
    Ok(())
}

/// Records that the attempt has a workspace on this machine.
pub fn place(state: &mut State, step: Step, placement: &Placement) {
    // A run that has been resumed without workers does the attempt itself.
    redo::abandon_remote_attempt(state, step);
    let history = &mut state.graph[step].history;
    if let Some(attempt) = history.attempts.last_mut() {
        attempt.remote = None;
    }
    history.files.placement = Some(placement.clone());
    note_checkout_branch(state, step, &placement.branch);
}

/// Records that the attempt has gone to a worker, as the `activity` with that id in Temporal.
pub fn dispatch(
    state: &mut State,
    step: Step,
    activity: &str,
    branch: &Option<String>,
) -> Result<()> {
    let is_live = state.is_live(step);
    let attempt = state.graph[step].history.attempts.last_mut();
    let attempt = attempt.filter(|_| is_live);
    attempt.context("the step has no attempt to send")?.remote = Some(Box::new(Remote {
        activity: activity.into(),
        worker: None,
        is_open: true,
        collected: 0,
    }));
    note_checkout_branch(state, step, branch);
    Ok(())
}

fn note_checkout_branch(state: &mut State, step: Step, branch: &Option<String>) {
    let work = &mut state.graph[step].round.work;
    if work.unlanded.is_empty() {
        work.checkout_branch.clone_from(branch);
    }
}

pub fn note_worker(state: &mut State, step: Step, worker: &str) -> Result<()> {
    let remote = state.graph[step].history.remote_mut();
    remote.context("the step has gone to no worker")?.worker = Some(worker.into());
    Ok(())
}

/// Counts the events of a worker's result, so that a result which a crash has cut in two is not
/// recorded twice.
pub fn count_collected(state: &mut State, event: &Event) {
    if let Event::Talking { step, .. }
    | Event::Replied { step, .. }
    | Event::Measured { step, .. }
    | Event::Amended { step, .. }
    | Event::Heard { step, .. } = event
        && let Some(step) = state.find_including_retired(step)
        && let Some(remote) = state.graph[step].history.remote_mut()
    {
        remote.collected += 1;
    }
}

/// Records that the step's agent has begun to work in a conversation.
pub fn note_session(state: &mut State, step: Step, session: &Session) {
    let idle = &mut state.idle_conversations;
    idle.retain(|idle| idle.session.id != session.id);
    let node = &mut state.graph[step];
    let last = node.round.agent.session.as_ref();
    // A session that reports a running total will include the cost that is still unknown.
    let will_be_reported = last.is_some_and(|last| last.id == session.id) && session.is_tallied;
    state.spending.has_unknown_cost |= node.history.cost_unreported && !will_be_reported;
    node.history.cost_unreported = true;
    if node.phase == Phase::Running {
        node.round.agent.session = Some(session.clone());
    }
}

pub fn reply(
    state: &mut State,
    step: Step,
    usage: &Usage,
    session: &Option<Session>,
    answer: &Option<Answer>,
    is_judge: bool,
) {
    // A session's running total will cover a cost that is not reported now.
    let may_be_reported_later = !is_judge && session.is_some();
    state.spending.has_unknown_cost |= usage.cost.is_none() && !may_be_reported_later;
    state.spending.add(usage);
    let node = &mut state.graph[step];
    node.history.spending.add(usage);
    if let (Some(attempt), Some(cost)) = (node.history.attempts.last_mut(), usage.cost) {
        *attempt.cost.get_or_insert(0.0) += cost;
    }
    if is_judge {
        return;
    }
    node.history.cost_unreported = usage.cost.is_none() && may_be_reported_later;
    if node.phase == Phase::Running {
        node.round.agent.session.clone_from(session);
        node.round.agent.has_unjudged_answer = answer.is_some();
        node.round.answer.clone_from(answer);
    }
}

pub fn end(
    state: &mut State,
    step: Step,
    outcome: &Outcome,
    answer: &Option<Answer>,
    verdicts: &[Verdict],
    at: Timestamp,
) -> Result<()> {
    let was_live = state.graph.set_live(step, false);
    ensure!(was_live, "the step has no attempt to end");
    let node = &mut state.graph[step];
    node.history.close_remote();
    // A redo may have made the attempt pointless while it ran.
    let is_wanted = node.phase == Phase::Running;
    let outcome = if is_wanted {
        outcome
    } else {
        &Outcome::Interrupted
    };
    if let Some(attempt) = node.history.attempts.last_mut() {
        attempt.ended = Some((at, outcome.clone()));
        attempt.answer.clone_from(answer);
        attempt.verdicts = verdicts.to_vec();
    }
    if !is_wanted {
        return Ok(());
    }
    if !matches!(outcome, Outcome::Interrupted | Outcome::Unready(_)) {
        node.round.answer.clone_from(answer);
        node.round.verdicts = verdicts.to_vec();
    }
    // An answer whose judge met a transient fault is still worth judging.
    let is_judged = match outcome {
        Outcome::Passed | Outcome::Missed { .. } => true,
        Outcome::Failed(failure) => failure.fallback.is_none(),
        _ => false,
    };
    if is_judged {
        let round = &mut node.round;
        round
            .agent
            .update_if_set(|it| it.has_unjudged_answer = false);
        round.work.update_if_set(|it| it.violations.clear());
    }
    act_on(state, step, outcome, at);
    state.finally.drop_if_cut_short(&state.graph, step);
    Ok(())
}

fn act_on(state: &mut State, step: Step, outcome: &Outcome, at: Timestamp) {
    let node = &mut state.graph[step];
    match outcome {
        Outcome::Interrupted => state.graph.set_phase(step, Phase::Queued),
        Outcome::Passed if node.is_open_contest() => contests::end_judging(state, step),
        Outcome::Passed => settle::accept(state, step),
        // One rework is worth it, in case mending those checks is the task. A second is not.
        Outcome::Missed { failure, .. } if node.has_twice_failed_as_before() => {
            settle::fail(state, step, failure.clone());
        }
        Outcome::Missed { failure, own } => rework_or_fail(state, step, failure, *own),
        Outcome::Unready(failure) => {
            node.history.last_attempt_never_began = !node.round.agent.has_unjudged_answer;
            match state.process.halt {
                Some(_) => state.graph.set_phase(step, Phase::Queued),
                None => settle::fail(state, step, failure.clone()),
            }
        }
        Outcome::Quota { failure, until } if failure.fallback.is_some() => {
            fall_back(state, step, failure, Some(*until));
        }
        Outcome::Quota { until, .. } => wait_for_quota(state, step, *until),
        Outcome::Fault(_) if node.round.retries < node.terms().retries => back_off(state, step, at),
        Outcome::Fault(failure) | Outcome::Failed(failure) if failure.fallback.is_some() => {
            fall_back(state, step, failure, None);
        }
        Outcome::Fault(failure) if node.spec.kind == Kind::Command => {
            rework_or_fail(state, step, failure, false);
        }
        Outcome::Fault(failure) | Outcome::Failed(failure) => {
            settle::fail(state, step, failure.clone());
        }
    }
}

/// Sends work that has missed its criteria back to whoever can mend it, while reworks are left. If
/// the miss `is_own`, an agent step gets it back itself, whatever its `revise` says.
fn rework_or_fail(state: &mut State, step: Step, failure: &Failure, is_own: bool) {
    state.graph[step].round.failure = Some(Box::new(failure.clone()));
    let feedback = Feedback::new(None, Vec::from_iter(state[step].miss()));
    let is_agent = state[step].spec.kind == Kind::Agent;
    let parent = state[step].parent;
    let fan_out = parent.filter(|&parent| state[parent].spec.kind == Kind::FanOut);
    let sender = fan_out.unwrap_or(step);
    let target = state
        .revise_target(sender)
        .filter(|_| !(is_own && is_agent));

    let reworks = state[if target.is_some() { sender } else { step }]
        .history
        .reworks;
    let can_be_mended = match target {
        Some(target) => !matches!(state[target].phase, Phase::Skipped(_)),
        None => is_agent,
    };
    if reworks >= state[step].terms().rework || !can_be_mended {
        return settle::fail(state, step, failure.clone());
    }
    match target {
        // The fan-out sends all its instances' misses back at once, when the last has ended.
        Some(_) if fan_out.is_some() => {
            let skipped = Phase::Skipped(format!("{} missed its criteria", state[step].id()));
            for dependent in state.downstream(state.dependents(step).to_vec()) {
                state.graph.set_phase(dependent, skipped.clone());
            }
            settle::settle(state, step, Phase::Missed);
        }
        Some(target) => {
            state.graph[step].history.reworks += 1;
            redo::send_back(state, target, feedback, By::Flow);
        }
        None => {
            state.graph[step].history.reworks += 1;
            state.graph[step].round.agent.feedback = Some(feedback);
            queue(state, step);
        }
    }
}

/// Hands the step to the fallback that the `failure` names. `reset` is when a spent quota lifts.
fn fall_back(state: &mut State, step: Step, failure: &Failure, reset: Option<Timestamp>) {
    let Some(fallback) = &failure.fallback else {
        return;
    };
    let node = &mut state.graph[step];
    node.history.fallbacks.hand_over(Handover {
        from: fallback.from.clone(),
        to: fallback.to.clone(),
        judge: fallback.judge,
        reason: failure.reason.clone(),
        reset,
    });
    // One program cannot continue another's conversation.
    if !fallback.judge {
        node.round.agent.session = None;
    }
    node.round.retries = 0;
    state.graph.set_phase(step, Phase::Queued);
}

/// Puts the step to sleep `until` its provider's quota lifts. If an earlier provider can work
/// again sooner, the step waits for that one.
fn wait_for_quota(state: &mut State, step: Step, until: Timestamp) {
    let node = &mut state.graph[step];
    let sooner = node.history.fallbacks.earliest_reset();
    let sooner = sooner.filter(|&reset| reset < until);
    if sooner.is_some() {
        node.forget_fallbacks();
    }
    let until = sooner.unwrap_or(until);
    state
        .graph
        .set_phase(step, Phase::Sleeping { until, quota: true });
}

/// Schedules a retry of the step after a wait, which triples each time.
fn back_off(state: &mut State, step: Step, at: Timestamp) {
    let node = &mut state.graph[step];
    let first = if node.asks_agents() {
        FIRST_AGENT_BACKOFF
    } else {
        FIRST_COMMAND_BACKOFF
    };
    let factor = 3_i32.saturating_pow(node.round.retries);
    let backoff = first.saturating_mul(factor).min(LONGEST_BACKOFF);
    node.round.retries += 1;
    let until = at.checked_add(backoff).unwrap_or(at);
    state.graph.set_phase(
        step,
        Phase::Sleeping {
            until,
            quota: false,
        },
    );
}
