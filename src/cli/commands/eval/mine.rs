use super::bar::Bar;
use super::shared_flags::SharedFlags;
use crate::cli::exit::{FAILED, SUCCESS};
use crate::config::{Config, Project};
use crate::eval::{CaseFile, Commit, Dropped, EvalPaths, Miner, ProjectFiles};
use crate::resolve;
use crate::text::count;
use crate::view::{self, words};
use anyhow::{Result, ensure};
use console::style;
use std::collections::BTreeMap;

#[derive(clap::Args)]
pub struct Args {
    /// Look at this many of the latest commits
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    last: u32,
    /// Add the cases to .flow/evals/NAME.toml
    #[arg(long, value_name = "NAME", default_value = "history")]
    name: String,
    /// A command that runs the tests [default: the project's checks]
    #[arg(long, value_name = "COMMAND")]
    check: Option<Vec<String>>,
    #[command(flatten)]
    shared: SharedFlags,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let has_blank = args
        .check
        .iter()
        .flatten()
        .any(|check| check.trim().is_empty());
    ensure!(!has_blank, "--check is empty; give it a command");
    let paths = EvalPaths::of(project, &args.name)?;
    let config = Config::load(project)?;
    let file = CaseFile::load(project, &paths)?;
    let commits = Commit::last(&paths.checkout, args.last)?;
    let tables = Config::sandbox_tables(project)?;
    let miner = Miner {
        paths: &paths,
        file: &file,
        config: &config,
        project_files: ProjectFiles::of(project, &config)?.into(),
        checks: args.check,
        sandbox: resolve::sandbox(args.shared.sandbox.then_some(true), &tables, None),
        timeout: args.shared.check_timeout,
        parallel: args.shared.parallel.into(),
    };

    let mut kept = 0;
    let mut tally: BTreeMap<Dropped, usize> = BTreeMap::new();
    let bar = Bar::new("commit", 0, commits.len());
    miner.mine(&commits, |commit, dropped| {
        let commit = format!(
            "{} {}",
            commit.short_id(),
            words::line(commit.subject(), 60)
        );
        match dropped {
            None => {
                kept += 1;
                bar.advance(&format!("{} {commit}", style("✓").green().for_stderr()));
            }
            Some(dropped) => {
                *tally.entry(dropped).or_default() += 1;
                bar.advance(&format!("- {commit}: {}", dropped.reason()));
            }
        }
    })?;
    drop(bar);

    let mut text = format!("Kept {kept} of {}.\n", count(commits.len(), "commit"));
    for (dropped, number) in &tally {
        text += &format!("{number:>5}  {}\n", dropped.reason());
    }
    if tally
        .keys()
        .any(|&dropped| dropped >= Dropped::InstallFailed)
    {
        text += &format!(
            "What the installs and checks printed is in {}.\n",
            project.shown(&miner.logs())
        );
    }
    let total = file.cases.len() + kept;
    if total == 0 {
        view::print(format!(
            "{text}No commit makes a case. {}\n",
            advice(&tally)
        ));
        return Ok(FAILED);
    }
    view::print(format!(
        "{text}{} has {}. Read their tasks, then try `flow eval run {} --against solo`.\n",
        project.shown(&paths.case_file),
        count(total, "case"),
        paths.name
    ));
    Ok(SUCCESS)
}

fn advice(tally: &BTreeMap<Dropped, usize>) -> &'static str {
    let has = |dropped| tally.contains_key(&dropped);
    if has(Dropped::NoCheck) || has(Dropped::FailedBefore) {
        "Give a command that runs the tests with --check."
    } else if has(Dropped::InstallFailed) {
        "Set `install` under [project] in .flow/config.toml."
    } else if has(Dropped::Timeout) {
        "Raise --check-timeout, or give a quicker --check."
    } else {
        "One must change both code and a test file. Raise --last, or fetch more history."
    }
}
