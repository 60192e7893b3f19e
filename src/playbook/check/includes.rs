//! Follows a template into the files that it includes, extends or imports.

use crate::document::Diagnostics;
use crate::model::{Located, Problem, Source, Span, TemplateFiles};
use crate::playbook::Library;
use crate::template::{Form, Scan, scan};
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

const MAX_INCLUDE_DEPTH: usize = 16;

/// The template files that have been read so far. Each is scanned once.
#[derive(Default)]
pub struct TemplateCache {
    pub files: TemplateFiles,
    /// The scan of each file, by the file's key.
    scans: HashMap<String, Rc<Scan>>,
}

/// A template that the walk has started from or reached.
pub struct Visited {
    pub scan: Rc<Scan>,
    pub text: Text,
    pub locals: Vec<String>,
}

pub enum Text {
    Inline(Located<String>),
    File(Rc<Source>),
}

impl Text {
    pub fn span(&self, range: Range<usize>) -> Span {
        match self {
            Self::Inline(text) if range.is_empty() => text.span.clone(),
            Self::Inline(text) => text.part(range),
            Self::File(source) => source.span(range),
        }
    }
}

/// A walk from one template through all the files that it includes, extends or imports.
pub struct Includes<'a> {
    library: &'a Library,
    cache: &'a mut TemplateCache,
    diagnostics: &'a mut Diagnostics,
    /// The playbook that declared the first template, which decides where all files are looked up.
    playbook: Option<&'a Source>,
    /// The files that the walk is inside.
    including: Vec<PathBuf>,
    visited: Vec<Visited>,
}

impl<'a> Includes<'a> {
    pub fn new(
        library: &'a Library,
        cache: &'a mut TemplateCache,
        diagnostics: &'a mut Diagnostics,
        playbook: Option<&'a Source>,
    ) -> Self {
        Self {
            library,
            cache,
            diagnostics,
            playbook,
            including: Vec::new(),
            visited: Vec::new(),
        }
    }

    /// Walks from a text in the playbook.
    pub fn of_inline(mut self, text: &Located<String>, form: Form) -> Vec<Visited> {
        let root = Visited {
            scan: Rc::new(scan(text, form)),
            text: Text::Inline(text.clone()),
            locals: Vec::new(),
        };
        self.visit(root, &text.span.source.name);
        self.visited
    }

    /// Walks from the file that `from` calls `name` at `span`.
    pub fn of_file(mut self, from: &str, name: &str, span: &Span) -> Vec<Visited> {
        match self.library.template(name, self.playbook, &[]) {
            Ok(source) => self.enter(from, name, source, Vec::new()),
            Err(error) => self.diagnostics.error(span, Problem::from_error(error)),
        }
        self.visited
    }

    /// Gives `None` for a missing file that the template may do without.
    fn find(&self, name: &str, is_optional: bool) -> Result<Option<Rc<Source>>, Problem> {
        if self.including.len() > MAX_INCLUDE_DEPTH {
            let message = format!("templates nest deeper than the limit of {MAX_INCLUDE_DEPTH}");
            return Err(Problem::new(message).help("merge some"));
        }
        let (library, including) = (self.library, &self.including);
        let found = match is_optional {
            true => library.optional_template(name, self.playbook, including),
            false => library.template(name, self.playbook, including).map(Some),
        };
        found.map_err(Problem::from_error)
    }

    fn enter(&mut self, from: &str, name: &str, source: Rc<Source>, locals: Vec<String>) {
        // One file may include different files for different playbooks.
        let playbook = self.playbook.map_or("", |playbook| &playbook.name);
        let key = format!("{}\0{playbook}", source.name);
        self.cache.files.link(from, name, &key, &source);

        let cached = self.cache.scans.entry(key.clone());
        let scan = cached
            .or_insert_with(|| Rc::new(scan(&source.text, Form::Text)))
            .clone();
        if self
            .visited
            .iter()
            .any(|earlier| Rc::ptr_eq(&earlier.scan, &scan))
        {
            return;
        }
        self.including.push(source.path.clone());
        let text = Text::File(source);
        self.visit(Visited { scan, text, locals }, &key);
        self.including.pop();
    }

    fn visit(&mut self, template: Visited, key: &str) {
        let scan = template.scan.clone();
        let position = self.visited.len();
        self.visited.push(template);
        for include in &scan.includes {
            let locals = [&self.visited[position].locals[..], &include.locals].concat();
            match self.find(&include.name, include.optional) {
                Ok(Some(source)) => self.enter(key, &include.name, source, locals),
                Ok(None) => {}
                Err(problem) => {
                    let span = self.visited[position].text.span(include.range.clone());
                    self.diagnostics.error(&span, problem);
                }
            }
        }
    }
}
