//! Picks the model and the effort among the options that a session offers.

use crate::model::Effort;
use serde_json::{Value as Json, json};

const SET_OPTION: &str = "session/set_config_option";

/// The request that picks `mode`, unless the session is known to be in it.
pub fn pick_mode(opened: &Json, mode: &str) -> Option<(&'static str, Json)> {
    let is_current = option(opened, "mode").is_some_and(|option| option["currentValue"] == mode);
    (!is_current).then(|| (SET_OPTION, json!({ "configId": "mode", "value": mode })))
}

/// The request that picks `model`, given the response that opened the session.
pub fn pick_model(opened: &Json, model: &str) -> Option<(&'static str, Json)> {
    match option(opened, "model") {
        Some(option) => Some((
            SET_OPTION,
            json!({ "configId": option["id"], "value": model }),
        )),
        // Programs older than config options list their models, and have a method of its own.
        None if opened["models"].is_object() => {
            Some(("session/set_model", json!({ "modelId": model })))
        }
        None => None,
    }
}

/// The request that picks `effort`, given the latest response with the session's options.
pub fn pick_effort(offer: &Json, effort: Effort) -> Option<(&'static str, Json)> {
    let option = option(offer, "thought_level")?;
    let nearest_first: &[&str] = match effort {
        Effort::Low => &["low", "minimal"],
        Effort::Medium => &["medium"],
        Effort::High => &["high"],
        Effort::Max => &["max", "xhigh", "high"],
    };
    // An entry is a choice, or a group of them.
    let choices: Vec<&Json> = list(&option["options"])
        .flat_map(|entry| list(&entry["options"]).chain([entry]))
        .collect();
    let level = nearest_first
        .iter()
        .find(|&&level| choices.iter().any(|choice| choice["value"] == level))?;
    Some((
        SET_OPTION,
        json!({ "configId": option["id"], "value": level }),
    ))
}

fn option<'a>(offer: &'a Json, category: &str) -> Option<&'a Json> {
    list(&offer["configOptions"]).find(|option| option["category"] == category)
}

/// Nothing, for a value that is no list.
pub fn list(value: &Json) -> impl Iterator<Item = &Json> {
    value.as_array().into_iter().flatten()
}
