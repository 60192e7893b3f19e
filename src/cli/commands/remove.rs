use crate::cli::exit::SUCCESS;
use crate::cli::terminal::packs;
use crate::config::{Config, Packs, Project};
use crate::model::Problem;
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// The pack's name
    name: String,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let config = Config::load(project)?;
    let locked = Packs::locked(project)?;
    let known = || {
        config
            .packs
            .names()
            .chain(locked.0.keys().map(String::as_str))
    };
    ensure!(
        known().any(|name| name == args.name),
        Problem::unknown("pack", &args.name, known())
    );
    packs::forget(project, &args.name).map(|()| SUCCESS)
}
