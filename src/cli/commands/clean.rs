use crate::cli::exit::SUCCESS;
use crate::cli::live::finally;
use crate::cli::terminal::ask;
use crate::config::Project;
use crate::eval::remove_abandoned_trials;
use crate::model::RunStatus;
use crate::run::{KeepReason, clean};
use crate::store::{Run, Runs};
use crate::text::{count, printable};
use crate::view::{self, progress};
use anyhow::Result;

const NOT_RUN: &str = "a `finally` step of it has not run";

#[derive(clap::Args)]
pub struct Args {
    /// Run the `finally` steps that are owed, and drop work that exists nowhere else, without asking
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    for run in Runs::of(&project.root).list() {
        offer_finally(project, &run, args.yes);
    }
    let cleaned = clean(project, |name, reason| may_remove(name, reason, args.yes))?;
    view::tmux::sweep_project(&project.root);
    for (id, cause) in &cleaned.unstopped {
        view::tell(printable(&format!(
            "kept {id}: {cause}; try again, or give up on them with `flow stop {id}`\n"
        )));
    }
    for folder in &cleaned.moved_trees {
        view::tell(printable(&format!(
            "kept {}: it holds the tree of a run whose project has been moved or deleted; \
             delete it if you do not need that run\n",
            folder.display()
        )));
    }
    for clone in &cleaned.clones.unpushed {
        view::tell(printable(&format!(
            "kept {}: it holds commits that were never pushed; push them, or delete their branch\n",
            clone.display()
        )));
    }
    let others = [
        (cleaned.worktrees, "worktree"),
        (cleaned.clones.removed, "clone"),
        (remove_abandoned_trials(&project.root)?, "trial"),
    ];
    let others: String = others
        .into_iter()
        .filter(|&(number, _)| number > 0)
        .map(|(number, what)| format!(" and {}", count(number, what)))
        .collect();
    view::print(format!("Removed {}{others}\n", count(cleaned.runs, "run")));
    Ok(SUCCESS)
}

/// Offers to run the `finally` steps that are due. If any stays due, removing the run needs a yes.
fn offer_finally(project: &Project, run: &Run, yes: bool) {
    if run.is_live() || run.last_status() == Some(RunStatus::Succeeded) {
        return;
    }
    // A journal that cannot be read is reported when its run is to be removed.
    let Ok(state) = run.state() else { return };
    let Some(steps) =
        finally::due_steps(&state).filter(|_| state.status != RunStatus::Paused || state.undone)
    else {
        return;
    };
    let question = format!(
        "{}: {steps} has `finally`, and has not run. Run it now?",
        run.id
    );
    if (yes || ask::confirm(&question))
        && let Err(error) = finally::run(project, run)
    {
        view::tell(progress::warning(&format!("{error:#}")));
    }
}

/// Decides whether to remove what `reason` would keep. If it is kept, the user is told why.
fn may_remove(name: &str, reason: KeepReason, yes: bool) -> bool {
    let why = match reason {
        KeepReason::Finally if !yes && !ask::is_possible() => {
            format!("{NOT_RUN}; `--yes` runs that, and then removes the run")
        }
        KeepReason::Finally => return may_remove(name, KeepReason::Work(NOT_RUN.into()), yes),
        KeepReason::Paused => "it is paused; `flow stop` ends it".into(),
        KeepReason::Work(what)
            if yes || ask::confirm(&printable(&format!("{name}: {what}. Remove it?"))) =>
        {
            return true;
        }
        KeepReason::Work(what) => format!("{what}; `--yes` removes it"),
    };
    view::tell(printable(&format!("kept {name}: {why}\n")));
    false
}
