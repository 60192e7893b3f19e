use super::bar::Bar;
use super::shared_flags::SharedFlags;
use crate::cli::arguments::{Flags, dollars, queue_name};
use crate::cli::exit::{FAILED, SUCCESS};
use crate::cli::terminal::{ask, packs, print_json, trust};
use crate::config::{Config, Project};
use crate::document::Rendered;
use crate::eval::{
    self, CaseFile, Contender, EvalOptions, EvalPaths, Evaluation, Grade, Interrupted,
    ProjectFiles, TrialResult,
};
use crate::model::Problem;
use crate::run::{EarlyAnswer, Failed, Frontend, RunDescription};
use crate::text::{self, count};
use crate::view::{self, progress, tell, words};
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use console::style;

/// Flags of `flow run` that would take a trial out of its repo, or have it wait for a person.
const REFUSED_FLAGS: [&str; 16] = [
    "--pr",
    "--issue",
    "--from-pr",
    "--branch",
    "--branch-name",
    "--start-at",
    "--detach",
    "--wait",
    "--web",
    "--tmux",
    "--json",
    "--dry-run",
    "--rehearse",
    "--team",
    "--keep-team",
    "--task-file",
];

#[derive(clap::Args)]
pub struct Args {
    /// Take the cases from .flow/evals/NAME.toml
    #[arg(default_value = "history")]
    name: String,
    /// A playbook, with any flags of `flow run`, as in "solo --model opus"
    #[arg(long, value_name = "CONTENDER", required = true)]
    against: Vec<String>,
    /// Answer a gate in every trial whose playbook has it
    #[arg(long, value_name = "GATE=CHOICE[:NOTE]")]
    answer: Vec<EarlyAnswer>,
    /// Try each case this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Start no trial once all together have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
    /// Send the trials' attempts to workers, through Temporal
    #[arg(long)]
    workers: bool,
    /// The workers' task queue [default: flow]
    #[arg(long, value_name = "NAME", requires = "workers", value_parser = queue_name)]
    queue: Option<String>,
    /// Try again the trials that ended in a fault
    #[arg(long)]
    retry_faults: bool,
    /// Start the trials without asking
    #[arg(long)]
    yes: bool,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    shared: SharedFlags,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct ContenderFlags {
    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let paths = EvalPaths::of(project, &args.name)?;
    let config = Config::load(project)?;
    let cases = CaseFile::load(project, &paths)?.cases;
    ensure!(
        !cases.is_empty(),
        Problem::new(format!(
            "there is no case in {}",
            project.shown(&paths.case_file)
        ))
        .help(format!(
            "find some with `flow eval mine --name {}`",
            args.name
        ))
    );
    packs::fetch_locked(project, &config)?;
    let project_files = ProjectFiles::of(project, &config)?;
    let contenders = contenders(&args, project, &project_files)?;
    let terms = EvalOptions {
        repeats: args.repeat,
        parallel: args.shared.parallel.into(),
        budget: args.budget,
        timeout: args.shared.check_timeout,
        retries_faults: args.retry_faults,
    };
    let evaluation = Evaluation::open(&paths, &config, project_files, &cases, &contenders, terms)?;
    for warning in evaluation.warnings() {
        tell(progress::warning(&warning));
    }

    let total = evaluation.total();
    let left = evaluation.left();
    tell(format!(
        "{} × {} × {}: {}, {left} of them to run.\n",
        count(cases.len(), "case"),
        count(contenders.len(), "contender"),
        count(args.repeat as usize, "repeat"),
        count(total, "trial"),
    ));
    if left > 0 && !is_agreed(&args)? {
        return Ok(FAILED);
    }
    let bar = Bar::new("trial", total - left, total);
    let outcome = evaluation.run(|result| bar.advance(&line(result)));
    drop(bar);
    outcome.map_err(|error| match error.is::<Interrupted>() {
        true => error,
        false => Failed(anyhow!(
            "{error:#}\nPut that right, and the same command goes on."
        ))
        .into(),
    })?;

    let scores = evaluation.scores();
    if args.json {
        print_json(&serde_json::to_value(&scores)?);
    } else {
        view::print(eval::view::text(&scores));
    }
    project
        .write(&paths.page(), &eval::view::page(&scores))
        .map_err(Failed)?;
    tell(format!(
        "The plot and each trial's logs: {}\n",
        project.shown(&paths.page())
    ));
    let is_whole = scores.unfinished == 0 && scores.contenders.iter().all(|score| score.tried > 0);
    Ok(if is_whole { SUCCESS } else { FAILED })
}

fn contenders(
    args: &Args,
    project: &Project,
    project_files: &ProjectFiles,
) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    for name in &args.against {
        let contender = contender(name, args, project, project_files).map_err(|error| {
            match error.is::<Rendered>() {
                true => error,
                false => error.context(format!("`{name}` cannot be a contender")),
            }
        })?;
        for warning in &contender.warnings {
            tell(progress::warning(&format!("`{name}`: {warning}")));
        }
        contenders.push(contender);
    }
    for EarlyAnswer { step, choice, .. } in &args.answer {
        let mut taken = contenders
            .iter()
            .flat_map(|contender| &contender.description.options.answers);
        ensure!(
            taken.any(|answer| answer.step == *step && answer.choice == *choice),
            Problem::new(format!("no contender can take `--answer {step}={choice}`"))
                .help("`flow show PLAYBOOK` lists a playbook's gates")
        );
    }
    Ok(contenders)
}

fn contender(
    name: &str,
    args: &Args,
    project: &Project,
    project_files: &ProjectFiles,
) -> Result<Contender> {
    let words = shlex::split(name).context("it has a quote that is not closed")?;
    let Some((playbook, flags)) = words
        .split_first()
        .filter(|(first, _)| !first.starts_with('-'))
    else {
        bail!("it must begin with a playbook, as in \"solo --model opus\"")
    };
    let mut names = flags.iter().map(|word| flag_name(word));
    if let Some(flag) = names.find(|name| REFUSED_FLAGS.contains(name)) {
        bail!("a trial runs unattended in a throwaway repo, so leave out {flag}");
    }
    let mut flags = flags.to_vec();
    flags.retain(|flag| flag != "--no-branch");
    let for_all = [
        args.shared.sandbox.then(|| "--sandbox".into()),
        args.workers.then(|| "--workers".into()),
        args.queue.as_ref().map(|queue| format!("--queue={queue}")),
    ];
    for flag in for_all.into_iter().flatten() {
        if !flags.iter().any(|own| flag_name(own) == flag_name(&flag)) {
            flags.push(flag);
        }
    }
    let parsed = ContenderFlags::try_parse_from(&flags).map_err(|mistake| {
        let text = mistake.to_string();
        let first = text.lines().next().unwrap_or_default();
        anyhow!("{}", first.trim_start_matches("error: "))
    })?;
    let description = RunDescription {
        playbook: Some(playbook.clone()),
        options: parsed.flags.options(),
        ..RunDescription::default()
    };
    let frontend = Frontend {
        ask_for_trust: trust::ask_for,
        ..Frontend::default()
    };
    Contender::new(
        project,
        project_files,
        name,
        description,
        flags,
        &args.answer,
        &frontend,
    )
}

fn flag_name(word: &str) -> &str {
    word.split_once('=').map_or(word, |(name, _)| name)
}

fn is_agreed(args: &Args) -> Result<bool> {
    tell(match args.budget {
        Some(budget) => format!(
            "No trial starts once {} is spent. Up to {} may then be under way, and will finish.\n",
            text::dollars(budget),
            args.shared.parallel
        ),
        None => "Each is a whole run, and no --budget limits what they cost together.\n".into(),
    });
    ensure!(
        args.yes || ask::is_possible(),
        Problem::new("trials cost money, and there is no terminal to ask at")
            .help("agree with --yes")
    );
    Ok(args.yes || ask::confirm("Start them?"))
}

fn line(result: &TrialResult) -> String {
    let sign = match result.grade {
        Grade::Resolved => style("✓").green(),
        Grade::Unresolved => style("✗").red(),
        _ => style("?").yellow(),
    };
    let mut text = format!(
        "{} on {}: {}",
        result.contender,
        result.case,
        result.grade.words()
    );
    if let Some(reason) = result.reason.as_ref().filter(|_| result.grade.is_fault()) {
        text += &format!(": {reason}");
    }
    format!("{} {}", sign.for_stderr(), words::line(&text, 300))
}
