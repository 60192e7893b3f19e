use crate::cli::arguments::RunArg;
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::{print_json, print_markdown};
use crate::config::Project;
use crate::view::{self, json, report, web};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// `html` is one file with the whole run
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Markdown,
    Json,
    Html,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let run = args.run.find(project)?;
    let state = run.state()?;
    match args.format {
        Format::Markdown => print_markdown(&report::markdown(&run, &state)),
        Format::Html => view::print(web::saved::report(&run, &state)?),
        Format::Json => print_json(&json::report(&run, &state)),
    }
    Ok(SUCCESS)
}
