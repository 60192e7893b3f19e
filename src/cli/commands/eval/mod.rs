mod bar;
mod mine;
mod run;

use crate::cli::exit::INTERRUPTED;
use crate::config::Project;
use crate::eval::Interrupted;
use crate::model::Scalar;
use crate::view::tell;
use anyhow::Result;
use std::time::Duration;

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

#[derive(clap::Args)]
struct SharedFlags {
    /// Work on at most N commits or trials at once
    #[arg(short = 'j', value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// The time that each install and check may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = |text: &str| Duration::from_json(&text.into()))]
    check_timeout: Duration,
    /// Have the kernel hold every install, agent and check to its throwaway repo
    #[arg(long)]
    sandbox: bool,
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
