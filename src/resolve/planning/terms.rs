//! Renders the settings of a step that the engine goes by.

use super::inherited;
use crate::config::Isolation;
use crate::model::{
    Access, Agent, FOLDER, Kind, OnFailure, Pattern, RepoId, SETTINGS_IN_PROJECT, Scope, Terms,
    Tool, WorkspaceKind,
};
use crate::provider::provider_name;
use crate::resolve::Resolver;
use crate::resolve::agents::{agent, fallback};
use crate::resolve::instance::StepInstance;
use crate::resolve::requests::acceptance;
use crate::template::Renderer;
use crate::text::excerpt;
use anyhow::Result;

const DEFAULT_REWORK: u32 = 2;
/// With their backoff, this many retries outlast an overload of three minutes.
pub const DEFAULT_AGENT_RETRIES: u32 = 5;

pub fn of(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Result<Terms> {
    let keys = instance.keys();
    let lenient = resolver.lenient_with(instance);
    let (agent, judge) = match instance.step.kind {
        Kind::Agent => (Some(agent::of_step(resolver, instance, renderer)?), None),
        _ => (None, first_judge(resolver, instance, renderer)?),
    };
    let any_agent = agent.as_ref().or(judge.as_ref());
    let provider = any_agent
        .map(|agent| provider_name(agent).map(String::from))
        .transpose();
    let access = access(resolver, instance, agent.as_ref(), renderer)?;
    let retries = retries(resolver, instance, any_agent.is_some(), renderer)?;
    let outer_hint = inherited::nearest(resolver, instance, |keys, renderer| {
        renderer.text(&keys.hint)
    })?;
    let criteria = resolver.soften(acceptance::in_force(instance, renderer))?;
    let labels = criteria
        .iter()
        .map(|criterion| acceptance::label(criterion, renderer));
    let repo = repo(resolver, instance, renderer)?;
    let has_checks = !resolver.facts(&repo).checks.is_empty();

    let mut terms = Terms {
        description: match instance.added_prompt() {
            Some(prompt) => Some(excerpt(prompt, 80)),
            None => resolver.soften(renderer.text(&keys.description))?,
        },
        role: agent.as_ref().and_then(|agent| agent.role.clone()),
        provider: resolver.soften(provider)?,
        model: agent.as_ref().and_then(|agent| agent.model.clone()),
        fallback: any_agent.is_some_and(|agent| !fallback::usable(resolver, agent).is_empty()),
        checks: has_checks && criteria.iter().any(|criterion| criterion.runs_checks()),
        dir: dir(resolver, instance, &repo, renderer)?,
        repo,
        access,
        workspace: WorkspaceKind::InPlace,
        criteria: labels.chain(instance.task.accept.iter().cloned()).collect(),
        rework: lenient
            .soften(renderer.one(&keys.rework))?
            .map_or(DEFAULT_REWORK, |rework| rework.0),
        retries,
        on_failure: lenient
            .soften(renderer.one(&keys.on_failure))?
            .unwrap_or_default(),
        hint: lenient.soften(renderer.text(&keys.hint))?.or(outer_hint),
        reuse: lenient
            .soften(renderer.one(&keys.reuse))?
            .unwrap_or_default(),
        // An added task gives another answer than its step.
        raw: !instance.is_added()
            && resolver
                .soften(renderer.one(&keys.raw))?
                .unwrap_or_default(),
        fresh: lenient
            .soften(renderer.one(&keys.fresh))?
            .unwrap_or_default(),
    };
    terms.workspace = needs_own_worktree(resolver, instance, &terms).into();
    Ok(terms)
}

/// The repo that a step works in.
pub fn repo(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Result<RepoId> {
    let header = &resolver.state.header;
    let named = match &instance.task.repo {
        Some(repo) => Some(repo.clone()),
        None => resolver.soften(renderer.one(&instance.keys().repo))?,
    };
    let is_other = |name: &String| *name != header.project.name || header.repos.contains_key(name);
    Ok(match named.filter(|name| !name.is_empty()) {
        Some(name) if is_other(&name) => RepoId::Named(name),
        Some(_) => RepoId::Project,
        None => instance.playbook.repo.clone(),
    })
}

/// The step's own `dir`, or else that of the nearest `playbook` step around it in the same repo.
fn dir(
    resolver: Resolver,
    instance: &StepInstance,
    repo: &RepoId,
    renderer: Renderer,
) -> Result<Option<String>> {
    let key = &instance.keys().dir;
    if key.is_set() {
        let dir = resolver.soften(renderer.one(key))?;
        return Ok(dir.map(|dir| dir.0).filter(|dir| !dir.is_empty()));
    }
    let playbook = &instance.playbook;
    Ok(playbook.dir.clone().filter(|_| playbook.repo == *repo))
}

fn first_judge(
    resolver: Resolver,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Option<Agent>> {
    let role = match instance
        .criteria()
        .find(|criterion| criterion.judge.is_set())
    {
        Some(criterion) => criterion.role.get(),
        None if instance.task.accept.is_empty() => return Ok(None),
        None => None,
    };
    agent::of_judge(resolver, instance, role, renderer).map(Some)
}

fn retries(
    resolver: Resolver,
    instance: &StepInstance,
    asks_agents: bool,
    renderer: Renderer,
) -> Result<u32> {
    let outer = inherited::nearest(resolver, instance, |keys, renderer| {
        renderer.one(&keys.retries)
    })?;
    let own = resolver
        .lenient_with(instance)
        .soften(renderer.one(&instance.keys().retries))?;
    Ok(match own.or(outer) {
        Some(retries) => retries.0,
        None if asks_agents && instance.step.kind != Kind::Command => DEFAULT_AGENT_RETRIES,
        None => 0,
    })
}

fn access(
    resolver: Resolver,
    instance: &StepInstance,
    agent: Option<&Agent>,
    renderer: Renderer,
) -> Result<Access> {
    let keys = instance.keys();
    let has_edit_tool = agent.is_some_and(|agent| agent.tools.contains(&Tool::Edit));
    if (has_edit_tool || keys.edit.is_set()) && !instance.is_barred_from_editing() {
        let paths = |patterns: Vec<Pattern>| {
            patterns
                .into_iter()
                .map(|pattern| pattern.0)
                .collect::<Vec<_>>()
        };
        let protect = resolver
            .soften(renderer.list(&keys.protect))?
            .map(paths)
            .unwrap_or_default();
        // What a writer put there would later run outside the sandbox.
        let is_confined = resolver.state.settings.sandbox.is_some();
        let settings = SETTINGS_IN_PROJECT.iter().filter(|_| is_confined);
        let settings = settings.filter(|name| **name != FOLDER || !only_writes_playbooks(instance));
        let settings = settings.map(|name| format!("**/{name}")).collect();
        return Ok(Access::Write(Box::new(Scope {
            edit: resolver.soften(renderer.list(&keys.edit))?.map(paths),
            narrowed: instance.task.edit.clone(),
            protect: [protect, instance.task.protect.clone(), settings].concat(),
        })));
    }
    let has_command_criterion = instance
        .criteria()
        .any(|criterion| criterion.run.is_set() || criterion.runs_checks());
    Ok(match instance.step.kind {
        Kind::Command => Access::Command,
        Kind::Check if has_command_criterion => Access::Command,
        _ => Access::Read,
    })
}

/// Whether the step's author has limited it to playbooks and their templates. A pattern from a
/// template does not count, since an agent could have chosen it.
fn only_writes_playbooks(instance: &StepInstance) -> bool {
    let patterns = instance.keys().edit.items();
    !patterns.is_empty()
        && patterns.iter().all(|pattern| {
            let fixed = pattern.fixed().map(|pattern| pattern.0.as_str());
            matches!(fixed, Some(".flow/playbooks" | ".flow/templates"))
        })
}

fn needs_own_worktree(resolver: Resolver, instance: &StepInstance, terms: &Terms) -> bool {
    let state = resolver.state;
    let step = state.find(&instance.id).filter(|_| !resolver.is_preview);
    let has_unlanded_work = step.is_some_and(|step| !state[step].round.work.unlanded.is_empty());
    // A reload may have taken `pick` out of a contest that has begun.
    let is_entrant =
        instance.keys().pick.is_set() || step.is_some_and(|step| state.contest_of(step).is_some());
    match (resolver.isolation(), terms.scope()) {
        (_, Some(_)) if has_unlanded_work || is_entrant => true,
        (Isolation::Always, scope) => scope.is_some() || instance.step.kind == Kind::Agent,
        (Isolation::Auto, Some(scope)) => {
            scope.is_limited()
                || instance.keys().protect.is_set()
                || instance.is_added()
                || terms.on_failure == OnFailure::Continue
                || instance.playbook.outlives_failure
                || step.is_some_and(|step| state.may_share_repo(step, &terms.repo))
        }
        (Isolation::Never | Isolation::Auto, _) => false,
    }
}
