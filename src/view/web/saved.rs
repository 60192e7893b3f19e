//! A copy of all that the page may ask about one run, so that it needs no server.

use super::changes::{ChangesOf, changes};
use super::html::{html, verbatim};
use super::{attempt, document, log};
use crate::engine::State;
use crate::model::{RunStatus, log_name, parts_of};
use crate::store::Run;
use crate::view::{report, words};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde_json::{Map, Value as Json, json};

/// Returns the page of a run, as one file.
pub fn report(run: &Run, state: &State) -> Result<String> {
    ensure!(
        state.status != RunStatus::Running,
        "run {} is still running; `flow ui` shows it live",
        run.id
    );
    let copy = copy(run, state)?;
    let when = words::moment(Timestamp::now());
    let mut plain = html(&format!(
        "This is a copy of run `{}`, saved on {when}.",
        run.id
    ));
    plain += &html(&report::markdown(run, state));
    let files = copy["views"][key("changes", "", None, "")]["files"].as_array();
    for file in files.into_iter().flatten() {
        let parts = ["path", "note", "hunks"].map(|part| file[part].as_str());
        plain += &verbatim(&parts.into_iter().flatten().collect::<Vec<_>>().join("\n"));
    }
    document(&copy, &plain)
}

pub fn copy(run: &Run, state: &State) -> Result<Json> {
    let mut views = Map::new();
    views.insert(key("run", "", None, ""), super::run::run(run, state));
    views.insert(
        key("report", "", None, ""),
        html(&report::markdown(run, state)).into(),
    );
    views.insert(
        key("changes", "", None, ""),
        changes(run, state, ChangesOf::Run, None)?,
    );
    let files = run.logs();
    for step in state.steps() {
        let node = &state[step];
        let id = node.id();
        let of_step = changes(run, state, ChangesOf::Step(step), None)?;
        views.insert(key("changes", id, None, ""), of_step);
        for number in node.attempt_count().min(1)..=node.attempt_count() {
            let described = attempt::attempt(run, state, step, number, &files);
            views.insert(key("attempt", id, Some(number), ""), described);
            if node.attempt_count() > 1 {
                let own = changes(run, state, ChangesOf::Attempt(step, number), None)?;
                views.insert(key("changes", id, Some(number), ""), own);
            }
            for (part, name) in parts_of(&log_name(&state.file_stem(step), number, ""), &files) {
                let end = log::piece(run, name, log::Range::default());
                views.insert(key("log", id, Some(number), part), end);
            }
        }
    }
    Ok(json!({
        "id": run.id,
        "saved_at": Timestamp::now().as_millisecond(),
        "views": views,
    }))
}

/// `page/core/api.js` builds the same key.
fn key(view: &str, step: &str, attempt: Option<u32>, log: &str) -> String {
    let attempt = attempt.map(|number| number.to_string()).unwrap_or_default();
    [view, step, &attempt, log].join("\n")
}
