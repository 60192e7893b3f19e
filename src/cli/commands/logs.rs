use crate::cli::arguments::RunArg;
use crate::cli::terminal::logs::print;
use crate::config::Project;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only this step, and those inside it
    step: Option<String>,
    /// Go on until the run ends
    #[arg(long, short)]
    follow: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (run, state, step) = args.run.find_with_step(args.step.as_deref(), project)?;
    print(&run, step.map(|step| state[step].id()), args.follow)
}
