use crate::cli::exit::SUCCESS;
use crate::cli::terminal::ask;
use crate::config::Project;
use crate::run::{Stake, clean};
use crate::store::Run;
use crate::text::{count, printable};
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Also drop work that exists nowhere else, without asking
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let cleaned = clean(project, |run, stake| may_remove(run, stake, args.yes))?;
    view::tmux::sweep(None);
    let worktrees = match cleaned.worktrees {
        0 => String::new(),
        worktrees => format!(" and {}", count(worktrees, "worktree")),
    };
    view::print(format!(
        "Removed {}{worktrees}\n",
        count(cleaned.runs, "run")
    ));
    Ok(SUCCESS)
}

/// Says why, if it may not.
fn may_remove(run: &Run, stake: Stake, yes: bool) -> bool {
    let why = match stake {
        Stake::Paused => "it is paused; `flow stop` ends it".into(),
        Stake::Work(what) if yes || ask::confirm(&format!("{}: {what}. Remove it?", run.id)) => {
            return true;
        }
        Stake::Work(what) => format!("{what}; `--yes` removes it"),
    };
    view::tell(printable(&format!("kept {}: {why}\n", run.id)));
    false
}
