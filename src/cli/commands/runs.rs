use crate::cli::exit::SUCCESS;
use crate::cli::terminal::print_json;
use crate::config::Project;
use crate::store::{Run, Runs};
use crate::view::words::{self, line};
use crate::view::{self, json, table};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let runs = Runs::of(&project.root).list();
    if args.json {
        print_json(&runs.iter().map(json::listed).collect());
    } else if runs.is_empty() {
        view::tell("There is no run here yet. Start one with `flow run`.\n");
    } else {
        view::print(table::align(
            &runs.iter().map(row).collect::<Vec<_>>(),
            view::stdout_width(),
        ));
    }
    Ok(SUCCESS)
}

fn row(run: &Run) -> Vec<String> {
    let Ok(state) = run.state() else {
        return vec![line(&run.id, 80), "unreadable".into()];
    };
    let status = if state.undone {
        "undone"
    } else {
        state.status.name()
    };
    vec![
        line(&run.id, 80),
        status.into(),
        line(&state.header.playbook, 40),
        words::duration(state.worked),
        words::run_cost(&state).unwrap_or_default(),
    ]
}
