use crate::cli::exit::SUCCESS;
use crate::cli::terminal::packs;
use crate::config::{Config, Packs, Project};
use crate::model::Problem;
use crate::view;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Which to update, each perhaps to another tag, branch or commit [default: all]
    #[arg(value_name = "NAME[@REF]")]
    packs: Vec<String>,
    /// Only fetch the commits that are locked
    #[arg(long, conflicts_with = "packs")]
    locked: bool,
    /// Agree to what changes
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let config = Config::load(project)?;
    let locked = Packs::locked(project)?;
    if args.locked {
        locked.check_against(&config)?;
        return locked
            .0
            .iter()
            .try_for_each(|(name, pin)| pin.ensure_fetched(name, project))
            .map(|()| SUCCESS);
    }
    let all: indexmap::IndexSet<&str> = config
        .packs
        .names()
        .chain(locked.0.keys().map(String::as_str))
        .collect();
    if all.is_empty() {
        view::tell("The project has no pack. `flow add URL` adds one.\n");
    }
    let chosen = if args.packs.is_empty() {
        Vec::from_iter(all.clone())
    } else {
        args.packs.iter().map(String::as_str).collect()
    };
    let mut wanted = Vec::new();
    for pack in chosen {
        let (name, rev) = pack
            .split_once('@')
            .map_or((pack, None), |(name, rev)| (name, Some(rev)));
        match config
            .packs
            .named(name)
            .and_then(|keys| Some((keys.url.get()?, keys.rev.get())))
        {
            Some((url, own)) => wanted.push((name, url.as_str(), rev.or(own.map(String::as_str)))),
            None if all.contains(name) => packs::forget(project, name)?,
            None => return Err(Problem::unknown("pack", name, all).into()),
        }
    }
    packs::adopt(project, &wanted, args.yes)
}
