//! `flow runs`: a row for each run, and what they have cost together.

use super::branch::link_with_state;
use super::words::{self, line};
use crate::model::{ProofResult, PullRequestState};
use crate::store::RunSummary;
use crate::store::pull_requests::last_seen;
use crate::text::{cost, count, some_of};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

pub fn row(run: &RunSummary) -> Vec<String> {
    let status = if run.undone {
        "undone"
    } else {
        run.status.name()
    };
    let links = run.pull_requests.iter().map(|url| link_with_state(url));
    vec![
        line(&run.id, 80),
        status.into(),
        run.proof.map_or("", ProofResult::name).into(),
        line(&run.playbook, 40),
        words::duration(Duration::try_from_secs_f64(run.seconds).unwrap_or_default()),
        cost(run.cost, run.cost_complete).unwrap_or_default(),
        line(&remark(run), 80),
        line(run.branch.as_deref().unwrap_or_default(), 80),
        line(&links.collect::<Vec<_>>().join(" "), 200),
    ]
}

/// Returns the run's row, after the name of its project's folder.
pub fn row_with_project(run: &RunSummary) -> Vec<String> {
    [vec![line(&project_name(&run.project()), 40)], row(run)].concat()
}

pub fn project_name(root: &Path) -> String {
    root.file_name().unwrap_or_default().display().to_string()
}

fn remark(run: &RunSummary) -> String {
    if !run.waiting.is_empty() {
        format!("waits for you at {}", some_of(&run.waiting))
    } else if run.waits_for_permit {
        "waits for other agents".into()
    } else if run.is_removed {
        "removed".into()
    } else {
        String::new()
    }
}

fn total_cost(runs: &[RunSummary]) -> Option<f64> {
    let known = runs.iter().filter_map(|run| run.cost);
    known.reduce(|sum, cost| sum + cost)
}

fn is_complete(runs: &[RunSummary]) -> bool {
    runs.iter().all(|run| run.cost_complete)
}

pub fn total(runs: &[RunSummary]) -> String {
    let number = count(runs.len(), "run");
    match cost(total_cost(runs), is_complete(runs)) {
        Some(cost) => format!("{number}, {cost}"),
        None => number,
    }
}

/// What has become of the runs' pull requests, and what the runs on their branches have cost.
struct PullRequestFigures {
    merged: usize,
    closed: usize,
    open: usize,
    /// The work on closed pull requests is a part of it, and that on open ones is not yet.
    cost_per_merged: Option<f64>,
    is_complete: bool,
}

impl PullRequestFigures {
    fn of(runs: &[RunSummary]) -> Self {
        let urls: BTreeSet<&String> = runs.iter().flat_map(|run| &run.pull_requests).collect();
        let states = Vec::from_iter(urls.into_iter().map(|url| last_seen(url)));
        let number = |state| states.iter().filter(|&&it| it == state).count();
        // A follow-up that has pushed nothing names no pull request, but has its branch.
        let place = |run: &RunSummary| (run.project(), run.branch.clone());
        let is_finished = |run: &&RunSummary| {
            run.pull_requests
                .iter()
                .any(|url| last_seen(url) != PullRequestState::Open)
        };
        let branches: BTreeSet<_> = runs.iter().filter(is_finished).map(place).collect();
        let theirs = Vec::from_iter(
            runs.iter()
                .filter(|run| branches.contains(&place(run)))
                .cloned(),
        );
        let merged = number(PullRequestState::Merged);
        Self {
            merged,
            closed: number(PullRequestState::Closed),
            open: number(PullRequestState::Open),
            cost_per_merged: total_cost(&theirs)
                .filter(|_| merged > 0)
                .map(|it| it / merged as f64),
            is_complete: is_complete(&theirs),
        }
    }
}

/// Words what has become of the runs' pull requests, if they have any.
pub fn pull_requests(runs: &[RunSummary]) -> Option<String> {
    let PullRequestFigures {
        merged,
        closed,
        open,
        cost_per_merged,
        is_complete,
    } = PullRequestFigures::of(runs);
    let each = cost_per_merged.and_then(|it| cost(Some(it), is_complete));
    let each = each
        .map(|it| format!("; {it} for each merged one"))
        .unwrap_or_default();
    (merged + closed + open > 0)
        .then(|| format!("{merged} merged, {closed} closed, {open} open{each}"))
}

/// Scripts read this, so keys may be added but none may change.
pub fn json(runs: &[RunSummary]) -> Json {
    let listed = |run: &RunSummary| {
        let mut listed = json!(run);
        listed["project"] = run.project().to_string_lossy().into();
        listed["waiting"] = run.waiting.clone().into();
        let states = run.pull_requests.iter().map(|url| last_seen(url).name());
        listed["pull_request_states"] = states.collect();
        listed["removed"] = run.is_removed.into();
        listed
    };
    let PullRequestFigures {
        merged,
        closed,
        open,
        cost_per_merged,
        ..
    } = PullRequestFigures::of(runs);
    json!({
        "pull_requests": { "merged": merged, "closed": closed, "open": open, "cost_per_merged": cost_per_merged },
        "runs": runs.iter().map(listed).collect::<Json>(),
        "cost": total_cost(runs),
        "cost_complete": is_complete(runs),
    })
}
