use crate::cli::exit::{STOPPED, SUCCESS};
use crate::cli::terminal::{ask, trust};
use crate::config::{Config, Project, Trust};
use crate::model::Problem;
use crate::view;
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// Agree without being asked
    #[arg(long)]
    yes: bool,
    /// Take back all that you have agreed to in this project
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let trust = Trust::of(project)?;
    if args.revoke {
        trust.revoke()?;
        view::tell("This project is no longer trusted.\n");
        return Ok(SUCCESS);
    }
    // A configuration with a mistake may hold more than could be read.
    Config::load(project)?;
    if trust.pending().is_empty() {
        view::tell("This project asks for nothing that you have not agreed to.\n");
        return Ok(SUCCESS);
    }
    view::print(trust::describe(&trust));
    if !args.yes {
        ensure!(
            ask::is_possible(),
            Problem::new("nothing was changed, since nobody agreed to this").help("add --yes")
        );
        if !ask::confirm(trust::QUESTION) {
            return Ok(STOPPED);
        }
    }
    trust.agree()?;
    view::tell("Agreed. flow asks again when any of this changes.\n");
    Ok(SUCCESS)
}
