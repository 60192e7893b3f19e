//! Settles a run's branch before it begins: its name, and where it starts in each repo.

use crate::config::Config;
use crate::git;
use crate::model::{Branch, BranchStart, Header, Problem, RepoId, RunStatus, Ticket};
use crate::run::clones::DEFAULT_BRANCH;
use crate::store::{Run, Runs};
use crate::template::{Templates, value};
use crate::workspace::Branches;
use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use serde_json::json;
use std::collections::HashSet;

/// The branch that the user has asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BranchRequest {
    /// `None` gives a new branch, named after the run.
    pub name: Option<String>,
    pub start_at: Option<String>,
}

/// Gives the name that a new branch gets unless the user has given one.
pub fn default_name(header: &Header, slug: &str, config: &Config) -> Result<String> {
    let Some(template) = config.git.get().and_then(|git| git.branch_name.located()) else {
        return Ok(format!("flow/{slug}"));
    };
    let issue = match &header.ticket {
        Some(Ticket::Issue { name, .. }) => name.rsplit('#').next(),
        _ => None,
    };
    let names = json!({
        "run": { "id": header.id, "slug": slug, "playbook": header.playbook },
        "issue": issue.unwrap_or_default(),
    });
    let name = Templates::default().text(template, &value(&names))?;
    let checked = Branches::of(&header.project.root).check_name(&name);
    checked.with_context(|| format!("{}: `branch_name`", template.span.place()))?;
    Ok(name)
}

/// Plans the branch. Other repos only get one if `uses_repos`.
pub fn plan_branch(
    header: &Header,
    request: &BranchRequest,
    default_name: &str,
    uses_repos: bool,
) -> Result<Branch> {
    let root = &header.project.root;
    ensure!(
        git::is_repo(root),
        Problem::new(format!(
            "{} is no git repo, so it can have no branch",
            root.display()
        ))
        .help("run `git init` and commit, or give --no-branch")
    );
    let name = request.name.as_deref().unwrap_or(default_name).to_owned();
    Branches::of(root).check_name(&name)?;

    let mut starts = vec![start(header, &RepoId::Project, request)?];
    let in_others = BranchRequest {
        start_at: None,
        ..request.clone()
    };
    let mut others: Vec<_> = header.repos.iter().collect();
    others.retain(|(_, facts)| uses_repos && git::is_repo(&facts.root));
    let others = others.into_par_iter().map(|(repo, _)| {
        start(header, &RepoId::Named(repo.clone()), &in_others)
            .with_context(|| format!("in the repo `{repo}`"))
    });
    starts.extend(others.collect::<Result<Vec<_>>>()?);
    Ok(Branch { name, starts })
}

fn start(header: &Header, repo: &RepoId, request: &BranchRequest) -> Result<BranchStart> {
    let branches = Branches::of(&header.facts(repo).root);
    if let Some(name) = &request.name
        && let Some((_, commit)) = branches.all()?.into_iter().find(|(other, _)| other == name)
    {
        ensure!(
            request.start_at.is_none(),
            Problem::new(format!(
                "the branch {name} exists, so it goes on from its tip"
            ))
            .help("leave out --start-at, or give another name")
        );
        return Ok(BranchStart {
            repo: repo.clone(),
            subjects: branches.subjects(&commit)?,
            commit,
            base: None,
            is_new: branches.tip(name)?.is_none(),
            ..BranchStart::default()
        });
    }
    let usual = match header.facts(repo).is_clone {
        true => DEFAULT_BRANCH,
        false => "HEAD",
    };
    let from = request.start_at.as_deref().unwrap_or(usual);
    let Some(commit) = branches.commit(from)? else {
        match request.start_at {
            Some(_) => {
                bail!("git knows no commit `{from}` to start at; check the name, or fetch it")
            }
            None => bail!("the repo has no commit for a branch to start at; make one first"),
        }
    };
    let base = branches.full_name(from)?;
    Ok(BranchStart {
        repo: repo.clone(),
        subjects: branches.subjects(&commit)?,
        commit,
        follows_base: base.is_some() && request.start_at.is_none(),
        base,
        is_new: true,
        ..BranchStart::default()
    })
}

/// Refuses a branch that the run could not commit to.
pub fn check_branch(header: &Header, branch: &Branch) -> Result<()> {
    branch.starts.par_iter().try_for_each(|start| {
        let branches = Branches::of(&header.facts(&start.repo).root);
        let checked = check_free(&branches, &branch.name);
        match &start.repo {
            RepoId::Named(repo) => checked.with_context(|| format!("in the repo `{repo}`")),
            RepoId::Project => checked,
        }
    })
}

fn check_free(branches: &Branches, name: &str) -> Result<()> {
    branches.refuse_checked_out(name)?;
    branches.check_identity()?;
    let is_inside = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
    for (other, _) in branches.all()? {
        ensure!(
            !is_inside(name, &other) && !is_inside(&other, name),
            "git cannot have a branch {name} beside the branch {other}; give another --branch-name"
        );
    }
    Ok(())
}

/// Picks a branch name that no other run has. The caller must hold the lock on names.
pub fn reserve_name(
    header: &Header,
    branch: &Branch,
    request: &BranchRequest,
    default_name: &str,
) -> Result<String> {
    let name = &request.name.as_deref().unwrap_or(default_name).to_owned();
    let unfinished: Vec<(Run, String)> = Runs::of(&header.project.root)
        .list()
        .into_iter()
        .filter(|run| run.last_status() != Some(RunStatus::Succeeded))
        .filter_map(|run| Some((run.clone(), run.header()?.branch?.name)))
        .collect();
    if request.name.is_some() {
        for (run, _) in unfinished.iter().filter(|(_, held)| held == name) {
            let id = &run.id;
            ensure!(
                !run.is_live() && run.last_status() != Some(RunStatus::Paused),
                "run {id} is at work on the branch {name}; wait for it, or end it with `flow stop {id}`"
            );
        }
        return Ok(name.clone());
    }

    let mut taken: HashSet<String> = unfinished.into_iter().map(|(_, name)| name).collect();
    for start in &branch.starts {
        let all = Branches::of(&header.facts(&start.repo).root).all()?;
        taken.extend(all.into_iter().map(|(name, _)| name));
    }
    let mut free = name.clone();
    for number in 2.. {
        if !taken.contains(&free) {
            break;
        }
        free = format!("{name}-{number}");
    }
    Ok(free)
}
