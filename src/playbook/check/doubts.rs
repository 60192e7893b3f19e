//! Warns of what is allowed, but can hardly be meant.

use super::Draft;
use crate::config::Config;
use crate::document::{Diagnostics, Key};
use crate::model::{BuiltInProvider, Located, Problem, Setting, Tool, misspelt_tier};
use crate::playbook::keys::{PlaybookKeys, StepKeys};
use crate::playbook::{Plan, PlannedStep, Reads};

/// An agent step with an `edit` list, none of whose roles can change a file.
pub fn edit_without_tools(step: &StepKeys, playbook: &PlaybookKeys, diagnostics: &mut Diagnostics) {
    let Some(span) = step.edit.span().filter(|_| !step.edit.items().is_empty()) else {
        return;
    };
    let only_looks =
        |tool: &Located<Setting<Tool>>| matches!(tool.fixed(), Some(Tool::Read | Tool::Web));
    let cannot_edit = |role: &&str| {
        playbook
            .roles
            .named(role)
            .is_some_and(|role| match step.tools.or(&role.tools) {
                tools if tools.is_set() => tools.items().iter().all(only_looks),
                _ => !role.agent.is_set(),
            })
    };
    let roles = step.possible_roles(playbook);
    if let Some(role) = roles.first().filter(|_| roles.iter().all(cannot_edit)) {
        let owner = if step.tools.is_set() {
            "this step".into()
        } else {
            format!("the role `{role}`")
        };
        let problem = Problem::new(format!(
            "`edit` lists what may change, but {owner} has no tool that edits"
        ));
        diagnostics.warn(
            span,
            problem.help(format!("give {owner} `tools = [\"read\", \"edit\"]`")),
        );
    }
}

/// A use of `run.diff` after commands whose changes are not in it, and after nothing whose changes are.
pub fn empty_diff(
    draft: &Draft,
    steps: &[PlannedStep],
    summary: &Reads,
    diagnostics: &mut Diagnostics,
) {
    if !summary.diff && steps.iter().all(|step| !step.reads.diff) {
        return;
    }
    let may_write = |step: &StepKeys| step.may_write(draft.keys) || step.playbook.is_set();
    let positions = || 0..steps.len();
    let writers: Vec<usize> = positions()
        .filter(|&step| may_write(&draft.steps[step]))
        .collect();
    let after_writer = draft.graph.downstream_of(writers.clone());
    let readers = positions().filter(|&step| steps[step].reads.diff && !after_writer[step]);
    let before_reader = draft.graph.upstream_of(readers.collect());
    let is_read = |step: usize| before_reader[step] || (summary.diff && writers.is_empty());
    for step in positions().filter(|&step| is_read(step)) {
        if let Some(span) = draft.steps[step].run.span() {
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

/// A model that is one slip away from a tier, and a configured provider that nothing declares.
pub fn names(plan: &Plan, config: &Config, diagnostics: &mut Diagnostics) {
    let plans = plan.with_inner();
    let declared = || {
        plans
            .iter()
            .map(|plan| &plan.keys.providers)
            .chain([&config.providers])
            .flat_map(Key::entries)
    };
    let is_mapped =
        |model: &str| declared().any(|(_, provider)| provider.models.named(model).is_some());
    for plan in &plans {
        let of_roles = plan.keys.roles.entries().map(|(_, role)| &role.model);
        for model in of_roles
            .chain(plan.steps.values().map(|step| &step.keys.model))
            .filter_map(Key::located)
        {
            if let Some(name) = model.fixed()
                && let Some(problem) = misspelt_tier(name).filter(|_| !is_mapped(name))
            {
                diagnostics.warn(&model.span, problem);
            }
        }
    }
    let providers = || {
        declared()
            .map(|(name, _)| name.as_str())
            .chain(BuiltInProvider::names())
    };
    if let Some(provider) = config.provider.located()
        && providers().all(|known| known != provider.value)
        && plan.steps.values().any(|step| step.may_ask_agents())
    {
        diagnostics.warn(
            &provider.span,
            Problem::unknown("provider", provider, providers()),
        );
    }
}
