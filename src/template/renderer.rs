use super::Templates;
use crate::document::{Key, List, Node, Value};
use crate::model::{Located, Prose, Scalar, Setting};
use anyhow::{Result, anyhow};
use serde_json::Value as Json;

/// Renders settings in one context.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub templates: &'a Templates,
    pub context: &'a minijinja::Value,
}

impl Renderer<'_> {
    pub fn text(self, key: &Key<String>) -> Result<Option<String>> {
        key.located()
            .map(|text| self.templates.text(text, self.context))
            .transpose()
    }

    pub fn prose(self, prose: &Prose) -> Result<String> {
        match prose {
            Prose::Fixed(text) => Ok(text.clone()),
            Prose::Template(text) => self.templates.text(text, self.context),
            Prose::File(name) => self
                .templates
                .file(&name.span.source.name, name, self.context),
        }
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
        let Some(list) = key.get() else {
            return Ok(None);
        };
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
            Node::Scalar(Json::String(text)) => self.templates.value(
                &Located {
                    value: text.clone(),
                    span: value.span.clone(),
                },
                self.context,
            ),
            Node::Scalar(scalar) => Ok(scalar.clone()),
            Node::List(items) => items.iter().map(|item| self.structure(item)).collect(),
            Node::Table(table) => table
                .iter()
                .map(|(key, entry)| Ok((key.clone(), self.structure(&entry.value)?)))
                .collect(),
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
    let converted = T::from_json(value).or_else(|problem| {
        respelled()
            .and_then(|value| T::from_json(&value).ok())
            .ok_or(problem)
    });
    converted.map_err(|problem| anyhow!("{}: {problem}", template.span.place()))
}
