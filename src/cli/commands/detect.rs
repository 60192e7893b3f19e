use crate::cli::exit::SUCCESS;
use crate::config::Project;
use crate::run::{Frontend, detect_playbook};
use crate::text::printable;
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// What is to be done
    #[arg(allow_hyphen_values = true)]
    task: String,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (name, why) = detect_playbook(project, &args.task, &Frontend::default())?;
    view::print(printable(&name) + "\n");
    view::tell(printable(&why) + "\n");
    Ok(SUCCESS)
}
