mod finding;
mod machine;
mod programs;
mod project;

use crate::cli::exit::{FAILED, SUCCESS};
use crate::cli::terminal::trust;
use crate::config::{Config, Project, gather_facts_from};
use crate::document::Diagnostics;
use crate::run::block_on;
use crate::text::printable;
use crate::view::{self, table};
use anyhow::Result;
use finding::Finding;

#[derive(clap::Args)]
pub struct Args {
    /// Also run the project's checks, in the checkout
    #[arg(long)]
    checks: bool,
    /// Run them without asking, even if your configuration turns the sandbox on
    #[arg(long, requires = "checks")]
    no_sandbox: bool,
}

pub fn run(args: Args, project: &Project) -> Result<u8> {
    let mut diagnostics = Diagnostics::default();
    let config = Config::check(project, &mut diagnostics);
    let configuration = project::configuration(&config, &diagnostics);
    // An error in the configuration is among the findings, so the rest goes on with the defaults.
    let config = config.unwrap_or_default();
    let facts = gather_facts_from(&project.root, project.subfolder(), config.project.get());

    let mut findings = block_on(programs::examine(project, &config))?;
    findings.push(machine::memory(&config));
    findings.push(machine::sandbox(&config));
    findings.extend(machine::mirrors(&config, &facts));
    findings.extend(machine::worktrees(project));
    findings.push(configuration);
    findings.push(project::playbooks(project, &config, &mut diagnostics));
    findings.extend(project::checks(&facts, &config));
    let mut outputs = String::new();
    if args.checks && !args.no_sandbox && !trust::may_try(project, &facts.checks)? {
        findings.push(Finding::fault(
            "checks",
            "not run, since that would be outside your sandbox; --no-sandbox runs them",
        ));
    } else if args.checks {
        for check in &facts.checks {
            findings.push(project::try_check(check, project, &mut outputs)?);
        }
    }
    findings.extend(project::repos(project, &config)?);

    let rows: Vec<_> = findings.iter().map(Finding::row).collect();
    view::print(table::wrap_last(&rows, view::stdout_width()));
    view::print(printable(&outputs));
    if diagnostics.errors() > 0 {
        view::tell(format!("\n{}", diagnostics.render()));
    }
    let has_fault = findings.iter().any(Finding::is_fault);
    Ok(if has_fault { FAILED } else { SUCCESS })
}
