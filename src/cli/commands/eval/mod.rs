mod bar;
mod mine;
mod run;
mod shared_flags;

use crate::cli::exit::INTERRUPTED;
use crate::config::Project;
use crate::eval::Interrupted;
use crate::view::tell;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find cases in the repo's history: commits whose tests fail on their parent
    Mine(mine::Args),
    /// Try playbooks on the cases, and compare them
    Run(run::Args),
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let outcome = match args.command {
        Command::Mine(args) => mine::run(args, project),
        Command::Run(args) => run::run(args, project),
    };
    match outcome {
        Err(error) if error.is::<Interrupted>() => {
            tell("Interrupted. The same command goes on from here.\n");
            Ok(INTERRUPTED)
        }
        outcome => outcome,
    }
}
