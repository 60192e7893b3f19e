//! A playbook that has passed its checks.

use super::Subagent;
use super::keys::{PlaybookKeys, RoleKeys, StepKeys};
use crate::document::Key;
use crate::model::{AnswerSchema, Kind, Located, Prose, Setting, Source, Tool};
use crate::template::Templates;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A plan with the templates of it and of the plans inside it.
pub struct Loaded {
    pub plan: Rc<Plan>,
    pub templates: Templates,
    pub warnings: Vec<String>,
}

pub struct Plan {
    pub name: String,
    pub source: Rc<Source>,
    /// Without `steps`, which have moved below.
    pub keys: PlaybookKeys,
    pub steps: IndexMap<String, Rc<PlannedStep>>,
    /// By role, those whose file was found.
    pub subagents: IndexMap<String, Subagent>,
    pub uses_task: bool,
    pub summary_reads: Reads,
}

pub struct PlannedStep {
    pub id: String,
    /// Never `FanOut`: this is the kind of its instances.
    pub kind: Kind,
    pub keys: StepKeys,
    /// Each once, `continues` included.
    pub needs: Vec<String>,
    pub schema: Option<Rc<AnswerSchema>>,
    pub inner: Option<Rc<Plan>>,
    pub reads: Reads,
    /// The fan-outs that take their list straight from this step's data, and the path to each list.
    pub feeds: Vec<(String, Vec<String>)>,
    /// Whether any of its texts is a template.
    pub is_computed: bool,
}

/// What a step's templates read that costs something to provide.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub steps: BTreeSet<String>,
    /// Whether `steps` is used as a whole.
    pub every_step: bool,
    pub diff: bool,
    pub task_file: bool,
    pub repos: bool,
    pub roles: bool,
}

impl Plan {
    pub fn role(&self, name: &str) -> Option<&RoleKeys> {
        self.keys.roles.named(name)
    }

    /// The roles on the team, given those that were asked for.
    pub fn team(&self, asked: Option<&[String]>) -> Vec<String> {
        let default = self.keys.agents.values();
        let listed = asked.or(default.as_deref());
        let roles = self.keys.roles.entries();
        let members = roles.filter(|(name, role)| {
            role.always.is_true() || listed.is_none_or(|listed| listed.contains(name))
        });
        members.map(|(name, _)| name.clone()).collect()
    }

    /// This plan and those inside it.
    pub fn with_inner(&self) -> Vec<&Self> {
        let inner = self.steps.values().filter_map(|step| step.inner.as_deref());
        std::iter::once(self)
            .chain(inner.flat_map(Self::with_inner))
            .collect()
    }

    pub fn uses_repos(&self) -> bool {
        self.with_inner()
            .iter()
            .flat_map(|plan| plan.steps.values())
            .any(|step| step.reads.repos || step.keys.repo.is_set())
    }

    /// The steps that `step` needs, directly or not.
    pub fn upstream<'a>(&'a self, step: &'a PlannedStep) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<&String> = step.needs.iter().collect();
        while let Some(id) = pending.pop() {
            if found.insert(id.as_str()) {
                pending.extend(self.steps.get(id).into_iter().flat_map(|step| &step.needs));
            }
        }
        found
    }

    /// Whether the step, or one inside it, may change files under a scope.
    pub fn may_write(&self, step: &PlannedStep) -> bool {
        let inside = |inner: &Rc<Plan>| inner.steps.values().any(|step| inner.may_write(step));
        step.keys.may_write(&self.keys) || step.inner.as_ref().is_some_and(inside)
    }
}

impl PlannedStep {
    pub fn prompt(&self) -> Prose {
        prose(&self.keys.prompt, &self.keys.template)
    }

    /// Whether that fan-out takes its list straight from this step's data.
    pub fn gives_list_of(&self, fan_out: &str) -> bool {
        self.feeds.iter().any(|(fed, _)| fed == fan_out)
    }

    /// Whether the step, or one inside it, is a gate.
    pub fn has_gate(&self) -> bool {
        let inside = |inner: &Rc<Plan>| {
            inner.keys.confirm.is_true() || inner.steps.values().any(|step| step.has_gate())
        };
        self.kind == Kind::Gate || self.inner.as_ref().is_some_and(inside)
    }

    /// How many steps it makes, with those inside it. A fan-out's instances are not known yet.
    pub fn size(&self) -> usize {
        let plans = self.inner.iter().flat_map(|inner| inner.with_inner());
        1 + plans.map(|plan| plan.steps.len()).sum::<usize>()
    }

    /// Whether the step, or one inside it, may ask an agent.
    pub fn may_ask_agents(&self) -> bool {
        self.kind == Kind::Agent
            || self
                .keys
                .accept
                .items()
                .iter()
                .any(|criterion| criterion.judge.is_set())
            || self
                .inner
                .as_ref()
                .is_some_and(|inner| inner.steps.values().any(|step| step.may_ask_agents()))
    }
}

impl RoleKeys {
    pub fn instructions(&self) -> Prose {
        prose(&self.prompt, &self.template)
    }
}

impl StepKeys {
    /// The roles that may do this step.
    pub fn possible_roles<'a>(&'a self, playbook: &'a PlaybookKeys) -> Vec<&'a str> {
        let offered = self.roles.items().iter().map(|role| role.as_str());
        match self.role.get() {
            Some(Setting::Computed(_)) => playbook.roles.names().collect(),
            Some(Setting::Fixed(role)) => std::iter::once(role.as_str())
                .chain(offered.filter(|other| other != role))
                .collect(),
            None => offered.collect(),
        }
    }

    /// The roles that an item may ask for.
    pub fn offered_roles(&self) -> Vec<&str> {
        let own = self.role.get().and_then(Setting::fixed).map(String::as_str);
        own.into_iter()
            .chain(
                self.roles
                    .items()
                    .iter()
                    .map(|role| role.as_str())
                    .filter(|&role| Some(role) != own),
            )
            .collect()
    }

    pub fn may_write(&self, playbook: &PlaybookKeys) -> bool {
        let may_edit =
            |tool: &Located<Setting<Tool>>| tool.fixed().is_none_or(|tool| *tool == Tool::Edit);
        let mut roles = self
            .possible_roles(playbook)
            .into_iter()
            .filter_map(|role| playbook.roles.named(role));
        self.edit.is_set()
            || roles.any(|role| match self.tools.or(&role.tools) {
                tools if tools.is_set() => tools.items().iter().any(may_edit),
                _ => role.agent.is_set(),
            })
    }
}

/// The `prompt` or the `template` of a role or a step.
fn prose(prompt: &Key<String>, template: &Key<String>) -> Prose {
    match template.located() {
        Some(name) => Prose::File(name.clone()),
        None => prompt
            .located()
            .cloned()
            .map(Prose::Template)
            .unwrap_or_default(),
    }
}
