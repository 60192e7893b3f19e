//! What happens to a step between the end of its needs and its first attempt.

use super::scene::{Scene, Site};
use crate::document::{Located, Problem};
use crate::engine::{Event, Item, Kind, Phase, Place, Question, START_GATE, Step, choice};
use crate::playbook::{MAX_STEPS, Renderer, Task, read_tasks};
use crate::template::{Form, scan};
use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value as Json};

impl Scene<'_> {
    pub(super) fn prepare(self, step: Step) -> Result<Vec<Event>> {
        let events = self.work_out(step);
        let node = &self.state[step];
        let Some(failure) = self.state.given_up(step).filter(|_| node.spec.kind == Kind::Gate) else { return events };
        // The gate's texts may use answers that the failure has left out. It must ask all the same.
        let mut events = events.unwrap_or_else(|_| {
            let choices = Question::gate_choices(Vec::new(), false);
            let question = Question { text: "Go on?".into(), choices, ..Question::default() };
            vec![Event::Asked { step: node.id().into(), question }]
        });
        if let Some(Event::Asked { question, .. }) = events.last_mut() {
            let cause = crate::text::excerpt(&failure.reason, 200);
            question.text += &format!(" (The rest of its playbook is skipped, as {cause}.)");
            question.choices.retain(|choice| choice != choice::REVISE);
        }
        Ok(events)
    }

    fn work_out(self, step: Step) -> Result<Vec<Event>> {
        let node = &self.state[step];
        let id = node.id().to_owned();
        if node.spec.item.is_none() && node.spec.name() == START_GATE {
            let text = format!("Start {}?", self.level(node.parent)?.plan.name);
            let question = Question { text, choices: Question::gate_choices(Vec::new(), false), ..Question::default() };
            return Ok(vec![Event::Asked { step: id, question }]);
        }
        let site = self.site(step)?;
        let context = self.context(&site, site.level.repo.as_deref(), None)?;
        if let Some(reason) = self.reason_to_skip(&site, self.stage.renderer(&context))? {
            return Ok(vec![Event::Skipped { step: id, reason }]);
        }
        if site.kind() == Kind::FanOut {
            return self.expand(&site, self.stage.renderer(&context));
        }
        let repo = self.repo(&site, self.stage.renderer(&context))?;
        if let Some(name) = repo.as_ref().filter(|name| !self.state.header.repos.contains_key(*name)) {
            self.check_repo(name)?;
            let message = format!("the repo `{name}` cannot be reached, so {id} is skipped");
            return Ok(vec![
                Event::Warned { message },
                Event::Skipped { step: id, reason: format!("the repo `{name}` cannot be reached") },
            ]);
        }
        let is_inside = matches!(self.state.place(step), Place::Inside(_));
        ensure!(
            !is_inside || repo == site.level.repo,
            "a step cannot leave the repo of a `playbook` step that has `edit`; remove one of the two keys"
        );
        let context = if repo == site.level.repo { context } else { self.context(&site, repo.as_deref(), None)? };
        if site.kind() == Kind::Gate {
            return Ok(vec![Event::Asked {
                step: id,
                question: self.question(step, &site, self.stage.renderer(&context))?,
            }]);
        }
        Ok(vec![Event::Prepared { step: id, terms: Box::new(self.terms(&site, &context)?) }])
    }

    fn reason_to_skip(self, site: &Site, renderer: Renderer) -> Result<Option<String>> {
        let is_fan_out = site.kind() == Kind::FanOut;
        if let Some(when) = site.step.keys.when.get().map(|when| &when.0).filter(|_| !site.is_added()) {
            let is_per_item =
                is_fan_out && scan(when, Form::Expression).uses.iter().any(|used| used.path[0].0 == "item");
            if !is_per_item && !renderer.templates.expression(when, renderer.context)?.is_true() {
                return Ok(Some(format!("`{}` is false", crate::text::excerpt(when, 60))));
            }
        }
        if is_fan_out {
            let feeder =
                site.level.plan.steps.values().find(|step| step.feeds.iter().any(|(fed, _)| *fed == site.step.id));
            let feeder = feeder.and_then(|feeder| self.state.find(&format!("{}{}", site.level.prefix, feeder.id)));
            let skipped =
                feeder.map(|feeder| &self.state[feeder]).filter(|feeder| matches!(feeder.phase, Phase::Skipped(_)));
            return Ok(skipped.map(|feeder| format!("{} gave no list", feeder.id())));
        }
        let role = if site.kind() == Kind::Agent { self.role_name(site, renderer)? } else { None };
        Ok(role.filter(|role| !self.team(&site.level).contains(role)).map(|role| format!("{role} is not on the team")))
    }

    fn question(self, step: Step, site: &Site, renderer: Renderer) -> Result<Question> {
        let keys = &site.step.keys;
        let own = renderer.list(&keys.choices)?.unwrap_or_default();
        if let Some(taken) = own.iter().find(|own| [choice::REVISE, choice::STOP, ""].contains(&own.trim())) {
            bail!("`{taken}` cannot be one of a gate's own choices");
        }
        let shown = keys.show.values().unwrap_or_else(|| site.step.needs.clone());
        Ok(Question {
            text: renderer.text(&keys.gate)?.unwrap_or_default(),
            choices: Question::gate_choices(own, self.state[step].spec.revise.is_some()),
            show: shown.iter().map(|name| format!("{}{name}", site.level.prefix)).collect(),
            optional: renderer.one(&keys.optional)?.unwrap_or_default(),
        })
    }

    fn expand(self, site: &Site, renderer: Renderer) -> Result<Vec<Event>> {
        let list = match site.step.keys.for_each.get() {
            Some(list) if let Some(expression) = list.as_str() => {
                let expression = Located { value: expression.into(), span: list.span.clone() };
                serde_json::to_value(renderer.templates.expression(&expression, renderer.context)?)?
            }
            Some(list) => renderer.structure(list)?,
            None => Json::Null,
        };
        let tasks = self.tasks(site, &list).map_err(|problem| anyhow::anyhow!("bad `for_each` list: {problem}"))?;
        let instances = tasks.into_iter().zip(list.as_array().into_iter().flatten()).map(|(task, value)| {
            let needs = task.needs.iter().map(|need| format!("{}[{need}]", site.id)).collect();
            let item = Item { id: task.id.clone(), value: value.clone(), added: None };
            self.spec(&site.instance(task, item), needs)
        });
        Ok(vec![Event::Expanded { step: site.id.clone(), steps: instances.collect(), with: Map::new() }])
    }

    /// Reads the list of the fan-out at `site`.
    pub(super) fn tasks(self, site: &Site, list: &Json) -> Result<Vec<Task>, Problem> {
        let room = self.state.settings.limits.max_tasks.saturating_sub(self.state.tasks);
        let tasks = read_tasks(list, &site.step.keys.offered_roles(), room)?;
        self.check_room(tasks.len().saturating_mul(site.step.size()))?;
        tasks.iter().filter_map(|task| task.repo.as_ref()).try_for_each(|repo| self.check_repo(repo))?;
        Ok(tasks)
    }

    pub(super) fn check_room(self, more_steps: usize) -> Result<(), Problem> {
        let steps = self.state.step_count.saturating_add(more_steps);
        if steps <= MAX_STEPS {
            return Ok(());
        }
        Err(Problem::new(format!("the run would have {steps} steps, more than the limit of {MAX_STEPS}"))
            .help("make fewer items, or split the work into several runs"))
    }

    pub(super) fn check_repo(self, name: &str) -> Result<(), Problem> {
        let header = &self.state.header;
        let known = || {
            self.stage
                .config
                .repos
                .names()
                .chain(header.repos.keys().map(String::as_str))
                .chain([header.project.name.as_str()])
        };
        if known().any(|known| known == name) { Ok(()) } else { Err(Problem::unknown("repo", name, known())) }
    }

    /// Gives a `playbook` step its steps.
    pub(super) fn open(self, step: Step) -> Result<Vec<Event>> {
        let (site, repo) = (self.site(step)?, self.state[step].terms().repo.clone());
        self.check_room(site.step.size() - 1)?;
        let with = self.with(&site, self.stage.renderer(&self.context(&site, repo.as_deref(), None)?))?;
        Ok(vec![Event::Expanded {
            step: site.id.clone(),
            steps: self.specs(&site.inner(with.clone(), self.state[step].terms())?, &|_| true),
            with,
        }])
    }

    /// The task and the inputs of an inner playbook.
    pub(super) fn with(self, site: &Site, renderer: Renderer) -> Result<Map<String, Json>> {
        let given = |name: &str| {
            self.soften(site.step.keys.with.named(name).map(|value| renderer.structure(value)).transpose())
        };
        let mut with = Map::new();
        for (name, input) in site.step.inner.iter().flat_map(|inner| inner.keys.inputs.entries()) {
            let value = given(name)?.map(|value| input.accept(name, value)).transpose().map_err(Into::into);
            with.insert(name.clone(), self.soften(value)?.or_else(|| input.default.get().cloned()).unwrap_or_default());
        }
        let task = given("task")?.or_else(|| site.level.with.as_ref()?.get("task").cloned());
        with.extend(task.map(|task| ("task".into(), if task.is_string() { task } else { task.to_string().into() })));
        Ok(with)
    }
}
