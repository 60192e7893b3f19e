use super::launch::Launch;
use super::{SUCCESS, complete, print_json};
use crate::document::Diagnostics;
use crate::playbook::{self, Library};
use crate::project::Project;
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
    let launch = Launch::imagined(project, &args.playbook)?;
    launch.print_doubts();
    match args.format {
        Format::Table => {
            view::print(blueprint::table(launch.scene(), &launch.rows, view::stdout_width(), &console::Style::new()))
        }
        Format::Mermaid => view::print(graph::mermaid(&launch.rows)),
        Format::Dot => view::print(graph::dot(&launch.rows)),
        Format::Json => print_json(&blueprint::json(launch.scene(), &launch.rows)),
        Format::Toml => {
            let mut diagnostics = Diagnostics::default();
            let playbook = playbook::merged(&Library::new(project)?, &launch.stage.plan().source, &mut diagnostics);
            view::print(merged::toml(&diagnostics.into_result(playbook)?)?);
        }
    }
    Ok(SUCCESS)
}
