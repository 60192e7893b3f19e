//! Finds the run that a command is to act on.

use crate::engine::State;
use crate::model::{Problem, RunStatus};
use crate::process::{Mark, tree};
use crate::store::{Run, Runs};
use crate::text::count;
use anyhow::{Result, bail, ensure};

/// What a command is about to do to a run.
#[derive(Clone, Copy)]
pub enum RunCommand<'a> {
    /// The command answers this gate or failed step.
    Answer(&'a str),
    /// The command sends a message to the agent of this step.
    Tell(&'a str),
    Resume,
    /// The command could apply to any run.
    Other,
}

impl RunCommand<'_> {
    fn applies_to(self, state: &State) -> bool {
        let is_live = state.status == RunStatus::Running;
        let may_go_on = is_live || (state.status == RunStatus::Paused && !state.undone);
        match self {
            Self::Answer(id) => {
                let step = state.find(id);
                may_go_on && step.is_some_and(|step| state.question(step).is_some())
            }
            Self::Tell(id) => {
                let step = state.find(id);
                may_go_on && step.is_some_and(|step| !state[step].phase.is_settled())
            }
            Self::Resume => !is_live && state.status != RunStatus::Succeeded && !state.undone,
            Self::Other => is_live,
        }
    }
}

/// Finds a run by a `part` of its id, or else the latest, unless live branch runs make that unsafe.
pub fn find_target(runs: &Runs, part: Option<&str>, command: RunCommand) -> Result<Run> {
    if part.is_some() {
        return runs.find(part);
    }
    let all = runs.list();
    let live: Vec<&Run> = all.iter().filter(|run| run.is_live()).collect();
    // A run that cannot be read could be any kind of run.
    let is_on_branch = |run: &&Run| run.header().is_none_or(|header| header.branch.is_some());
    if live.len() < 2 || !live.iter().any(is_on_branch) {
        return runs.find(None);
    }
    let possible: Vec<&Run> = all
        .iter()
        .filter(|run| run.is_live() || run.last_status() != Some(RunStatus::Succeeded))
        .filter(|run| match run.state() {
            Ok(state) => command.applies_to(&state),
            Err(_) => run.is_live(),
        })
        .collect();
    match (&possible[..], command) {
        ([run], RunCommand::Answer(_) | RunCommand::Tell(_) | RunCommand::Resume) => {
            Ok((*run).clone())
        }
        ([], RunCommand::Answer(id)) => bail!(choose(&format!("no run waits at `{id}`"), &live)),
        ([], RunCommand::Tell(id)) => {
            bail!(choose(&format!("no run has `{id}` left to do"), &live))
        }
        ([], RunCommand::Resume) => bail!(choose("no run waits to be resumed", &live)),
        _ => bail!(choose("it is not clear which run you mean", &possible)),
    }
}

fn choose(cause: &str, runs: &[&Run]) -> Problem {
    let ids: String = runs.iter().map(|run| format!("\n  {}", run.id)).collect();
    Problem::new(format!("{cause}, of {}:{ids}", count(runs.len(), "run")))
        .help("give a run's id, or a unique part of one, after the command")
}

/// Stops an agent from answering its own run's gate by accident.
pub fn refuse_own_steps(run: &Run) -> Result<()> {
    let owner = run.owner();
    let is_own = tree::descends_from_marked(Mark::of(&owner));
    ensure!(
        !is_own,
        "a step of run {} cannot answer for it or resume it; that is for a person",
        run.id
    );
    Ok(())
}
