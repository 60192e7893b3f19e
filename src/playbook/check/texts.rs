//! Checks every template of a playbook against the names that it sees.

use super::name_scope::NameScope;
use super::text_checker::TextChecker;
use crate::playbook::Reads;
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
        texts.key(&judge.judge);
        if let Some(role) = judge.role.get().and_then(|role| playbook.roles.named(role)) {
            texts.all(role.templates());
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
    texts.all(step.templates());

    let criteria = step.accept.items();
    let roles = step.possible_roles(&playbook.roles);
    let judges = criteria.iter().filter(|criterion| criterion.judge.is_set());
    let judge_roles = judges.filter_map(|judge| judge.role.get().map(String::as_str));
    for name in roles.iter().copied().chain(judge_roles) {
        if let Some(role) = playbook.roles.named(name) {
            texts.all(role.templates());
        }
    }

    // Whether `checks` and `tests` apply is settled before the step starts, so they do not see the answer.
    for criterion in criteria {
        texts.key(&criterion.checks);
        texts.key(&criterion.tests);
        texts.key(&criterion.strict);
        texts.key(&criterion.since);
    }
    texts.scope.has_answer = true;
    for criterion in criteria {
        texts.all(criterion.templates());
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
    /// What the templates `commit` and `pull_request` read.
    pub delivery: Reads,
}

/// Checks the top-level templates, and the roles that no step uses. Returns what the former read.
pub fn check_outside_steps(mut texts: TextChecker) -> TopReads {
    let playbook = texts.outline.keys;
    texts.key(&playbook.summary);
    let summary = std::mem::take(&mut texts.findings.reads);
    texts.key(&playbook.commit);
    texts.key(&playbook.pull_request);
    let delivery = texts.findings.reads.clone();

    texts.scope.sees_only_inputs = true;
    texts.key(&playbook.repos);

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
            texts.all(role.templates());
        }
    }
    texts.outline.uses_task = uses_task;
    TopReads { summary, delivery }
}
