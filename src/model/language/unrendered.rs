//! Values that may hold templates, which are rendered when a step runs.

use crate::model::{Located, Source};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::rc::Rc;

/// A value, or a template that gives one when the step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting<T> {
    Fixed(T),
    Computed(Located<String>),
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

/// Words for an agent or a person, which may still have to be rendered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prose {
    /// Text that is never rendered, whatever braces it holds. An agent's words are always of this
    /// kind.
    Fixed(String),
    Template(Located<String>),
    /// The name of a file under `templates/`.
    File(Located<String>),
}

impl Default for Prose {
    fn default() -> Self {
        Self::Fixed(String::new())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Shell(Located<String>),
    Program(Vec<Located<String>>),
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Shell(script) => f.write_str(script.trim()),
            Self::Program(words) => f.write_str(
                &words
                    .iter()
                    .map(|word| word.as_str())
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
        }
    }
}

/// The files under `templates/` that a playbook uses.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TemplateFiles {
    /// The files, by a key that tells apart files of the same name.
    pub files: HashMap<String, Rc<Source>>,
    /// For a playbook or a file, the key that each name in it leads to.
    pub links: HashMap<String, HashMap<String, String>>,
}

impl TemplateFiles {
    /// Makes `name`, written in the file `from`, lead to `source`. Returns whether `key` is new.
    pub fn link(&mut self, from: &str, name: &str, key: &str, source: &Rc<Source>) -> bool {
        let names = self.links.entry(from.into()).or_default();
        names.insert(name.into(), key.into());
        self.files.insert(key.into(), source.clone()).is_none()
    }
}
