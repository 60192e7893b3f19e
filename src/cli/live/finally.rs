//! Runs the `finally` steps of a run that has ended with no process to run them.

use crate::config::Project;
use crate::engine::State;
use crate::model::Record;
use crate::run::{Frontend, LiveRun, ResumeDescription, Resumption, block_on, drive, resume};
use crate::store::Run;
use crate::text::some_of;
use crate::view::{progress, report, tell};
use anyhow::{Result, bail, ensure};

/// Lists the ids of the `finally` steps that are still to run, or gives `None` if there are none.
pub fn due_steps(state: &State) -> Option<String> {
    let steps = state.finally.due(state).into_iter();
    Some(some_of(steps.map(|step| state[step].id()))).filter(|ids| !ids.is_empty())
}

/// Runs the `finally` steps that are due, and no others. It fails unless each ends well.
pub fn run(project: &Project, run: &Run) -> Result<()> {
    let description = ResumeDescription {
        only_finally: true,
        ..ResumeDescription::default()
    };
    let Resumption::Possible(resume) =
        resume(project, run.clone(), description, &Frontend::default())?
    else {
        bail!(
            "run {0} is being undone; `flow undo {0}` finishes that",
            run.id
        );
    };
    let claimed = resume.claim()?;
    let observer = {
        let run = run.clone();
        move |state: &State, record: &Record| {
            if let Some(news) = progress::describe(&run, state, record) {
                tell(news.text);
            }
        }
    };
    let live = LiveRun::new(claimed.into_owned(), Box::new(observer));
    let due = live.read(|state| state.finally.due(state));
    block_on(drive(&live))?;
    run.save_report(&live.read(|state| report::markdown(run, state)))?;
    let unfinished = live.read(|state| {
        let steps = due.iter().filter(|&&step| !state[step].phase.is_settled());
        some_of(steps.map(|&step| state[step].id()))
    });
    live.unlock_before_exit();
    ensure!(
        unfinished.is_empty(),
        "{unfinished} did not end well; see `flow logs {}`",
        run.id
    );
    Ok(())
}
