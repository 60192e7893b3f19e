//! Walks every template of a playbook, into the files that they include.

use super::names::{Findings, Site};
use super::{Checker, Draft};
use crate::document::{Key, List, Node, Value};
use crate::model::{Command, Located, Problem, Setting, Source, Span};
use crate::playbook::keys::{CriterionKeys, RoleKeys, StepKeys};
use crate::playbook::plan::Reads;
use crate::template::{BRIEF, FLOW_TEMPLATES, Form, JUDGE, Scan, is_template, scan};
use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

const MAX_INCLUDE_DEPTH: usize = 16;
/// Of one template. Placing each mistake costs a pass over its text.
const MAX_MISTAKES: usize = 100;

/// A template that another leads to, or the one that the walk starts from.
struct Visited {
    scan: Rc<Scan>,
    text: Text,
    locals: Vec<String>,
}

enum Text {
    Inline(Located<String>),
    File(Rc<Source>),
}

impl Text {
    fn span(&self, range: Range<usize>) -> Span {
        match self {
            Self::Inline(text) if range.is_empty() => text.span.clone(),
            Self::Inline(text) => text.part(range),
            Self::File(source) => source.span(range),
        }
    }
}

/// A walk through the texts that one step renders.
struct Walk<'a, 'b, 'c> {
    checker: &'a mut Checker<'b>,
    draft: &'a mut Draft<'c>,
    site: Site,
    findings: Findings,
}

pub struct StepTexts {
    pub reads: Reads,
    pub is_computed: bool,
    /// Whether `with` may hand an agent's words to an inner playbook.
    pub passes_agent_words: bool,
}

impl Checker<'_> {
    pub(super) fn step_texts(&mut self, draft: &mut Draft, position: usize) -> StepTexts {
        let (step, playbook) = (&draft.steps[position].value, draft.keys);
        let site = Site {
            step: Some(position),
            ..Site::default()
        };
        let mut walk = Walk {
            checker: self,
            draft,
            site,
            findings: Findings::default(),
        };
        if let Some(list) = step.for_each.get() {
            match list.as_str() {
                Some(expression) => walk.inline(
                    &Located {
                        value: expression.into(),
                        span: list.span.clone(),
                    },
                    Form::Expression,
                ),
                None => walk.structure(list),
            }
            walk.site.item = Some(std::mem::take(&mut walk.findings.has_agent_words));
        }
        step.with
            .entries()
            .for_each(|(_, value)| walk.structure(value));
        let passes_agent_words = walk.findings.has_agent_words;
        walk.step(step);

        let judges: Vec<_> = step
            .accept
            .items()
            .iter()
            .filter(|criterion| criterion.judge.is_set())
            .collect();
        let roles = step.possible_roles(playbook);
        let judge_roles = judges
            .iter()
            .filter_map(|judge| judge.role.get().map(String::as_str));
        for role in roles
            .iter()
            .copied()
            .chain(judge_roles)
            .filter_map(|role| playbook.roles.named(role))
        {
            walk.role(role);
        }
        // Whether `checks` apply is settled before the step starts.
        step.accept
            .items()
            .iter()
            .for_each(|criterion| walk.setting(&criterion.checks));
        walk.site.has_answer = true;
        step.accept
            .items()
            .iter()
            .for_each(|criterion| walk.criterion(criterion));

        walk.site = Site {
            has_answer: false,
            is_brief: true,
            ..walk.site
        };
        let wrappers = [
            (BRIEF, !roles.is_empty()),
            (
                JUDGE,
                !judges.is_empty() || step.for_each.is_set() || step.swarm.is_set(),
            ),
        ];
        let is_computed = walk.findings.is_computed || !roles.is_empty() || !judges.is_empty();
        for (name, _) in wrappers.into_iter().filter(|(_, needed)| *needed) {
            walk.file(
                FLOW_TEMPLATES,
                name,
                None,
                &walk.draft.steps[position].span.clone(),
            );
        }
        StepTexts {
            reads: walk.findings.reads,
            is_computed,
            passes_agent_words,
        }
    }

    /// Checks the summary, and the roles that no step has.
    pub(super) fn loose_texts(&mut self, draft: &mut Draft) -> Reads {
        let keys = draft.keys;
        let used: HashSet<&str> = draft
            .steps
            .values()
            .flat_map(|step| step.possible_roles(keys))
            .collect();
        let mut walk = Walk {
            checker: self,
            draft,
            site: Site::default(),
            findings: Findings::default(),
        };
        walk.text(&keys.summary);
        let (reads, uses_task) = (walk.findings.reads.clone(), walk.draft.uses_task);
        walk.site = Site {
            item: Some(false),
            is_role: true,
            ..Site::default()
        };
        keys.roles
            .entries()
            .filter(|(name, _)| !used.contains(name.as_str()))
            .for_each(|(_, role)| walk.role(role));
        walk.draft.uses_task = uses_task;
        reads
    }
}

impl Walk<'_, '_, '_> {
    fn step(&mut self, step: &StepKeys) {
        [&step.gate, &step.description, &step.hint]
            .into_iter()
            .for_each(|text| self.text(text));
        self.prompt(&step.prompt, &step.template);
        step.when
            .get()
            .inspect(|when| self.inline(&when.0, Form::Expression));
        step.run.get().inspect(|command| self.command(command));
        [&step.role, &step.model, &step.repo]
            .into_iter()
            .for_each(|setting| self.setting(setting));
        [&step.rework, &step.retries]
            .into_iter()
            .for_each(|setting| self.setting(setting));
        [&step.reuse, &step.optional, &step.swarm]
            .into_iter()
            .for_each(|setting| self.setting(setting));
        [&step.edit, &step.protect]
            .into_iter()
            .for_each(|list| self.settings(list));
        self.setting(&step.max_turns);
        self.setting(&step.output);
        self.setting(&step.dir);
        self.setting(&step.timeout);
        self.setting(&step.on_failure);
        self.settings(&step.tools);
        self.settings(&step.choices);
        step.env
            .entries()
            .filter_map(|(_, value)| value.template())
            .for_each(|text| self.inline(text, Form::Text));
    }

    fn role(&mut self, role: &RoleKeys) {
        self.text(&role.description);
        self.prompt(&role.prompt, &role.template);
        [&role.provider, &role.model]
            .into_iter()
            .for_each(|setting| self.setting(setting));
        self.settings(&role.tools);
        self.setting(&role.max_turns);
        self.setting(&role.timeout);
    }

    fn criterion(&mut self, criterion: &CriterionKeys) {
        [&criterion.judge, &criterion.description]
            .into_iter()
            .for_each(|text| self.text(text));
        criterion.run.get().inspect(|command| self.command(command));
        criterion
            .expr
            .get()
            .inspect(|expression| self.inline(&expression.0, Form::Expression));
        self.setting(&criterion.file);
        self.setting(&criterion.contains);
    }

    fn prompt(&mut self, prompt: &Key<String>, template: &Key<String>) {
        self.text(prompt);
        if let Some(name) = template.located() {
            self.file(
                &name.span.source.name,
                name,
                Some(&name.span.source),
                &name.span,
            );
        }
    }

    fn text(&mut self, key: &Key<String>) {
        key.located().inspect(|text| self.inline(text, Form::Text));
    }

    fn setting<T>(&mut self, key: &Key<Setting<T>>) {
        key.get()
            .and_then(Setting::template)
            .inspect(|text| self.inline(text, Form::Text));
    }

    fn settings<T>(&mut self, key: &Key<List<Setting<T>>>) {
        key.items()
            .iter()
            .filter_map(|setting| setting.template())
            .for_each(|text| self.inline(text, Form::Text));
    }

    fn structure(&mut self, value: &Value) {
        match &value.node {
            Node::Scalar(scalar) => {
                _ = scalar.as_str().inspect(|&text| {
                    self.inline(
                        &Located {
                            value: text.into(),
                            span: value.span.clone(),
                        },
                        Form::Text,
                    )
                })
            }
            Node::List(items) => items.iter().for_each(|item| self.structure(item)),
            Node::Table(table) => table
                .values()
                .for_each(|entry| self.structure(&entry.value)),
        }
    }

    fn command(&mut self, command: &Command) {
        match command {
            Command::Shell(script) => self.inline(script, Form::Command),
            Command::Program(words) => {
                for (position, word) in words.iter().enumerate() {
                    self.site.is_program = position == 0;
                    self.inline(word, Form::Argument);
                }
                self.site.is_program = false;
            }
        }
    }

    fn inline(&mut self, text: &Located<String>, form: Form) {
        if form != Form::Expression && !is_template(text) {
            return;
        }
        let source = &text.span.source;
        let root = Visited {
            scan: Rc::new(scan(text, form)),
            text: Text::Inline(text.clone()),
            locals: Vec::new(),
        };
        let mut visited = Vec::new();
        self.visit(
            root,
            &source.name,
            Some(source),
            &mut Vec::new(),
            &mut visited,
        );
        self.check(&visited);
    }

    fn file(&mut self, from: &str, name: &str, playbook: Option<&Source>, span: &Span) {
        let mut visited = Vec::new();
        if let Err(problem) = self.enter(
            from,
            name,
            Vec::new(),
            playbook,
            &mut Vec::new(),
            &mut visited,
        ) {
            self.checker.diagnostics.error(span, problem);
        }
        self.check(&visited);
    }

    /// `playbook` declared the first template, and so decides where all are looked up.
    fn enter(
        &mut self,
        from: &str,
        name: &str,
        locals: Vec<String>,
        playbook: Option<&Source>,
        including: &mut Vec<PathBuf>,
        visited: &mut Vec<Visited>,
    ) -> Result<(), Problem> {
        if including.len() > MAX_INCLUDE_DEPTH {
            return Err(Problem::new(format!(
                "templates nest deeper than the limit of {MAX_INCLUDE_DEPTH}"
            ))
            .help("merge some"));
        }
        let source = self
            .checker
            .library
            .template(name, playbook, including)
            .map_err(Problem::from_error)?;
        let key = format!(
            "{}\0{}",
            source.name,
            playbook.map_or("", |playbook| &playbook.name)
        );
        self.checker.templates.link(from, name, &key, &source);
        let scan = self
            .checker
            .scans
            .entry(key.clone())
            .or_insert_with(|| Rc::new(scan(&source.text, Form::Text)))
            .clone();
        if visited
            .iter()
            .all(|earlier| !Rc::ptr_eq(&earlier.scan, &scan))
        {
            including.push(source.path.clone());
            self.visit(
                Visited {
                    scan,
                    text: Text::File(source),
                    locals,
                },
                &key,
                playbook,
                including,
                visited,
            );
            including.pop();
        }
        Ok(())
    }

    fn visit(
        &mut self,
        template: Visited,
        key: &str,
        playbook: Option<&Source>,
        including: &mut Vec<PathBuf>,
        visited: &mut Vec<Visited>,
    ) {
        let (scan, position) = (template.scan.clone(), visited.len());
        visited.push(template);
        for include in &scan.includes {
            let locals = [&visited[position].locals[..], &include.locals].concat();
            if let Err(problem) =
                self.enter(key, &include.name, locals, playbook, including, visited)
                && !(include.optional && problem.message.starts_with("unknown"))
            {
                self.checker
                    .diagnostics
                    .error(&visited[position].text.span(include.range.clone()), problem);
            }
        }
    }

    fn check(&mut self, visited: &[Visited]) {
        self.findings.is_computed = true;
        for Visited { scan, text, locals } in visited {
            let mut mistakes = scan.problems.clone();
            for used in &scan.uses {
                let root = &used.path[0].0;
                if !locals.contains(root)
                    && let Err((range, problem)) =
                        self.site.check(used, self.draft, &mut self.findings)
                    && (used.spliced.is_some()
                        || !visited
                            .iter()
                            .any(|template| template.scan.assigned.contains(root)))
                {
                    mistakes.push((range, problem));
                }
            }
            for (range, problem) in mistakes.into_iter().take(MAX_MISTAKES) {
                self.checker.diagnostics.error(&text.span(range), problem);
            }
        }
    }
}
