//! Walks through a playbook and those that it runs, and calls each kind of check.

use super::graph::{Graph, Outline};
use super::includes::TemplateCache;
use super::text_checker::TextChecker;
use super::{contest, finally, for_each, inputs, overlaps, step, texts, top_level, warnings};
use crate::config::Config;
use crate::document::{Diagnostics, Read, Value};
use crate::model::{AnswerSchema, Located, MAX_STEPS, Problem, Source};
use crate::playbook::keys::{PlaybookKeys, StepKeys};
use crate::playbook::{Library, Loaded, Plan, PlannedStep, merged, stem};
use crate::template::Templates;
use anyhow::Result;
use indexmap::IndexMap;
use std::path::PathBuf;
use std::rc::Rc;

/// Fails if the playbook has any mistake.
pub fn load(library: &Library, config: &Config, source: &Rc<Source>) -> Result<Loaded> {
    let mut diagnostics = Diagnostics::default();
    let loaded = check(library, config, source, &mut diagnostics);
    diagnostics.into_result(loaded)
}

/// Gathers every mistake. The result may only be used if `diagnostics` has no error.
pub fn check(
    library: &Library,
    config: &Config,
    source: &Rc<Source>,
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let mut checker = Checker::new(library, config, diagnostics);
    let plan = checker.plan(source, false)?;
    let templates = checker.into_templates();
    warnings::misspelt_models(&plan, config, diagnostics);
    warnings::unknown_provider(&plan, config, diagnostics);
    Some(Loaded {
        plan,
        templates,
        warnings: diagnostics.warnings(),
    })
}

const MAX_NESTING: usize = 8;

/// Checks a playbook and those that it runs, and makes their plans.
struct Checker<'a> {
    library: &'a Library,
    config: &'a Config,
    diagnostics: &'a mut Diagnostics,
    templates: TemplateCache,
    /// The number of steps in all the playbooks read so far.
    step_count: usize,
    /// The playbook being checked, after those that run it.
    nesting: Vec<PathBuf>,
}

impl<'a> Checker<'a> {
    fn new(library: &'a Library, config: &'a Config, diagnostics: &'a mut Diagnostics) -> Self {
        Self {
            library,
            config,
            diagnostics,
            templates: TemplateCache::default(),
            step_count: 0,
            nesting: Vec::new(),
        }
    }

    /// The template files that the playbooks use.
    fn into_templates(self) -> Templates {
        Templates::new(Rc::new(self.templates.files))
    }

    fn plan(&mut self, source: &Rc<Source>, has_agent_inputs: bool) -> Option<Rc<Plan>> {
        let mut keys = self.read(source)?;
        let declared = keys.steps.take().map(|steps| steps.0).unwrap_or_default();
        top_level::check(&keys, self.config, self.diagnostics);

        let mut outline = Outline {
            keys: &keys,
            steps: &declared,
            graph: Graph::new(&declared, self.diagnostics),
            has_agent_inputs,
            uses_task: false,
        };
        let mut steps = Vec::with_capacity(declared.len());
        self.nesting.push(source.path.clone());
        for (position, (id, keys)) in declared.iter().enumerate() {
            steps.push(self.step(&mut outline, position, id, keys));
        }
        self.nesting.pop();

        let reads = texts::check_outside_steps(self.text_checker(&mut outline));
        step::check_outputs(&declared, self.diagnostics);
        finally::check(&declared, self.diagnostics);
        overlaps::note(&mut outline, self.diagnostics);
        // An inner playbook's diff also holds the work of the steps around it.
        if self.nesting.is_empty() {
            let at_end = if reads.summary.diff {
                &reads.summary
            } else {
                &reads.delivery
            };
            warnings::empty_diff(&outline, &steps, at_end, self.diagnostics);
        }
        for_each::link_to_sources(&declared, &mut steps);
        let uses_task = outline.uses_task;
        let subagents = top_level::subagents(&keys, self.library, self.diagnostics);

        let mut planned = IndexMap::with_capacity(steps.len());
        for (mut step, (id, own)) in steps.into_iter().zip(declared) {
            step.keys = own.value;
            contest::check(&step, &keys, self.diagnostics);
            planned.insert(id, Rc::new(step));
        }
        Some(Rc::new(Plan {
            name: self.library.name(&source.path),
            source: source.clone(),
            steps: planned,
            keys,
            subagents,
            uses_task,
            summary_reads: reads.summary,
            delivery_reads: reads.delivery,
        }))
    }

    /// The playbook's keys, with those that it inherits.
    fn read(&mut self, source: &Rc<Source>) -> Option<PlaybookKeys> {
        let file = merged(self.library, source, self.diagnostics)?;
        // `None` if `steps` is no table, which reading the keys reports.
        let declared = match file.get("steps") {
            Some(steps) => steps.table().map(IndexMap::len),
            None => Some(0),
        };
        self.step_count += declared.unwrap_or(0);
        if declared == Some(0) {
            let problem = Problem::new("the playbook has no steps");
            let help = "add one, such as `[steps.test]` with `run = \"cargo test\"`";
            self.diagnostics
                .error(&source.span(0..0), problem.help(help));
        } else if self.step_count > MAX_STEPS {
            let message = format!("the playbook has more steps than the limit of {MAX_STEPS}");
            let problem = Problem::new(message).help("split it into several runs");
            self.diagnostics.error(&source.span(0..0), problem);
            return None;
        }
        PlaybookKeys::read(&file, self.diagnostics)
    }

    /// Checks one step. The result has no keys yet: they are moved in once all steps are checked.
    fn step(
        &mut self,
        outline: &mut Outline,
        position: usize,
        id: &str,
        keys: &Located<StepKeys>,
    ) -> PlannedStep {
        let kind = step::check(id, keys, outline.keys, self.diagnostics);
        warnings::edit_without_tools(keys, outline.keys, self.diagnostics);
        outline
            .graph
            .check_references(position, outline.steps, self.diagnostics);
        let texts = texts::check_step(self.text_checker(outline), position);
        let schema = keys.schema.get().and_then(|written| self.schema(written));
        let inner = self.inner(outline, keys, texts.passes_agent_words);
        PlannedStep {
            id: id.into(),
            kind,
            keys: StepKeys::default(),
            needs: outline.graph.need_names(position, outline.steps),
            schema,
            inner,
            reads: texts.reads,
            feeds: Vec::new(),
            is_computed: texts.is_computed,
        }
    }

    fn text_checker<'b, 'c>(&'b mut self, outline: &'b mut Outline<'c>) -> TextChecker<'b, 'c> {
        TextChecker::new(self.library, &mut self.templates, self.diagnostics, outline)
    }

    fn schema(&mut self, written: &Value) -> Option<Rc<AnswerSchema>> {
        match step::read_schema(written, self.library) {
            Ok(schema) => Some(Rc::new(schema)),
            Err(problem) => {
                self.diagnostics.error(&written.span, problem);
                None
            }
        }
    }

    /// The plan of the playbook that the step runs, if it runs one.
    fn inner(
        &mut self,
        outline: &mut Outline,
        keys: &StepKeys,
        passes_agent_words: bool,
    ) -> Option<Rc<Plan>> {
        let name = keys.playbook.located()?;
        let source = match self.find_inner(name) {
            Ok(source) => source,
            Err(problem) => {
                self.diagnostics.error(&name.span, problem);
                return None;
            }
        };
        // `read` has already reported that there are too many steps.
        if self.step_count > MAX_STEPS {
            return None;
        }
        let inner = self.plan(&source, passes_agent_words || outline.has_agent_inputs)?;
        outline.uses_task |= inner.uses_task && keys.with.named("task").is_none();
        inputs::check_with(keys, name, &inner, self.diagnostics);
        finally::check_inner(name, &inner, self.diagnostics);
        Some(inner)
    }

    fn find_inner(&self, name: &Located<String>) -> Result<Rc<Source>, Problem> {
        let found = self.library.playbook(name, Some(&name.span.source));
        let source = found.map_err(Problem::from_error)?;
        if self.nesting.contains(&source.path) {
            let paths = self.nesting.iter().chain([&source.path]);
            let names: Vec<String> = paths.map(|path| stem(path)).collect();
            let circle = names.join(" → ");
            let problem = Problem::new(format!("playbooks run each other: {circle}"));
            return Err(problem.help("use `revise` to repeat work"));
        }
        if self.nesting.len() > MAX_NESTING {
            let message = format!("playbooks nest deeper than the limit of {MAX_NESTING}");
            return Err(Problem::new(message).help("move some steps up"));
        }
        Ok(source)
    }
}
