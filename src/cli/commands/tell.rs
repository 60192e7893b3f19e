use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::run::{RunCommand, find_target, send_instruction};
use crate::store::Runs;
use crate::store::control::Instruction;
use crate::view;
use anyhow::{Result, bail};

#[derive(clap::Args)]
#[command(override_usage = "flow tell [RUN] <STEP> <TEXT>")]
#[command(
    after_help = "RUN defaults to the latest run. STEP is the agent's step, and TEXT is the message."
)]
pub struct Args {
    // clap cannot show an optional word before two required ones.
    #[arg(hide = true, num_args = 1..=3, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let [run @ .., step, text] = &args.words[..] else {
        bail!("give a step and a message: flow tell [RUN] STEP TEXT")
    };
    let part = run.first().map(String::as_str);
    let run = find_target(&Runs::of(&project.root), part, RunCommand::Tell(step))?;
    send_instruction(
        &run,
        Instruction::Tell {
            step: step.clone(),
            text: text.clone(),
        },
    )?;
    view::tell(
        "The agent gets the message through the team tools, or else with its next attempt.\n",
    );
    Ok(SUCCESS)
}
