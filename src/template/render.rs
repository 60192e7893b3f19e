use super::scan::{Form, lone_expression, scan};
use super::shell::{Quoting, Reader};
use super::weigh::{self, Weight};
use crate::model::{Located, TemplateFiles};
use anyhow::{Result, anyhow, ensure};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Object, Value, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};
use serde_json::Value as Json;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

/// The work that one template may do. A unit pays for one operation or 64 bytes.
const FUEL: u64 = 4_000_000;
/// The most that `execve` takes in one argument or variable on Linux, less room for its name.
const MAX_WORD: usize = 128 * 1024 - 64;
/// Stands for the `#` of `${#name}`, which would open a comment.
const LENGTH_SIGN: &str = "${\u{1}";

/// The template files that a playbook uses, and the means to render any of its texts.
#[derive(Default)]
pub struct Templates {
    files: Rc<TemplateFiles>,
    prose: OnceCell<Environment<'static>>,
    shell: OnceCell<Environment<'static>>,
}

/// A script for `sh`, and the variables that hold its values.
#[derive(Debug, Default)]
pub struct Script {
    pub code: String,
    pub env: Vec<(String, String)>,
}

/// What the `safe` filter gives in a command. No other filter can make one.
#[derive(Debug)]
struct Code(String);

impl Object for Code {
    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn is_template(text: &str) -> bool {
    text.match_indices('{')
        .any(|(at, _)| text[at + 1..].starts_with(['{', '%', '#']))
}

pub(super) fn syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .keep_trailing_newline(true)
        .build()
        .expect("only delimiters can be invalid")
}

/// In a command a line's end is code, so blocks leave it alone.
pub(super) fn shell_syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .expect("only delimiters can be invalid")
}

pub(super) fn shell_source(command: &str) -> String {
    command.replace("${#", LENGTH_SIGN)
}

/// The text as it is compiled.
fn weighed(text: &str, form: Form) -> String {
    scan(text, form).scales.write_into(text)
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(true);
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(100);
    weigh::install(&mut environment);
    environment.add_test("overlapping", |ours: &Value, theirs: &Value| {
        let scope = |paths| {
            words(paths).map(|paths| crate::model::Scope {
                edit: Some(paths),
                ..Default::default()
            })
        };
        Ok::<_, Error>(scope(ours)?.may_overlap(&scope(theirs)?))
    });
    environment
}

fn plain(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            serde_json::to_string(value).map_err(invalid)?
        }
        _ => value.to_string(),
    })
}

fn words(value: &Value) -> Result<Vec<String>, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| plain(&item)).collect()
        }
        _ => Ok(vec![plain(value)?]),
    }
}

pub(super) fn invalid(cause: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

impl Templates {
    pub fn new(files: Rc<TemplateFiles>) -> Self {
        Self {
            files,
            ..Self::default()
        }
    }

    pub fn files(&self) -> &Rc<TemplateFiles> {
        &self.files
    }

    fn prose(&self) -> &Environment<'static> {
        self.prose.get_or_init(|| {
            let mut environment = environment();
            environment.set_syntax(syntax());
            environment.set_formatter(|output, _, value| {
                Weight::of(value)?;
                let text = plain(value)?;
                Ok(output.write_str(&text)?)
            });
            let texts: HashMap<_, _> = self
                .files
                .files
                .iter()
                .map(|(key, source)| (key.clone(), source.text.clone()))
                .collect();
            environment
                .set_loader(move |key| Ok(texts.get(key).map(|text| weighed(text, Form::Text))));
            let links = self.files.links.clone();
            environment.set_path_join_callback(move |name, from| {
                // No file has the empty key, so a name with no link is not found.
                links
                    .get(from)
                    .and_then(|names| names.get(name))
                    .cloned()
                    .unwrap_or_default()
                    .into()
            });
            environment
        })
    }

    /// Marks each value off with NULs, for `script` to quote.
    fn shell(&self) -> &Environment<'static> {
        self.shell.get_or_init(|| {
            let mut environment = environment();
            environment.set_syntax(shell_syntax());
            environment.add_filter("safe", |value: &Value| match value.kind() {
                ValueKind::Undefined => Err(Error::from(ErrorKind::UndefinedError)),
                _ => Ok(Value::from_object(Code(words(value)?.join(" ")))),
            });
            environment.set_formatter(|output, _, value| {
                Weight::of(value)?;
                let code = value.downcast_object_ref::<Code>();
                let words = code.map_or_else(|| words(value), |code| Ok(vec![code.0.clone()]))?;
                if words.iter().any(|word| word.contains('\0')) {
                    return Err(invalid("a command cannot be given a NUL character"));
                }
                match code {
                    Some(code) => Ok(output.write_str(&code.0)?),
                    None => Ok(write!(output, "\0{}\0", Json::from(words))?),
                }
            });
            environment
        })
    }

    pub fn text(&self, text: &Located<String>, context: &Value) -> Result<String> {
        if !is_template(text) {
            return Ok(text.value.clone());
        }
        let rendered = self.prose().render_named_str(
            &text.span.source.name,
            &weighed(text, Form::Text),
            context.clone(),
        );
        rendered.map_err(|error| self.explain(&error, Some((text, Form::Text))))
    }

    /// Renders the template file that `name` leads to from the file `from`.
    pub fn file(&self, from: &str, name: &str, context: &Value) -> Result<String> {
        let key = self
            .files
            .links
            .get(from)
            .and_then(|names| names.get(name))
            .map_or("", String::as_str);
        let rendered = self
            .prose()
            .get_template(key)
            .and_then(|template| template.render(context.clone()));
        rendered.map_err(|error| self.explain(&error, None))
    }

    /// Like `text`, but a lone `{{ … }}` keeps its value's type.
    pub fn value(&self, text: &Located<String>, context: &Value) -> Result<Json> {
        match lone_expression(text) {
            Some(expression) => Ok(serde_json::to_value(
                self.evaluate(expression, text, context)?,
            )?),
            None => Ok(self.text(text, context)?.into()),
        }
    }

    pub fn expression(&self, expression: &Located<String>, context: &Value) -> Result<Value> {
        self.evaluate(expression, expression, context)
    }

    fn evaluate(
        &self,
        expression: &str,
        within: &Located<String>,
        context: &Value,
    ) -> Result<Value> {
        let place = || within.span.place();
        let value = self
            .prose()
            .compile_expression_owned(weighed(expression, Form::Expression))
            .and_then(|compiled| compiled.eval(context.clone()))
            .and_then(|value| Weight::of(&value).map(|_| value));
        let value = value.map_err(|error| {
            anyhow!("{}: {}, in `{}`", place(), cause(&error), expression.trim())
        })?;
        ensure!(
            !value.is_undefined(),
            "{}: `{}` is undefined; give it a value with `| default(…)`",
            place(),
            expression.trim()
        );
        Ok(value)
    }

    /// The arguments that one item of a command's list stands for.
    pub fn arguments(&self, text: &Located<String>, context: &Value) -> Result<Vec<String>> {
        let arguments = match lone_expression(text) {
            Some(expression) => words(&self.evaluate(expression, text, context)?)?,
            None => {
                let source = Located {
                    value: shell_source(text),
                    span: text.span.clone(),
                };
                let rendered = self.text(&source, context)?;
                vec![if source.value == text.value {
                    rendered
                } else {
                    rendered.replace(LENGTH_SIGN, "${#")
                }]
            }
        };
        arguments
            .iter()
            .try_for_each(|argument| fits_a_word(argument, text))?;
        Ok(arguments)
    }

    pub fn script(&self, command: &Located<String>, context: &Value) -> Result<Script> {
        let source = shell_source(command);
        if !is_template(&source) {
            return Ok(Script {
                code: command.value.clone(),
                env: Vec::new(),
            });
        }
        let rendered = self.shell().render_named_str(
            &command.span.source.name,
            &weighed(&source, Form::Command),
            context.clone(),
        );
        let rendered =
            rendered.map_err(|error| self.explain(&error, Some((command, Form::Command))))?;
        let (mut script, mut reader) = (Script::default(), Reader::default());
        for (position, piece) in rendered.split('\0').enumerate() {
            if position % 2 == 0 {
                let code = piece.replace(LENGTH_SIGN, "${#");
                reader.read(&code);
                script.code += &code;
                continue;
            }
            let quoting = reader
                .value()
                .map_err(|problem| anyhow!("{}: {problem}", command.span.place()))?;
            let words: Vec<String> = serde_json::from_str(piece)?;
            let words = if quoting == Quoting::OneWord {
                vec![words.join(" ")]
            } else {
                words
            };
            for (position, word) in words
                .into_iter()
                .enumerate()
                .filter(|_| quoting != Quoting::Comment)
            {
                fits_a_word(&word, command)?;
                let name = format!("FLOW_VALUE_{}", script.env.len() + 1);
                let space = if position > 0 { " " } else { "" };
                script.code += &match quoting {
                    Quoting::Single => format!("{space}'\"${name}\"'"),
                    Quoting::Double => format!("{space}${{{name}}}"),
                    Quoting::Bare | Quoting::OneWord | Quoting::Comment => {
                        format!("{space}\"${name}\"")
                    }
                };
                script.env.push((name, word));
            }
        }
        Ok(script)
    }

    fn explain(
        &self,
        mut error: &Error,
        inline: Option<(&Located<String>, Form)>,
    ) -> anyhow::Error {
        while let Some(inner) =
            std::error::Error::source(error).and_then(|source| source.downcast_ref())
        {
            error = inner;
        }
        let range = error.range().unwrap_or(0..0);
        let as_written = |text: &str, form| {
            let scales = scan(text, form).scales;
            scales.original(range.start)..scales.original(range.end)
        };
        let span = match error.name().and_then(|key| self.files.files.get(key)) {
            Some(source) => Some(source.span(as_written(&source.text, Form::Text))),
            None => inline.map(|(text, form)| text.part(as_written(text, form))),
        };
        let Some(span) = span else {
            return anyhow!(cause(error));
        };
        let written = crate::text::excerpt(&span.source.text[span.range.clone()], 60);
        // The filters that weigh are not in the author's text.
        let at = if written.is_empty() {
            String::new()
        } else {
            format!(", at `{written}`")
        };
        anyhow!("{}: {}{at}", span.place(), cause(error))
    }
}

const OUT_OF_FUEL: &str = "the template does more work than the limit allows; loop over less, or name a file in place of its text";

fn cause(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => OUT_OF_FUEL.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn fits_a_word(word: &str, command: &Located<String>) -> Result<()> {
    let place = || command.span.place();
    ensure!(
        !word.contains('\0'),
        "{}: a command cannot be given a NUL character",
        place()
    );
    ensure!(
        word.len() <= MAX_WORD,
        "{}: a value of {} is more than the system passes to a command; pass `steps.ID.file` or `run.task_file`",
        place(),
        bytesize::ByteSize(word.len() as u64),
    );
    Ok(())
}
