//! What a pack's files may do on the user's machine, for a person to agree to.

use super::{Library, is_toml};
use crate::document::{self, Diagnostics, Node, Value};
use crate::model::Source;
use anyhow::Result;
use indexmap::IndexSet;
use std::collections::BTreeMap;
use std::path::Path;

const COMMANDS: [&str; 7] = [
    "run", "setup", "checks", "env", "default", "with", "for_each",
];
const AGENTS: [&str; 7] = [
    "providers",
    "provider",
    "fallback",
    "role",
    "tools",
    "agent",
    "swarm",
];
const SCOPES: [&str; 6] = ["edit", "protect", "repo", "isolation", "copy", "link"];
const GATES_AND_PARTS: [&str; 6] = [
    "gate", "optional", "confirm", "extends", "playbook", "remove",
];

#[derive(Default)]
pub struct Powers {
    /// A line `FILE: KEY = VALUE` for each key that grants something.
    pub lines: IndexSet<String>,
    /// The content of every file, by its path in the pack.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Powers {
    pub fn of(library: &Library, pack: &Path) -> Result<Self> {
        let mut powers = Self::default();
        for path in library
            .files_below(pack)
            .into_iter()
            .filter(|path| path.is_file())
        {
            let name = path.strip_prefix(pack)?.display().to_string();
            // A playbook could extend any TOML file in the pack, unless that file does not parse.
            if is_toml(&path) {
                let source = Source::new(&path, pack, document::read_text(&path)?);
                let file = document::parse(&source, &mut Diagnostics::default());
                if let Some(file) = file {
                    powers.gather(&file, &format!("{name}: "));
                }
            }
            powers.files.insert(name, std::fs::read(&path)?);
        }
        Ok(powers)
    }

    fn gather(&mut self, value: &Value, path: &str) {
        match &value.node {
            Node::Scalar(_) => {}
            Node::List(items) => {
                for item in items {
                    self.gather(item, path);
                }
            }
            Node::Table(table) => {
                for (key, entry) in table {
                    if [&COMMANDS[..], &AGENTS, &SCOPES, &GATES_AND_PARTS]
                        .concat()
                        .contains(&key.as_str())
                    {
                        self.lines
                            .insert(format!("{path}{key} = {}", entry.value.to_json()));
                    } else {
                        self.gather(&entry.value, &format!("{path}{key}."));
                    }
                }
            }
        }
    }
}
