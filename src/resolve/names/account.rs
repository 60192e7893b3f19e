//! Gathers the fields of `run` that describe the work of a run on a branch, from its answers.

use super::review::{self, accepted_writers};
use crate::engine::{State, Step, StepState};
use crate::model::{
    Delivery, RepoId, RepoResult, Risks, StepVerdict, commit_message_name, proposed_message,
    remaining_risks,
};
use crate::resolve::Resolver;
use crate::text::cost;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::HashMap;

/// The fields that take reading every answer are only filled in with `is_whole`.
pub fn of(resolver: Resolver, repo: &RepoId, is_whole: bool) -> Result<Delivery> {
    let state = resolver.state;
    let Some(branch) = &state.header.branch else {
        return Ok(Delivery::default());
    };
    let commits = state
        .branches
        .get(repo)
        .map_or(&[][..], |branch| &branch.commits);
    // A run that an earlier release committed has not kept its messages.
    let kept_message = |commit: &String| {
        let message = resolver.folder().read(&commit_message_name(commit));
        String::from_utf8_lossy(&message.unwrap_or_default()).into_owned()
    };
    let mut delivery = Delivery {
        subjects: branch
            .start(repo)
            .map(|start| start.subjects.clone())
            .unwrap_or_default(),
        commits: commits.iter().map(kept_message).collect(),
        pull_request_template: review::template(state, repo).unwrap_or_default().into(),
        forge_files: review::forge_files(resolver),
        ..Delivery::default()
    };
    if is_whole {
        delivery.message = message(resolver, repo)?.unwrap_or_default();
        delivery.verdicts = verdicts(state, repo);
        delivery.risks = risks(resolver, repo)?;
        delivery.unmet = review::unmet(resolver)?;
        if !delivery.unmet.is_empty() {
            let lines: Vec<String> = delivery.unmet.iter().map(|it| format!("- {it}")).collect();
            delivery.risks.push(Risks {
                step: "the review".into(),
                text: lines.join("\n"),
            });
        }
        delivery.cost = cost(state.spending.cost, state.cost_is_complete()).unwrap_or_default();
    }
    Ok(delivery)
}

/// The latest message that a writer has proposed since the run's last commit in the repo.
pub fn message(resolver: Resolver, repo: &RepoId) -> Result<Option<String>> {
    let state = resolver.state;
    let committed_at = state
        .branches
        .get(repo)
        .and_then(|branch| branch.committed_at);
    let started = |node: &StepState| node.history.attempts.last().map(|attempt| attempt.started);
    let mut writers: Vec<&StepState> = accepted_writers(state)
        .filter(|node| node.terms().repo == *repo && started(node) > committed_at)
        .collect();
    writers.sort_by_key(|node| started(node));
    for node in writers.iter().rev() {
        let answer = resolver.folder().text(node.round.answer.as_ref())?;
        if let Some(message) = proposed_message(&answer) {
            return Ok(Some(message));
        }
    }
    Ok(None)
}

/// `run.repos`: the other repos that are registered or were found, by name.
pub fn repos(resolver: Resolver) -> IndexMap<String, RepoResult> {
    let state = resolver.state;
    let reached = &state.header.repos;
    let problems: HashMap<_, _> = state.undelivered().collect();
    let registered = resolver.definition.config.repos.names();
    let names = registered.chain(reached.keys().map(String::as_str));
    let describe = |name: &str| {
        let repo = RepoId::Named(name.into());
        let known = state.branches.get(&repo);
        let commit = known.and_then(|known| known.commits.last());
        let pull_request = known.and_then(|known| known.pull_request.as_ref());
        let problem = problems.get(&repo);
        let result = RepoResult {
            name: name.into(),
            reached: reached.contains_key(name),
            commit: commit.cloned().unwrap_or_default(),
            pull_request: pull_request
                .map(|pull| pull.url.clone())
                .unwrap_or_default(),
            problem: problem
                .map(|failure| failure.reason.clone())
                .unwrap_or_default(),
        };
        (name.to_owned(), result)
    };
    names.map(describe).collect()
}

/// Whether a repo's pull request tells of a step. The project's tells of every step, and another
/// repo's of its own steps and the project's.
fn concerns(node: &StepState, repo: &RepoId) -> bool {
    let own = &node.terms().repo;
    repo.is_project() || own.is_project() || own == repo
}

/// The verdicts on the run's work. Those from before the first writer only judge a plan, and are
/// left out.
pub(super) fn verdicts(state: &State, repo: &RepoId) -> Vec<StepVerdict> {
    let mut steps = state.steps();
    steps.retain(|&step| concerns(&state[step], repo));
    let is_writer = |step: &Step| state[*step].terms().scope().is_some();
    let writers = steps.iter().copied().filter(is_writer);
    let first_start = writers
        .filter_map(|step| Some(state[step].history.attempts.first()?.started))
        .min();
    steps.retain(|&step| !state.last_checks.contains(step) && !state.has_lost_contest(step));
    steps.extend(
        state
            .last_checks
            .steps()
            .filter(|&check| concerns(&state[check], repo)),
    );

    let mut verdicts = Vec::new();
    for node in steps.into_iter().map(|step| &state[step]) {
        if node.history.attempts.last().map(|attempt| attempt.started) < first_start {
            continue;
        }
        verdicts.extend(node.round.verdicts.iter().map(|verdict| StepVerdict {
            step: node.id().into(),
            criterion: verdict.criterion.clone(),
            result: verdict.result,
            // The evidence of a proof quotes an agent, and the description opens with it anyway.
            evidence: match &verdict.proof {
                Some(proof) => proof.remark(),
                None => verdict.evidence.clone(),
            },
            routine: verdict.is_routine(),
        }));
    }
    verdicts
}

fn risks(resolver: Resolver, repo: &RepoId) -> Result<Vec<Risks>> {
    let mut risks = Vec::new();
    for node in
        accepted_writers(resolver.state).filter(|node| !node.terms().raw && concerns(node, repo))
    {
        let answer = resolver.folder().text(node.round.answer.as_ref())?;
        risks.extend(remaining_risks(&answer).map(|text| Risks {
            step: node.id().into(),
            text,
        }));
    }
    Ok(risks)
}
