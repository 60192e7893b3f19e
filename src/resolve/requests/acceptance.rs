//! What a step's work must meet.

use crate::engine::Step;
use crate::model::{Acceptance, Criterion, Demand, FanOutList, Judge, Prose, Test, TestsCriterion};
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
            remarks: super::remarks::of(resolver, Default::default())?,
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
    let tests = tests(&in_force, renderer)?;
    let mut criteria: Vec<_> = in_force
        .iter()
        .filter_map(|keys| keys.criterion())
        .collect();
    if tests.is_some() && !in_force.iter().any(|keys| keys.checks.is_set()) {
        criteria.push(Criterion {
            description: None,
            test: Test::Checks,
            contains: None,
        });
    }
    Ok(Acceptance {
        schema: instance
            .step
            .schema
            .clone()
            .filter(|_| !instance.is_added()),
        lists: lists(resolver, instance),
        criteria,
        tests,
        judges: of_step.chain(of_item).collect::<Result<_>>()?,
    })
}

/// Of several criteria `tests`, as a playbook that extends another may have, the hardest counts.
fn tests(in_force: &[&CriterionKeys], renderer: Renderer) -> Result<Option<TestsCriterion>> {
    let mut all = Vec::new();
    for keys in in_force {
        if let Some(demand) = renderer.one(&keys.tests)? {
            let is_strict = renderer.one(&keys.strict)? == Some(true);
            let since = renderer.one(&keys.since)?;
            all.push(TestsCriterion {
                label: label(keys, renderer),
                demand,
                is_strict,
                only_reports: since.is_some() && !is_strict,
                since,
            });
        }
    }
    let is_strict = all.iter().any(|it| it.is_strict);
    let hardness = |it: &TestsCriterion| (!it.only_reports, it.demand == Demand::Added);
    let hardest = all.into_iter().max_by_key(hardness);
    Ok(hardest.map(|it| TestsCriterion { is_strict, ..it }))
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

/// The step's criteria, without those that a template has turned off.
pub fn in_force<'a>(
    instance: &'a StepInstance,
    renderer: Renderer,
) -> Result<Vec<&'a CriterionKeys>> {
    let mut in_force = Vec::new();
    for criterion in instance.criteria() {
        if renderer.one(&criterion.checks)? != Some(false)
            && renderer.one(&criterion.tests)? != Some(Demand::Off)
        {
            in_force.push(criterion);
        }
    }
    Ok(in_force)
}

pub fn label(keys: &CriterionKeys, renderer: Renderer) -> String {
    match keys.criterion() {
        Some(criterion) => criterion_label(renderer, &criterion),
        None if keys.tests.is_set() && !keys.description.is_set() => {
            let demand = renderer.one(&keys.tests).ok().flatten();
            TestsCriterion::default_label(demand.unwrap_or(Demand::Kept)).into()
        }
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
