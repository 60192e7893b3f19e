//! How a value is written out.

use super::error::invalid;
use minijinja::Error;
use minijinja::value::{Value, ValueKind};

pub fn plain(value: &Value) -> Result<String, Error> {
    Ok(match value.kind() {
        ValueKind::None => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable => {
            serde_json::to_string(value).map_err(invalid)?
        }
        _ => value.to_string(),
    })
}

/// A list gives a word for each item, and any other value gives one.
pub fn words(value: &Value) -> Result<Vec<String>, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| plain(&item)).collect()
        }
        _ => Ok(vec![plain(value)?]),
    }
}
