//! The instances of playbooks and steps. A playbook may run many times in one run, and a step runs
//! once for each item.

use crate::model::{Item, Kind, OnFailure, RepoId, Task, Terms};
use crate::playbook::{CriterionKeys, Plan, PlannedStep, StepKeys};
use anyhow::{Context, Result};
use serde_json::{Map, Value as Json};
use std::rc::Rc;

/// One playbook at work: the run's own, or that of a `playbook` step.
#[derive(Clone)]
pub struct PlaybookInstance {
    pub plan: Rc<Plan>,
    /// The text that goes before a step's name to make its id.
    pub prefix: String,
    /// An inner playbook's task and inputs.
    pub with: Option<Map<String, Json>>,
    pub repo: RepoId,
    pub dir: Option<String>,
    /// Whether the run goes on in the same tree when one of this playbook's steps has failed.
    pub outlives_failure: bool,
    /// The `playbook` step that runs this playbook.
    pub outer: Option<StepInstance>,
}

/// One step of a playbook at work, or one instance of a fan-out.
#[derive(Clone)]
pub struct StepInstance {
    pub id: String,
    pub playbook: Rc<PlaybookInstance>,
    pub step: Rc<PlannedStep>,
    pub item: Option<Item>,
    /// The item's keys that mean something to flow.
    pub task: Task,
}

impl PlaybookInstance {
    /// The instance of the run's own playbook.
    pub fn top(plan: &Rc<Plan>) -> Rc<Self> {
        Rc::new(Self {
            plan: plan.clone(),
            prefix: String::new(),
            with: None,
            repo: RepoId::Project,
            dir: None,
            outlives_failure: false,
            outer: None,
        })
    }

    /// The id in the run of the step that this playbook calls `name`.
    pub fn id_of(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl StepInstance {
    pub fn new(playbook: &Rc<PlaybookInstance>, step: &Rc<PlannedStep>) -> Self {
        Self {
            id: playbook.id_of(&step.id),
            playbook: playbook.clone(),
            step: step.clone(),
            item: None,
            task: Task::default(),
        }
    }

    pub fn for_item(&self, task: Task, item: Item) -> Self {
        Self {
            id: format!("{}[{}]", self.id, item.id),
            item: Some(item),
            task,
            ..self.clone()
        }
    }

    pub fn keys(&self) -> &StepKeys {
        &self.step.keys
    }

    pub fn plan(&self) -> &Plan {
        &self.playbook.plan
    }

    pub fn kind(&self) -> Kind {
        if self.keys().for_each.is_set() && self.item.is_none() {
            Kind::FanOut
        } else {
            self.step.kind
        }
    }

    /// Whether a member of the team added this task. If so, the step's prompt and schema do not
    /// apply.
    pub fn is_added(&self) -> bool {
        self.item.as_ref().is_some_and(|item| item.added.is_some())
    }

    /// The prompt of an added task.
    pub fn added_prompt(&self) -> Option<&str> {
        let item = self.item.as_ref().filter(|_| self.is_added())?;
        Some(item.value["prompt"].as_str().unwrap_or_default())
    }

    /// A task that a reader has added is a reader too.
    pub fn is_barred_from_editing(&self) -> bool {
        let added = self.item.as_ref().and_then(|item| item.added.as_ref());
        added.is_some_and(|added| !added.may_edit)
    }

    /// An added task gives another answer than its step, so only the criteria that run commands
    /// apply.
    pub fn criteria(&self) -> impl Iterator<Item = &CriterionKeys> {
        let criteria = self
            .keys()
            .accept
            .items()
            .iter()
            .map(|criterion| &criterion.0);
        criteria.filter(|criterion| {
            !self.is_added() || criterion.run.is_set() || criterion.runs_checks()
        })
    }

    /// The `playbook` steps around this step, the nearest first.
    pub fn outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.playbook.outer.as_ref(), |outer| {
            outer.playbook.outer.as_ref()
        })
    }

    /// The playbook that this `playbook` step runs.
    pub fn inner(&self, with: Map<String, Json>, terms: &Terms) -> Result<Rc<PlaybookInstance>> {
        let plan = self
            .step
            .inner
            .clone()
            .with_context(|| format!("`{}` no longer runs a playbook", self.id))?;
        let goes_on = match terms.on_failure {
            OnFailure::Continue => true,
            OnFailure::Abort => false,
            OnFailure::Ask => self.playbook.outlives_failure,
        };
        Ok(Rc::new(PlaybookInstance {
            plan,
            prefix: format!("{}/", self.id),
            with: Some(with),
            repo: terms.repo.clone(),
            dir: terms.dir.clone(),
            outlives_failure: goes_on && terms.workspace.is_in_place(),
            outer: Some(self.clone()),
        }))
    }
}
