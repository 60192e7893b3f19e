use crate::cli::exit::SUCCESS;
use crate::cli::terminal::print_json;
use crate::config::Project;
use crate::model::Scalar;
use crate::store::{History, Run, RunSummary, Runs};
use crate::text::some_of;
use crate::view::words::line;
use crate::view::{self, json, progress, run_list, table};
use anyhow::Result;
use jiff::Timestamp;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// List the runs of every project on this machine, removed ones too, with their total cost
    #[arg(long)]
    all: bool,
    /// Only those that have been active within this time, such as "7d"
    #[arg(long, value_name = "TIME", value_parser = |text: &str| Duration::from_json(&text.into()))]
    since: Option<Duration>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let mut runs = Runs::of(&project.root).list();
    let since = match args.since {
        Some(span) => Timestamp::now().checked_sub(span)?,
        None => Timestamp::MIN,
    };
    if args.all {
        return list_all(&runs, since, args.json);
    }
    let has_any = !runs.is_empty();
    if args.since.is_some() {
        runs.retain(|run| summary(run).is_none_or(|summary| summary.is_active_since(since)));
    }
    if args.json {
        print_json(&runs.iter().map(json::listed).collect());
    } else if !has_any {
        view::tell("There is no run here yet. Start one with `flow run`.\n");
    } else if runs.is_empty() {
        view::tell("No run here has been active in that time.\n");
    } else {
        print_rows(runs.iter().map(row).collect());
    }
    Ok(SUCCESS)
}

/// Summarizes a run, or gives `None` if its journal cannot be read.
fn summary(run: &Run) -> Option<RunSummary> {
    Some(RunSummary::new(run, &run.state().ok()?))
}

fn row(run: &Run) -> Vec<String> {
    match summary(run) {
        Some(summary) => run_list::row(&summary),
        None => vec![line(&run.id, 80), "unreadable".into()],
    }
}

/// Prints the rows at full width, since a part of a branch's name or of a link is of no use.
fn print_rows(rows: Vec<Vec<String>>) {
    view::print(table::align(&rows, None));
}

fn list_all(here: &[Run], since: Timestamp, as_json: bool) -> Result<u8> {
    let history = History::read()?;
    warn_of_lines(&history, &history.damaged_lines, "damaged");
    warn_of_lines(&history, &history.newer_lines, "written by a newer flow");
    let runs = history.runs_since(since, here.iter().filter_map(summary).collect());
    if as_json {
        print_json(&run_list::json(&runs));
    } else {
        print_rows(runs.iter().map(run_list::row_with_project).collect());
        view::print(format!("Total: {}\n", run_list::total(&runs)));
        if let Some(figures) = run_list::pull_requests(&runs) {
            view::print(format!("Pull requests: {figures}\n"));
        }
    }
    Ok(SUCCESS)
}

fn warn_of_lines(history: &History, lines: &[usize], fault: &str) {
    if !lines.is_empty() {
        view::tell(progress::warning(&format!(
            "runs may be missing, since these lines of {} are {fault}: {}",
            history.path.display(),
            some_of(lines.iter().map(usize::to_string))
        )));
    }
}
