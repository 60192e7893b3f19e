use super::excerpt::Excerpt;
use crate::model::{Problem, Source, Span};
use crate::text::printable;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan};
use serde_json::json;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;

/// Nobody would read more diagnostics, and each costs a pass over its file.
const MAX_SHOWN: usize = 100;

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub problem: Problem,
    pub span: Span,
    pub severity: Severity,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    /// The playbook runs, but probably not as its author means it to. A run repeats its warnings.
    Warning,
    Note,
}

#[derive(Debug, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    seen: HashSet<(PathBuf, Range<usize>, String)>,
    errors: usize,
}

/// Writes the problem on one line, with its place.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.span.place(), self.problem)
    }
}

impl Diagnostics {
    pub fn error(&mut self, span: &Span, problem: Problem) {
        self.push(Diagnostic {
            problem,
            span: span.clone(),
            severity: Severity::Error,
        });
    }

    pub fn note(&mut self, span: &Span, problem: Problem) {
        self.push(Diagnostic {
            problem,
            span: span.clone(),
            severity: Severity::Note,
        });
    }

    pub fn warn(&mut self, span: &Span, problem: Problem) {
        self.push(Diagnostic {
            problem,
            span: span.clone(),
            severity: Severity::Warning,
        });
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let is_warning = |found: &&Diagnostic| found.severity == Severity::Warning;
        self.sorted()
            .into_iter()
            .filter(is_warning)
            .cloned()
            .collect()
    }

    /// Reports `name` as unknown. `known` is only used for a suggestion.
    pub fn unknown<'a>(
        &mut self,
        span: &Span,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) {
        let known = known.into_iter().take(if self.errors < MAX_SHOWN {
            usize::MAX
        } else {
            0
        });
        self.error(span, Problem::unknown(kind, name, known));
    }

    fn push(&mut self, diagnostic: Diagnostic) {
        let Diagnostic {
            span,
            problem,
            severity,
        } = &diagnostic;
        let is_error = *severity == Severity::Error;
        // A template or an inner playbook may be checked once for each step that uses it.
        if self.seen.insert((
            span.source.path.clone(),
            span.range.clone(),
            problem.message.clone(),
        )) {
            self.errors += usize::from(is_error);
            if self.list.len() < MAX_SHOWN || (is_error && self.errors <= MAX_SHOWN) {
                self.list.push(diagnostic);
            }
        }
    }

    pub fn errors(&self) -> usize {
        self.errors
    }

    pub fn into_result<T>(self, value: Option<T>) -> anyhow::Result<T> {
        value
            .filter(|_| self.errors == 0)
            .ok_or_else(|| Rendered(self.render()).into())
    }

    fn sorted(&self) -> Vec<&Diagnostic> {
        let mut list: Vec<_> = self.list.iter().collect();
        list.sort_by_key(|diagnostic| (&diagnostic.span.source.name, diagnostic.span.range.start));
        list
    }

    pub fn render(&self) -> String {
        let handler = handler();
        let mut rendered = String::new();
        let mut masked: Option<(&PathBuf, String)> = None;
        for diagnostic in self.sorted() {
            let source = &diagnostic.span.source;
            masked.take_if(|(path, _)| **path != source.path);
            let (_, text) = masked.get_or_insert_with(|| (&source.path, without_secrets(source)));
            let shown = Shown {
                message: printable(&diagnostic.problem.message),
                help: diagnostic.problem.help.as_deref().map(printable),
                severity: diagnostic.severity,
                excerpt: Excerpt::new(&diagnostic.span, text),
            };
            // Writing to a string cannot fail.
            _ = handler.render_report(&mut rendered, &shown);
            rendered.push('\n');
        }
        if self.errors > MAX_SHOWN {
            rendered += &format!("… and {} more errors\n", self.errors - MAX_SHOWN);
        }
        rendered
    }

    pub fn to_json(&self) -> Vec<serde_json::Value> {
        let describe = |Diagnostic {
                            problem,
                            span,
                            severity,
                        }: &Diagnostic| {
            let (line, column) = span.position();
            json!({
                "severity": severity,
                "message": problem.message,
                "file": span.source.name,
                "line": line,
                "column": column,
                "help": problem.help,
            })
        };
        self.sorted().into_iter().map(describe).collect()
    }
}

/// The handler never wraps lines, so that a message can be searched for and a path copied.
fn handler() -> GraphicalReportHandler {
    let mut theme = GraphicalTheme::unicode_nocolor();
    if console::colors_enabled_stderr() {
        theme.styles = miette::ThemeStyles::ansi();
    }
    // Words replace miette's symbols, which say nothing in a log.
    theme.characters.error = "error:".into();
    theme.characters.warning = "warning:".into();
    theme.characters.advice = "note:".into();
    GraphicalReportHandler::new_themed(theme).with_wrap_lines(false)
}

/// A diagnostic as miette takes it, with every text safe to print.
#[derive(Debug)]
struct Shown {
    message: String,
    help: Option<String>,
    severity: Severity,
    excerpt: Excerpt,
}

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Shown {}

impl miette::Diagnostic for Shown {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Error => miette::Severity::Error,
            Severity::Warning => miette::Severity::Warning,
            Severity::Note => miette::Severity::Advice,
        })
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(&self.excerpt)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let label = LabeledSpan::underline(self.excerpt.marked.clone());
        Some(Box::new(std::iter::once(label)))
    }
}

/// Diagnostics that are ready to print, as an error.
#[derive(Debug)]
pub struct Rendered(pub String);

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Rendered {}

/// The file's text, with stars over the values of its `env` tables and the logins in its URLs.
/// Every byte keeps its offset.
fn without_secrets(source: &Source) -> String {
    use toml::de::{DeTable, DeValue};
    fn mask(table: &DeTable, in_env: bool, text: &mut [u8]) {
        for (key, value) in table {
            match value.get_ref() {
                DeValue::Table(inner) => mask(inner, key.get_ref() == "env", text),
                DeValue::String(secret) if in_env && !secret.contains("{{") => {
                    let secret = text.get_mut(value.span()).unwrap_or_default().iter_mut();
                    secret
                        .filter(|byte| !b"\"'\n".contains(byte))
                        .for_each(|byte| *byte = b'*');
                }
                _ => {}
            }
        }
    }
    let mut text = source.text.clone().into_bytes();
    if source
        .path
        .extension()
        .is_some_and(|extension| extension == "toml")
    {
        mask(
            DeTable::parse_recoverable(&source.text).0.get_ref(),
            false,
            &mut text,
        );
    }
    for (at, _) in source.text.match_indices("://") {
        let start = at + "://".len();
        let mut pieces = source.text[start..].split(['/', '\n', '"', '\'']);
        let login = pieces.next().and_then(|authority| authority.rfind('@'));
        text[start..start + login.unwrap_or_default()].fill(b'*');
    }
    String::from_utf8_lossy(&text).into_owned()
}
