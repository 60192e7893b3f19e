//! Reads the agent programs' settings and messages, in which any value may have the wrong type.

use serde_json::Value as Json;

/// Tables are merged key by key, and any other value replaces the one before it.
pub fn merge(base: &mut Json, layer: Json) {
    match (base, layer) {
        (Json::Object(base), Json::Object(layer)) => {
            for (key, value) in layer {
                merge(base.entry(key).or_insert(Json::Null), value);
            }
        }
        (base, layer) => *base = layer,
    }
}

/// Returns the entries of a table. Any other value has none.
pub fn entries(table: &Json) -> impl Iterator<Item = (&String, &Json)> {
    table.as_object().into_iter().flatten()
}

/// Returns the items of a list. Any other value has none.
pub fn list(value: &Json) -> impl Iterator<Item = &Json> {
    value.as_array().into_iter().flatten()
}

pub fn strings(value: &Json) -> impl Iterator<Item = &str> {
    list(value).filter_map(Json::as_str)
}
