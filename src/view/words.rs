//! How every view words times, money and states.

use crate::engine::{Phase, State, Step, StepState};
use crate::model::{Header, RepoId, RunStatus, StepStatus, Ticket};
use crate::store::Run;
use crate::text::{cost, dollars, excerpt, printable, some_of, without_colours};
use console::Style;
use jiff::Timestamp;
use serde::Serialize;
use std::path::Path;
use std::time::Duration;

const CUT_SHORT: &str = "cut short";
const DROPPED: &str = "dropped";
const MAX_TITLE: usize = 200;

/// Makes a user's or an agent's text fit for one line of a terminal.
pub fn line(text: &str, length: usize) -> String {
    printable(&excerpt(&without_colours(text), length))
}

/// Joins the parts that are present.
pub fn join(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().flatten()).join(separator)
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The countdown is in whole seconds, so that it ticks evenly.
fn countdown(until: Timestamp, now: Timestamp) -> String {
    let seconds = until.duration_since(now).as_secs_f64().max(0.0).ceil() as u64;
    match seconds {
        0..10 => format!("{seconds}s"),
        _ => duration(Duration::from_secs(seconds)),
    }
}

/// Words a time in the user's time zone.
pub fn moment(at: Timestamp) -> String {
    jiff::ZonedDateTime::new(at, jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
}

/// Returns `None` if no agent has been asked. An unknown cost is never shown as zero.
pub fn run_cost(state: &State) -> Option<String> {
    cost(state.spending.cost, state.cost_is_complete()).filter(|_| !state.header.rehearsal)
}

/// While an agent works the cost is always incomplete, so it is not marked as such.
pub fn cost_so_far(state: &State) -> String {
    match state.status {
        RunStatus::Running => step_cost(state, state.spending.cost),
        _ => run_cost(state).unwrap_or_default(),
    }
}

pub fn step_cost(state: &State, cost: Option<f64>) -> String {
    cost.filter(|_| !state.header.rehearsal)
        .map(dollars)
        .unwrap_or_default()
}

/// Returns the working time of all the step's attempts.
pub fn elapsed(node: &StepState, now: Timestamp) -> Option<Duration> {
    let spans = node
        .history
        .attempts
        .iter()
        .map(|attempt| attempt.worked_by(now));
    spans.reduce(Duration::saturating_add)
}

/// Says who does a step, as in `developer (sonnet) on WORKER`. With no role, it names the kind.
pub fn who(node: &StepState) -> String {
    let who = match (&node.terms().role, node.model()) {
        (Some(role), Some(model)) => format!("{role} ({model})"),
        (Some(role), None) => role.clone(),
        (None, _) => node.spec.kind.name().into(),
    };
    who + &node
        .worker()
        .map(|worker| format!(" on {worker}"))
        .unwrap_or_default()
}

/// Returns `, in REPO` to end a phrase with, or nothing for the project's own repo.
pub fn in_repo(repo: &RepoId) -> String {
    repo.name()
        .map(|repo| format!(", in {repo}"))
        .unwrap_or_default()
}

pub fn sign(status: StepStatus) -> (&'static str, Style) {
    match status {
        StepStatus::Pending => ("·", Style::new().dim()),
        StepStatus::Running => ("▶", Style::new().cyan()),
        StepStatus::Waiting => ("?", Style::new().yellow().bold()),
        StepStatus::Done => ("✓", Style::new().green()),
        StepStatus::Failed => ("✗", Style::new().red()),
        StepStatus::Skipped => ("-", Style::new().dim()),
    }
}

/// Words a run's status for people, to whom a run that has been undone has not succeeded.
pub fn run_status(state: &State) -> &'static str {
    if state.undone {
        "undone"
    } else {
        state.status.name()
    }
}

/// Returns the task in one line. Of a ticket, only the first paragraph is the title.
pub fn title(header: &Header) -> String {
    let task = header.task.as_str();
    let title = match header.ticket {
        Some(_) => task.split_once("\n\n").map_or(task, |(first, _)| first),
        None => task,
    };
    let title = excerpt(title, MAX_TITLE);
    match &header.ticket {
        Some(Ticket::Issue { name, .. }) => format!("{title} ({name})"),
        _ => title,
    }
}

/// Returns the run's folder, relative to the project's root.
pub fn folder<'a>(run: &'a Run, state: &State) -> &'a Path {
    let root = &state.header.project.root;
    run.dir.strip_prefix(root).unwrap_or(&run.dir)
}

/// Words a step's status for people, to whom a step that was stopped at work is not just pending.
pub fn status(state: &State, step: Step) -> &'static str {
    match state.step_status(step) {
        _ if state[step].phase == Phase::Retired => DROPPED,
        StepStatus::Pending if state.is_cut_short(step) => CUT_SHORT,
        status => status.name(),
    }
}

/// Returns the remark, or else what a view would miss that shows the status only as a sign.
pub fn note(state: &State, step: Step, now: Timestamp) -> Option<String> {
    remark(state, step, now)
        .or_else(|| state.is_cut_short(step).then(|| CUT_SHORT.into()))
        .or_else(|| excused_misses(&state[step]))
}

/// Names the criteria that a done step has missed, but that fail without the run's changes too.
fn excused_misses(node: &StepState) -> Option<String> {
    let excused = node
        .round
        .verdicts
        .iter()
        .filter(|verdict| verdict.preexisting);
    let criteria = some_of(excused.map(|verdict| &verdict.criterion));
    (node.phase == Phase::Done && !criteria.is_empty())
        .then(|| format!("not met, as before the run: {criteria}"))
}

/// Says why a step has its status, if there is more to say than the status.
pub fn remark(state: &State, step: Step, now: Timestamp) -> Option<String> {
    let node = &state[step];
    match &node.phase {
        Phase::Skipped(reason) => Some(reason.clone()),
        Phase::Retired => Some("from an earlier round".into()),
        Phase::Finalist => Some("has met its criteria, and waits for the pick".into()),
        Phase::Open | Phase::Done if let Some(winner) = state.winner(step) => {
            Some(format!("{} has won", state[winner].item_id()))
        }
        Phase::Sleeping { until, quota: true } => Some(format!(
            "waits for its provider's quota, until {}, in {}",
            moment(*until),
            countdown(*until, now)
        )),
        Phase::Sleeping { until, .. } => Some(format!("tries again in {}", countdown(*until, now))),
        Phase::Asking(question) if node.round.failure.is_none() => Some(question.text.clone()),
        Phase::Asking(_) if let Some(asked) = node.agents_question() => Some(asked.into()),
        Phase::Queued | Phase::Accepted if state.status == RunStatus::Running => state
            .obstacle(step, now)
            .map(|obstacle| obstacle.to_string()),
        _ => node
            .round
            .failure
            .as_ref()
            .map(|failure| failure.reason.clone())
            .or_else(|| node.round.person.choice.clone()),
    }
}

/// Whether the run has taken the step, or is sure to.
pub fn is_work(node: &StepState) -> bool {
    !node.is_on_skipped_path() && !node.is_undecided()
}

/// How many steps are done, and of how many.
#[derive(Serialize)]
pub struct StepCount {
    pub done: usize,
    /// A step only counts once it is sure to run, so that a skip does not shrink the total.
    pub all: usize,
    /// Whether the run may still take steps that are not counted.
    pub may_grow: bool,
}

impl StepCount {
    /// Returns `3 of` or `3 of at least`, to go before the total.
    pub fn lead_in(&self) -> String {
        let bound = if self.may_grow { " at least" } else { "" };
        format!("{} of{bound}", self.done)
    }
}

/// Counts the steps. A group counts only through its members.
pub fn step_count(state: &State) -> StepCount {
    let counts = |node: &&StepState| {
        let has_members = node.spec.kind != crate::model::Kind::Agent
            && node.children.iter().any(|&child| is_work(&state[child]));
        is_work(node) && !has_members
    };
    let steps = state.steps();
    let nodes = steps
        .iter()
        .copied()
        .filter(|&step| !state.has_lost_contest(step))
        .map(|step| &state[step]);
    let counted = nodes.clone().filter(counts);
    StepCount {
        done: counted
            .clone()
            .filter(|node| node.phase == Phase::Done)
            .count(),
        all: counted.count(),
        may_grow: nodes.clone().any(StepState::is_undecided),
    }
}

/// Words the steps, the time and the cost so far.
pub fn totals(state: &State, now: Timestamp) -> Vec<String> {
    let step_count = step_count(state);
    let scripted = state
        .header
        .rehearsal
        .then(|| "the agents are scripted".into());
    let parts = [
        Some(format!("{} {} done", step_count.lead_in(), step_count.all)),
        Some(duration(state.worked_by(now))),
        Some(cost_so_far(state)),
        scripted,
    ];
    parts
        .into_iter()
        .flatten()
        .filter(|part| !part.is_empty())
        .collect()
}
