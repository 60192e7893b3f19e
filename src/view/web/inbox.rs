//! The list of runs, with those that need a person first.

use crate::engine::State;
use crate::model::RunStatus;
use crate::store::{Run, RunSummary};
use crate::text::{excerpt, some_of};
use crate::view::{run_list, words};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::sync::Arc;

const PAGE_LENGTH: usize = 50;

/// One run, as read at some moment.
pub struct Entry {
    pub outline: Json,
    /// This is `None` if the run's journal cannot be read.
    summary: Option<RunSummary>,
    /// All the text that a search may find, in lower case.
    words: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    search: String,
    status: Option<String>,
    /// This keeps only the runs that have been active within so many days.
    days: Option<u16>,
    /// The number of the page, counted from 1.
    page: usize,
}

impl Entry {
    pub fn read(run: &Run) -> Self {
        let state = run.state();
        let outline = match &state {
            Ok(state) => outline(run, state),
            Err(error) => json!({
                "id": run.id,
                "project": run.project().to_string_lossy(),
                "project_name": run_list::project_name(run.project()),
                "status": "unreadable",
                "playbook": "",
                "task": format!("{error:#}"),
                "totals": "",
                "pull_requests": [],
            }),
        };
        let searched = ["id", "project_name", "playbook", "task", "branch"];
        let words = searched.map(|key| outline[key].as_str().unwrap_or_default());
        Self {
            words: words.join(" ").to_lowercase(),
            summary: state.ok().map(|state| RunSummary::new(run, &state)),
            outline,
        }
    }

    pub fn is_live(&self) -> bool {
        self.outline["status"] == RunStatus::Running.name()
    }

    fn needs_person(&self) -> bool {
        self.outline["need"].is_string()
    }

    fn fits(&self, filter: &Filter, now: Timestamp) -> bool {
        let is_recent = |days: u16| {
            let since = now - SignedDuration::from_hours(24 * i64::from(days));
            let summary = self.summary.as_ref();
            summary.is_some_and(|summary| summary.is_active_since(since))
        };
        let search = filter.search.to_lowercase();
        search
            .split_whitespace()
            .all(|word| self.words.contains(word))
            && (filter.status.as_deref()).is_none_or(|status| self.outline["status"] == status)
            && filter.days.is_none_or(is_recent)
    }
}

pub fn outline(run: &Run, state: &State) -> Json {
    json!({
        "id": run.id,
        "project": run.project().to_string_lossy(),
        "project_name": run_list::project_name(run.project()),
        "status": words::run_status(state),
        "playbook": state.header.playbook,
        "task": words::title(&state.header),
        "totals": words::totals(state, Timestamp::now()).join(" · "),
        "began": state.clock.began().as_millisecond(),
        "branch": state.header.branch.as_ref().map(|branch| &branch.name),
        "pull_requests": crate::view::branch::pull_requests_json(state),
        "cost": words::cost_so_far(state),
        "need": need(state),
    })
}

/// Says why the run waits for a person, if it does. A failed or stopped run waits for nobody.
fn need(state: &State) -> Option<String> {
    let asking: Vec<_> = state.asking().collect();
    match (state.status, &asking[..]) {
        _ if state.undone => None,
        (RunStatus::Running | RunStatus::Paused, [step]) => {
            Some(excerpt(&state.question(*step)?.text, 200))
        }
        (RunStatus::Running | RunStatus::Paused, [_, ..]) => {
            let ids = asking.iter().map(|&step| state[step].id());
            Some(format!("{} wait for an answer.", some_of(ids)))
        }
        (RunStatus::Paused, []) if state.is_out_of_budget() => Some("Its budget is spent.".into()),
        (RunStatus::Paused, []) => Some("It waits to be resumed.".into()),
        _ if state.has_crashed() => Some("Its process has died.".into()),
        _ => None,
    }
}

/// Lists the runs that need a person, longest waiting first. No filter hides them.
pub fn waiting(entries: &[Arc<Entry>]) -> Json {
    let mut waiting: Vec<_> = entries
        .iter()
        .filter(|entry| entry.needs_person())
        .collect();
    waiting.sort_by_key(|entry| entry.summary.as_ref().map(|summary| summary.updated));
    waiting.iter().map(|entry| entry.outline.clone()).collect()
}

/// Returns one page of the runs that fit the filter, newest first, and the total of all that fit.
pub fn list(entries: &[Arc<Entry>], filter: &Filter) -> Json {
    let now = Timestamp::now();
    let mut fitting: Vec<_> = entries
        .iter()
        .filter(|entry| entry.fits(filter, now))
        .collect();
    fitting.sort_by_key(|entry| entry.summary.as_ref().map(|summary| summary.began));
    let summaries = fitting.iter().filter_map(|entry| entry.summary.clone());
    let total = run_list::total(&summaries.collect::<Vec<_>>());
    let pages = fitting.len().div_ceil(PAGE_LENGTH).max(1);
    let page = filter.page.clamp(1, pages);
    let shown = fitting
        .iter()
        .rev()
        .skip((page - 1) * PAGE_LENGTH)
        .take(PAGE_LENGTH);
    json!({
        "runs": shown.map(|entry| entry.outline.clone()).collect::<Json>(),
        "page": page,
        "pages": pages,
        "total": total,
        "is_empty": entries.is_empty(),
    })
}
