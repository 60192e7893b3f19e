//! Finds out how the checkout differs from the tree that the project's checks last passed on, and
//! who has changed what. The last check needs that to explain a miss.

use crate::attempt::{StartingPoint, Workspaces};
use crate::engine::{Destination, Phase, State, Step};
use crate::model::{Change, Differences, LastCheck, Outcome, RepoId};
use crate::run::recorder::Recorder;
use crate::workspace::{blocking, changes_since};
use anyhow::Result;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

/// They end with the process. Without one, no change can be put down to the user.
#[derive(Default)]
pub struct StartingPoints {
    unlanded: RefCell<HashMap<Step, StartingPoint>>,
    /// By repo, that of the last work to reach it.
    latest: RefCell<HashMap<RepoId, StartingPoint>>,
}

impl StartingPoints {
    pub fn note_measured(&self, state: &State, step: Step, point: StartingPoint) {
        let terms = state[step].terms();
        if terms.scope().is_none() || matches!(state.destination(step), Destination::Inside(_)) {
            return;
        }
        if terms.workspace.is_own_worktree() && !state[step].round.work.unlanded.is_empty() {
            self.unlanded.borrow_mut().insert(step, point);
        } else if terms.workspace.is_in_place() && !state[step].history.files.delivered.is_empty() {
            self.latest.borrow_mut().insert(terms.repo.clone(), point);
        }
    }

    pub fn note_landed(&self, state: &State, step: Step) {
        if let Some(point) = self.unlanded.borrow_mut().remove(&step) {
            self.latest
                .borrow_mut()
                .insert(state[step].terms().repo.clone(), point);
        }
    }

    /// Comes before the checks run, since they may write files of their own.
    pub async fn compare(
        &self,
        recorder: &Recorder,
        workspaces: &Workspaces,
        check: Step,
    ) -> Result<LastCheck> {
        let repo = recorder.read(|state| state[check].terms().repo.clone());
        // All that is in the tree of a run on a branch is committed, so nothing there is excused.
        let is_on_branch = recorder.read(|state| state.header.branch.is_some());
        let point = self
            .latest
            .borrow()
            .get(&repo)
            .cloned()
            .filter(|_| !is_on_branch);
        let mut changes = Vec::new();
        if let Some(StartingPoint { base, .. }) = point.clone() {
            let checkout = workspaces.checkout(&repo).await?;
            changes = blocking(move || changes_since(&checkout, &base)).await?;
        }
        let has_had_command = point
            .as_ref()
            .is_some_and(|point| workspaces.commands.any_since(point.commands));
        let provisions = point
            .as_ref()
            .and_then(|point| point.base.provisions.as_ref());

        Ok(recorder.read(|state| {
            let mut outcomes = state[check]
                .history
                .attempts
                .iter()
                .filter_map(|attempt| attempt.ended.as_ref());
            let mut differences = changes_under_readers(state, &repo);
            attribute(state, &repo, changes, has_had_command, &mut differences);
            LastCheck {
                excused: excused(state, &repo),
                has_failed_before: is_on_branch
                    || outcomes.any(|(_, outcome)| matches!(outcome, Outcome::Failed(_))),
                differences,
                lacked: provisions
                    .map(|provisions| provisions.lacks.clone())
                    .unwrap_or_default(),
            }
        }))
    }
}

/// What has changed under readers in place since the checks passed.
fn changes_under_readers(state: &State, repo: &RepoId) -> Differences {
    let ended = |step: Step| {
        state[step]
            .history
            .attempts
            .last()?
            .ended
            .as_ref()
            .map(|(at, _)| *at)
    };
    let passed = state.last_checks.checked_by(repo).and_then(ended);
    let mut differences = Differences::default();
    for (step, measure) in state.changes.violations() {
        let terms = state[*step].terms();
        let is_later = ended(*step).is_none_or(|at| Some(at) >= passed);
        if is_later
            && terms.scope().is_none()
            && terms.workspace.is_in_place()
            && terms.repo == *repo
        {
            let paths = if measure.bystander {
                &mut differences.user
            } else {
                &mut differences.reader
            };
            paths.extend(measure.strayed.iter().cloned());
        }
    }
    differences
}

/// Puts each change down to the run's other steps, to a command or to the user.
fn attribute(
    state: &State,
    repo: &RepoId,
    changes: Vec<Change>,
    has_had_command: bool,
    differences: &mut Differences,
) {
    let mut deltas = state
        .changes
        .ledger()
        .iter()
        .filter(|delta| delta.repo == *repo);
    let mut histories: HashMap<&str, Vec<&Change>> = HashMap::new();
    for change in deltas.clone().flat_map(|delta| &delta.changes) {
        histories.entry(&change.path).or_default().push(change);
    }
    // The checks have seen the work that came last.
    let last = deltas
        .next_back()
        .into_iter()
        .flat_map(|delta| &delta.changes);
    let checked: BTreeSet<&str> = last.map(|change| change.path.as_str()).collect();

    for change in changes {
        let path = change.path.as_str();
        let is_runs = histories
            .get(path)
            .is_some_and(|history| adds_up_to(history, &change));
        if differences.reader.contains(path) || (is_runs && checked.contains(path)) {
            continue;
        }
        let paths = if is_runs {
            &mut differences.run
        } else if has_had_command {
            &mut differences.command
        } else {
            &mut differences.user
        };
        paths.insert(change.path);
    }
}

/// Whether the run's own changes to a file, with nobody's in between, come to `whole`.
fn adds_up_to(history: &[&Change], whole: &Change) -> bool {
    if whole.is_unkept() {
        return true;
    }
    let mut version = &whole.after;
    for change in history.iter().rev() {
        if change.after != *version {
            return false;
        }
        version = &change.before;
        if *version == whole.before {
            return true;
        }
    }
    false
}

/// The checks that failed before the run too, and whose miss a person has kept.
fn excused(state: &State, repo: &RepoId) -> Vec<String> {
    let nodes = state.all_steps().map(|step| &state[step]);
    let done = nodes.filter(|node| node.terms().repo == *repo && node.phase == Phase::Done);
    let kept = done
        .flat_map(|node| &node.round.verdicts)
        .filter(|verdict| verdict.preexisting);
    kept.map(|verdict| verdict.criterion.clone()).collect()
}
