//! Joins the state of a run to its playbook.

use super::context::Cache;
use crate::engine::{Item, Kind, OnFailure, State, Step, Terms};
use crate::playbook::{self, Loaded, Plan, Renderer, StepKeys, Task};
use crate::project::{Config, Facts, Isolation, WorkspaceKeys};
use crate::provider::Registry;
use crate::store::{Run, file_stem};
use anyhow::{Context, Result};
use serde_json::{Map, Value as Json};
use std::rc::Rc;

/// What a process knows of a run besides its state.
pub struct Stage {
    pub run: Run,
    pub loaded: Loaded,
    pub config: Config,
    pub providers: Registry,
    pub cache: Cache,
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub stage: &'a Stage,
    pub state: &'a State,
    /// Looks ahead: what cannot be rendered yet is left out, and no file is written.
    pub(super) is_preview: bool,
}

/// One playbook at work: the run's own, or that of a `playbook` step.
#[derive(Clone)]
pub struct Level {
    pub plan: Rc<Plan>,
    /// Goes before the names of its steps.
    pub prefix: String,
    /// An inner playbook's task and inputs.
    pub with: Option<Map<String, Json>>,
    pub repo: Option<String>,
    pub dir: Option<String>,
    /// Whether the run goes on in the same tree when one of its steps has failed.
    pub outlives_failure: bool,
    /// The `playbook` step that it is at work for.
    pub outer: Option<Site>,
}

/// A step or an instance, with its keys.
#[derive(Clone)]
pub struct Site {
    pub id: String,
    pub level: Rc<Level>,
    pub step: Rc<playbook::Step>,
    pub item: Option<Item>,
    /// The item's keys that mean something to flow.
    pub task: Task,
}

impl Site {
    pub fn new(level: &Rc<Level>, step: &Rc<playbook::Step>) -> Self {
        Self {
            id: format!("{}{}", level.prefix, step.id),
            level: level.clone(),
            step: step.clone(),
            item: None,
            task: Task::default(),
        }
    }

    pub fn instance(&self, task: Task, item: Item) -> Self {
        Self { id: format!("{}[{}]", self.id, item.id), item: Some(item), task, ..self.clone() }
    }

    pub fn kind(&self) -> Kind {
        if self.step.keys.for_each.is_set() && self.item.is_none() { Kind::FanOut } else { self.step.kind }
    }

    /// Whether a member of the team added it, so that its step's prompt and answer are not its own.
    pub fn is_added(&self) -> bool {
        self.item.as_ref().is_some_and(|item| item.added.is_some())
    }

    pub fn inner(&self, with: Map<String, Json>, terms: &Terms) -> Result<Rc<Level>> {
        let plan = self.step.inner.clone().with_context(|| format!("`{}` no longer runs a playbook", self.id))?;
        let goes_on = match terms.on_failure {
            OnFailure::Continue => true,
            OnFailure::Abort => false,
            OnFailure::Ask => self.level.outlives_failure,
        };
        Ok(Rc::new(Level {
            plan,
            outlives_failure: goes_on && !terms.isolated,
            prefix: format!("{}/", self.id),
            with: Some(with),
            repo: terms.repo.clone(),
            dir: terms.dir.clone(),
            outer: Some(self.clone()),
        }))
    }
}

impl Stage {
    pub fn plan(&self) -> &Plan {
        &self.loaded.plan
    }

    pub(super) fn renderer<'a>(&'a self, context: &'a minijinja::Value) -> Renderer<'a> {
        Renderer { templates: &self.loaded.templates, context }
    }

    /// A key of `[workspace]`: the playbook's over the configuration's.
    pub(super) fn workspace<T>(&self, key: impl Fn(&WorkspaceKeys) -> Option<T>) -> Option<T> {
        [&self.plan().keys.workspace, &self.config.workspace].into_iter().find_map(|table| key(table.get()?))
    }

    pub(super) fn isolation(&self) -> Isolation {
        self.workspace(|keys| keys.isolation.get().copied()).unwrap_or_default()
    }
}

impl<'a> Scene<'a> {
    pub fn new(stage: &'a Stage, state: &'a State) -> Self {
        Self { stage, state, is_preview: false }
    }

    pub(super) fn preview(self) -> Self {
        Self { is_preview: true, ..self }
    }

    /// In a preview, a value that cannot be rendered counts as not given.
    pub(super) fn soften<T: Default>(self, value: Result<T>) -> Result<T> {
        if self.is_preview { Ok(value.unwrap_or_default()) } else { value }
    }

    pub(super) fn top(self) -> Rc<Level> {
        Rc::new(Level {
            plan: self.stage.loaded.plan.clone(),
            prefix: String::new(),
            with: None,
            repo: None,
            dir: None,
            outlives_failure: false,
            outer: None,
        })
    }

    /// The playbook whose steps are the children of `group`.
    pub(super) fn level(self, group: Option<Step>) -> Result<Rc<Level>> {
        let Some(group) = group else { return Ok(self.top()) };
        let node = &self.state[group];
        self.site(group)?.inner(node.detail().with.clone(), node.terms())
    }

    pub(super) fn site(self, step: Step) -> Result<Site> {
        let node = &self.state[step];
        if let (Some(item), Some(parent)) = (&node.spec.item, node.parent) {
            return Ok(self.site(parent)?.instance(Task::read(&item.value, 0)?, (**item).clone()));
        }
        let level = self.level(node.parent)?;
        let step = level.plan.steps.get(node.spec.name());
        Ok(Site::new(&level, step.with_context(|| format!("the playbook no longer has the step `{}`", node.id()))?))
    }

    /// What the `playbook` steps around `site` give for a key, the nearest first.
    pub(super) fn inherited<T>(
        self,
        site: &Site,
        read: impl Fn(&StepKeys, Renderer) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for outer in std::iter::successors(site.level.outer.as_ref(), |outer| outer.level.outer.as_ref()) {
            let keys = &outer.step.keys;
            if keys.env.is_set() || keys.timeout.is_set() || keys.retries.is_set() || keys.hint.is_set() {
                let context = self.context_if_needed(outer, outer.level.repo.as_deref(), None)?;
                values.extend(self.soften(read(keys, self.stage.renderer(&context)))?);
            }
        }
        Ok(values)
    }

    pub(super) fn team(self, level: &Level) -> Vec<String> {
        if level.with.is_some() { level.plan.team(None) } else { self.state.settings.team.clone() }
    }

    pub(super) fn facts(self, repo: Option<&str>) -> &'a Facts {
        repo.and_then(|name| self.state.header.repos.get(name)).unwrap_or(&self.state.header.project)
    }

    /// A step's id as it stands in the names of files.
    pub(super) fn stem(self, id: &str) -> String {
        file_stem(id, self.state.find(id).map_or(0, Step::number))
    }
}
