//! The values that steps and roles are given, most of which may be templates.

use crate::document::{Diagnostics, Key, List, Node, Read, Value};
use crate::model::{Command, Keyword, Located, OnFailure, Problem, Prose, Scalar, Setting};
use crate::template::is_template;
use serde_json::{Value as Json, json};

/// A bare expression, for which `true` or `false` may stand unquoted.
#[derive(Clone, Debug)]
pub struct Expression(pub Located<String>);

/// A file name that flow does not need for itself in a run's folder.
#[derive(Clone, Debug)]
pub struct OutputName(pub String);

/// A folder relative to a repo's root. The empty string is the root itself.
#[derive(Clone, Debug)]
pub struct Subfolder(pub String);

fn text(value: &Value, diagnostics: &mut Diagnostics) -> Option<Located<String>> {
    Some(Located {
        value: String::read(value, diagnostics)?,
        span: value.span.clone(),
    })
}

impl<T: Scalar> Read for Setting<T> {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        if value.as_str().is_some_and(is_template) {
            return text(value, diagnostics).map(Self::Computed);
        }
        T::read(value, diagnostics).map(Self::Fixed)
    }

    fn schema() -> Json {
        json!({ "anyOf": [T::schema(), { "type": "string", "pattern": "\\{[{%]" }] })
    }
}

impl Read for Command {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        let words: Vec<_> = value
            .items()
            .iter()
            .map(|word| text(word, diagnostics))
            .collect();
        let mut words: Vec<_> = words.into_iter().collect::<Option<_>>()?;
        if words
            .first()
            .is_none_or(|program| program.trim().is_empty())
        {
            diagnostics.error(
                &value.span,
                Problem::new("the command is empty").help("write one, such as \"cargo test\""),
            );
            return None;
        }
        if let Some(word) = words.iter().find(|word| word.contains('\0')) {
            diagnostics.error(
                &word.span,
                Problem::new("a command cannot hold a NUL character").help("remove it"),
            );
            return None;
        }
        Some(if value.as_str().is_some() {
            Self::Shell(words.pop()?)
        } else {
            Self::Program(words)
        })
    }

    fn schema() -> Json {
        List::<String>::schema()
    }
}

impl Read for Expression {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        match value.node {
            Node::Scalar(Json::Bool(flag)) => Some(Self(Located {
                value: flag.to_string(),
                span: value.span.clone(),
            })),
            _ => text(value, diagnostics).map(Self),
        }
    }

    fn schema() -> Json {
        json!({ "type": ["string", "boolean"] })
    }
}

impl Read for Value {
    fn read(value: &Value, _: &mut Diagnostics) -> Option<Self> {
        Some(value.clone())
    }

    fn schema() -> Json {
        json!({})
    }
}

impl Keyword for OnFailure {
    const WHAT: &str = "`on_failure` value";
    const WORDS: &[(&str, Self)] = &[
        ("ask", Self::Ask),
        ("continue", Self::Continue),
        ("abort", Self::Abort),
    ];
}

impl Scalar for Subfolder {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let written = String::from_json(value)?;
        let parts: Vec<&str> = written
            .split('/')
            .filter(|part| !["", "."].contains(part))
            .collect();
        if written.starts_with('/') || written.starts_with("~/") || parts.contains(&"..") {
            let problem = Problem::new(format!("`{written}` is outside the repo"));
            return Err(problem.help(
                "write the folder from the repo's root, with no `..`; `repo` names another repo",
            ));
        }
        if written.contains(char::is_control) {
            let problem = Problem::new(
                "a folder's name cannot hold a line break or another control character",
            );
            return Err(
                problem.help("write one such as \"services/api\"; in a template, add `| trim`")
            );
        }
        Ok(Self(parts.join("/")))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl Scalar for OutputName {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let name = String::from_json(value)?;
        if name.is_empty()
            || name.len() > 150
            || name.starts_with('.')
            || name.contains(|c: char| c == '/' || c.is_control())
        {
            return Err(
                Problem::new(format!("`{name}` cannot name a file in the run's folder"))
                    .help("give a plain name of up to 150 bytes, such as \"plan.md\""),
            );
        }
        if crate::model::is_reserved(&name) {
            return Err(
                Problem::new(format!("flow keeps its own `{name}` in the run's folder"))
                    .help("pick another name"),
            );
        }
        Ok(Self(name))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

/// The `prompt` or the `template` of a role or a step.
pub fn prose(prompt: &Key<String>, template: &Key<String>) -> Prose {
    match template.located() {
        Some(name) => Prose::File(name.clone()),
        None => prompt
            .located()
            .cloned()
            .map(Prose::Template)
            .unwrap_or_default(),
    }
}
