use super::{Secret, forms, values};
use indexmap::IndexMap;

const MASK: &str = "[secret]";

/// What a run must not give away: any key or token of a well-known form, and the values that it has
/// been given. It has no `Debug`, so that no message can print them.
#[derive(Clone)]
pub struct Secrets {
    /// Each value, with the words that say where it is from.
    values: IndexMap<String, String>,
}

impl Secrets {
    /// Knows the well-known forms, and the secrets among this process's variables.
    pub fn of_environment() -> Self {
        let mut secrets = Self {
            values: IndexMap::new(),
        };
        for (name, value) in std::env::vars_os() {
            secrets.add_variable(&name.to_string_lossy(), &value.to_string_lossy());
        }
        secrets
    }

    /// Adds the variable's value, if it looks like a secret.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if let Some(secret) = values::in_variable(name, value) {
            self.values
                .insert(secret.into(), format!("the secret in `{name}`"));
        }
    }

    /// Adds the values in a file's `text` that look like secrets.
    pub fn add_file(&mut self, path: &str, text: &str) {
        for secret in values::in_file(text) {
            self.values
                .insert(secret.into(), format!("a secret from {path}"));
        }
    }

    /// Lists the secrets in a text, from its start on. They may overlap.
    pub fn find(&self, text: &str) -> Vec<Secret> {
        let mut found = Vec::new();
        for (value, kind) in &self.values {
            let starts = memchr::memmem::find_iter(text.as_bytes(), value);
            found.extend(starts.map(|start| Secret {
                range: start..start + value.len(),
                value: value.clone(),
                kind: kind.clone(),
            }));
        }
        found.extend(forms::find(text));
        found.sort_by_key(|secret| secret.range.start);
        found
    }

    /// Replaces each secret with a mark. Mask a text before shortening it, since half a secret is
    /// not recognised.
    pub fn mask(&self, text: &str) -> String {
        let found = self.find(text).into_iter().map(|secret| secret.range);
        let mut ranges: Vec<_> = found.chain(forms::web_tokens(text)).collect();
        ranges.sort_by_key(|range| range.start);
        let mut masked = String::new();
        let mut end = 0;
        for range in ranges {
            if range.start >= end {
                masked += &text[end..range.start];
                masked += MASK;
            }
            end = end.max(range.end);
        }
        masked + &text[end..]
    }

    /// Makes a name for a run or a branch from the start of a text, without the secrets in it.
    pub fn slug(&self, text: &str) -> String {
        // This is far more than a slug takes, so no secret that is cut here gets into it.
        const START: usize = 16 << 10;
        let text = text.trim_start();
        crate::text::slug(&self.mask(&text[..text.floor_char_boundary(START)]))
    }
}
