//! Plays a playbook's rehearsal for `flow run --rehearse`.

use super::{opening, session};
use crate::cli::arguments::Flags;
use crate::cli::exit::SUCCESS;
use crate::cli::terminal::ask;
use crate::config::{Config, Project};
use crate::model::Problem;
use crate::playbook::rehearsal::Rehearsal;
use crate::playbook::{self, Library};
use crate::run::{RehearsalRun, RunDescription, choose_playbook};
use anyhow::Result;
use std::time::Duration;

/// How long a scripted agent seems to work when a person is watching.
const PACE: Duration = Duration::from_millis(900);

pub fn run(
    project: &Project,
    config: &Config,
    description: RunDescription,
    flags: &Flags,
) -> Result<u8> {
    let RunDescription {
        playbook,
        task,
        options,
        ..
    } = description;
    let library = &Library::new(project)?;
    let frontend = &flags.frontend();
    let (source, reason) = choose_playbook(
        library,
        project,
        playbook.as_deref(),
        task.as_deref(),
        frontend,
    )?;
    let loaded = playbook::load(library, config, &source)?;
    let sources = library.freeze(&source)?;
    let name = &loaded.plan.name;
    let source = &loaded.plan.source;
    let missing = Problem::new(format!("`{name}` has no rehearsal")).help(format!(
        "write rehearsals/{name}.toml beside {}",
        source.name
    ));
    let rehearsal = Rehearsal::load(
        library,
        Rehearsal::files(library, source).first().ok_or(missing)?,
    )?;
    let pace = if ask::is_possible() {
        PACE
    } else {
        Duration::ZERO
    };
    let mut run = RehearsalRun::new(library, loaded, &rehearsal, task, options, frontend, pace)?;
    run.launch.playbook_reason = reason;
    if flags.dry_run {
        opening::print_dry_run(&run.launch);
        return Ok(SUCCESS);
    }
    if !ask::is_possible() && !flags.wait {
        run.use_own_answers();
    }
    let (claimed, sample) = run.begin(sources)?;
    opening::print(&claimed.launch, &sample.project);
    session::attend(claimed.into_owned(), flags)
}
