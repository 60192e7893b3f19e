//! A run as it can be foreseen, for the checks before it starts, the blueprint and a dry run.
//!
//! What cannot be rendered yet is left out, with no error: it may need a step's answer, and the run
//! reports it when the step's turn comes.

use super::agents::{agent, role};
use super::instance::{PlaybookInstance, StepInstance};
use super::names::context;
use super::planning::{contest, prepare, spec};
use super::requests::brief;
use super::{Resolver, workers};
use crate::config::Isolation;
use crate::engine::State;
use crate::model::{Agent, Event, Kind, Problem, Prose, Record, RepoId, Spec};
use crate::playbook::PlannedStep;
use crate::template::{AttemptFacts, Renderer, render_brief};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use minijinja::value::Serde;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// One step of a playbook, or of a playbook inside it.
#[derive(Default)]
pub struct Row {
    pub spec: Spec,
    /// The step's own agent, or those that its items may ask for, and then its judges.
    pub agents: Vec<Agent>,
    pub asks_agents: bool,
    pub writes: bool,
    pub is_off_team: bool,
    /// The step's command or question, which is shown if it has no description.
    pub gist: Option<String>,
    pub when: Option<String>,
    pub wants_team_tools: bool,
    /// Whether workers carry out the step's attempts.
    pub is_remote: bool,
    /// `None` for a start gate, which is no step of the playbook.
    instance: Option<StepInstance>,
}

impl Row {
    fn new(resolver: Resolver, spec: Spec, instance: StepInstance, renderer: Renderer) -> Self {
        let keys = instance.keys();
        let is_on_team = |role: &String| resolver.team(&instance.playbook).contains(role);
        let is_off_team = !keys.roles.is_set()
            && spec
                .terms
                .role
                .as_ref()
                .is_some_and(|role| !is_on_team(role));
        let question = renderer
            .text(&keys.gate)
            .unwrap_or_else(|_| keys.gate.get().cloned());
        let command = keys.run.get().map(ToString::to_string);
        Self {
            is_remote: resolver.has_workers() && workers::may_travel(&instance, &spec.terms),
            spec,
            agents: agents(resolver, &instance, renderer),
            asks_agents: !is_off_team
                && instance.step.inner.is_none()
                && instance.step.may_ask_agents(),
            writes: !is_off_team && instance.plan().may_write(&instance.step),
            is_off_team,
            gist: command
                .or(question)
                .or_else(|| keys.playbook.get().cloned()),
            when: keys.when.get().map(|when| when.0.value.clone()),
            wants_team_tools: renderer
                .one(&keys.swarm)
                .is_ok_and(|swarm| swarm == Some(true)),
            instance: Some(instance),
        }
    }

    /// The step's own instance, and those of the `playbook` steps around it.
    fn instances(&self) -> impl Iterator<Item = &StepInstance> {
        self.instance
            .iter()
            .flat_map(|own| std::iter::once(own).chain(own.outer()))
    }

    /// Whether the step, or a `playbook` step around it, says which repo it works in.
    pub fn has_repo_key(&self) -> bool {
        self.instances()
            .any(|instance| instance.keys().repo.is_set())
    }

    pub fn is_agent(&self) -> bool {
        self.instance
            .as_ref()
            .is_some_and(|instance| instance.step.kind == Kind::Agent)
    }

    /// Whether the step may find programs that flow cannot find now, because it has a `PATH` of its
    /// own or a command runs first.
    pub fn may_find_more_programs(&self) -> bool {
        let is_command = |step: &Rc<PlannedStep>| step.kind == Kind::Command;
        let has_command = |step: &Rc<PlannedStep>| {
            let mut inner = step.inner.iter().flat_map(|plan| plan.with_inner());
            is_command(step) || inner.any(|plan| plan.steps.values().any(is_command))
        };
        self.instances().any(|instance| {
            let upstream = instance.plan().upstream(&instance.step);
            let mut before = instance
                .plan()
                .steps
                .values()
                .filter(|other| upstream.contains(other.id.as_str()));
            is_command(&instance.step)
                || instance.keys().env.named("PATH").is_some()
                || before.any(has_command)
        })
    }
}

/// Previews the steps whose ids pass `is_wanted`, each followed by the steps inside it.
pub fn rows(resolver: Resolver, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Row> {
    rows_of(resolver.preview(), &resolver.top(), is_wanted)
}

fn rows_of(
    resolver: Resolver,
    playbook: &Rc<PlaybookInstance>,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Row> {
    let mut rows = Vec::new();
    for spec in spec::of_playbook(resolver, playbook, is_wanted) {
        let Some(step) = playbook.plan.steps.get(spec.name()) else {
            rows.push(Row {
                spec,
                ..Row::default()
            });
            continue;
        };
        let instance = StepInstance::new(playbook, step);
        let context =
            context::value_if_needed(resolver, &instance, &spec.terms.repo).unwrap_or_default();
        let renderer = resolver.renderer(&context);
        let inner = step.inner.as_ref().and_then(|_| {
            let with = prepare::with(resolver, &instance, renderer).ok()?;
            instance.inner(with, &spec.terms).ok()
        });
        rows.push(Row::new(resolver, spec, instance, renderer));
        if let Some(inner) = inner {
            rows.extend(rows_of(resolver, &inner, &|_| true));
        }
    }
    rows
}

fn agents(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Vec<Agent> {
    let own = role::name(resolver, instance, renderer).ok().flatten();
    let offered = instance.keys().roles.values().unwrap_or_default();
    let roles: IndexSet<String> = own.into_iter().chain(offered).collect();
    let agents = roles.into_iter().map(|role| {
        let mut instance = instance.clone();
        instance.task.role = Some(role);
        agent::of_step(resolver, &instance, renderer)
    });
    let judged = instance
        .criteria()
        .filter(|criterion| criterion.judge.is_set());
    let judges =
        judged.map(|criterion| agent::of_judge(resolver, instance, criterion.role.get(), renderer));
    let of_pick = instance
        .keys()
        .pick_judge()
        .map(|_| contest::judge(resolver, instance, renderer));
    let own = match agents_of_items(resolver, instance, renderer) {
        Some(agents) => agents,
        None => agents.filter_map(Result::ok).collect(),
    };
    let judges = judges.chain(of_pick).filter_map(Result::ok);
    own.into_iter().chain(judges).collect()
}

/// The agent of each item, for a fan-out that has a `provider` and whose list is known ahead.
fn agents_of_items(
    resolver: Resolver,
    fan_out: &StepInstance,
    renderer: Renderer,
) -> Option<Vec<Agent>> {
    if fan_out.kind() != Kind::FanOut || !fan_out.keys().provider.is_set() {
        return None;
    }
    let agent = |instance: &StepInstance| {
        let context = context::value(resolver, instance, &fan_out.playbook.repo).ok()?;
        agent::of_step(resolver, instance, resolver.renderer(&context)).ok()
    };
    let instances = prepare::instances(resolver, fan_out, renderer).ok()?;
    let agents: Vec<Agent> = instances.iter().filter_map(agent).collect();
    Some(agents).filter(|agents| !agents.is_empty())
}

/// Refuses a contest of writers where no step gets a worktree.
pub fn check_contests(resolver: Resolver, rows: &[&Row]) -> Result<(), Problem> {
    let mut contests = rows
        .iter()
        .filter(|row| row.writes && row.spec.pick.is_some());
    match contests
        .next()
        .filter(|_| resolver.isolation() == Isolation::Never)
    {
        None => Ok(()),
        Some(row) => Err(Problem::new(format!(
            "`{}` has `pick`, which needs a worktree for each entrant",
            row.spec.id
        ))
        .help("take `isolation = \"never\"` out of [workspace]")),
    }
}

/// Whether the step is sure to be skipped. A `when` that waits on other steps may turn out true.
pub fn is_ruled_out(resolver: Resolver, row: &Row) -> bool {
    let is_false = |instance: &StepInstance| {
        let Some(when) = instance.keys().when.get().map(|when| &when.0) else {
            return false;
        };
        let context = context::value(resolver.preview(), instance, &instance.playbook.repo);
        let value = context.and_then(|context| {
            resolver
                .definition
                .loaded
                .templates
                .expression(when, &context)
        });
        !spec::reads(when, "steps") && value.is_ok_and(|value| !value.is_true())
    };
    let is_unreachable = |repo: &str| !resolver.state.header.repos.contains_key(repo);
    row.is_off_team
        || row.spec.terms.repo.name().is_some_and(is_unreachable)
        || row.instances().any(is_false)
}

/// The ids of those agent steps that will edit the user's own files, with no worktree between.
pub fn writers_in_checkout(resolver: Resolver, rows: &[&Row]) -> Vec<String> {
    let is_never_isolated = resolver.isolation() == Isolation::Never;
    let mut states = HashMap::new();
    let mut gets_worktree = |instance: &StepInstance, repo: &RepoId| {
        let playbook = &instance.playbook;
        let state = states
            .entry(playbook.prefix.clone())
            .or_insert_with(|| state_at_start(resolver, playbook));
        let Some(step) = state.find(&instance.id) else {
            return false;
        };
        // Items mostly have files of their own, or run side by side.
        instance.kind() == Kind::FanOut
            || state[step].terms().workspace.is_own_worktree()
            || state.may_share_repo(step, repo)
    };

    let mut ids = Vec::new();
    for row in rows {
        let terms = &row.spec.terms;
        if !row.is_agent()
            || !row.writes
            || terms.workspace.is_own_worktree()
            || is_ruled_out(resolver, row)
        {
            continue;
        }
        if is_never_isolated
            || !row
                .instances()
                .any(|instance| gets_worktree(instance, &terms.repo))
        {
            ids.push(row.spec.id.clone());
        }
    }
    ids
}

/// A run of one playbook's steps in which nothing has happened yet.
fn state_at_start(resolver: Resolver, playbook: &Rc<PlaybookInstance>) -> State {
    let steps = spec::of_playbook(resolver, playbook, &|_| true);
    let planned = Event::Planned {
        steps,
        sources: String::new(),
        redo: Vec::new(),
        note: None,
        header: None,
    };
    let mut state = State::default();
    for (event, seq) in [Event::Began(Box::default()), planned].into_iter().zip(1..) {
        // If the state refuses an event here, the real run is refused too.
        _ = state.apply(&Record {
            event,
            seq,
            at: Default::default(),
        });
    }
    state
}

/// An agent step's brief, as far as it can be rendered. `None` for any other step.
pub fn foreseen_brief(resolver: Resolver, row: &Row) -> Option<Result<String>> {
    let instance = row
        .instance
        .as_ref()
        .filter(|_| row.is_agent() && !row.is_off_team)?;
    let agent = row.agents.first()?;
    let resolver = resolver.preview();
    let render = || {
        let context = context::value(resolver, instance, &row.spec.terms.repo)?;
        let renderer = resolver.renderer(&context);
        let mut brief = brief::of(resolver, instance, &row.spec.terms, agent)?;
        let prompt = renderer.prose(&brief.prompt);
        brief.prompt = Prose::Fixed(
            prompt.unwrap_or_else(|error| format!("‹the prompt cannot be rendered yet: {error}›")),
        );
        let abilities = resolver.abilities(agent.provider.as_deref());
        render_brief(
            renderer,
            &brief,
            &resolver.places(),
            &AttemptFacts {
                has_team_tools: row.wants_team_tools && abilities.team_tools,
                max_turns: abilities.turns.then_some(agent.max_turns),
                lost: &[],
            },
        )
    };
    Some(render())
}

/// The repos that the playbook's `repos` lists. If it lists none, any repo may be needed.
pub fn listed_repos(resolver: Resolver) -> Result<HashSet<String>> {
    let definition = resolver.definition;
    let Some(expression) = definition.plan().keys.repos.get() else {
        return Ok(HashSet::new());
    };
    let inputs = Serde(&resolver.state.header.inputs);
    let context = minijinja::Value::from_pairs([("inputs", minijinja::Value::from(inputs))]);
    let templates = &definition.loaded.templates;
    let list = serde_json::to_value(templates.expression(&expression.0, &context)?)?;
    serde_json::from_value(list).context("the playbook's `repos` must give a list of names")
}
