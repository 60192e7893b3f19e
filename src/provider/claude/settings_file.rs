use crate::disk::read_plain;
use serde_json::Value;
use std::path::PathBuf;

/// One of Claude Code's JSON files. Like the program, flow takes a missing or broken one for empty.
pub struct SettingsFile {
    pub path: PathBuf,
    pub is_broken: bool,
    pub json: Value,
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Self {
        let text = read_plain(&path).unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim();
        let json = serde_json::from_str(text).ok();
        Self {
            path,
            is_broken: json.is_none() && !text.is_empty(),
            json: json.unwrap_or_default(),
        }
    }

    /// A list of `permissions`, such as `allow`.
    pub fn permissions(&self, list: &str) -> impl Iterator<Item = &str> {
        strings(&self.json["permissions"][list])
    }

    /// With nobody to ask, a rule that asks is one that denies.
    pub fn denials(&self) -> impl Iterator<Item = &str> {
        self.permissions("deny").chain(self.permissions("ask"))
    }
}

pub fn strings(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}
