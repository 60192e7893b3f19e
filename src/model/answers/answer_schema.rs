//! Finds the JSON in an answer, and checks it against the step's `schema`.

use super::schema_size;
use crate::model::Problem;
use crate::text::excerpt;
use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::cell::OnceCell;

const MAX_MISFITS: usize = 8;
/// The validator gathers all errors before it gives one, so it is shown only this many list items.
const MAX_EXAMINED: usize = 20_000;

#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AnswerSchema {
    pub json: Json,
    #[serde(skip)]
    validator: OnceCell<jsonschema::Validator>,
}

impl AnswerSchema {
    pub fn new(json: Json) -> Result<Self, Problem> {
        schema_size::check(&json)?;
        let schema = Self::trusted(json);
        schema.validator().map_err(|cause| {
            Problem::new(format!("invalid JSON Schema: {cause}"))
                .help("see json-schema.org for the keywords")
        })?;
        Ok(schema)
    }

    /// Takes a built-in schema, which tests have checked. It is not compiled until it is used.
    pub fn trusted(json: Json) -> Self {
        Self {
            json,
            validator: OnceCell::new(),
        }
    }

    fn validator(&self) -> Result<&jsonschema::Validator, String> {
        if let Some(validator) = self.validator.get() {
            return Ok(validator);
        }
        let validator = jsonschema::validator_for(&self.json)
            .map_err(|error| excerpt(&error.to_string(), 200))?;
        Ok(self.validator.get_or_init(|| validator))
    }

    /// The answer's data, or what is wrong with it.
    pub fn read(&self, answer: &str) -> Result<Json, String> {
        let data = extract_json(answer)?;
        let validator = self.validator()?;
        if validator.is_valid(&data) {
            return Ok(data);
        }
        let mut room = MAX_EXAMINED;
        let start = first_items(&data, &mut room);
        if !schema_size::can_list_misfits(&self.json, &start) {
            return Err("it does not fit, and is too large or too deep to say where".into());
        }
        // A list that was cut short may break the schema for that reason alone.
        let is_real = |error: &ValidationError| {
            use ValidationErrorKind::{AdditionalProperties, Required, Type};
            matches!(
                error.kind(),
                Type { .. } | Required { .. } | AdditionalProperties { .. }
            ) || data.pointer(error.instance_path().as_str())
                == start.pointer(error.instance_path().as_str())
        };
        let describe = |error: ValidationError| match error.instance_path().to_string() {
            path if path.is_empty() => excerpt(&error.to_string(), 200),
            path => format!(
                "at {}: {}",
                excerpt(&path, 200),
                excerpt(&error.to_string(), 200)
            ),
        };
        let misfits: Vec<String> = validator
            .iter_errors(&start)
            .filter(is_real)
            .take(MAX_MISFITS)
            .map(describe)
            .collect();
        if misfits.is_empty() {
            return Err(format!(
                "it does not fit, and with more than {MAX_EXAMINED} items it is too long to say \
                 where"
            ));
        }
        Err(misfits.join("; "))
    }
}

/// Copies `value`, keeping at most `room` list items in all.
fn first_items(value: &Json, room: &mut usize) -> Json {
    match value {
        Json::Array(items) => {
            let copy = |item| {
                *room = room.checked_sub(1)?;
                Some(first_items(item, room))
            };
            items.iter().map_while(copy).collect()
        }
        Json::Object(table) => table
            .iter()
            .map(|(key, item)| (key.clone(), first_items(item, room)))
            .collect(),
        scalar => scalar.clone(),
    }
}

/// Parses the whole answer as JSON, or else its last fenced block.
pub fn extract_json(answer: &str) -> Result<Json, String> {
    let answer = answer.trim_start_matches('\u{feff}');
    serde_json::from_str(answer).or_else(|error| match last_fenced_block(answer, |_| true) {
        Some(block) => serde_json::from_str(block)
            .map_err(|error| format!("the answer's last fenced block is not JSON: {error}")),
        None if error.to_string().starts_with("recursion") => {
            Err("the answer nests deeper than the limit of 127".into())
        }
        None => Err("the answer is not JSON, and has no fenced block".into()),
    })
}

/// The content of the last fenced block whose language, such as `json`, passes `is_wanted`.
pub fn last_fenced_block(text: &str, is_wanted: fn(&str) -> bool) -> Option<&str> {
    let mut fence = None;
    let mut start = None;
    let mut last = None;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let bare = line.trim();
        let mark = bare.trim_start_matches('`');
        let ticks = bare.len() - mark.len();
        match fence {
            None if ticks >= 3 && !mark.contains('`') => {
                fence = Some(ticks);
                start = is_wanted(mark.trim()).then_some(offset + line.len());
            }
            Some(length) if ticks >= length && mark.is_empty() => {
                fence = None;
                last = start.take().map(|start| &text[start..offset]).or(last);
            }
            _ => {}
        }
        offset += line.len();
    }
    start.map(|start| &text[start..]).or(last)
}
