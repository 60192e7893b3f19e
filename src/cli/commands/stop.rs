use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::cli::live::finally;
use crate::config::Project;
use crate::run::{Failed, RunCommand, send_instruction};
use crate::store::control::Instruction;
use crate::view;
use anyhow::Result;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find_target(project, RunCommand::Other)?;
    let had_owner = send_instruction(&run, Instruction::Stop)?;
    while run.is_live() {
        std::thread::sleep(Duration::from_millis(20));
    }
    if !had_owner && finally::due_steps(&run.state()?).is_some() {
        finally::run(project, &run)
            .map_err(|error| Failed(error.context(format!("run {} is stopped", run.id))))?;
    }
    view::tell(format!(
        "Run {} is stopped. `flow resume` goes on with it.\n",
        run.id
    ));
    Ok(SUCCESS)
}
