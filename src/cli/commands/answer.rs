use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::run::{EarlyAnswer, RunCommand, find_target, refuse_own_steps, send_instruction};
use crate::store::Runs;
use crate::store::control::Instruction;
use crate::text::printable;
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    /// A run's id, or a unique part of one [default: the latest]
    #[arg(add = crate::cli::arguments::complete::runs())]
    run: Option<String>,
    /// The gate or failed step, and the choice
    #[arg(value_name = "GATE=CHOICE[:NOTE]")]
    answer: EarlyAnswer,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = find_target(
        &Runs::of(&project.root),
        args.run.as_deref(),
        RunCommand::Answer(&args.answer.step),
    )?;
    refuse_own_steps(&run)?;
    let EarlyAnswer { step, choice, note } = args.answer;
    let answered = printable(&format!("Answered {step}: {choice}."));
    let is_live = send_instruction(
        &run,
        Instruction::Answer {
            step,
            choice,
            note,
            asked: None,
        },
    )?;
    if is_live {
        view::tell(format!("{answered}\n"));
    } else {
        view::tell(format!(
            "The answer is kept. Go on with `flow resume {}`.\n",
            run.id
        ));
    }
    Ok(SUCCESS)
}
