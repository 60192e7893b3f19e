use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::cli::live::open_question;
use crate::cli::terminal::print_json;
use crate::config::Project;
use crate::engine::State;
use crate::model::RunStatus;
use crate::store::Run;
use crate::text::printable;
use crate::view::panel::Panel;
use crate::view::{self, json, markdown, question, table};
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
    if state.status == RunStatus::Running {
        print_first_question(&run, &state);
    }
    Ok(SUCCESS)
}

/// Prints the first open question, since a detached run has no terminal. The panel names the rest.
fn print_first_question(run: &Run, state: &State) {
    let mut open = state.asking();
    let Some((step, question)) = open.find_map(|step| Some((step, state.question(step)?))) else {
        return;
    };
    let grounds = question::background(run, state, step, &question);
    if !grounds.is_empty() {
        let width = view::stdout_width().unwrap_or(usize::MAX);
        let grounds = markdown::for_terminal(&grounds, width, &Style::new());
        view::print(format!("\n{grounds}"));
    }
    let text = open_question::text(run, state, step, &question, true);
    view::print(format!("\n{text}"));
}
