use super::environment::{for_commands, for_prose, weighed};
use super::output::{cause, words};
use super::scan::scan;
use super::shell_script::{ShellScript, check_word};
use super::syntax::{Form, LENGTH_SIGN, is_template, lone_expression, shell_source};
use super::weight::Weight;
use crate::model::{Located, TemplateFiles};
use anyhow::{Result, anyhow, ensure};
use minijinja::value::Value;
use minijinja::{Environment, Error};
use serde_json::Value as Json;
use std::cell::OnceCell;
use std::rc::Rc;

/// The template files that a playbook uses, and the means to render any of its texts.
#[derive(Default)]
pub struct Templates {
    files: Rc<TemplateFiles>,
    prose: OnceCell<Environment<'static>>,
    shell: OnceCell<Environment<'static>>,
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
        self.prose.get_or_init(|| for_prose(&self.files))
    }

    pub fn text(&self, text: &Located<String>, context: &Value) -> Result<String> {
        if !is_template(text) {
            return Ok(text.value.clone());
        }
        let name = &text.span.source.name;
        let source = weighed(text, Form::Text);
        self.prose()
            .render_named_str(name, &source, context.clone())
            .map_err(|error| self.explain(&error, Some((text, Form::Text))))
    }

    /// Renders the template file that `name` leads to from the file `from`.
    pub fn file(&self, from: &str, name: &str, context: &Value) -> Result<String> {
        let link = self.files.links.get(from).and_then(|names| names.get(name));
        let key = link.map_or("", String::as_str);
        self.prose()
            .get_template(key)
            .and_then(|template| template.render(context.clone()))
            .map_err(|error| self.explain(&error, None))
    }

    /// Renders a text, except that a lone `{{ … }}` keeps its value's type.
    pub fn value(&self, text: &Located<String>, context: &Value) -> Result<Json> {
        let Some(expression) = lone_expression(text) else {
            return Ok(self.text(text, context)?.into());
        };
        let value = self.evaluate(expression, text, context)?;
        Ok(serde_json::to_value(value)?)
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
        let written = expression.trim();
        let evaluate = || -> Result<Value, Error> {
            let source = weighed(expression, Form::Expression);
            let compiled = self.prose().compile_expression_owned(source)?;
            let value = compiled.eval(context.clone())?;
            Weight::of(&value)?;
            Ok(value)
        };
        let value = evaluate()
            .map_err(|error| anyhow!("{}: {}, in `{written}`", place(), cause(&error)))?;
        ensure!(
            !value.is_undefined(),
            "{}: `{written}` is undefined; give it a value with `| default(…)`",
            place()
        );
        Ok(value)
    }

    /// Returns the arguments that one item of a command's list stands for.
    pub fn arguments(&self, text: &Located<String>, context: &Value) -> Result<Vec<String>> {
        let arguments = match lone_expression(text) {
            Some(expression) => words(&self.evaluate(expression, text, context)?)?,
            None => vec![self.argument(text, context)?],
        };
        for argument in &arguments {
            check_word(argument, text)?;
        }
        Ok(arguments)
    }

    fn argument(&self, text: &Located<String>, context: &Value) -> Result<String> {
        let source = Located {
            value: shell_source(text),
            span: text.span.clone(),
        };
        let rendered = self.text(&source, context)?;
        if source.value == text.value {
            return Ok(rendered);
        }
        Ok(rendered.replace(LENGTH_SIGN, "${#"))
    }

    pub fn script(&self, command: &Located<String>, context: &Value) -> Result<ShellScript> {
        let source = shell_source(command);
        if !is_template(&source) {
            return Ok(ShellScript {
                code: command.value.clone(),
                env: Vec::new(),
            });
        }
        let name = &command.span.source.name;
        let source = weighed(&source, Form::Command);
        let rendered = self
            .shell
            .get_or_init(for_commands)
            .render_named_str(name, &source, context.clone())
            .map_err(|error| self.explain(&error, Some((command, Form::Command))))?;
        ShellScript::from_rendered(&rendered, command)
    }

    /// Words an error, with its place in the author's text.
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
            let size_checks = scan(text, form).size_checks;
            size_checks.original(range.start)..size_checks.original(range.end)
        };
        let span = match error.name().and_then(|key| self.files.files.get(key)) {
            Some(source) => Some(source.span(as_written(&source.text, Form::Text))),
            None => inline.map(|(text, form)| text.part(as_written(text, form))),
        };
        let Some(span) = span else {
            return anyhow!(cause(error));
        };
        let written = crate::text::excerpt(&span.source.text[span.range.clone()], 60);
        let place = span.place();
        let cause = cause(error);
        // An error inside a size check has no text of the author's to quote.
        if written.is_empty() {
            anyhow!("{place}: {cause}")
        } else {
            anyhow!("{place}: {cause}, at `{written}`")
        }
    }
}
