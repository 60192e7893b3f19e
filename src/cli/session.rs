//! Drives a run with a person, or a log, looking on.

use super::console::Console;
use super::flags::Flags;
use super::launch::Owned;
use super::notify::Notifier;
use super::{FAILED, Failed, INTERRUPTED, PAUSED, STOPPED, SUCCESS};
use crate::engine::{Record, RunStatus, State};
use crate::runner::{Prearranged, Runner, Stage};
use crate::view::{self, markdown, report};
use anyhow::Result;
use std::rc::Rc;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}

/// `prepare` may record events before the first step starts. Gives the exit status.
pub fn attend(
    stage: Stage,
    owned: Owned,
    flags: &Flags,
    prepare: impl AsyncFnOnce(&Runner) -> Result<Prearranged>,
) -> Result<u8> {
    let Owned { journal, locks: _locks } = owned;
    let run = stage.run.clone();
    let console = Rc::new(Console::new(&run, flags));
    let notifier = Rc::new(Notifier::new(&stage));
    let prints_events = flags.json;
    let observer = {
        let (console, notifier) = (console.clone(), notifier.clone());
        move |state: &State, record: &Record| {
            if prints_events {
                print_event(record);
            }
            console.hear(state, record);
            notifier.hear(state, record);
        }
    };
    if prints_events {
        view::print(run.events()?);
    }
    let runner = Runner::new(stage, journal, Box::new(observer));
    runner.attended.set(flags.wait || console.can_ask);
    let ended = block_on(async {
        let driving = async { runner.drive(prepare(&runner).await?).await };
        let status = tokio::select! {
            biased;
            status = driving => status,
            never = console.attend(&runner) => never,
        };
        console.close(&runner);
        notifier.finish().await;
        status
    });
    let status = ended.map_err(|error| {
        Failed(anyhow::anyhow!("{error:#}\nThe run has stopped. Put that right, then `flow resume {}`.", run.id))
    })?;
    let text = report::markdown(&run, &runner.state());
    if !prints_events {
        print_markdown(&text);
    }
    run.save_report(&text).map_err(Failed)?;
    Ok(exit_status(status))
}

fn print_event(record: &Record) {
    view::print(serde_json::to_string(record).unwrap_or_default() + "\n");
}

pub fn print_markdown(text: &str) {
    match view::stdout_width() {
        Some(width) => view::print(markdown::for_terminal(text, width, &console::Style::new())),
        None => view::print(text),
    }
}

fn exit_status(status: RunStatus) -> u8 {
    match status {
        RunStatus::Succeeded => SUCCESS,
        RunStatus::Failed | RunStatus::Running => FAILED,
        RunStatus::Paused => PAUSED,
        RunStatus::Stopped => STOPPED,
        RunStatus::Interrupted => INTERRUPTED,
    }
}
