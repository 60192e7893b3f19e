use crate::cli::arguments::queue_name;
use crate::cli::exit::SUCCESS;
use crate::config::{Config, Project};
use crate::model::{DEFAULT_QUEUE, Overrides, Sandbox};
use crate::remote::{self, WorkerOptions};
use crate::run::{block_on, limits, memory};
use crate::sandbox::Bubblewrap;
use crate::view::{self, words};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Carry out at most N attempts at once
    #[arg(long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// The Temporal task queue to take them from
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE, value_parser = queue_name)]
    queue: String,
    /// Has a folder for each repo, with the ignored files that `copy` names
    #[arg(long, value_name = "FOLDER")]
    files: Option<PathBuf>,
    /// Let agents, checks and commands reach whatever you can
    #[arg(long)]
    no_sandbox: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let config = Config::of_user(project)?;
    let mut sandbox = (!args.no_sandbox).then(Sandbox::default);
    if let Some(sandbox) = &mut sandbox {
        Bubblewrap::find().context("a worker needs the sandbox, unless you give --no-sandbox")?;
        config.sandbox.get().inspect(|keys| keys.apply(sandbox));
    }
    if let Some(folder) = &args.files {
        ensure!(
            folder.is_dir(),
            "--files names {}, which is no folder",
            folder.display()
        );
    }
    let limits = limits(&Overrides::default(), config.limits.get().as_slice());
    let has_room = move |busy: usize| {
        let needed = if busy == 0 {
            limits.abort_below
        } else {
            limits.safe_below
        };
        needed == 0 || memory::available().is_none_or(|free| free >= needed)
    };
    block_on(remote::work(WorkerOptions {
        queue: args.queue,
        slots: args.slots.into(),
        files: args.files,
        sandbox,
        config,
        has_room: Box::new(has_room),
        tell: |line| view::tell(words::line(line, 2000) + "\n"),
    }))?;
    Ok(SUCCESS)
}
