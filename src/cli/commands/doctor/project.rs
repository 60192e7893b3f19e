//! Examines the project's configuration, playbooks, checks and repos.

use super::finding::Finding;
use crate::cli::commands::check;
use crate::cli::terminal::check_run::CheckRun;
use crate::config::{Config, Packs, Project, Repos, clone_root, missing_programs};
use crate::document::Diagnostics;
use crate::model::Facts;
use crate::playbook::{self, Library};
use crate::text::count;
use anyhow::{Result, ensure};

pub fn configuration(config: &Result<Config>, diagnostics: &Diagnostics) -> Finding {
    match config {
        Ok(_) => Finding::of(
            "configuration",
            sound(diagnostics.errors(), "sound".into()),
            true,
        ),
        Err(error) => Finding::fault("configuration", format!("{error:#}")),
    }
}

pub fn playbooks(project: &Project, config: &Config, diagnostics: &mut Diagnostics) -> Finding {
    Finding::of(
        "playbooks",
        check_playbooks(project, config, diagnostics),
        true,
    )
}

fn check_playbooks(
    project: &Project,
    config: &Config,
    diagnostics: &mut Diagnostics,
) -> Result<String> {
    let library = Library::new(project)?;
    let errors_before = diagnostics.errors();
    Packs::locked(project)?.check_against(config)?;
    let sources = check::chosen(&library, project, &[])?;
    for source in &sources {
        playbook::check(&library, config, source, diagnostics);
    }
    let mistakes = diagnostics.errors() - errors_before;
    sound(mistakes, format!("{} are sound", sources.len()))
}

fn sound(mistakes: usize, text: String) -> Result<String> {
    ensure!(mistakes == 0, "{}, shown below", count(mistakes, "mistake"));
    Ok(text)
}

pub fn checks(facts: &Facts, config: &Config) -> Vec<Finding> {
    let known = if facts.checks.is_empty() {
        Finding::lack(
            "checks",
            "none known; name them in `checks` under [project] in .flow/config.toml",
        )
    } else {
        Finding::good("checks", facts.checks.join("; "))
    };
    let mut findings = vec![known];
    findings.extend(programs_of_checks("checks", facts, config, true));
    findings
}

/// Runs one check. If it fails, what it has printed is added to `outputs`.
pub fn try_check(check: &str, project: &Project, outputs: &mut String) -> Result<Finding> {
    let check_run = CheckRun::of(check, &project.root)?;
    if check_run.has_passed() {
        return Ok(Finding::good("checks", format!("`{check}` passes")));
    }
    if !check_run.output.is_empty() {
        let output = textwrap::indent(&check_run.output, "    ");
        *outputs += &format!("\n`{check}` ended with:\n\n{output}\n");
    }
    Ok(Finding::fault(
        "checks",
        format!("`{check}` {}", check_run.exit),
    ))
}

/// Examines the other repos. No finding is a fault, since only a run that uses the repo would stop.
pub fn repos(project: &Project, config: &Config) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (name, repo) in config.repos.entries() {
        let subject = format!("repo {name}");
        if let Some(url) = repo.url.get() {
            let root = clone_root(project, url)?;
            let clone = match root.exists() {
                true => format!("cloned in {}", root.display()),
                false => "which the first run that uses it will clone".into(),
            };
            findings.push(Finding::good(&subject, format!("{url}, {clone}")));
        }
        let Some(path) = repo.path.get() else {
            continue;
        };
        findings.push(match project.reach(path) {
            Some(_) => Finding::good(&subject, path),
            None => Finding::lack(
                &subject,
                format!("not at {path}; clone it there, or correct its `path`"),
            ),
        });
    }
    let has_clones = !config.repo_urls().is_empty();
    let repos = Repos::gather(project, config, has_clones, &Default::default())?;
    for (name, facts) in repos
        .reachable
        .iter()
        .filter(|(_, facts)| facts.root.exists())
    {
        findings.extend(programs_of_checks(
            &format!("repo {name}"),
            facts,
            config,
            false,
        ));
    }
    Ok(findings)
}

fn programs_of_checks(
    subject: &str,
    facts: &Facts,
    config: &Config,
    are_needed: bool,
) -> Vec<Finding> {
    let workspace = config.workspace.get();
    let has_setup = workspace.is_some_and(|keys| !keys.setup.items().is_empty());
    let mut findings = Vec::new();
    for missing in missing_programs(facts, has_setup) {
        let help = missing.help();
        findings.push(match missing.is_certain {
            true if are_needed => Finding::fault(subject, format!("{missing}; {help}")),
            true => Finding::lack(subject, format!("{missing}; {help}")),
            false => Finding::lack(
                subject,
                format!("{missing}; unless a run brings it, {help}"),
            ),
        });
    }
    findings
}
