use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::{print_json, question::print_question};
use crate::config::Project;
use crate::model::RunStatus;
use crate::text::printable;
use crate::view::panel::Panel;
use crate::view::{self, json, markdown, table};
use anyhow::Result;
use console::{Style, style};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find(project)?;
    let state = run.state()?;
    if args.json {
        print_json(&json::status(&run, &state));
        return Ok(SUCCESS);
    }
    let width = view::stdout_width();
    let heading = printable(&format!(
        "{}: {} ({})",
        run.id,
        view::words::run_status(&state),
        state.header.playbook
    ));
    let panel = Panel {
        state: &state,
        activities: &Default::default(),
        width,
        height: usize::MAX,
        style: Style::new(),
    };
    view::print(format!("{}\n", style(heading).bold()));
    for (name, value) in view::branch::facts(&state) {
        view::print(printable(&format!("{name}: {value}\n")));
    }
    // While the run is live, its gates show the proof.
    if state.status != RunStatus::Running
        && let Some(proof) = view::proof::paragraph(&state, None)
    {
        let proof = markdown::for_terminal(&proof, width.unwrap_or(usize::MAX), &Style::new());
        view::print(format!("\n{proof}"));
    }
    view::print(format!("\n{}", panel.render()));
    if let Some(ending) = view::ending(&run, &state) {
        view::print(format!(
            "\n{}\n",
            table::wrap(&printable(&ending), width.unwrap_or(usize::MAX)).join("\n")
        ));
    }
    // A detached run has no terminal to show its question. The panel names any others.
    if state.status == RunStatus::Running
        && let Some(step) = state.asking().next()
    {
        print_question(&run, &state, step);
    }
    Ok(SUCCESS)
}
