//! Picks the files of the run's folder that a request names, so that they can be sent with it.

use super::server::ParcelItem;
use crate::folder::RunFolder;
use crate::model::{RUN_DIFF, Request, TASK, is_reserved};
use anyhow::Result;
use serde_json::Value as Json;
use std::collections::BTreeSet;

/// No longer text can be a file's name.
const MAX_NAME: usize = 300;

pub fn of(request: &Request, folder: &RunFolder) -> Result<Vec<ParcelItem>> {
    let mut names = BTreeSet::new();
    gather(&serde_json::to_value(request)?, &mut names);
    let mut items = Vec::new();
    for name in names.into_iter().filter(|name| may_be_sent(name)) {
        // Most of these texts name no file.
        if let Ok(bytes) = folder.piece(&name, 0, u64::MAX) {
            items.push(ParcelItem { name, bytes });
        }
    }
    Ok(items)
}

fn gather(value: &Json, names: &mut BTreeSet<String>) {
    match value {
        Json::String(text) if text.len() <= MAX_NAME => _ = names.insert(text.clone()),
        Json::Array(items) => items.iter().for_each(|item| gather(item, names)),
        Json::Object(table) => {
            // A table with an `id` and a `mode` names a version of a file.
            if let Some(Json::String(id)) = table.get("id").filter(|_| table.contains_key("mode")) {
                names.insert(format!("blobs/{id}"));
            }
            table.values().for_each(|item| gather(item, names));
        }
        _ => {}
    }
}

/// Whether this is an answer, a log, a patch or a blob. The journal and ignored files are never
/// sent.
pub fn may_be_sent(name: &str) -> bool {
    let is_plain =
        |name: &str| !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\0']);
    match name.split_once('/') {
        Some((folder, file)) => ["logs", "patches", "blobs"].contains(&folder) && is_plain(file),
        None => is_plain(name) && (!is_reserved(name) || [TASK, RUN_DIFF].contains(&name)),
    }
}
