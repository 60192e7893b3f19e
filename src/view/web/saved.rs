//! A copy of all that the page may ask about one run, so that it needs no server.

use super::changes::{ChangesOf, changes};
use super::html::{html, verbatim};
use super::{attempt, document, log};
use crate::engine::{State, steps_of_all_rounds};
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
    plain.extend(files.into_iter().flatten().map(file_without_scripts));
    document(&copy, &plain)
}

fn file_without_scripts(file: &Json) -> String {
    let [path, status, former_path, note, hunks] =
        ["path", "status", "former_path", "note", "hunks"].map(|part| file[part].as_str());
    let (path, status) = (path.unwrap_or_default(), status.unwrap_or_default());
    let heading = match former_path {
        Some(former) => format!("{path} ({status} from {former})"),
        None => format!("{path} ({status})"),
    };
    let hunks = hunks.unwrap_or("Its diff is too long for this copy. `flow diff` has it.");
    let lines = [Some(heading.as_str()), note, Some(hunks)];
    verbatim(
        Vec::from_iter(lines.into_iter().flatten())
            .join("\n")
            .trim_end(),
    )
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
    for step in steps_of_all_rounds(state) {
        let node = &state[step];
        let id = node.id();
        let of_step = changes(run, state, ChangesOf::Step(step), None)?;
        views.insert(key("changes", id, None, ""), of_step);
        for number in node.attempt_count().min(1)..=node.attempt_count() {
            let described = attempt::attempt(run, state, step, number, &files);
            views.insert(key("attempt", id, Some(number), ""), described);
            let brief = attempt::brief(run, state, step, number);
            views.insert(key("brief", id, Some(number), ""), brief);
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
