use super::detect;
use crate::cli::arguments::{BranchFlags, Flags, complete};
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::{ask, opening, packs, rehearse, session};
use crate::config::{Config, Project};
use crate::model::Problem;
use crate::playbook::{self, Library};
use crate::run::Launch;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_TASK: u64 = 16 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A playbook's name or path. Several words alone are the task, and pick the playbook
    #[arg(add = complete::playbooks())]
    playbook: Option<String>,
    /// What is to be done
    task: Option<String>,
    #[arg(hide = true)]
    unquoted: Vec<String>,
    /// Read the task from a file, or from standard input with `-`
    #[arg(long, value_name = "FILE", conflicts_with = "task")]
    task_file: Option<PathBuf>,
    /// Play the playbook's rehearsal, with scripted agents and no model
    #[arg(long, conflicts_with = "detach")]
    rehearse: bool,
    /// Carry on with the team that a run kept
    #[arg(long, value_name = "RUN", conflicts_with = "rehearse", add = complete::runs())]
    team: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    branch: BranchFlags,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    ensure!(
        args.unquoted.is_empty(),
        Problem::new("there are more words than a playbook and a task")
            .help("put the task in quotes")
    );
    let library = Library::new(project)?;
    let config = Config::load(project)?;
    let flags = &args.flags;
    if !flags.dry_run {
        packs::fetch_locked(project, &config)?;
    }
    let from_file = args.task_file.as_deref().map(read_task).transpose()?;
    let (name, task) = match (args.playbook, args.task.or(from_file)) {
        (Some(words), None) if is_task(&words) => (None, Some(words)),
        given => given,
    };
    let (source, why) = match (name, &task) {
        (Some(name), _) => {
            let source = library.playbook(&name, None)?;
            (
                source.clone(),
                library.origin(&source.path).describe(&source),
            )
        }
        (None, Some(task)) => {
            let (name, why) = detect::pick(&Library::new(project)?, task, true)?;
            (library.named(&name)?, why)
        }
        (None, None) => {
            let help = "give a playbook, a task or both, \
                        as in `flow run feature \"add CSV export\"`; `flow list` has the playbooks";
            bail!(Problem::new("there is nothing to run").help(help))
        }
    };
    let loaded = playbook::load(&library, &config, &source)?;
    let sources = library.freeze(&source)?;
    if args.rehearse {
        return rehearse::for_a_person(&library, loaded, &sources, task, flags, &why);
    }
    let task = match task.filter(|task| !task.trim().is_empty()) {
        Some(task) => task,
        None if !loaded.plan.uses_task => String::new(),
        None if flags.dry_run => "‹task›".into(),
        None => {
            let example = format!(
                "give it after the playbook, as in `flow run {} \"add CSV export\"`, or with \
                 --task-file",
                loaded.plan.name
            );
            ask::until_valid("The task", |task| Ok(task.into()))
                .ok_or(Problem::new("the playbook needs a task").help(example))?
        }
    };
    let mut launch = Launch::new(project, loaded, config, task, &flags.options())?;
    if let Some(wish) = args.branch.wish(&launch) {
        launch.put_on_branch(wish)?;
    }
    if let Some(run) = &args.team {
        launch.take_team_of(project, run)?;
    }
    if flags.dry_run {
        opening::print_dry_run(&launch);
        return Ok(SUCCESS);
    }
    launch.check(|_| true)?;
    let claim = launch.begin(&sources)?;
    opening::print(&launch, project, &why);
    session::attend(launch.into_owned(claim), flags)
}

/// A lone word, or a path that ends in `.toml`, names a playbook.
fn is_task(words: &str) -> bool {
    let is_path = words.ends_with(".toml")
        && (Path::new(words).is_file()
            || words
                .split(' ')
                .next()
                .is_some_and(|first| first.contains('/'))
            || !words.contains(' '));
    !is_path
        && (words.trim().contains(char::is_whitespace)
            || words.chars().any(playbook::detect::is_unspaced))
}

fn read_task(path: &Path) -> Result<String> {
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(
            std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
        ),
    };
    let mut bytes = Vec::new();
    input
        .take(MAX_TASK + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_TASK,
        "the task is over the limit of {}; name a file in it instead",
        bytesize::ByteSize(MAX_TASK)
    );
    let task = String::from_utf8(bytes).with_context(|| {
        format!(
            "{} is not UTF-8; save it with that encoding",
            path.display()
        )
    })?;
    Ok(task.trim_start_matches('\u{feff}').into())
}
