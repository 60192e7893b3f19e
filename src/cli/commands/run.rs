use crate::cli::arguments::{Flags, complete};
use crate::cli::exit::SUCCESS;
use crate::cli::live::{opening, rehearse, session};
use crate::cli::terminal::packs;
use crate::config::{Config, Project};
use crate::forge::Reference;
use crate::model::{Assignment, Problem};
use crate::playbook;
use crate::run::{self, BranchChoice, BranchRequest, RunDescription};
use crate::text::with_unix_line_ends;
use anyhow::{Context, Result, ensure};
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

#[derive(clap::Args)]
#[command(next_help_heading = "On a branch")]
struct BranchFlags {
    /// Work in a tree of its own, and end as a commit on a new branch
    #[arg(long, conflicts_with = "rehearse")]
    branch: bool,
    /// The same, on this branch. One that exists is continued
    #[arg(long, value_name = "NAME", conflicts_with = "rehearse")]
    branch_name: Option<String>,
    /// The same, starting at this commit [default: HEAD]
    #[arg(long, value_name = "REF", conflicts_with = "rehearse")]
    start_at: Option<String>,
    /// Work in the checkout, whatever the configuration says
    #[arg(long, conflicts_with_all = ["branch", "branch_name", "start_at"])]
    no_branch: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a forge")]
struct ForgeFlags {
    /// Work on a branch, push it, and open a draft pull request
    #[arg(long, conflicts_with_all = ["no_branch", "rehearse"])]
    pr: bool,
    /// Take the task from this issue. Several start a detached run each, on branches
    #[arg(long, value_name = "N|KEY|URL", conflicts_with = "rehearse")]
    issue: Vec<Reference>,
    /// Continue this pull request's branch, with its new comments and failed checks as the task
    #[arg(
        long,
        value_name = "N|URL",
        conflicts_with_all = ["issue", "branch_name", "start_at", "no_branch", "rehearse"]
    )]
    from_pr: Option<Reference>,
    #[arg(long, hide = true, value_parser = |json: &str| serde_json::from_str::<Box<Assignment>>(json))]
    assignment: Option<Box<Assignment>>,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    ensure!(
        args.unquoted.is_empty(),
        Problem::new("there are more words than a playbook and a task")
            .help("put the task in quotes")
    );
    crate::cli::chat::leave(args.flags.detach && !args.flags.dry_run)?;
    let config = Config::load(project)?;
    if !args.flags.dry_run {
        packs::fetch_locked(project, &config)?;
    }
    let from_file = args.task_file.as_deref().map(read_task).transpose()?;
    let description = args.describe(from_file);
    let mut flags = args.flags;
    if args.rehearse {
        return rehearse::run(project, &config, description, &flags);
    }
    if flags.dry_run {
        let launches = run::preview(project, config, &description, &flags.frontend())?;
        launches.iter().for_each(opening::print_dry_run);
        return Ok(SUCCESS);
    }
    let runs = run::prepare(project, config, &description, &flags.frontend())?;
    flags.detach |= runs.len() > 1;
    let mut status = SUCCESS;
    for ready in runs {
        let claimed = ready.begin()?;
        opening::print(&claimed.launch, project);
        status = session::attend(claimed.into_owned(), &flags)?;
    }
    Ok(status)
}

impl Args {
    /// `from_file` is the text that `--task-file` has given.
    fn describe(&self, from_file: Option<String>) -> RunDescription {
        let (playbook, task) = match (self.playbook.clone(), self.task.clone().or(from_file)) {
            (Some(words), None) if is_task(&words) => (None, Some(words)),
            given => given,
        };
        let request = BranchRequest {
            name: self.branch.branch_name.clone(),
            start_at: self.branch.start_at.clone(),
        };
        let branch = if self.branch.no_branch {
            BranchChoice::Checkout
        } else if self.branch.branch || request != BranchRequest::default() {
            BranchChoice::Branch(request)
        } else {
            BranchChoice::Configured
        };
        let mut options = self.flags.options();
        options.overrides.publish = self.forge.pr;
        RunDescription {
            playbook,
            task,
            issues: self.forge.issue.clone(),
            pull_request: self.forge.from_pr.clone(),
            branch,
            team_of: self.team.clone(),
            assignment: self.forge.assignment.as_deref().cloned(),
            options,
        }
    }
}

/// Whether the argument is a task. A lone word, or a path that ends in `.toml`, names a playbook.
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

#[cfg(test)]
mod tests {
    use super::*;
    use clap::{Args as _, FromArgMatches};

    fn describe(words: Vec<String>) -> RunDescription {
        let command = Args::augment_args(clap::Command::new("run"));
        let args = Args::from_arg_matches(&command.try_get_matches_from(words).unwrap()).unwrap();
        args.describe(args.task_file.is_some().then(|| "--yes".into()))
    }

    #[test]
    fn a_description_reaches_another_process_unchanged() {
        for line in [
            "run job",
            "run --task-file=- --no-branch --no-sandbox --no-workers --agents= -- -job",
            "run job --pr --from-pr=https://a.test/a/b/pull/4 --team=-x --workers",
            "run job --branch-name=-b --start-at=v1 --issue=#4 --issue=5 --set=a=--b --set=c=",
            "run job --branch --yes --safe --keep-team --sandbox --workers --queue=q -j3",
            "run job --agents=a,b --provider=p --model=-m --budget=0.1 --timeout=1h1500ms",
            "run job --answer=a[x=y]=revise:b:c --answer=d=approve",
        ] {
            let description = describe(line.split(' ').map(String::from).collect());
            assert_eq!(describe(description.arguments(false)), description);
        }
    }
}
