//! Turns a merged playbook into a plan, and reports every mistake on the way.

mod doubts;
mod graph;
mod names;
mod shape;
mod texts;

use super::keys::{PlaybookKeys, StepKeys};
use super::library::{Origin, stem};
use super::plan::{Loaded, Plan, PlannedStep};
use super::{Library, Subagent, merged};
use crate::config::{Config, ProviderKeys};
use crate::document::{Diagnostics, Read, Value};
use crate::model::{
    AnswerSchema, BuiltInProvider, Located, MAX_STEPS, Problem, Source, TemplateFiles,
};
use crate::template::{Scan, Templates};
use anyhow::Result;
use graph::Graph;
use indexmap::IndexMap;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

const MAX_NESTING: usize = 8;

struct Checker<'a> {
    library: &'a Library,
    config: &'a Config,
    diagnostics: &'a mut Diagnostics,
    templates: TemplateFiles,
    /// Of template files, by their keys.
    scans: HashMap<String, Rc<Scan>>,
    steps: usize,
    /// The playbooks around the one being checked, and that one.
    nesting: Vec<PathBuf>,
}

/// One playbook while it is checked.
struct Draft<'a> {
    keys: &'a PlaybookKeys,
    steps: &'a IndexMap<String, Located<StepKeys>>,
    graph: Graph,
    /// Whether its task and inputs may be an agent's words.
    has_agent_inputs: bool,
    uses_task: bool,
}

pub fn load(library: &Library, config: &Config, source: &Rc<Source>) -> Result<Loaded> {
    let mut diagnostics = Diagnostics::default();
    let loaded = check(library, config, source, &mut diagnostics);
    diagnostics.into_result(loaded)
}

/// What it gives may only be used if `diagnostics` has no error.
pub fn check(
    library: &Library,
    config: &Config,
    source: &Rc<Source>,
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let (templates, scans, nesting) = Default::default();
    let mut checker = Checker {
        library,
        config,
        diagnostics,
        templates,
        scans,
        steps: 0,
        nesting,
    };
    let plan = checker.plan(source, false)?;
    doubts::names(&plan, config, checker.diagnostics);
    let warnings = checker.diagnostics.warnings();
    Some(Loaded {
        plan,
        templates: Templates::new(Rc::new(checker.templates)),
        warnings,
    })
}

impl Checker<'_> {
    fn plan(&mut self, source: &Rc<Source>, has_agent_inputs: bool) -> Option<Rc<Plan>> {
        let file = merged(self.library, source, self.diagnostics)?;
        let declared = file
            .get("steps")
            .and_then(Value::table)
            .map_or(0, IndexMap::len);
        self.steps += declared;
        if declared == 0
            && file
                .get("steps")
                .is_none_or(|steps| steps.table().is_some())
        {
            let problem = Problem::new("the playbook has no steps")
                .help("add one, such as `[steps.test]` with `run = \"cargo test\"`");
            self.diagnostics.error(&source.span(0..0), problem);
        } else if self.steps > MAX_STEPS {
            let problem = Problem::new(format!(
                "the playbook has more steps than the limit of {MAX_STEPS}"
            ));
            self.diagnostics.error(
                &source.span(0..0),
                problem.help("split it into several runs"),
            );
            return None;
        }
        let mut keys = PlaybookKeys::read(&file, self.diagnostics)?;
        drop(file);
        let declared = keys.steps.take().map(|steps| steps.0).unwrap_or_default();
        self.top_level(&keys);

        let graph = Graph::new(&declared, self.diagnostics);
        let mut draft = Draft {
            keys: &keys,
            steps: &declared,
            graph,
            has_agent_inputs,
            uses_task: false,
        };
        self.nesting.push(source.path.clone());
        let mut steps: Vec<PlannedStep> = declared
            .iter()
            .zip(0..)
            .map(|((id, keys), position)| self.step(&mut draft, position, id, keys))
            .collect();
        self.nesting.pop();
        let summary_reads = self.loose_texts(&mut draft);
        shape::check_outputs(&declared, self.diagnostics);
        shape::note_overlaps(&mut draft, self.diagnostics);
        // An inner playbook's diff also holds the work of the steps around it.
        if self.nesting.is_empty() {
            doubts::empty_diff(&draft, &steps, &summary_reads, self.diagnostics);
        }
        for (id, step) in &declared {
            if let Some((source, path)) = step
                .for_each
                .get()
                .and_then(Value::as_str)
                .and_then(data_path)
                && let Some(source) = declared.get_index_of(source)
            {
                steps[source].feeds.push((id.clone(), path));
            }
        }

        let uses_task = draft.uses_task;
        let subagents = self.subagents(&keys);
        let steps = steps.into_iter().zip(declared).map(|(step, (id, keys))| {
            (
                id,
                Rc::new(PlannedStep {
                    keys: keys.value,
                    ..step
                }),
            )
        });
        Some(Rc::new(Plan {
            name: self.library.name(&source.path),
            source: source.clone(),
            steps: steps.collect(),
            keys,
            subagents,
            uses_task,
            summary_reads,
        }))
    }

    fn top_level(&mut self, keys: &PlaybookKeys) {
        for role in keys
            .agents
            .items()
            .iter()
            .filter(|role| keys.roles.named(role).is_none())
        {
            self.diagnostics
                .unknown(&role.span, "role", role, keys.roles.names());
        }
        for (name, input) in keys.inputs.entries() {
            shape::check_input(name, input, self.diagnostics);
        }
        ProviderKeys::check_all(&keys.providers, self.diagnostics);
        for (name, provider) in keys.providers.entries() {
            if self.config.providers.named(name).is_some() || BuiltInProvider::named(name).is_some()
            {
                let problem =
                    Problem::new(format!("a playbook cannot redefine the provider `{name}`"));
                self.diagnostics
                    .error(&provider.span, problem.help("give this one another name"));
            }
        }
        let providers = || {
            keys.providers
                .names()
                .chain(self.config.providers.names())
                .chain(BuiltInProvider::names())
        };
        for (_, role) in keys.roles.entries() {
            shape::check_one_prompt(&role.prompt, &role.template, self.diagnostics);
            if let Some(provider) = role.provider.located()
                && let Some(name) = provider
                    .fixed()
                    .filter(|name| providers().all(|known| known != *name))
            {
                self.diagnostics
                    .unknown(&provider.span, "provider", name, providers());
            }
        }
    }

    fn subagents(&mut self, keys: &PlaybookKeys) -> IndexMap<String, Subagent> {
        let mut found = IndexMap::new();
        for (role, name) in keys
            .roles
            .entries()
            .filter_map(|(role, keys)| Some((role, keys.agent.located()?)))
        {
            match Subagent::find(self.library, name) {
                Ok(Some(subagent)) => _ = found.insert(role.clone(), subagent),
                Ok(None) => {
                    let problem = Problem::new(format!(
                        "there is no subagent `{}`, so `{role}` is a plain role",
                        name.value
                    ));
                    self.diagnostics.note(
                        &name.span,
                        problem.help(format!("create .claude/agents/{}.md", name.value)),
                    );
                }
                Err(error) => self
                    .diagnostics
                    .error(&name.span, Problem::from_error(error)),
            }
        }
        found
    }

    /// The step that it gives has no keys yet: they move in once all steps are checked.
    fn step(
        &mut self,
        draft: &mut Draft,
        position: usize,
        id: &str,
        keys: &Located<StepKeys>,
    ) -> PlannedStep {
        let kind = shape::check_step(id, keys, draft, self.diagnostics);
        doubts::edit_without_tools(keys, draft.keys, self.diagnostics);
        draft
            .graph
            .check_references(position, draft.steps, self.diagnostics);
        let texts = self.step_texts(draft, position);
        PlannedStep {
            kind,
            needs: draft.graph.need_names(position, draft.steps),
            schema: keys
                .schema
                .get()
                .and_then(|schema| self.schema(schema))
                .map(Rc::new),
            inner: keys
                .playbook
                .located()
                .and_then(|name| self.inner(draft, keys, name, texts.passes_agent_words)),
            reads: texts.reads,
            feeds: Vec::new(),
            is_computed: texts.is_computed,
            keys: StepKeys::default(),
            id: id.into(),
        }
    }

    fn schema(&mut self, schema: &Value) -> Option<AnswerSchema> {
        let read = || match schema.as_str() {
            None => AnswerSchema::new(schema.to_json()),
            Some(inline) if inline.trim_start().starts_with('{') => {
                AnswerSchema::new(parse_json(inline, "the schema")?)
            }
            Some(name) => {
                let source = self
                    .library
                    .schema(name, &schema.span.source)
                    .map_err(Problem::from_error)?;
                let json = parse_json(&source.text, &source.name)?;
                if self.library.origin(&source.path) == Origin::BuiltIn {
                    Ok(AnswerSchema::trusted(json))
                } else {
                    AnswerSchema::new(json)
                }
            }
        };
        read()
            .map_err(|problem| self.diagnostics.error(&schema.span, problem))
            .ok()
    }

    fn inner(
        &mut self,
        draft: &mut Draft,
        keys: &StepKeys,
        name: &Located<String>,
        agent_words: bool,
    ) -> Option<Rc<Plan>> {
        let source = self
            .library
            .playbook(name, Some(&name.span.source))
            .map_err(Problem::from_error)
            .and_then(|source| {
                if self.nesting.contains(&source.path) {
                    let path: Vec<String> = self
                        .nesting
                        .iter()
                        .chain([&source.path])
                        .map(|path| stem(path))
                        .collect();
                    Err(
                        Problem::new(format!("playbooks run each other: {}", path.join(" → ")))
                            .help("use `revise` to repeat work"),
                    )
                } else if self.nesting.len() > MAX_NESTING {
                    Err(Problem::new(format!(
                        "playbooks nest deeper than the limit of {MAX_NESTING}"
                    ))
                    .help("move some steps up"))
                } else {
                    Ok(source)
                }
            });
        let source = source
            .map_err(|problem| self.diagnostics.error(&name.span, problem))
            .ok()
            .filter(|_| self.steps <= MAX_STEPS)?;
        let inner = self.plan(&source, agent_words || draft.has_agent_inputs)?;
        draft.uses_task |= inner.uses_task && keys.with.named("task").is_none();
        shape::check_with(keys, name, &inner, self.diagnostics);
        Some(inner)
    }
}

fn parse_json(text: &str, name: &str) -> Result<serde_json::Value, Problem> {
    serde_json::from_str(text).map_err(|error| {
        Problem::new(format!("{name} is not JSON: {error}")).help("correct it there")
    })
}

/// The step and the path of an expression such as `steps.plan.data.tasks`.
fn data_path(expression: &str) -> Option<(&str, Vec<String>)> {
    let parts: Vec<&str> = expression.trim().split('.').collect();
    match parts[..] {
        ["steps", step, "data", ref path @ ..]
            if parts.iter().all(|part| shape::is_identifier(part)) =>
        {
            Some((step, path.iter().map(|&part| part.into()).collect()))
        }
        _ => None,
    }
}
