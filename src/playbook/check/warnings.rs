//! Warns of what is allowed, but is probably not meant.

use super::graph::Outline;
use crate::config::{Config, ProviderKeys};
use crate::document::{Diagnostics, Key};
use crate::model::{BuiltInProvider, Located, Problem, Setting, Tool, misspelt_tier};
use crate::playbook::keys::{PlaybookKeys, StepKeys};
use crate::playbook::{Plan, PlannedStep, Reads};

/// Warns of an agent step that has an `edit` list, when none of its roles can change a file.
pub fn edit_without_tools(step: &StepKeys, playbook: &PlaybookKeys, diagnostics: &mut Diagnostics) {
    let Some(span) = step.edit.span().filter(|_| !step.edit.items().is_empty()) else {
        return;
    };
    let only_looks = |tool: &Located<Setting<Tool>>| {
        matches!(tool.fixed(), Some(Tool::Read | Tool::Web | Tool::Skills))
    };
    let cannot_edit = |name: &&str| {
        let Some(role) = playbook.roles.named(name) else {
            return false;
        };
        let tools = step.tools.or(&role.tools);
        if tools.is_set() {
            tools.items().iter().all(only_looks)
        } else {
            !role.agent.is_set()
        }
    };
    let roles = step.possible_roles(&playbook.roles);
    if let Some(role) = roles.first()
        && roles.iter().all(cannot_edit)
    {
        let owner = if step.tools.is_set() {
            "this step".into()
        } else {
            format!("the role `{role}`")
        };
        let message = format!("`edit` lists what may change, but {owner} has no tool that edits");
        let help = format!("give {owner} `tools = [\"read\", \"edit\"]`");
        diagnostics.warn(span, Problem::new(message).help(help));
    }
}

/// Warns when a step or the summary reads `run.diff`, but only commands with no `edit` come before
/// it. Their changes are not recorded, so the diff will be empty.
pub fn empty_diff(
    outline: &Outline,
    steps: &[PlannedStep],
    summary: &Reads,
    diagnostics: &mut Diagnostics,
) {
    if !summary.diff && steps.iter().all(|step| !step.reads.diff) {
        return;
    }
    let may_write = |step: &StepKeys| step.may_write(&outline.keys.roles) || step.playbook.is_set();
    let positions = || 0..steps.len();
    let writers: Vec<usize> = positions()
        .filter(|&step| may_write(&outline.steps[step]))
        .collect();
    let after_writer = outline.graph.downstream_of(writers.clone());
    let readers = positions().filter(|&step| steps[step].reads.diff && !after_writer[step]);
    let before_reader = outline.graph.upstream_of(readers.collect());
    let is_read = |step: usize| before_reader[step] || (summary.diff && writers.is_empty());
    for step in positions().filter(|&step| is_read(step)) {
        if let Some(span) = outline.steps[step].run.span() {
            let id = &steps[step].id;
            let problem = Problem::new(format!(
                "`{id}` has no `edit`, so what it changes will not be in `run.diff`"
            ));
            diagnostics.warn(
                span,
                problem.help("if it changes files, list them, as in `edit = \"**\"`"),
            );
        }
    }
}

/// Warns of a model whose name is one typo away from a tier's, and that no provider maps.
pub fn misspelt_models(plan: &Plan, config: &Config, diagnostics: &mut Diagnostics) {
    let providers = declared_providers(plan, config);
    let is_mapped = |model: &str| {
        providers
            .iter()
            .any(|(_, keys)| keys.models.named(model).is_some())
    };
    for plan in plan.with_inner() {
        let of_roles = plan.keys.roles.entries().map(|(_, role)| &role.model);
        let of_steps = plan.steps.values().map(|step| &step.keys.model);
        for model in of_roles.chain(of_steps).filter_map(Key::located) {
            if let Some(name) = model.fixed()
                && let Some(problem) = misspelt_tier(name)
                && !is_mapped(name)
            {
                diagnostics.warn(&model.span, problem);
            }
        }
    }
}

/// Warns of the configuration's `provider`, if nothing declares it and the playbook may ask an
/// agent.
pub fn unknown_provider(plan: &Plan, config: &Config, diagnostics: &mut Diagnostics) {
    let Some(provider) = config.provider.located() else {
        return;
    };
    let declared = declared_providers(plan, config);
    let known = || {
        declared
            .iter()
            .map(|(name, _)| name.as_str())
            .chain(BuiltInProvider::names())
    };
    if known().all(|known| known != provider.value)
        && plan.steps.values().any(|step| step.may_ask_agents())
    {
        let problem = Problem::unknown("provider", provider, known());
        diagnostics.warn(&provider.span, problem);
    }
}

fn declared_providers<'a>(
    plan: &'a Plan,
    config: &'a Config,
) -> Vec<(&'a String, &'a Located<ProviderKeys>)> {
    let mut providers = Vec::new();
    for plan in plan.with_inner() {
        providers.extend(plan.keys.providers.entries());
    }
    providers.extend(config.providers.entries());
    providers
}
