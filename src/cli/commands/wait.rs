use crate::cli::arguments::RunArg;
use crate::cli::exit::{PAUSED, TIMED_OUT, exit_status};
use crate::cli::terminal::{print_json, print_markdown, question::print_question};
use crate::config::Project;
use crate::engine::State;
use crate::model::RunStatus;
use crate::store::{JournalReader, Run, RunWatch};
use crate::text::printable;
use crate::view::{self, json, report, words};
use anyhow::Result;
use std::time::{Duration, Instant};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Give up after this time, with exit status 124
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find(project)?;
    let (state, status) = wait(&run, args.timeout.unwrap_or(Duration::MAX))?;
    if args.json {
        print_json(&json::awaited(&run, &state));
    } else if status == TIMED_OUT {
        view::tell(format!("Run {} is still at work.\n", run.id));
    } else {
        let heading = format!("{}: {}\n", run.id, words::run_status(&state));
        view::print(printable(&heading));
        if status == PAUSED {
            for step in state.asking() {
                print_question(&run, &state, step);
            }
        }
        if state.status == RunStatus::Failed {
            print_markdown(&view::question::unanswered(&state));
        }
        if state.status != RunStatus::Running {
            print_markdown(&format!("\n{}\n", report::conclusion(&run, &state)));
        }
    }
    Ok(status)
}

/// Gives the state in which the wait has ended, and the exit status for it.
fn wait(run: &Run, limit: Duration) -> Result<(State, u8)> {
    let began = Instant::now();
    let mut watch = RunWatch::new(run);
    let mut reader = JournalReader::new(run);
    while run.is_live() {
        reader.advance(|_, _| {})?;
        if is_asking(&reader.state) {
            // An answer that was given in advance is recorded just after its question.
            watch.catch_up();
            let askers: Vec<_> = reader.state.asking().collect();
            reader.advance(|_, _| {})?;
            let state = &reader.state;
            if is_asking(state) && state.asking().any(|step| askers.contains(&step)) {
                return Ok((reader.state, PAUSED));
            }
            continue;
        }
        let Some(left) = limit.checked_sub(began.elapsed()) else {
            return Ok((reader.state, TIMED_OUT));
        };
        watch.sleep(left);
    }
    reader.advance(|_, _| {})?;
    let mut state = reader.state;
    if state.status == RunStatus::Running {
        state.abandon(run.unrecorded_time());
    }
    let status = exit_status(state.status);
    Ok((state, status))
}

/// A run that is ending or being resumed may still list a question, but takes no answer to it.
fn is_asking(state: &State) -> bool {
    state.status == RunStatus::Running && state.takes_answers() && state.asking().next().is_some()
}
