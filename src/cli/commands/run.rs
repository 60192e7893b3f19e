use super::detect;
use crate::cli::arguments::{BranchFlags, Flags, ForgeFlags, complete};
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::{ask, opening, packs, rehearse, session};
use crate::config::{Config, Project};
use crate::model::{Problem, Source};
use crate::playbook::{self, Library, Plan};
use crate::run::{Launch, Subject};
use crate::text::{count, with_unix_line_ends};
use crate::view;
use anyhow::{Context, Result, bail, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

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
    #[arg(long, conflicts_with_all = ["detach", "workers"])]
    rehearse: bool,
    /// Carry on with the team that a run kept
    #[arg(long, value_name = "RUN", conflicts_with = "rehearse", add = complete::runs())]
    team: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    branch: BranchFlags,
    #[command(flatten)]
    forge: ForgeFlags,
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
    let (name, task) = match (args.playbook.clone(), args.task.clone().or(from_file)) {
        (Some(words), None) if is_task(&words) => (None, Some(words)),
        given => given,
    };
    if args.rehearse {
        let (source, why) = choose(&library, project, name.as_deref(), task.as_deref())?;
        let loaded = playbook::load(&library, &config, &source)?;
        let sources = library.freeze(&source)?;
        return rehearse::for_a_person(&library, loaded, &sources, task, flags, &why);
    }

    if !flags.dry_run {
        flags.options().check_trust(project)?;
    }
    let subjects = args.forge.subjects(project, &config, &args.flags)?;
    let is_one_of_several = subjects.len() > 1;
    ensure!(
        !is_one_of_several
            || (args.branch.suit_several_runs() && !(flags.json || flags.tmux || flags.web)),
        Problem::new("several issues start a detached run each, on a branch of its own")
            .help("leave out --branch-name, --no-branch, --json, --tmux and --web")
    );
    let starter = Starter {
        args: &args,
        project,
        name: name.as_deref(),
        task: task.as_deref(),
        is_one_of_several,
    };
    if subjects.is_empty() {
        return starter.start(starter.prepare(&library, config, None)?);
    }
    // None begins unless all can.
    let mut prepared = Vec::new();
    for subject in &subjects {
        prepared.push(starter.prepare(
            &Library::new(project)?,
            Config::load(project)?,
            Some(subject),
        )?);
    }
    let mut status = SUCCESS;
    for one in prepared {
        status = starter.start(one)?;
    }
    Ok(status)
}

/// What the command line asks of each run that it starts.
struct Starter<'a> {
    args: &'a Args,
    project: &'a Project,
    /// Of the playbook.
    name: Option<&'a str>,
    task: Option<&'a str>,
    is_one_of_several: bool,
}

struct Prepared {
    launch: Launch,
    /// The playbook with its templates.
    sources: String,
    /// Why it has that playbook.
    why: String,
}

impl Starter<'_> {
    fn prepare(
        &self,
        library: &Library,
        config: Config,
        subject: Option<&Subject>,
    ) -> Result<Prepared> {
        let Self { args, project, .. } = *self;
        let title = subject.map(Subject::title);
        let (source, why) = choose(library, project, self.name, title.as_deref().or(self.task))?;
        let loaded = playbook::load(library, &config, &source)?;
        let sources = library.freeze(&source)?;
        let task = self.task(&loaded.plan, subject)?;

        let mut options = args.flags.options();
        options.overrides.publish = args.forge.pr;
        let takes_base = loaded.plan.keys.inputs.named("base").is_some();
        if let Some(base) = subject.and_then(Subject::base).filter(|_| takes_base) {
            // The user's own comes later, and wins.
            options.inputs.insert(0, format!("base={base}"));
        }
        let mut launch = Launch::new(project, loaded, config, task, &options)?;
        subject.inspect(|subject| launch.work_on(subject));
        let is_implied = args.forge.pr || self.is_one_of_several;
        let wish = subject.and_then(Subject::wish);
        let wish = wish.or_else(|| args.branch.wish(&launch, is_implied));
        if wish.is_none() && !args.flags.dry_run {
            launch.refuse_writing_in_clones()?;
        }
        if launch.clone_count() > 0 && !args.flags.dry_run {
            view::tell(format!(
                "Fetching {}\n",
                count(launch.clone_count(), "repo")
            ));
            launch.fetch_repos(project)?;
        }
        if let Some(wish) = wish {
            launch.put_on_branch(wish)?;
        }
        if let Some(run) = &args.team {
            launch.take_team_of(project, run)?;
        }
        if !args.flags.dry_run {
            launch.check(|_| true)?;
            if let Some(subject) = subject {
                launch.fetch(subject)?;
            }
            if args.forge.pr {
                launch.check_publishing()?;
            }
        }
        Ok(Prepared {
            launch,
            sources,
            why,
        })
    }

    fn task(&self, plan: &Plan, subject: Option<&Subject>) -> Result<String> {
        let words = self.task.filter(|task| !task.trim().is_empty());
        if let Some(subject) = subject {
            return Ok(subject.task(words, plan.uses_task)?);
        }
        Ok(match words {
            Some(task) => task.into(),
            None if !plan.uses_task => String::new(),
            None if self.args.flags.dry_run => "‹task›".into(),
            None => {
                let example = format!(
                    "give it after the playbook, as in `flow run {} \"add CSV export\"`, or with \
                     --task-file",
                    plan.name
                );
                ask::until_valid("The task", |task| Ok(task.into()))
                    .ok_or(Problem::new("the playbook needs a task").help(example))?
            }
        })
    }

    fn start(
        &self,
        Prepared {
            mut launch,
            sources,
            why,
        }: Prepared,
    ) -> Result<u8> {
        let mut flags = self.args.flags.clone();
        flags.detach |= self.is_one_of_several;
        if flags.dry_run {
            opening::print_dry_run(&launch);
            return Ok(SUCCESS);
        }
        let claim = launch.begin(&sources)?;
        opening::print(&launch, self.project, &why);
        session::attend(launch.into_owned(claim), &flags)
    }
}

/// The playbook of that name, or else the one that `words` pick, and why.
fn choose(
    library: &Library,
    project: &Project,
    name: Option<&str>,
    words: Option<&str>,
) -> Result<(Rc<Source>, String)> {
    match (name, words) {
        (Some(name), _) => {
            let source = library.playbook(name, None)?;
            let why = library.origin(&source.path).describe(&source);
            Ok((source, why))
        }
        (None, Some(words)) => {
            let (name, why) = detect::pick(&Library::new(project)?, words, true)?;
            Ok((library.named(&name)?, why))
        }
        (None, None) => {
            let help = "give a playbook, a task or both, \
                        as in `flow run feature \"add CSV export\"`; `flow list` has the playbooks";
            bail!(Problem::new("there is nothing to run").help(help))
        }
    }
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
    Ok(with_unix_line_ends(task.trim_start_matches('\u{feff}')))
}
