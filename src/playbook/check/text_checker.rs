use super::graph::Outline;
use super::includes::{Includes, TemplateCache, Visited};
use super::name_scope::{Findings, NameScope};
use crate::document::{Diagnostics, Key, Node, Value};
use crate::model::{Located, Source, Span};
use crate::playbook::Library;
use crate::playbook::keys::{HoldsTemplates, KeyTemplate, rendered};
use crate::template::{Form, is_template};

/// The most mistakes reported for one template. Locating each costs a pass over its text.
const MAX_MISTAKES: usize = 100;

/// Checks the templates in keys of each type, and gathers what they read.
pub struct TextChecker<'a, 'b> {
    library: &'a Library,
    cache: &'a mut TemplateCache,
    diagnostics: &'a mut Diagnostics,
    pub outline: &'a mut Outline<'b>,
    /// The names that the next template may use.
    pub scope: NameScope,
    pub findings: Findings,
}

impl<'a, 'b> TextChecker<'a, 'b> {
    pub fn new(
        library: &'a Library,
        cache: &'a mut TemplateCache,
        diagnostics: &'a mut Diagnostics,
        outline: &'a mut Outline<'b>,
    ) -> Self {
        Self {
            library,
            cache,
            diagnostics,
            outline,
            scope: NameScope::default(),
            findings: Findings::default(),
        }
    }

    pub fn key<T: HoldsTemplates>(&mut self, key: &Key<T>) {
        self.all(rendered(key));
    }

    pub fn all(&mut self, templates: Vec<KeyTemplate>) {
        for template in templates {
            match template {
                KeyTemplate::Inline(text, form) => self.inline(text, form),
                KeyTemplate::Program(word) => {
                    self.scope.is_program = true;
                    self.inline(word, Form::Argument);
                    self.scope.is_program = false;
                }
                KeyTemplate::File(name) => {
                    let playbook = &name.span.source;
                    self.file(&playbook.name, name, Some(playbook), &name.span);
                }
            }
        }
    }

    /// Checks each string inside a value.
    pub fn structure(&mut self, value: &Value, form: Form) {
        match &value.node {
            Node::Scalar(serde_json::Value::String(text)) => {
                let text = Located {
                    value: text.clone(),
                    span: value.span.clone(),
                };
                self.inline(&text, form);
            }
            Node::Scalar(_) => {}
            Node::List(items) => {
                for item in items {
                    self.structure(item, form);
                }
            }
            Node::Table(table) => {
                for entry in table.values() {
                    self.structure(&entry.value, form);
                }
            }
        }
    }

    fn inline(&mut self, text: &Located<String>, form: Form) {
        if form != Form::Expression && !is_template(text) {
            return;
        }
        let playbook = Some(&*text.span.source);
        let includes = Includes::new(self.library, self.cache, self.diagnostics, playbook);
        let visited = includes.of_inline(text, form);
        self.check_names(&visited);
    }

    pub fn file(&mut self, from: &str, name: &str, playbook: Option<&Source>, span: &Span) {
        let includes = Includes::new(self.library, self.cache, self.diagnostics, playbook);
        let visited = includes.of_file(from, name, span);
        self.check_names(&visited);
    }

    fn check_names(&mut self, visited: &[Visited]) {
        self.findings.is_computed = true;
        let is_assigned = |name| visited.iter().any(|it| it.scan.assigned.contains(name));
        for Visited { scan, text, locals } in visited {
            let mut mistakes = scan.problems.clone();
            for used in &scan.uses {
                let root = &used.path[0].0;
                if locals.contains(root) {
                    continue;
                }
                let Err(mistake) = self.scope.check(used, self.outline, &mut self.findings) else {
                    continue;
                };
                // Another of the templates may set the name. Even so, it must not become a command.
                if used.spliced.is_some() || !is_assigned(root) {
                    mistakes.push(mistake);
                }
            }
            for (range, problem) in mistakes.into_iter().take(MAX_MISTAKES) {
                self.diagnostics.error(&text.span(range), problem);
            }
        }
    }
}
