//! Gathers the names that a step's templates see.

use super::{account, diff, feedback, results};
use crate::document::Key;
use crate::engine::{Step, proof_in, run_proof};
use crate::model::{Context, Facts, Proof, RUN_DIFF, RepoId, RunContext, StepContext, TASK};
use crate::playbook::{PlannedStep, Reads};
use crate::resolve::Resolver;
use crate::resolve::agents::role;
use crate::resolve::instance::{PlaybookInstance, StepInstance};
use crate::secrets::Secrets;
use crate::template::context_value;
use anyhow::Result;
use minijinja::Value;
use serde_json::{Value as Json, json};
use std::path::PathBuf;

/// The context of a step's own templates. They see `repo` as `project`.
pub fn of(resolver: Resolver, instance: &StepInstance, repo: &RepoId) -> Result<Context> {
    let state = resolver.state;
    let reads = &instance.step.reads;
    let step = state.find(&instance.id);
    let upstream = if reads.every_step {
        instance.plan().upstream(&instance.step)
    } else {
        Default::default()
    };
    let mut context = shared(
        resolver,
        &instance.playbook,
        repo,
        reads,
        |id| upstream.contains(id),
        step,
    )?;

    let attempt = match step {
        // A running attempt is already counted.
        Some(step) if state.live().any(|live| live == step) => state[step].attempt_count(),
        Some(step) => state[step].next_attempt(),
        None => 1,
    };
    context.step = Some(StepContext {
        attempt,
        feedback: step
            .map(|step| feedback::of(resolver, step))
            .transpose()?
            .unwrap_or_default(),
        item: instance.item.as_ref().map(|item| item.value.clone()),
        roles: None,
    });
    if reads.roles {
        let roles = roles(resolver, instance, &placed(resolver, &context))?;
        context.step = context.step.map(|step| StepContext {
            roles: Some(roles),
            ..step
        });
    }
    Ok(context)
}

/// Gives `None` for a step with no template, which saves building its context.
pub fn if_needed(
    resolver: Resolver,
    instance: &StepInstance,
    repo: &RepoId,
) -> Result<Option<Context>> {
    let is_needed = instance.step.is_computed || !instance.task.accept.is_empty();
    is_needed.then(|| of(resolver, instance, repo)).transpose()
}

/// Fills in paths for what is rendered before the step has a workspace, so `project.root` is the
/// checkout.
pub fn placed(resolver: Resolver, context: &Context) -> Value {
    context_value(context, &resolver.places(), None)
}

pub fn value(resolver: Resolver, instance: &StepInstance, repo: &RepoId) -> Result<Value> {
    Ok(placed(resolver, &of(resolver, instance, repo)?))
}

pub fn value_if_needed(
    resolver: Resolver,
    instance: &StepInstance,
    repo: &RepoId,
) -> Result<Value> {
    let context = if_needed(resolver, instance, repo)?;
    Ok(context
        .map(|context| placed(resolver, &context))
        .unwrap_or_default())
}

/// Renders the `summary` of the run's playbook, or of a `playbook` step's. It sees every step.
pub fn summary(resolver: Resolver, group: Option<Step>) -> Result<String> {
    let playbook = resolver.playbook(group)?;
    let plan = &playbook.plan;
    let repo = &playbook.repo;
    let context = shared(
        resolver,
        &playbook,
        repo,
        &plan.summary_reads,
        |_| true,
        group,
    )?;
    render(resolver, &context, &plan.keys.summary)
}

/// Renders the run's `commit` or `pull_request`, which sees `repo` as `project`, and only its proof.
pub fn render_for_delivery(
    resolver: Resolver,
    repo: &RepoId,
    template: &Key<String>,
) -> Result<String> {
    let playbook = resolver.top();
    let reads = &playbook.plan.delivery_reads;
    let mut context = shared(resolver, &playbook, repo, reads, |_| true, None)?;
    if reads.proof {
        context.run.proof = json!(proof_in(resolver.state, repo, None).map(Proof::json));
    }
    render(resolver, &context, template)
}

fn render(resolver: Resolver, context: &Context, template: &Key<String>) -> Result<String> {
    let context = placed(resolver, context);
    Ok(resolver
        .renderer(&context)
        .text(template)?
        .unwrap_or_default())
}

/// The part of a context that steps and summaries have in common. If a template reads `steps` as a
/// whole, `sees` picks the steps that it gets.
fn shared(
    resolver: Resolver,
    playbook: &PlaybookInstance,
    repo: &RepoId,
    reads: &Reads,
    sees: impl Fn(&str) -> bool,
    step: Option<Step>,
) -> Result<Context> {
    let header = &resolver.state.header;
    let plan = &playbook.plan;
    let mut inputs = playbook.with.as_ref().unwrap_or(&header.inputs).clone();
    let (task, task_file) = match inputs.shift_remove("task") {
        Some(Json::String(task)) => {
            let file = format!(
                "logs/{}.task.txt",
                resolver.stem(playbook.prefix.trim_end_matches('/'))
            );
            if reads.task_file && !resolver.is_preview {
                resolver.folder().write(&file, task.as_bytes())?;
            }
            (task, file)
        }
        _ => (header.task.clone(), TASK.into()),
    };
    let run = RunContext {
        id: header.id.clone(),
        slug: Secrets::of_environment().slug(if task.trim().is_empty() {
            &plan.name
        } else {
            &task
        }),
        playbook: plan.name.clone(),
        mode: resolver.state.settings.mode.name().into(),
        agents: resolver.team(playbook),
        swarm: resolver
            .abilities(resolver.provider(None).as_deref())
            .team_tools,
        branch: header
            .branch
            .as_ref()
            .map(|branch| branch.name.clone())
            .unwrap_or_default(),
        delivery: account::of(resolver, repo, reads.account)?,
        repos: if reads.repo_results {
            account::repos(resolver)
        } else {
            Default::default()
        },
        proof: if reads.proof && resolver.definition.test_rules.is_some() {
            json!(run_proof(resolver.state, step).as_ref().map(Proof::json))
        } else {
            Json::Null
        },
        task_file,
        diff: if reads.diff {
            diff::diff_file(resolver, step)?
        } else {
            RUN_DIFF.into()
        },
    };

    let read: Vec<&PlannedStep> = if reads.every_step {
        plan.steps
            .values()
            .filter(|step| sees(&step.id))
            .map(AsRef::as_ref)
            .collect()
    } else {
        reads
            .steps
            .iter()
            .filter_map(|id| Some(plan.steps.get(id)?.as_ref()))
            .collect()
    };
    let steps = read
        .into_iter()
        .map(|step| Ok((step.id.clone(), results::of(resolver, playbook, step)?)));

    let without_root = |facts: &Facts| Facts {
        root: PathBuf::new(),
        ..facts.clone()
    };
    let mut repos = vec![(RepoId::Project, without_root(&header.project))];
    let others: Vec<_> = if reads.repos {
        header.repos.iter().collect()
    } else {
        repo.name()
            .and_then(|name| header.repos.get_key_value(name))
            .into_iter()
            .collect()
    };
    let others = others.into_iter();
    repos.extend(others.map(|(key, facts)| (RepoId::Named(key.clone()), without_root(facts))));
    Ok(Context {
        task,
        inputs,
        run,
        repos,
        repo: repo.clone(),
        steps: steps.collect::<Result<_>>()?,
        step: None,
    })
}

fn roles(resolver: Resolver, instance: &StepInstance, context: &Value) -> Result<Json> {
    let describe = |name: &str| {
        let agent = role::agent(
            resolver.preview(),
            instance,
            Some(name.into()),
            resolver.renderer(context),
        )?;
        let described = json!({
            "provider": agent.provider.unwrap_or_default(),
            "model": agent.model.unwrap_or_default(),
            "tools": agent.tools.iter().map(ToString::to_string).collect::<Json>(),
        });
        Ok((name.to_owned(), described))
    };
    instance.plan().keys.roles.names().map(describe).collect()
}
