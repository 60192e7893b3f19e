use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::ask;
use crate::config::Project;
use crate::engine::State;
use crate::model::{Delta, Event, Record, UNDONE_PATCH};
use crate::run::{Failed, RunCommand, Undo, Undone};
use crate::store::Run;
use crate::text::{printable, some_of};
use crate::view::{self, progress, tell};
use anyhow::{Result, anyhow, bail};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find_target(project, RunCommand::Other)?;
    carry_out(Undo::new(run.clone())?, &run, project)
}

pub fn carry_out(undo: Undo, run: &Run, project: &Project) -> Result<u8> {
    let confirm = |question: &str| !ask::is_possible() || ask::confirm(question);
    match undo.carry_out(project, Box::new(tell_warning), confirm)? {
        Undone::Already => tell(format!("Run {} has already been undone.\n", run.id)),
        Undone::Nothing => tell(format!("The tree holds no change of run {}.\n", run.id)),
        Undone::Commits { branch, commits } => {
            for commit in &commits {
                let commit = view::branch::short(commit);
                view::print(printable(&format!("took {commit} off {branch}\n")));
            }
            tell_of_patch(run, project);
        }
        Undone::Changes { deltas, lost } => {
            deltas.iter().for_each(print_changes);
            tell_of_patch(run, project);
            if !lost.is_empty() {
                bail!(Failed(anyhow!(
                    "{} could not be restored, since git no longer has the old version",
                    some_of(&lost)
                )));
            }
        }
    }
    Ok(SUCCESS)
}

fn tell_of_patch(run: &Run, project: &Project) {
    let patch = project.shown(&run.path(UNDONE_PATCH));
    tell(format!("The run's changes are kept in {patch}\n"));
}

fn tell_warning(_: &State, record: &Record) {
    if let Event::Warned { message } = &record.event {
        tell(progress::warning(message));
    }
}

fn print_changes(delta: &Delta) {
    for change in &delta.changes {
        let verb = if change.after.is_none() {
            "removed "
        } else {
            "restored"
        };
        view::print(printable(&format!(
            "{verb} {}\n",
            delta.shown(&change.path)
        )));
    }
}
