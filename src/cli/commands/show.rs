use crate::cli::arguments::complete;
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::print_json;
use crate::config::Project;
use crate::document::Diagnostics;
use crate::playbook::{self, Library};
use crate::run::Launch;
use crate::view::{self, blueprint, graph, merged};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A playbook's name or path
    #[arg(add = complete::playbooks())]
    playbook: String,
    /// `toml` is the playbook after merging, with the origin of each value
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Toml,
    Mermaid,
    Dot,
    Json,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let launch = Launch::of_playbook(project, &args.playbook)?;
    crate::cli::live::opening::print_warnings(&launch);
    match args.format {
        Format::Table => view::print(blueprint::table(
            &launch.blueprint(),
            view::stdout_width(),
            &console::Style::new(),
        )),
        Format::Mermaid => view::print(graph::mermaid(&launch.blueprint().steps)),
        Format::Dot => view::print(graph::dot(&launch.blueprint().steps)),
        Format::Json => print_json(&blueprint::json(&launch.blueprint())),
        Format::Toml => {
            let mut diagnostics = Diagnostics::default();
            let playbook = playbook::merged(
                &Library::new(project)?,
                &launch.definition.plan().source,
                &mut diagnostics,
            );
            view::print(merged::toml(&diagnostics.into_result(playbook)?)?);
        }
    }
    Ok(SUCCESS)
}
