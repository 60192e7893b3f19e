use super::{SUCCESS, packs};
use crate::document::Problem;
use crate::project::{Config, Packs, Project};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// The pack's name
    name: String,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let (config, locked) = (Config::load(project)?, Packs::locked(project)?);
    let known = || config.packs.names().chain(locked.0.keys().map(String::as_str));
    ensure!(known().any(|name| name == args.name), Problem::unknown("pack", &args.name, known()));
    packs::forget(project, &args.name).map(|()| SUCCESS)
}
