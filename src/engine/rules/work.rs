//! A step's changes to files, from being measured to being in their destination.

use super::redo::{self, By};
use super::settle;
use crate::engine::{Destination, PendingLanding, Phase, State, Step};
use crate::model::{Change, Failure, Kind, Measure, RepoId, net};
use anyhow::{Context, Result};

pub fn measure(state: &mut State, step: Step, measure: &Measure) {
    if measure.lost {
        state.graph[step].forget_workspace();
        // A `playbook` step starts over as a whole, since the work of its inner steps is gone.
        if state[step].is_open_group() {
            redo::reset(state, vec![step], By::Flow);
        }
        return;
    }
    state
        .changes
        .note_suspected_changes(&state.graph, step, measure);
    let node = &mut state.graph[step];
    node.round
        .group
        .update_if_set(|it| it.clear_inner_changes());
    node.history.files.set_aside.clone_from(&measure.aside);
    let placement = node.history.files.placement.take();
    let was_in_worktree =
        placement.is_some_and(|it| it.kind().is_own_worktree()) || node.remote().is_some();
    // A redo may have made the attempt pointless while it ran.
    let is_wanted = matches!(node.phase, Phase::Running | Phase::Queued | Phase::Open);
    let has_strayed = !measure.strayed.is_empty();

    if was_in_worktree {
        // A worktree's measure holds the work of the earlier attempts too.
        let earlier = node.round.work.unlanded.iter().map(Change::reversed);
        let own: Vec<Change> = earlier.chain(measure.changes.iter().cloned()).collect();
        node.history.files.patch.clone_from(&measure.patch);
        if is_wanted {
            node.round.work.unlanded.clone_from(&measure.changes);
        }
        add_to_attempt(state, step, &own);
    } else {
        add_to_attempt(state, step, &measure.changes);
        deliver(state, step, measure.changes.clone());
    }

    let has_meddled = measure.meddled.is_some() || measure.hidden_patch.is_some();
    if has_strayed || has_meddled || !measure.unsupported.is_empty() {
        let violation = Measure {
            changes: Vec::new(),
            ..measure.clone()
        };
        if is_wanted {
            state.graph[step]
                .round
                .work
                .violations
                .push(violation.clone());
        }
        state.changes.add_violation(step, violation);
    }
}

/// Records changes that a criterion or an install has made to the work since it was measured.
pub fn amend(state: &mut State, step: Step, changes: &[Change]) {
    add_to_attempt(state, step, changes);
    if state[step].terms().workspace.is_in_place() {
        deliver(state, step, changes.into());
    } else if state[step].phase == Phase::Running {
        let work = &mut state.graph[step].round.work;
        work.unlanded = net(work.unlanded.iter().chain(changes));
    }
}

fn add_to_attempt(state: &mut State, step: Step, changes: &[Change]) {
    state.changes.count_measure();
    if let Some(attempt) = state.graph[step].history.attempts.last_mut() {
        attempt.changes = net(attempt.changes.iter().chain(changes));
    }
}

/// Records changes that have reached the step's destination.
fn deliver(state: &mut State, step: Step, changes: Vec<Change>) {
    if changes.is_empty() {
        return;
    }
    state.last_checks.note_delivery(&mut state.graph, step);
    state.graph[step].history.files.note_delivered(&changes);
    let delta = state[step].delta(changes);
    match state.destination(step) {
        Destination::Repo(_) => state.changes.add(delta),
        Destination::Inside(group) => state.graph[group].round.group.add_inner_changes(delta),
    }
}

/// `merged` is what lands instead of the step's own changes, if those had to be merged with edits.
pub fn begin_landing(state: &mut State, step: Step, merged: &Option<Vec<Change>>) {
    let changes = merged.as_ref().unwrap_or(&state[step].round.work.unlanded);
    let groups = state.ancestors(step).map(|group| &state[group]);
    let worktree = groups
        .filter(|group| group.spec.kind == Kind::Playbook)
        .find_map(|group| group.history.files.placement.as_ref()?.worktree.clone());
    state.landing = Some(PendingLanding {
        step,
        changes: changes.clone(),
        worktree,
    });
}

pub fn take_landing(state: &mut State, step: Step) -> Result<PendingLanding> {
    let landing = state.landing.take().filter(|landing| landing.step == step);
    landing.context("the step was not landing")
}

/// Records that the step's files have landed, even if a person has sent the step back meanwhile.
pub fn end_landing(state: &mut State, step: Step) -> Result<()> {
    let landing = take_landing(state, step)?;
    let node = &mut state.graph[step];
    // A change that the user had made too is not in the landing, but it is still the step's.
    let own = std::mem::take(&mut node.round.work.unlanded);
    let files = &mut node.history.files;
    files.delivered.extend(own.into_iter().map(|it| it.path));
    files.patch = None;
    deliver(state, step, landing.changes);
    if state[step].phase == Phase::Accepted {
        settle::succeed(state, step);
    }
    Ok(())
}

/// Fails the step, whose work conflicts with other edits or, if `write_failed`, cannot be written.
pub fn fail_landing(state: &mut State, step: Step, reason: &str, write_failed: bool) {
    state.landing = None;
    state.graph[step].round.work.write_failed = write_failed;
    if !write_failed {
        // An inner playbook's work rests on the old files, so a retry starts it over.
        redo::retire_children(state, step);
    }
    settle::fail(state, step, Failure::new(reason));
}

/// Records that the run has given up its tree in a repo, and drops the work under way in that tree.
pub fn release_tree(state: &mut State, repo: &RepoId) {
    state.branches.release_tree(repo);
    let graph = &state.graph;
    state
        .landing
        .take_if(|it| it.worktree.is_none() && graph[it.step].terms().repo == *repo);
    for step in state.all_steps() {
        let placement = state[step].history.files.placement.as_ref();
        let was_in_place = placement.is_some_and(|placement| placement.kind().is_in_place());
        if was_in_place && state[step].terms().repo == *repo {
            state.graph[step].forget_workspace();
            let is_outermost = state.destination(step) == Destination::Repo(repo);
            if state[step].spec.kind == Kind::Playbook && is_outermost {
                redo::reset(state, vec![step], By::Flow);
            }
        }
    }
}
