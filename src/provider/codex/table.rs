//! The tables of Codex's configuration.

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

/// Those of a table. Any other value has none.
pub fn entries(table: &Json) -> impl Iterator<Item = (&String, &Json)> {
    table.as_object().into_iter().flatten()
}
