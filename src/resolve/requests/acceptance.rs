//! What a step's work must meet.

use crate::engine::Step;
use crate::model::{Acceptance, FanOutList, Judge, Prose};
use crate::playbook::CriterionKeys;
use crate::resolve::Resolver;
use crate::resolve::agents::{agent, fallback};
use crate::resolve::instance::StepInstance;
use crate::resolve::names::diff;
use crate::resolve::planning::tasks;
use crate::template::{Renderer, criterion_label, judge_label};
use anyhow::{Result, anyhow, bail};

pub fn of(
    resolver: Resolver,
    step: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Acceptance> {
    let in_force = in_force(instance, renderer)?;
    let judge = |keys: Option<&CriterionKeys>, statement: Prose| -> Result<Judge> {
        let role = keys.and_then(|keys| keys.role.get());
        let role_keys = role.and_then(|role| instance.plan().role(role));
        let agent = agent::of_judge(resolver, instance, role, renderer)?;
        Ok(Judge {
            description: keys.and_then(|keys| keys.description.located()).cloned(),
            statement,
            agent: fallback::judge(resolver, step, agent),
            instructions: role_keys
                .map(|keys| keys.instructions())
                .unwrap_or_default(),
            run_diff: diff::diff_file(resolver, Some(step))?,
        })
    };
    let of_step = in_force
        .iter()
        .filter_map(|keys| Some(judge(Some(keys), keys.statement()?)));
    let of_item = instance
        .task
        .accept
        .iter()
        .map(|statement| judge(None, Prose::Fixed(statement.clone())));
    Ok(Acceptance {
        schema: instance
            .step
            .schema
            .clone()
            .filter(|_| !instance.is_added()),
        lists: lists(resolver, instance),
        criteria: in_force
            .iter()
            .filter_map(|keys| keys.criterion())
            .collect(),
        judges: of_step.chain(of_item).collect::<Result<_>>()?,
    })
}

/// Checks that an answer which a person has edited has the form that later steps rely on. The
/// criteria are not decided again.
pub fn check_edited(resolver: Resolver, step: Step, text: &str) -> Result<()> {
    let instance = resolver.instance(step)?;
    let Some(schema) = instance
        .step
        .schema
        .as_ref()
        .filter(|_| !instance.is_added())
    else {
        return Ok(());
    };
    let data = schema
        .read(text)
        .map_err(|misfit| anyhow!("the edited answer does not fit its schema: {misfit}"))?;
    for list in lists(resolver, &instance) {
        if let Some(problem) = list.problem(&data) {
            bail!(
                "the edited `{}` is no sound list of tasks: {problem}",
                list.name()
            );
        }
    }
    Ok(())
}

/// The step's criteria, without those whose `checks` is a template that gives `false`.
pub fn in_force<'a>(
    instance: &'a StepInstance,
    renderer: Renderer,
) -> Result<Vec<&'a CriterionKeys>> {
    let mut in_force = Vec::new();
    for criterion in instance.criteria() {
        if renderer.one(&criterion.checks)? != Some(false) {
            in_force.push(criterion);
        }
    }
    Ok(in_force)
}

pub fn label(keys: &CriterionKeys, renderer: Renderer) -> String {
    match keys.criterion() {
        Some(criterion) => criterion_label(renderer, &criterion),
        None => judge_label(
            renderer,
            keys.description.located(),
            &keys.statement().unwrap_or_default(),
        ),
    }
}

fn lists(resolver: Resolver, instance: &StepInstance) -> Vec<FanOutList> {
    let feeds = instance
        .step
        .feeds
        .iter()
        .filter(|_| instance.item.is_none());
    feeds
        .filter_map(|(fan_out, path)| {
            let fan_out = instance.plan().steps.get(fan_out)?;
            Some(FanOutList {
                path: path.clone(),
                is_optional: fan_out.keys.when.is_set(),
                rules: tasks::rules(resolver, fan_out),
            })
        })
        .collect()
}
