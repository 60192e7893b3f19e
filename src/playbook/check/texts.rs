//! Lists the keys that may be templates, and the names that each of them sees.

use super::name_scope::NameScope;
use super::text_checker::TextChecker;
use crate::playbook::Reads;
use crate::playbook::keys::{CriterionKeys, RoleKeys, StepKeys};
use crate::template::{BRIEF, FLOW_TEMPLATES, Form, JUDGE, PICK};
use std::collections::HashSet;

/// What the templates of one step do.
pub struct StepTexts {
    pub reads: Reads,
    pub is_computed: bool,
    /// Whether `with` may hand an agent's words to an inner playbook.
    pub passes_agent_words: bool,
}

pub fn check_step(mut texts: TextChecker, position: usize) -> StepTexts {
    let playbook = texts.outline.keys;
    let step = &texts.outline.steps[position];
    texts.scope.step = Some(position);

    // A contest's judge works for no one item.
    if let Some(judge) = step.pick_judge() {
        texts.text(&judge.judge);
        if let Some(role) = judge.role.get().and_then(|role| playbook.roles.named(role)) {
            role_keys(&mut texts, role);
        }
        texts.findings.has_agent_words = false;
    }
    if let Some(list) = step.for_each.get() {
        let form = match list.as_str() {
            Some(_) => Form::Expression,
            None => Form::Text,
        };
        texts.structure(list, form);
        texts.scope.item = Some(std::mem::take(&mut texts.findings.has_agent_words));
    }
    for (_, value) in step.with.entries() {
        texts.structure(value, Form::Text);
    }
    let passes_agent_words = texts.findings.has_agent_words;
    step_keys(&mut texts, step);

    let criteria = step.accept.items();
    let roles = step.possible_roles(&playbook.roles);
    let judges = criteria.iter().filter(|criterion| criterion.judge.is_set());
    let judge_roles = judges.filter_map(|judge| judge.role.get().map(String::as_str));
    for name in roles.iter().copied().chain(judge_roles) {
        if let Some(role) = playbook.roles.named(name) {
            role_keys(&mut texts, role);
        }
    }

    // Whether `checks` apply is settled before the step starts, so it does not see the answer.
    for criterion in criteria {
        texts.setting(&criterion.checks);
    }
    texts.scope.has_answer = true;
    for criterion in criteria {
        criterion_keys(&mut texts, criterion);
    }
    texts.scope.has_answer = false;
    let is_computed = texts.findings.is_computed || !roles.is_empty() || step.has_judge();

    // The user may have overridden flow's own templates.
    texts.scope.is_brief = true;
    if !roles.is_empty() {
        texts.file(FLOW_TEMPLATES, BRIEF, None, &step.span);
    }
    if step.has_judge() || step.for_each.is_set() || step.swarm.is_set() {
        texts.file(FLOW_TEMPLATES, JUDGE, None, &step.span);
    }
    if step.pick_judge().is_some() {
        texts.file(FLOW_TEMPLATES, PICK, None, &step.span);
    }
    StepTexts {
        reads: texts.findings.reads,
        is_computed,
        passes_agent_words,
    }
}

pub struct TopReads {
    pub summary: Reads,
    /// Those of `commit` and `pull_request`.
    pub delivery: Reads,
}

/// Checks the templates at the top, and the roles that no step has. Gives what the former read.
pub fn check_outside_steps(mut texts: TextChecker) -> TopReads {
    let playbook = texts.outline.keys;
    texts.text(&playbook.summary);
    let summary = std::mem::take(&mut texts.findings.reads);
    texts.text(&playbook.commit);
    texts.text(&playbook.pull_request);
    let delivery = texts.findings.reads.clone();

    texts.scope.sees_only_inputs = true;
    texts.expression(&playbook.repos);

    // An unused role is never rendered, so it does not make the playbook need a task.
    let uses_task = texts.outline.uses_task;
    let steps = texts.outline.steps.values();
    let used: HashSet<&str> = steps
        .flat_map(|step| step.possible_roles(&playbook.roles))
        .collect();
    texts.scope = NameScope {
        item: Some(false),
        is_role: true,
        ..NameScope::default()
    };
    for (name, role) in playbook.roles.entries() {
        if !used.contains(name.as_str()) {
            role_keys(&mut texts, role);
        }
    }
    texts.outline.uses_task = uses_task;
    TopReads { summary, delivery }
}

fn step_keys(texts: &mut TextChecker, step: &StepKeys) {
    texts.text(&step.gate);
    texts.text(&step.description);
    texts.text(&step.hint);
    texts.prompt(&step.prompt, &step.template);
    texts.expression(&step.when);
    texts.command(&step.run);
    texts.setting(&step.role);
    texts.setting(&step.provider);
    texts.setting(&step.model);
    texts.setting(&step.repo);
    texts.setting(&step.rework);
    texts.setting(&step.retries);
    texts.setting(&step.reuse);
    texts.setting(&step.raw);
    texts.setting(&step.fresh);
    texts.setting(&step.optional);
    texts.setting(&step.swarm);
    texts.settings(&step.edit);
    texts.settings(&step.protect);
    texts.setting(&step.max_turns);
    texts.setting(&step.output);
    texts.setting(&step.dir);
    texts.setting(&step.timeout);
    texts.setting(&step.on_failure);
    texts.settings(&step.tools);
    texts.settings(&step.choices);
    for text in step.env.entries().filter_map(|(_, value)| value.template()) {
        texts.inline(text, Form::Text);
    }
}

fn role_keys(texts: &mut TextChecker, role: &RoleKeys) {
    texts.text(&role.description);
    texts.prompt(&role.prompt, &role.template);
    texts.setting(&role.provider);
    texts.setting(&role.model);
    texts.settings(&role.fallback);
    texts.setting(&role.effort);
    texts.settings(&role.tools);
    texts.setting(&role.max_turns);
    texts.setting(&role.timeout);
}

fn criterion_keys(texts: &mut TextChecker, criterion: &CriterionKeys) {
    texts.text(&criterion.judge);
    texts.text(&criterion.description);
    texts.command(&criterion.run);
    texts.expression(&criterion.expr);
    texts.setting(&criterion.file);
    texts.setting(&criterion.contains);
}
