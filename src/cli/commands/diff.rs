use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::text::printable;
use crate::view;
use anyhow::Result;
use console::Style;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only this step's changes, landed or not
    step: Option<String>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (run, state, step) = args.run.find_with_step(args.step.as_deref(), project)?;
    let patch = match step {
        Some(step) => run.step_diff(&state, step)?,
        None => run.diff(state.deltas())?,
    };
    for (unlanded, place) in state
        .unlanded()
        .filter(|&(unlanded, _)| step.is_none_or(|step| step == unlanded && patch.is_empty()))
    {
        view::tell(printable(&format!(
            "The work of {} has not landed. It is in {}\n",
            state[unlanded].id(),
            run.path(&place).display()
        )));
    }
    if view::stdout_width().is_none() {
        view::print(patch);
        return Ok(SUCCESS);
    }
    for line in printable(&String::from_utf8_lossy(&patch)).lines() {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] | [b'd', ..] => Style::new().bold(),
            [b'+', ..] => Style::new().green(),
            [b'-', ..] => Style::new().red(),
            [b'@', ..] => Style::new().cyan(),
            _ => Style::new(),
        };
        view::print(format!("{}\n", style.apply_to(line)));
    }
    Ok(SUCCESS)
}
