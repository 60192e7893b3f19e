//! The values that steps and roles are given, most of which may be templates.

use crate::document::{Diagnostics, Key, Keyword, List, Located, Node, Problem, Read, Scalar, Value, keyword};
use crate::engine::OnFailure;
use crate::provider::Tool;
use crate::template::{Templates, is_template};
use anyhow::{Result, anyhow};
use serde_json::{Value as Json, json};

/// A value, or a template that gives one when the step runs.
#[derive(Clone, Debug)]
pub enum Setting<T> {
    Fixed(T),
    Computed(Located<String>),
}

#[derive(Clone, Debug)]
pub enum Command {
    Shell(Located<String>),
    Program(Vec<Located<String>>),
}

/// A bare expression, for which `true` or `false` may stand unquoted.
#[derive(Clone, Debug)]
pub struct Expression(pub Located<String>);

/// A file name that flow does not need for itself in a run's folder.
#[derive(Clone, Debug)]
pub struct OutputName(pub String);

/// A folder inside a repo, from its root. Empty is the root itself.
#[derive(Clone, Debug)]
pub struct Subfolder(pub String);

/// Renders settings in one context.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub templates: &'a Templates,
    pub context: &'a minijinja::Value,
}

impl<T> Setting<T> {
    pub fn fixed(&self) -> Option<&T> {
        match self {
            Self::Fixed(value) => Some(value),
            Self::Computed(_) => None,
        }
    }

    pub fn template(&self) -> Option<&Located<String>> {
        match self {
            Self::Fixed(_) => None,
            Self::Computed(text) => Some(text),
        }
    }
}

impl Renderer<'_> {
    pub fn text(self, key: &Key<String>) -> Result<Option<String>> {
        key.located().map(|text| self.templates.text(text, self.context)).transpose()
    }

    pub fn one<T: Scalar + Clone>(self, key: &Key<Setting<T>>) -> Result<Option<T>> {
        key.get().map(|setting| self.setting(setting)).transpose()
    }

    pub fn setting<T: Scalar + Clone>(self, setting: &Setting<T>) -> Result<T> {
        match setting {
            Setting::Fixed(value) => Ok(value.clone()),
            Setting::Computed(text) => convert(&self.templates.value(text, self.context)?, text),
        }
    }

    /// A template that gives a list, or a list of lists, stands for all the items.
    pub fn list<T: Scalar + Clone>(self, key: &Key<List<Setting<T>>>) -> Result<Option<Vec<T>>> {
        let Some(list) = key.get() else { return Ok(None) };
        let mut values = Vec::new();
        for setting in &list.0 {
            match &setting.value {
                Setting::Fixed(value) => values.push(value.clone()),
                Setting::Computed(text) => {
                    for item in flattened(self.templates.value(text, self.context)?) {
                        values.push(convert(&item, text)?);
                    }
                }
            }
        }
        Ok(Some(values))
    }

    /// Renders each string inside a value.
    pub fn structure(self, value: &Value) -> Result<Json> {
        match &value.node {
            Node::Scalar(Json::String(text)) => {
                self.templates.value(&Located { value: text.clone(), span: value.span.clone() }, self.context)
            }
            Node::Scalar(scalar) => Ok(scalar.clone()),
            Node::List(items) => items.iter().map(|item| self.structure(item)).collect(),
            Node::Table(table) => {
                table.iter().map(|(key, entry)| Ok((key.clone(), self.structure(&entry.value)?))).collect()
            }
        }
    }
}

fn flattened(value: Json) -> Vec<Json> {
    match value {
        Json::Array(items) => items.into_iter().flat_map(flattened).collect(),
        item => vec![item],
    }
}

/// A template may give a number where text is wanted, or the text of one where a number is.
fn convert<T: Scalar>(value: &Json, template: &Located<String>) -> Result<T> {
    let respelled = || match value {
        Json::String(text) => serde_json::from_str(text).ok(),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string().into()),
        _ => None,
    };
    let converted =
        T::from_json(value).or_else(|problem| respelled().and_then(|value| T::from_json(&value).ok()).ok_or(problem));
    converted.map_err(|problem| anyhow!("{}: {problem}", template.span.place()))
}

fn text(value: &Value, diagnostics: &mut Diagnostics) -> Option<Located<String>> {
    Some(Located { value: String::read(value, diagnostics)?, span: value.span.clone() })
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
        let words: Vec<_> = value.items().iter().map(|word| text(word, diagnostics)).collect();
        let mut words: Vec<_> = words.into_iter().collect::<Option<_>>()?;
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            diagnostics
                .error(&value.span, Problem::new("the command is empty").help("write one, such as \"cargo test\""));
            return None;
        }
        if let Some(word) = words.iter().find(|word| word.contains('\0')) {
            diagnostics.error(&word.span, Problem::new("a command cannot hold a NUL character").help("remove it"));
            return None;
        }
        Some(if value.as_str().is_some() { Self::Shell(words.pop()?) } else { Self::Program(words) })
    }

    fn schema() -> Json {
        List::<String>::schema()
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Shell(script) => f.write_str(script.trim()),
            Self::Program(words) => f.write_str(&words.iter().map(|word| word.as_str()).collect::<Vec<_>>().join(" ")),
        }
    }
}

impl Read for Expression {
    fn read(value: &Value, diagnostics: &mut Diagnostics) -> Option<Self> {
        match value.node {
            Node::Scalar(Json::Bool(flag)) => Some(Self(Located { value: flag.to_string(), span: value.span.clone() })),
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

const TOOLS: [(&str, Tool); 4] =
    [("read", Tool::Read), ("edit", Tool::Edit), ("shell", Tool::Shell), ("web", Tool::Web)];

impl Scalar for Tool {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let is_name =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match value.as_str().and_then(|tool| tool.strip_prefix("mcp:")).filter(is_name) {
            Some(server) => Ok(Self::Mcp(server.into())),
            None => keyword("tool", value, &TOOLS).map_err(|problem| match &problem.help {
                Some(help) if help.starts_with("expected one of") => {
                    problem.clone().help(format!("{help}, `mcp:NAME`"))
                }
                _ => problem,
            }),
        }
    }

    fn json_schema() -> Json {
        json!({ "anyOf": [{ "enum": TOOLS.map(|(name, _)| name) }, { "type": "string", "pattern": "^mcp:" }] })
    }
}

impl std::fmt::Display for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Mcp(server) => write!(f, "mcp:{server}"),
            tool => f.write_str(TOOLS.iter().find(|(_, known)| known == tool).map_or("", |(name, _)| name)),
        }
    }
}

impl Keyword for OnFailure {
    const WHAT: &str = "`on_failure` value";
    const WORDS: &[(&str, Self)] = &[("ask", Self::Ask), ("continue", Self::Continue), ("abort", Self::Abort)];
}

impl Scalar for Subfolder {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let written = String::from_json(value)?;
        let parts: Vec<&str> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
        if written.starts_with('/') || written.starts_with("~/") || parts.contains(&"..") {
            let problem = Problem::new(format!("`{written}` is outside the repo"));
            return Err(problem.help("write the folder from the repo's root, with no `..`; `repo` names another repo"));
        }
        if written.contains(char::is_control) {
            let problem = Problem::new("a folder's name cannot hold a line break or another control character");
            return Err(problem.help("write one such as \"services/api\"; in a template, add `| trim`"));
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
            return Err(Problem::new(format!("`{name}` cannot name a file in the run's folder"))
                .help("give a plain name of up to 150 bytes, such as \"plan.md\""));
        }
        if crate::store::is_reserved(&name) {
            return Err(
                Problem::new(format!("flow keeps its own `{name}` in the run's folder")).help("pick another name")
            );
        }
        Ok(Self(name))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
