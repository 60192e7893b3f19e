use super::definition::Definition;
use super::instance::{PlaybookInstance, StepInstance};
use crate::config::Isolation;
use crate::engine::{State, Step};
use crate::folder::RunFolder;
use crate::model::{BuiltInProvider, Facts, Places, RepoId, Task, file_stem};
use crate::provider::Abilities;
use crate::template::Renderer;
use anyhow::{Context, Result};
use minijinja::Value;
use std::rc::Rc;

/// A run's definition together with its state at one instant.
#[derive(Clone, Copy)]
pub struct Resolver<'a> {
    pub definition: &'a Definition,
    pub state: &'a State,
    /// In a preview, what cannot be rendered yet is left out, and no file is written.
    pub(super) is_preview: bool,
}

impl<'a> Resolver<'a> {
    pub fn new(definition: &'a Definition, state: &'a State) -> Self {
        Self {
            definition,
            state,
            is_preview: false,
        }
    }

    pub(super) fn preview(self) -> Self {
        Self {
            is_preview: true,
            ..self
        }
    }

    /// An added task has no item of the shape that its step's templates expect, so they may fail.
    pub(super) fn lenient_with(self, instance: &StepInstance) -> Self {
        if instance.is_added() {
            self.preview()
        } else {
            self
        }
    }

    /// In a preview, a value that cannot be rendered counts as not given.
    pub(super) fn soften<T: Default>(self, value: Result<T>) -> Result<T> {
        if self.is_preview {
            Ok(value.unwrap_or_default())
        } else {
            value
        }
    }

    pub(super) fn folder(self) -> &'a RunFolder {
        &self.definition.folder
    }

    pub fn places(self) -> Places {
        self.state.places(&self.folder().dir)
    }

    pub(super) fn renderer<'b>(self, context: &'b Value) -> Renderer<'b>
    where
        'a: 'b,
    {
        self.definition.renderer(context)
    }

    /// The playbook whose steps are the children of `group`. `None` gives the run's own.
    pub(super) fn playbook(self, group: Option<Step>) -> Result<Rc<PlaybookInstance>> {
        let Some(group) = group else {
            return Ok(self.top());
        };
        let node = &self.state[group];
        self.instance(group)?
            .inner(node.round.group.inputs().clone(), node.terms())
    }

    pub(super) fn top(self) -> Rc<PlaybookInstance> {
        PlaybookInstance::top(&self.definition.loaded.plan)
    }

    pub(super) fn instance(self, step: Step) -> Result<StepInstance> {
        let node = &self.state[step];
        if let (Some(item), Some(parent)) = (&node.spec.item, node.parent) {
            let task = Task::read(&item.value, 0)?;
            return Ok(self.instance(parent)?.for_item(task, (**item).clone()));
        }
        let playbook = self.playbook(node.parent)?;
        let planned = playbook.plan.steps.get(node.spec.name());
        let planned = planned
            .with_context(|| format!("the playbook no longer has the step `{}`", node.id()))?;
        Ok(StepInstance::new(&playbook, planned))
    }

    /// The roles on a playbook's team.
    pub(super) fn team(self, playbook: &PlaybookInstance) -> Vec<String> {
        match playbook.outer {
            Some(_) => playbook.plan.team(None),
            None => self.state.settings.team.clone(),
        }
    }

    pub(super) fn has_workers(self) -> bool {
        self.state.settings.overrides.workers.is_some()
    }

    /// In the sandbox or with workers, no agent works in the checkout.
    pub(super) fn isolation(self) -> Isolation {
        if self.state.settings.sandbox.is_some() || self.has_workers() {
            return Isolation::Always;
        }
        self.definition.isolation()
    }

    pub fn facts(self, repo: &RepoId) -> &'a Facts {
        self.state.header.facts(repo)
    }

    /// A step's id as it stands in the names of files.
    pub(super) fn stem(self, id: &str) -> String {
        match self.state.find(id) {
            Some(step) => self.state.file_stem(step),
            None => file_stem(id, 0, false),
        }
    }

    /// The provider that the flag names, or else the role's, the configuration's, or the first
    /// installed.
    pub(super) fn provider(self, of_role: Option<&String>) -> Option<String> {
        let of_flag = self.state.settings.overrides.provider.as_ref();
        let wanted = of_flag
            .or(of_role)
            .or(self.definition.config.provider.get());
        let chosen = self.definition.providers.choose(wanted.map(String::as_str));
        // With workers, the run's own machine need not have any agent program.
        let usual = || {
            BuiltInProvider::names()
                .next()
                .filter(|_| self.has_workers())
        };
        chosen.or_else(|| usual().map(Into::into))
    }

    pub(super) fn abilities(self, provider: Option<&str>) -> Abilities {
        let abilities = provider.map(|name| self.definition.providers.abilities(name));
        let abilities = abilities.unwrap_or_default();
        Abilities {
            // A worker has no way to call the run.
            team_tools: abilities.team_tools && !self.has_workers(),
            ..abilities
        }
    }
}
