//! Reads a step's `schema`: a table, a string of JSON, or the name of a file.

use crate::document::Value;
use crate::model::{AnswerSchema, Problem};
use crate::playbook::{Library, Origin};

pub fn read(schema: &Value, library: &Library) -> Result<AnswerSchema, Problem> {
    let Some(text) = schema.as_str() else {
        return AnswerSchema::new(schema.to_json());
    };
    if text.trim_start().starts_with('{') {
        return AnswerSchema::new(parse_json(text, "the schema")?);
    }
    let found = library.schema(text, &schema.span.source);
    let source = found.map_err(Problem::from_error)?;
    let json = parse_json(&source.text, &source.name)?;
    match library.origin(&source.path) {
        Origin::BuiltIn => Ok(AnswerSchema::trusted(json)),
        _ => AnswerSchema::new(json),
    }
}

fn parse_json(text: &str, name: &str) -> Result<serde_json::Value, Problem> {
    serde_json::from_str(text).map_err(|error| {
        Problem::new(format!("{name} is not JSON: {error}")).help("correct it there")
    })
}
