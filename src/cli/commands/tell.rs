use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::run::{Intent, deliver, find_meant};
use crate::store::Runs;
use crate::store::control::Order;
use crate::view;
use anyhow::{Result, bail};

#[derive(clap::Args)]
#[command(override_usage = "flow tell [RUN] <STEP> <TEXT>")]
pub struct Args {
    /// The run [default: the latest], the agent's step, and the message
    #[arg(value_name = "[RUN] STEP TEXT", num_args = 2..=3, required = true)]
    #[arg(allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let [run @ .., step, text] = &args.words[..] else {
        bail!("give a step and a message")
    };
    let part = run.first().map(String::as_str);
    let run = find_meant(&Runs::of(&project.root), part, Intent::Tell(step))?;
    deliver(
        &run,
        Order::Tell {
            step: step.clone(),
            text: text.clone(),
        },
    )?;
    view::tell(
        "The agent gets the message through the team tools, or else with its next attempt.\n",
    );
    Ok(SUCCESS)
}
