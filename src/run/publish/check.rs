//! Refuses a run that could not be published, before any agent is paid.

use super::target::PushTarget;
use crate::engine::State;
use crate::forge::pull_request_template;
use crate::model::{Header, Problem, RepoId, RunStatus, Ticket};
use crate::resolve::Row;
use crate::run::Launch;
use crate::run::runtime::with_launcher;
use anyhow::{Context, Result, ensure};

/// `state` is the run's current state, or its initial state if it has not begun.
pub fn check(launch: &Launch, state: &State) -> Result<()> {
    let id = &launch.run.id;
    let branch = state.header.branch.as_ref().ok_or_else(|| {
        Problem::new(format!(
            "run {id} worked in the checkout, so it has no branch"
        ))
        .help("commit its work yourself, and give --pr next time")
    })?;
    let has_commits = |repo| {
        state
            .branches
            .get(repo)
            .is_some_and(|known| !known.commits.is_empty())
    };
    let is_over = state.status == RunStatus::Succeeded;
    ensure!(
        !is_over || state.branches.iter().any(|(repo, _)| has_commits(repo)),
        "run {id} has changed nothing, so there is nothing to publish"
    );
    let config = &launch.definition.config;
    with_launcher(async |launcher| {
        for start in &branch.starts {
            // A fault in another repo is left to the delivery, which reports and skips it.
            let is_projects_commit = start.repo.is_project() && has_commits(&start.repo);
            if !is_projects_commit && (is_over || !may_change(launch, &start.repo)) {
                continue;
            }
            let checked = async {
                let found = PushTarget::find(state, &branch.name, start, config, launcher).await?;
                found.forge.check_pull_requests(&branch.name).await
            };
            let checked = checked.await;
            match &start.repo {
                RepoId::Project => checked?,
                RepoId::Named(repo) => checked.with_context(|| format!("in the repo `{repo}`"))?,
            }
        }
        Ok(())
    })
}

/// Whether the playbook's steps may give the run a commit in a repo.
pub fn may_change(launch: &Launch, repo: &RepoId) -> bool {
    let mut writers = launch.rows.iter().filter(|row| row.writes);
    match repo {
        RepoId::Project => writers.clone().next().is_none() || !writers.all(Row::has_repo_key),
        RepoId::Named(_) => writers.any(|row| row.spec.terms.repo == *repo),
    }
}

/// Notes each repo's pull request template. A follow-up needs none, since it only adds to a description.
pub fn read_templates(header: &mut Header) -> Result<()> {
    let is_follow_up = matches!(header.ticket, Some(Ticket::PullRequest { .. }));
    for start in header.branch.iter().flat_map(|branch| &branch.starts) {
        if is_follow_up && start.repo.is_project() {
            continue;
        }
        let template = pull_request_template(&header.facts(&start.repo).root, &start.commit)?;
        let template = template.map(|text| (start.repo.clone(), text));
        header.pull_request_templates.extend(template);
    }
    Ok(())
}
