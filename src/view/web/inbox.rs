//! The list of runs, with those that need a person first.

use super::outline::outline;
use super::question::files_behind;
use crate::engine::State;
use crate::model::{DISMISSED, RunStatus, Ticket};
use crate::store::pull_requests::last_seen;
use crate::store::{Run, RunSummary};
use crate::view::run_list;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::collections::HashMap;
use std::sync::Arc;

const PAGE_LENGTH: usize = 50;

/// One run, as read at some moment.
pub struct Entry {
    outline: Json,
    /// This is `None` if the run's journal cannot be read.
    summary: Option<RunSummary>,
    /// All the text that a search may find, in lower case.
    words: String,
    /// The run's ticket and pull requests. Runs that share one of these belong together.
    subjects: Vec<String>,
    /// The files of the answers that the run's open gates show.
    pub shown_files: Vec<String>,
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
        let mut outline = match &state {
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
        let state = state.ok();
        let records = state
            .as_ref()
            .map(|state| state.records.to_string().into_bytes());
        if outline["need"].is_string() && run.read(DISMISSED).ok() == records {
            outline["need"] = Json::Null;
        }
        let searched = ["project_name", "playbook", "task", "branch"];
        let mut words = Vec::from(searched.map(|key| outline[key].as_str().unwrap_or_default()));
        words.push(run.slug());
        words.extend(state.as_ref().map(|state| state.header.task.as_str()));
        Self {
            words: words.join(" ").to_lowercase(),
            subjects: state
                .iter()
                .flat_map(|state| subjects(run, state))
                .collect(),
            shown_files: state.iter().flat_map(shown_files).collect(),
            summary: state.map(|state| RunSummary::new(run, &state)),
            outline,
        }
    }

    /// Gives the outline as of now, since a pull request's state changes without the journal.
    fn listed(&self) -> Json {
        let mut outline = self.outline.clone();
        for pull in outline["pull_requests"]
            .as_array_mut()
            .into_iter()
            .flatten()
        {
            pull["state"] = last_seen(pull["url"].as_str().unwrap_or_default())
                .name()
                .into();
        }
        outline
    }

    fn began(&self) -> Option<Timestamp> {
        self.summary.as_ref().map(|summary| summary.began)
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
        // An id only counts as a whole, since its date would match most digits.
        search
            .split_whitespace()
            .all(|word| self.words.contains(word) || self.outline["id"] == word)
            && (filter.status.as_deref()).is_none_or(|status| self.outline["status"] == status)
            && filter.days.is_none_or(is_recent)
    }
}

fn subjects(run: &Run, state: &State) -> Vec<String> {
    let ticket = state.header.ticket.as_ref().map(|ticket| match ticket {
        Ticket::PullRequest { url, .. } => url.clone(),
        Ticket::Issue { name, .. } => format!("{} {name}", run.project().display()),
    });
    let pull_requests = state.branches.pull_requests().map(|(_, it)| it.url.clone());
    ticket.into_iter().chain(pull_requests).collect()
}

fn shown_files(state: &State) -> Vec<String> {
    let files = state.asking().flat_map(|gate| files_behind(state, gate));
    files.cloned().collect()
}

/// Takes a run that no process drives off the list of those that need a person, until it moves on.
pub fn dismiss(run: &Run) -> Result<()> {
    let state = run.state()?;
    ensure!(
        state.status != RunStatus::Running,
        "run {} is running again",
        run.id
    );
    run.write(DISMISSED, state.records.to_string().as_bytes())
}

/// Lists the runs that need a person, longest waiting first and failures last. No filter hides them.
pub fn waiting(entries: &[Arc<Entry>]) -> Json {
    let mut waiting: Vec<_> = entries
        .iter()
        .filter(|entry| entry.needs_person())
        .collect();
    waiting.sort_by_key(|entry| {
        let has_failed = entry.outline["status"] == RunStatus::Failed.name();
        (has_failed, entry.summary.as_ref().map(|it| it.updated))
    });
    waiting.iter().map(|entry| entry.listed()).collect()
}

/// Puts the runs of each ticket together. The newest comes first, among the groups and within each.
fn by_ticket(mut entries: Vec<&Arc<Entry>>) -> Vec<Vec<&Arc<Entry>>> {
    entries.sort_by_key(|entry| entry.began());
    let mut numbers: HashMap<&String, usize> = HashMap::new();
    let mut numbered = Vec::new();
    for (position, entry) in entries.into_iter().enumerate() {
        let known = entry.subjects.iter().find_map(|it| numbers.get(it));
        let number = known.copied().unwrap_or(position);
        numbers.extend(entry.subjects.iter().map(|subject| (subject, number)));
        numbered.push((number, entry));
    }
    let mut groups: IndexMap<usize, Vec<&Arc<Entry>>> = IndexMap::new();
    for (number, entry) in numbered.into_iter().rev() {
        groups.entry(number).or_default().push(entry);
    }
    groups.into_values().collect()
}

/// Lists the runs that are about the same ticket as `run`, and that one too, oldest first.
pub fn of_same_ticket(entries: &[Arc<Entry>], run: &Run) -> Json {
    let mut groups = by_ticket(entries.iter().collect()).into_iter();
    let own = groups.find(|group| group.iter().any(|it| it.outline["id"] == run.id.as_str()));
    let oldest_first = own.into_iter().flatten().rev();
    oldest_first.map(|entry| entry.listed()).collect()
}

/// Returns one page of the runs that fit the filter, newest first, and the total of all that fit.
pub fn list(entries: &[Arc<Entry>], filter: &Filter) -> Json {
    let now = Timestamp::now();
    let fitting: Vec<_> = entries
        .iter()
        .filter(|entry| entry.fits(filter, now))
        .collect();
    let summaries = fitting.iter().filter_map(|entry| entry.summary.clone());
    let total = run_list::total(&summaries.collect::<Vec<_>>());
    let pages = fitting.len().div_ceil(PAGE_LENGTH).max(1);
    let page = filter.page.clamp(1, pages);
    let groups = by_ticket(fitting).into_iter();
    let rows = groups.flat_map(|group| group.into_iter().enumerate());
    let shown = rows.skip((page - 1) * PAGE_LENGTH).take(PAGE_LENGTH);
    let describe = |(position, entry): (usize, &Arc<Entry>)| {
        let mut row = entry.listed();
        row["is_earlier"] = (position > 0).into();
        row
    };
    json!({
        "runs": shown.map(describe).collect::<Json>(),
        "page": page,
        "pages": pages,
        "total": total,
        "is_empty": entries.is_empty(),
    })
}
