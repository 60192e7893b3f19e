//! Structured answers.

use crate::document::Problem;
use crate::text::excerpt;
use serde_json::Value as Json;
use std::cell::OnceCell;

const MAX_MISFITS: usize = 8;

pub struct AnswerSchema {
    pub json: Json,
    validator: OnceCell<jsonschema::Validator>,
}

impl AnswerSchema {
    pub fn new(json: Json) -> Result<Self, Problem> {
        let schema = Self::trusted(json);
        schema.validator().map_err(|cause| {
            Problem::new(format!("invalid JSON Schema: {cause}")).help("see json-schema.org for the keywords")
        })?;
        Ok(schema)
    }

    /// For a built-in schema, which tests have checked. Compiling it is left until it is used.
    pub fn trusted(json: Json) -> Self {
        Self { json, validator: OnceCell::new() }
    }

    fn validator(&self) -> Result<&jsonschema::Validator, String> {
        if let Some(validator) = self.validator.get() {
            return Ok(validator);
        }
        let validator = jsonschema::validator_for(&self.json).map_err(|error| excerpt(&error.to_string(), 200))?;
        Ok(self.validator.get_or_init(|| validator))
    }

    /// The answer's data, or what is wrong with it.
    pub fn read(&self, answer: &str) -> Result<Json, String> {
        let data = extract_json(answer)?;
        let describe = |error: jsonschema::ValidationError| match error.instance_path().to_string() {
            path if path.is_empty() => excerpt(&error.to_string(), 200),
            path => format!("at {path}: {}", excerpt(&error.to_string(), 200)),
        };
        let misfits: Vec<String> = self.validator()?.iter_errors(&data).take(MAX_MISFITS).map(describe).collect();
        if misfits.is_empty() { Ok(data) } else { Err(misfits.join("; ")) }
    }
}

/// The JSON that an answer is, or that its last fenced block is.
pub fn extract_json(answer: &str) -> Result<Json, String> {
    let answer = answer.trim_start_matches('\u{feff}');
    serde_json::from_str(answer).or_else(|_| {
        let block = last_fenced_block(answer).ok_or("the answer is not JSON, and has no fenced block")?;
        serde_json::from_str(block).map_err(|error| format!("the answer's last fenced block is not JSON: {error}"))
    })
}

fn last_fenced_block(text: &str) -> Option<&str> {
    let (mut open, mut last, mut offset) = (None::<(usize, usize)>, None, 0);
    for line in text.split_inclusive('\n') {
        let bare = line.trim();
        let ticks = bare.len() - bare.trim_start_matches('`').len();
        match open {
            None if ticks >= 3 && !bare[ticks..].contains('`') => open = Some((ticks, offset + line.len())),
            Some((length, start)) if ticks >= length && ticks == bare.len() => {
                (open, last) = (None, Some(&text[start..offset]))
            }
            _ => {}
        }
        offset += line.len();
    }
    open.map(|(_, start)| &text[start..]).or(last)
}
