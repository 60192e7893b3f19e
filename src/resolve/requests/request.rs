//! Puts together all that an attempt needs, so that it never has to ask the run.

use super::{acceptance, brief, proof};
use crate::engine::{Destination, Phase, State, Step, latest_proof, verdicts_by_content};
use crate::model::{
    Acceptance, AgentWork, Brief, DEFAULT_TIMEOUT, Demand, History, Kind, LastCheck, Merge, Prose,
    RepoId, Request, Terms, Ticket, Tool, Work, WorkspaceRequest, WorktreeSettings, file_stem,
    is_reserved,
};
use crate::resolve::Resolver;
use crate::resolve::agents::{agent, conversation, fallback};
use crate::resolve::instance::StepInstance;
use crate::resolve::names::context;
use crate::resolve::planning::{contest, inherited};
use crate::template::{Renderer, check_label};
use anyhow::{Context, Result, bail};
use minijinja::Value;
use std::collections::HashSet;

/// The request for a step whose attempt has started. `claimed` are the idle conversations that
/// other attempts have taken.
pub fn request(resolver: Resolver, step: Step, claimed: &HashSet<String>) -> Result<Request> {
    let instance = resolver.instance(step)?;
    let mut request = bare(resolver, workspace_request(resolver.state, step));
    // A contest's `env`, `timeout` and criteria are for its entrants, and not for its judge.
    if resolver.state[step].is_open_contest() {
        let context = context::of(resolver, &instance, request.workspace.repo())?;
        let value = context::placed(resolver, &context);
        let judging = contest::judging(resolver, step, &instance, resolver.renderer(&value))?;
        request.work = Work::Pick(Box::new(judging));
        request.context = Some(Box::new(context));
        return Ok(request);
    }
    let context = add_surroundings(resolver, &instance, &mut request)?;
    let renderer = resolver.renderer(&context);
    request.work = work(resolver, step, &instance, renderer, claimed)?;
    request.acceptance = acceptance::of(resolver, step, &instance, renderer)?;
    request.history = history(resolver.state, step, &request.acceptance);
    if request.acceptance.tests.is_some() {
        request.history.declarations =
            proof::declarations(resolver, request.workspace.repo(), Some(step));
    }
    // The plan's rules only go by values that are no templates, but the step's own are known by now.
    if let (Work::Agent(work), Some(own)) = (&mut request.work, &request.acceptance.tests)
        && let Some(rules) = &mut work.brief.test_rules
    {
        rules.needs_new_test = own.demand == Demand::Added;
        rules.is_strict = own.is_strict;
    }
    request.has_checks_ahead =
        !request.tooling.checks.is_empty() && may_sway_checks(resolver, &request);
    Ok(request)
}

/// Whether the project's checks may come to judge what the step does. A reader with a shell can install
/// a package that a later writer's work then uses.
fn may_sway_checks(resolver: Resolver, request: &Request) -> bool {
    let plan = resolver.definition.plan();
    let has_shell =
        matches!(&request.work, Work::Agent(work) if work.agent.tools.contains(&Tool::Shell));
    let has_writer = || plan.steps.values().any(|step| plan.may_write(step));
    (request.workspace.is_writer() || (has_shell && has_writer())) && plan.uses_checks()
}

/// The request for a last check in the workspace of `step`, which is the last check itself or a command
/// that waits for one.
pub fn last_check_request(resolver: Resolver, step: Step) -> Result<Request> {
    let state = resolver.state;
    let workspace = workspace_request(state, step);
    let mut request = checks_request(resolver, workspace, state.destination(step))?;
    request.history.run_changes = state.changes.in_checkout_of(state, step);
    request.history.group_changes = state.changes.in_worktrees_around(state, step);
    Ok(request)
}

/// The request with which the run asks whether it has a verdict on its work in a repo.
pub fn verdict_request(resolver: Resolver, repo: &RepoId) -> Result<Request> {
    let workspace = tree_request(resolver, repo).workspace;
    let mut request = checks_request(resolver, workspace, Destination::Repo(repo))?;
    let deltas = resolver.state.changes.ledger().iter();
    let deltas = deltas.filter(|delta| delta.repo == *repo);
    request.history.run_changes = deltas.flat_map(|delta| delta.changes.clone()).collect();
    Ok(request)
}

/// The checks get the `env` and the `timeout` that they last passed with in `destination`.
fn checks_request(
    resolver: Resolver,
    workspace: WorkspaceRequest,
    destination: Destination,
) -> Result<Request> {
    let state = resolver.state;
    let repo = workspace.repo().clone();
    let mut request = bare(resolver, workspace);
    // A reload may have taken that step out of the playbook.
    let checker = state.last_checks.checked_by(state, destination);
    match checker.and_then(|checker| resolver.instance(checker).ok()) {
        Some(instance) => _ = add_surroundings(resolver, &instance, &mut request)?,
        None => request.timeout = Some(DEFAULT_TIMEOUT),
    }
    let nodes = state.all_steps().map(|step| &state[step]);
    let done = nodes.filter(|node| node.terms().repo == repo && node.phase == Phase::Done);
    let verdicts = done.flat_map(|node| &node.round.verdicts);
    let kept = verdicts.filter(|verdict| verdict.preexisting);
    let mut excused: Vec<_> = kept.map(|verdict| verdict.criterion.clone()).collect();
    // A check that others have broken by themselves is no task for the run that merges their commits.
    if state.branches.merge(&repo).is_some() {
        excused.extend(request.tooling.checks.iter().map(|it| check_label(it)));
    }
    let proof = latest_proof(state, &repo);
    if let Some(proof) = proof {
        request.acceptance.tests = Some(proof::renewal(proof));
        request.history.declarations = proof::declarations(resolver, &repo, None);
    }
    let proved = proof.map(|proof| proof.about.clone());
    request.work = Work::LastCheck(Box::new(LastCheck { excused, proved }));
    request.history.verdicts = verdicts_by_content(state, &repo, true);
    Ok(request)
}

/// The request for what flow itself does in the tree of a run on a branch. Its attempt has the
/// number 0, which no step's has.
pub fn tree_request(resolver: Resolver, repo: &RepoId) -> Request {
    let workspace = WorkspaceRequest {
        step: "tree".into(),
        terms: Terms {
            repo: repo.clone(),
            ..Terms::default()
        },
        head: resolver
            .state
            .branches
            .get(repo)
            .map(|branch| branch.tip.clone()),
        is_unmended: is_unmended(resolver.state, repo),
        ..WorkspaceRequest::default()
    };
    bare(resolver, workspace)
}

fn is_unmended(state: &State, repo: &RepoId) -> bool {
    state.branches.merge(repo).is_some_and(Merge::needs_mending)
}

/// A request with no work and no criteria.
fn bare(resolver: Resolver, workspace: WorkspaceRequest) -> Request {
    let definition = resolver.definition;
    let ticket = resolver.state.header.ticket.as_ref();
    Request {
        run: resolver.state.header.id.clone(),
        tooling: resolver.facts(workspace.repo()).into(),
        is_on_branch: resolver.state.header.branch.is_some(),
        has_checks_ahead: false,
        sees_all_repos: may_find_other_repos(resolver, &workspace),
        workspace,
        work: Work::Nothing,
        acceptance: Acceptance::default(),
        env: Vec::new(),
        timeout: None,
        worktree: WorktreeSettings {
            is_from_fork: ticket.is_some_and(Ticket::is_from_fork),
            ..definition.worktree_settings()
        },
        sandbox: resolver.state.settings.sandbox.clone(),
        history: History::default(),
        context: None,
        templates: definition.loaded.templates.files().clone(),
    }
}

/// Whether the sandbox shows a step every repo. A playbook with the key `repos` may work in many,
/// and showing them all to each step would take time by the square of their number. From a worktree
/// of one repo, no relative path leads to the rest.
fn may_find_other_repos(resolver: Resolver, workspace: &WorkspaceRequest) -> bool {
    let plan = resolver.definition.plan();
    let is_in_worktree = workspace.terms.workspace.is_own_worktree() || workspace.head.is_some();
    let is_apart = !workspace.repo().is_project() && is_in_worktree;
    !plan.needs_its_repos() || !is_apart || plan.reads_repos()
}

/// Gives the request an instance's context, `env` and `timeout`, and returns that context.
fn add_surroundings(
    resolver: Resolver,
    instance: &StepInstance,
    request: &mut Request,
) -> Result<Value> {
    let context = context::if_needed(resolver, instance, request.workspace.repo())?;
    let value = context
        .as_ref()
        .map(|context| context::placed(resolver, context))
        .unwrap_or_default();
    let timeout = inherited::timeout(resolver, instance, resolver.renderer(&value))?;
    // An agent's work may well make a check hang.
    request.timeout = timeout.or((instance.kind() == Kind::Agent).then_some(DEFAULT_TIMEOUT));
    request.env = inherited::env(resolver, instance)?;
    request.context = context.map(Box::new);
    Ok(value)
}

fn work(
    resolver: Resolver,
    step: Step,
    instance: &StepInstance,
    renderer: Renderer,
    claimed: &HashSet<String>,
) -> Result<Work> {
    let state = resolver.state;
    let node = &state[step];
    let answer_file = || answer_file_name(state, step, instance, renderer);
    Ok(match instance.kind() {
        Kind::Agent => {
            let agent = agent::of_step(resolver, instance, renderer)?;
            let agent = fallback::worker(resolver, step, agent);
            let choice = conversation::choose(state, step, instance, &agent, claimed);
            let brief = brief::of(resolver, instance, node.terms(), &agent)?;
            Work::Agent(Box::new(AgentWork {
                agent,
                brief: Brief {
                    reused: choice.is_reused,
                    ..brief
                },
                conversation: choice.conversation,
                wants_team_tools: renderer.one(&instance.keys().swarm)? == Some(true)
                    && !resolver.has_workers(),
                answer_file: answer_file()?,
                unjudged: node
                    .round
                    .answer
                    .clone()
                    .filter(|_| node.round.agent.has_unjudged_answer),
            }))
        }
        Kind::Command => Work::Command {
            command: instance
                .keys()
                .run
                .get()
                .context("the step has no command")?
                .clone(),
            answer_file: answer_file()?,
        },
        Kind::Text => Work::Text {
            text: instance.step.prompt(),
            answer_file: answer_file()?,
        },
        Kind::Playbook => Work::Text {
            text: Prose::Fixed(context::summary(resolver, Some(step))?),
            answer_file: answer_file()?,
        },
        Kind::Check | Kind::Gate | Kind::FanOut => Work::Nothing,
    })
}

/// The lists that grow with the run are only filled in for the criteria that use them.
fn history(state: &State, step: Step, acceptance: &Acceptance) -> History {
    let delivered = state.delivered(step);
    let has_earlier_work = !delivered.is_empty() && state[step].terms().scope().is_some();
    History {
        delivered_paths: delivered.into_iter().map(String::from).collect(),
        step_changes: if acceptance.judges.is_empty() && !has_earlier_work {
            Vec::new()
        } else {
            state.changes.of_step(state, step)
        },
        kept_flagged: state.changes.kept_flagged(&state[step].terms().repo),
        run_changes: if acceptance.runs_commands() {
            state.changes.in_checkout_of(state, step)
        } else {
            Vec::new()
        },
        group_changes: if acceptance.runs_commands() {
            state.changes.in_worktrees_around(state, step)
        } else {
            Vec::new()
        },
        declarations: Vec::new(),
        offences: state[step].round.work.violations.clone(),
        verdicts: match state[step].terms() {
            terms if terms.checks => verdicts_by_content(state, &terms.repo, false),
            _ => Default::default(),
        },
    }
}

/// Describes a step's workspace from the state alone, so that recovery and undo need no playbook.
pub fn workspace_request(state: &State, step: Step) -> WorkspaceRequest {
    let node = &state[step];
    let files = &node.history.files;
    let around = match state.destination(step) {
        Destination::Inside(group) => Some(Box::new(workspace_request(state, group))),
        Destination::Repo(_) => None,
    };
    WorkspaceRequest {
        step: node.id().into(),
        number: step.number(),
        is_twin: node.is_twin,
        attempt: node.attempt_count(),
        terms: node.terms().clone(),
        is_group: node.spec.kind == Kind::Playbook,
        head: state
            .branches
            .get(&node.terms().repo)
            .map(|branch| branch.tip.clone()),
        is_unmended: is_unmended(state, &node.terms().repo),
        open: files.placement.clone(),
        kept: node.round.work.unlanded.clone(),
        patch: files.patch.clone(),
        aside: files.set_aside.clone(),
        around,
    }
}

/// Names the file that gets a step's answer. An `output` that is no template is shared by each
/// instance, and by each use of an inner playbook, so their ids are added to it.
fn answer_file_name(
    state: &State,
    step: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<String> {
    let output = &instance.keys().output;
    let stem = |id: &str| file_stem(id, step.number(), state[step].is_twin && !id.is_empty());
    let given = if instance.is_added() {
        None
    } else {
        renderer.one(output)?
    };
    let Some(mut name) = given.map(|name| name.0) else {
        let name = format!("{}.md", stem(&instance.id));
        return Ok(if is_reserved(&name) {
            format!("{}.answer.md", instance.id)
        } else {
            name
        });
    };

    let is_computed = output.get().is_some_and(|output| output.fixed().is_none());
    if let Some(item) = instance.item.as_ref().filter(|_| !is_computed) {
        let extension = name.rfind('.').unwrap_or(name.len());
        name.insert_str(extension, &stem(&format!("[{}]", item.id)));
    }
    name.insert_str(0, &stem(&instance.playbook.prefix));

    let has_that_file = |&other: &Step| {
        other != step
            && state[other]
                .round
                .answer
                .as_ref()
                .is_some_and(|answer| answer.file == name)
    };
    if is_computed && let Some(other) = state.all_steps().find(has_that_file) {
        bail!(
            "step `{}` has already saved its answer as `{name}`; give each its own `output`",
            state[other].id()
        );
    }
    Ok(name)
}
