use super::check;
use crate::cli::exit::{FAILED, SUCCESS};
use crate::cli::terminal::trial::Trial;
use crate::config::{Config, Missing, Packs, Project, Repos, declare};
use crate::document::Diagnostics;
use crate::git::check_git_version;
use crate::model::{Facts, StepStatus};
use crate::playbook::{self, Library};
use crate::process::{Exit, Job, Launcher, Limits, Next, Pool, Stream};
use crate::provider::Registry;
use crate::run::memory;
use crate::text::{count, printable};
use crate::view::{self, table, words};
use anyhow::{Result, ensure};
use bytesize::ByteSize;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// Also run the project's checks, in the checkout
    #[arg(long)]
    checks: bool,
}

/// `Skipped` is something missing that flow can do without.
type Finding = (StepStatus, String, String);

fn finding(name: &str, found: Result<String>, is_needed: bool) -> Finding {
    match found {
        Ok(text) => (StepStatus::Done, name.into(), text),
        Err(error) => (
            if is_needed {
                StepStatus::Failed
            } else {
                StepStatus::Skipped
            },
            name.into(),
            format!("{error:#}"),
        ),
    }
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let mut diagnostics = Diagnostics::default();
    let config = Config::check(project, &mut diagnostics);
    let mistakes = diagnostics.errors();
    let configured = config
        .as_ref()
        .map_err(|error| anyhow::anyhow!("{error:#}"))
        .and_then(|_| sound(mistakes, "sound".into()));
    // Its error is among the findings, and the rest can be examined without it.
    let config = config.unwrap_or_default();

    let mut findings = crate::run::block_on(programs(project, &config))?;
    findings.push(memory(&config));
    findings.extend(worktrees(project));
    findings.push(finding("configuration", configured, true));
    findings.push(finding(
        "playbooks",
        playbooks(project, &config, &mut diagnostics),
        true,
    ));
    let facts =
        crate::config::gather_facts_from(&project.root, project.subfolder(), config.project.get());
    let checks = &facts.checks;
    let unknown = || {
        anyhow::anyhow!("none known; name them in `checks` under [project] in .flow/config.toml")
    };
    findings.push(finding(
        "checks",
        (!checks.is_empty())
            .then(|| checks.join("; "))
            .ok_or_else(unknown),
        false,
    ));
    findings.extend(missing_programs("checks", &facts, &config));
    let mut outputs = String::new();
    for check in checks.iter().filter(|_| args.checks) {
        let trial = Trial::of(check, &project.root)?;
        findings.push(match trial.has_passed() {
            true => (
                StepStatus::Done,
                "checks".into(),
                format!("`{check}` passes"),
            ),
            false => (
                StepStatus::Failed,
                "checks".into(),
                format!("`{check}` {}", trial.exit),
            ),
        });
        if !trial.has_passed() && !trial.output.is_empty() {
            outputs += &format!(
                "\n`{check}` ended with:\n\n{}\n",
                textwrap::indent(&trial.output, "    ")
            );
        }
    }
    for (name, path) in config
        .repos
        .entries()
        .filter_map(|(name, repo)| Some((name, repo.path.get()?)))
    {
        let missing = || anyhow::anyhow!("not at {path}; clone it there, or correct its `path`");
        findings.push(finding(
            &format!("repo {name}"),
            project
                .reach(path)
                .map(|_| path.clone())
                .ok_or_else(missing),
            false,
        ));
    }
    for (name, facts) in &Repos::gather(project, &config, false)?.reachable {
        // Only a run with a step in that repo would stop.
        let missing = missing_programs(&format!("repo {name}"), facts, &config);
        findings.extend(
            missing
                .into_iter()
                .map(|(_, name, text)| (StepStatus::Skipped, name, text)),
        );
    }

    let row = |(status, name, text): &Finding| {
        let (sign, colour) = words::sign(*status);
        vec![
            format!("{} {}", colour.apply_to(sign), words::line(name, 40)),
            words::line(text, 400),
        ]
    };
    view::print(table::wrap_last(
        &findings.iter().map(row).collect::<Vec<_>>(),
        view::stdout_width(),
    ));
    view::print(printable(&outputs));
    if diagnostics.errors() > 0 {
        view::tell(format!("\n{}", diagnostics.render()));
    }
    Ok(
        if findings
            .iter()
            .any(|(status, ..)| *status == StepStatus::Failed)
        {
            FAILED
        } else {
            SUCCESS
        },
    )
}

fn missing_programs(name: &str, facts: &Facts, config: &Config) -> Vec<Finding> {
    let has_setup = config
        .workspace
        .get()
        .is_some_and(|keys| !keys.setup.items().is_empty());
    let describe = |missing: Missing| match missing.is_certain {
        true => (
            StepStatus::Failed,
            name.into(),
            format!("{missing}; {}", missing.help()),
        ),
        false => (
            StepStatus::Skipped,
            name.into(),
            format!("{missing}; unless a run brings it, {}", missing.help()),
        ),
    };
    crate::config::missing_programs(facts, has_setup)
        .into_iter()
        .map(describe)
        .collect()
}

fn sound(mistakes: usize, text: String) -> Result<String> {
    ensure!(mistakes == 0, "{}, shown below", count(mistakes, "mistake"));
    Ok(text)
}

async fn programs(project: &Project, config: &Config) -> Result<Vec<Finding>> {
    let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("doctor".into())));
    let mut findings = Vec::new();
    for (name, flag, purpose, is_needed) in [
        ("git", "--version", "to measure changes", true),
        ("tmux", "-V", "for --tmux", false),
    ] {
        let found = match which::which(name) {
            Ok(program) => version(&launcher, &program, flag).await,
            Err(_) => Err(anyhow::anyhow!("not found; install it {purpose}")),
        };
        let found = found.and_then(|said| {
            if name == "git" {
                check_git_version(&said).map(|()| said)
            } else {
                Ok(said)
            }
        });
        findings.push(finding(name, found, is_needed));
    }
    let providers = Registry::new(&project.root, declare(&config.providers), None);
    let default = providers.choose(config.provider.get().map(String::as_str));
    let examine = async |(name, has_version): (&str, bool)| {
        let is_default = default.as_deref() == Some(name);
        let found = match providers.locate(name) {
            // Any other program might take the flag for a task.
            Ok(program) if has_version => version(&launcher, &program, "--version").await,
            found => found.map(|program| program.display().to_string()),
        };
        let found = found.map(|found| {
            if is_default {
                format!("{found}, the default provider")
            } else {
                found
            }
        });
        finding(
            name,
            found,
            is_default || config.providers.named(name).is_some(),
        )
    };
    findings.extend(futures_util::future::join_all(providers.all().map(examine)).await);
    let chosen = default.as_ref().map_or_else(
        || {
            Err(anyhow::anyhow!(
                "none is installed; install one of those above"
            ))
        },
        |name| providers.check_declared(name),
    );
    findings.extend(
        chosen
            .err()
            .map(|error| finding("provider", Err(error), true)),
    );
    Ok(findings)
}

async fn version(launcher: &Launcher, program: &Path, flag: &str) -> Result<String> {
    let job = Job {
        program: program.display().to_string(),
        args: vec![flag.into()],
        dir: "/".into(),
        env: Vec::new(),
    };
    let mut said = Vec::new();
    let read = |stream, bytes: &[u8]| {
        said.extend(
            bytes
                .iter()
                .filter(|_| stream == Stream::Out)
                .take(1024_usize.saturating_sub(said.len())),
        );
        Ok(Next::More)
    };
    let exit = launcher
        .run(
            job,
            &[],
            Limits {
                timeout: Some(Duration::from_secs(60)),
                silence: None,
            },
            read,
        )
        .await?;
    ensure!(
        exit == Exit::Code(0),
        "`{} {flag}` {exit}; install it again",
        program.display()
    );
    Ok(words::line(&String::from_utf8_lossy(&said), 80))
}

fn memory(config: &Config) -> Finding {
    let limits = crate::run::limits(&Default::default(), &Vec::from_iter(config.limits.get()));
    let (status, text) = match memory::available().map(ByteSize) {
        None => (
            StepStatus::Skipped,
            "the system does not say how much is free".into(),
        ),
        Some(free) if free.0 < limits.abort_below => (
            StepStatus::Failed,
            format!(
                "{free} free, too little for agents; free some, or lower `abort_below` under [limits]"
            ),
        ),
        Some(free) if free.0 < limits.safe_below => (
            StepStatus::Skipped,
            format!(
                "{free} free, so agents run one at a time; free some, or lower `safe_below` under [limits]"
            ),
        ),
        Some(free) => (StepStatus::Done, format!("{free} free")),
    };
    (status, "memory".into(), text)
}

fn worktrees(project: &Project) -> Option<Finding> {
    let found = crate::workspace::worktree::Pool::of(&project.root).map(|pool| pool.usage());
    let describe = |(number, size)| {
        format!(
            "{} kept warm, {}; `flow clean` removes them",
            count(number, "worktree"),
            ByteSize(size)
        )
    };
    (!matches!(found, Ok((0, _)))).then(|| finding("worktrees", found.map(describe), false))
}

fn playbooks(project: &Project, config: &Config, diagnostics: &mut Diagnostics) -> Result<String> {
    let (library, before) = (Library::new(project)?, diagnostics.errors());
    Packs::locked(project)?.check_against(config)?;
    let sources = check::chosen(&library, project, &[])?;
    // Only the diagnostics are wanted.
    sources
        .iter()
        .for_each(|source| _ = playbook::check(&library, config, source, diagnostics));
    sound(
        diagnostics.errors() - before,
        format!("{} are sound", sources.len()),
    )
}
