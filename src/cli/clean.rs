use super::{SUCCESS, ask};
use crate::engine::{Node, RunStatus};
use crate::project::Project;
use crate::runner::end_survivors;
use crate::store::{Run, Runs};
use crate::text::{count, printable};
use crate::view;
use crate::workspace::remove_all;
use crate::workspace::worktree::Pool;
use anyhow::Result;
use std::collections::BTreeSet;

#[derive(clap::Args)]
pub struct Args {
    /// Also drop work that exists nowhere else, without asking
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let runs = Runs::of(&project.root);
    let (listed, mut removed) = (runs.list(), 0);
    let mut roots = BTreeSet::from([project.root.clone()]);
    for run in runs.folders() {
        let Ok(_lock) = run.lock() else { continue };
        let has_begun = listed.iter().any(|listed| listed.id == run.id);
        let verdict = if has_begun { at_stake(&run) } else { Stake::Nothing };
        let keep = |why: &str| view::tell(printable(&format!("kept {}: {why}\n", run.id)));
        match verdict {
            Stake::Paused => keep("it is paused; `flow stop` ends it"),
            Stake::Work(what) if !args.yes && !ask::confirm(&format!("{}: {what}. Remove it?", run.id)) => {
                keep(&format!("{what}; `--yes` removes it"))
            }
            _ => {
                roots.extend(
                    run.state().iter().flat_map(|state| state.header.repos.values()).map(|facts| facts.root.clone()),
                );
                remove(&run)?;
                removed += 1;
            }
        }
    }
    view::tmux::sweep(None);
    let worktrees = roots.iter().map(|root| Pool::of(root)?.clear()).sum::<Result<usize>>()?;
    Pool::expire_all()?;
    crate::workspace::Temporary::remove_abandoned()?;
    let worktrees = if worktrees > 0 { format!(" and {}", count(worktrees, "worktree")) } else { String::new() };
    view::print(format!("Removed {}{worktrees}\n", count(removed, "run")));
    Ok(SUCCESS)
}

enum Stake {
    Nothing,
    Paused,
    Work(&'static str),
}

fn at_stake(run: &Run) -> Stake {
    let Ok(mut state) = run.state() else { return Stake::Work("its journal cannot be read") };
    // It only looks live because this process holds its lock.
    if state.status == RunStatus::Running {
        state.abandon();
    }
    match state.status {
        RunStatus::Paused if !state.undone => Stake::Paused,
        _ if state.unlanded().next().is_some()
            || state.offences.iter().any(|(_, measure)| measure.strayed_patch.is_some()) =>
        {
            Stake::Work("it holds work that never landed")
        }
        _ if state.undone => Stake::Work("it holds the only copy of the changes that were undone"),
        _ if state.undoing.is_some() || state.landing.is_some() => Stake::Work("it was cut short while it moved files"),
        _ if state.has_later_patch => Stake::Work("it may hold the only copy of files that a crashed step overwrote"),
        _ if state.history().any(|step| is_unmeasured_writer(&state[step])) => {
            Stake::Work("it was cut short while its changes are in the tree, and only it can undo them")
        }
        _ => Stake::Nothing,
    }
}

fn is_unmeasured_writer(node: &Node) -> bool {
    node.terms().scope().is_some() && node.detail().footing.is_some()
}

fn remove(run: &Run) -> Result<()> {
    if run.last_status().is_none() {
        end_survivors(run)?;
    }
    run.own_worktrees().iter().chain([&run.dir]).try_for_each(|folder| remove_all(folder))
}
