use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::watch::{Schedule, watch};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Take one look, start what is due, and exit
    #[arg(long)]
    once: bool,
    /// Take one look, and only say what is due
    #[arg(long)]
    dry_run: bool,
    /// Start the runs without the sandbox
    #[arg(long)]
    no_sandbox: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    crate::cli::chat::leave(!args.dry_run)?;
    let schedule = match (args.dry_run, args.once) {
        (true, _) => Schedule::DryRun,
        (false, true) => Schedule::Once,
        (false, false) => Schedule::Forever,
    };
    watch(project, schedule, !args.no_sandbox)?;
    Ok(SUCCESS)
}
