use super::undo;
use crate::cli::arguments::{Flags, RunArg};
use crate::cli::exit::SUCCESS;
use crate::cli::live::{opening, session};
use crate::config::Project;
use crate::run::{ResumeDescription, Resumption, RunCommand, refuse_own_steps, resume};
use crate::view::{progress, tell};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Reload the playbook, and redo these steps or instances and all after them
    #[arg(long, value_name = "STEP")]
    from: Vec<String>,
    /// Tell the agents of the `--from` steps what should change
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    crate::cli::chat::leave(args.flags.detach && !args.flags.dry_run)?;
    let Args {
        run,
        from,
        note,
        flags,
    } = args;
    // A redo may pick any run that has ended, and not only one that can be resumed.
    let command = if from.is_empty() && note.is_none() {
        RunCommand::Resume
    } else {
        RunCommand::Other
    };
    let run = run.find_target(project, command)?;
    refuse_own_steps(&run)?;
    let description = ResumeDescription {
        from: from.iter().flat_map(|list| ids(list)).collect(),
        note,
        only_finally: false,
        is_preview: flags.dry_run,
        options: flags.options(),
    };
    let resume = match resume(project, run.clone(), description, &flags.frontend())? {
        Resumption::Possible(resume) => resume,
        Resumption::Undoing(begun) => return undo::carry_out(*begun, &run, project),
        Resumption::AlreadySucceeded => {
            tell(format!(
                "Run {} has already succeeded. `--from STEP` redoes a part of it.\n",
                run.id
            ));
            return Ok(SUCCESS);
        }
    };
    if let Some(warning) = &resume.edit_warning {
        tell(progress::warning(warning));
    }
    if flags.dry_run {
        opening::print_dry_run(&resume.launch);
        return Ok(SUCCESS);
    }
    let claimed = resume.claim()?;
    opening::print(&claimed.launch, project);
    session::attend(claimed.into_owned(), &flags)
}

/// Splits a list at its commas. An instance's id may hold a comma, but only between brackets.
fn ids(list: &str) -> Vec<String> {
    let mut is_in_brackets = false;
    let ids = list.split(|c| {
        is_in_brackets = c == '[' || (is_in_brackets && c != ']');
        c == ',' && !is_in_brackets
    });
    ids.map(String::from).collect()
}
