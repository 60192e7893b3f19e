//! A playbook that has passed its checks.

use super::Subagent;
use super::keys::{PlaybookKeys, RoleKeys, StepKeys};
use crate::document::Diagnostic;
use crate::model::{AnswerSchema, Demand, Kind, Prose, Setting, Source, TestRules};
use crate::template::Templates;
use indexmap::IndexMap;
use std::collections::BTreeSet;
use std::rc::Rc;

pub struct Plan {
    pub name: String,
    pub source: Rc<Source>,
    /// The playbook's keys, without `steps`, which have their own field.
    pub keys: PlaybookKeys,
    pub steps: IndexMap<String, Rc<PlannedStep>>,
    /// The subagents whose file was found, by role.
    pub subagents: IndexMap<String, Subagent>,
    pub uses_task: bool,
    pub summary_reads: Reads,
    /// What the templates `commit` and `pull_request` read.
    pub delivery_reads: Reads,
}

pub struct PlannedStep {
    pub id: String,
    /// This is never `FanOut`. For a fan-out, it is the kind of the instances.
    pub kind: Kind,
    pub keys: StepKeys,
    /// The steps that this one needs, each once, including the one that it `continues`.
    pub needs: Vec<String>,
    pub schema: Option<Rc<AnswerSchema>>,
    pub inner: Option<Rc<Plan>>,
    pub reads: Reads,
    /// The fan-outs that take their list straight from this step's data, and the path to each list.
    pub feeds: Vec<(String, Vec<String>)>,
    /// Whether any of the step's texts is a template.
    pub is_computed: bool,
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
        self.has_step(|step| step.reads.repos || step.reads.repo_results || step.keys.repo.is_set())
    }

    /// Whether a step fails if its repo cannot be reached. Otherwise it is skipped.
    pub fn needs_its_repos(&self) -> bool {
        let plans = self.with_inner();
        plans.iter().any(|plan| plan.keys.repos.is_set())
    }

    /// Whether a step can learn the path of another repo than its own.
    pub fn reads_repos(&self) -> bool {
        self.has_step(|step| step.reads.repos)
    }

    /// Whether any step has the project's checks among its criteria.
    pub fn uses_checks(&self) -> bool {
        self.has_step(|step| {
            let mut criteria = step.keys.accept.items().iter();
            criteria.any(|criterion| criterion.runs_checks())
        })
    }

    /// The most that any criterion `tests` asks for. It is `None` if no step has one.
    pub fn test_rules(&self) -> Option<TestRules> {
        let plans = self.with_inner();
        let steps = plans.iter().flat_map(|plan| plan.steps.values());
        let criteria = steps.flat_map(|step| step.keys.accept.items());
        let rules = criteria.filter_map(|criterion| {
            Some(TestRules {
                needs_new_test: criterion.tests.get()?.fixed() != Some(&Demand::Kept),
                is_strict: criterion.strict.get().and_then(Setting::fixed) == Some(&true),
            })
        });
        rules.reduce(|all, next| TestRules {
            needs_new_test: all.needs_new_test || next.needs_new_test,
            is_strict: all.is_strict || next.is_strict,
        })
    }

    fn has_step(&self, is_wanted: impl Fn(&PlannedStep) -> bool) -> bool {
        let plans = self.with_inner();
        let mut steps = plans.iter().flat_map(|plan| plan.steps.values());
        steps.any(|step| is_wanted(step))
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
        step.keys.may_write(&self.keys.roles) || step.inner.as_ref().is_some_and(inside)
    }
}

impl PlannedStep {
    pub fn prompt(&self) -> Prose {
        self.keys.prose()
    }

    /// Whether `fan_out` takes its list straight from this step's data.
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

    /// How many steps this one makes, with those inside it. A fan-out's instances are not counted.
    pub fn size(&self) -> usize {
        let plans = self.inner.iter().flat_map(|inner| inner.with_inner());
        1 + plans.map(|plan| plan.steps.len()).sum::<usize>()
    }

    /// Whether the step, or one inside it, may ask an agent.
    pub fn may_ask_agents(&self) -> bool {
        let inside = |inner: &Rc<Plan>| inner.steps.values().any(|step| step.may_ask_agents());
        self.kind == Kind::Agent || self.keys.has_judge() || self.inner.as_ref().is_some_and(inside)
    }
}

/// A plan, with the templates that it and its inner plans use.
pub struct Loaded {
    pub plan: Rc<Plan>,
    pub templates: Templates,
    pub warnings: Vec<Diagnostic>,
}

/// Which of the names that are costly to provide a step's templates read.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub steps: BTreeSet<String>,
    /// Whether `steps` is used as a whole.
    pub every_step: bool,
    pub diff: bool,
    pub task_file: bool,
    pub repos: bool,
    /// Whether `run.repos` is read, which has no paths in it.
    pub repo_results: bool,
    pub roles: bool,
    pub proof: bool,
    /// Whether any of the fields of `run` that sum up every answer is read.
    pub account: bool,
}
