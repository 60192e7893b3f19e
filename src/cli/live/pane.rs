//! The process in a tmux pane shows a step's logs or the panel, until its run ends or dies.

use crate::cli::exit::SUCCESS;
use crate::cli::terminal::logs;
use crate::store::{JournalReader, Run};
use crate::view::panel::Panel;
use crate::view::{self, tmux};
use anyhow::{Context, Result};
use console::{Style, Term};
use std::ffi::OsString;
use std::time::Duration;

const REDRAW: Duration = Duration::from_millis(500);

pub fn serve(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let run = Run::new(
        arguments
            .next()
            .context("a run's folder must follow")?
            .into(),
        String::new(),
    );
    let Some(number) = arguments.next() else {
        return panel(&run);
    };
    let state = run.state()?;
    let step = state
        .all_steps()
        .find(|step| number == *step.number().to_string())
        .context("the run has no such step")?;
    logs::print(&run, Some(state[step].id()), true)?;
    if run.last_status().is_none() {
        tmux::mark_own_pane_stale(state[step].id());
    }
    Ok(SUCCESS)
}

fn panel(run: &Run) -> Result<u8> {
    let mut reader = JournalReader::new(run);
    loop {
        let is_live = run.is_live();
        reader.advance(|_, _| {})?;
        let (rows, columns) = Term::stdout().size();
        let width = Some(usize::from(columns));
        let height = usize::from(rows).saturating_sub(1);
        let panel = Panel {
            state: &reader.state,
            activities: &Default::default(),
            width,
            height,
            style: Style::new(),
        };
        view::print(format!("\x1b[H\x1b[J{}", panel.render()));
        if !is_live {
            return Ok(SUCCESS);
        }
        std::thread::sleep(REDRAW);
    }
}
