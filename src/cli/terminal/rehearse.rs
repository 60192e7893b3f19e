//! `flow run --rehearse`

use super::{ask, opening, session};
use crate::cli::arguments::Flags;
use crate::cli::exit::SUCCESS;
use crate::model::Problem;
use crate::playbook::rehearsal::Rehearsal;
use crate::playbook::{Library, Loaded};
use crate::run::RehearsalRun;
use anyhow::Result;
use std::time::Duration;

/// How long a scripted agent seems to work when a person is watching.
const PACE: Duration = Duration::from_millis(900);

pub fn for_a_person(
    library: &Library,
    loaded: Loaded,
    sources: &str,
    task: Option<String>,
    flags: &Flags,
    why: &str,
) -> Result<u8> {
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
    let mut run = RehearsalRun::new(library, loaded, &rehearsal, task, flags.options(), pace)?;
    if flags.dry_run {
        opening::print_dry_run(&run.launch);
        return Ok(SUCCESS);
    }
    if !ask::is_possible() && !flags.wait {
        run.use_own_answers();
    }
    let claim = run.launch.begin(sources)?;
    opening::print(&run.launch, &run.project, why);
    session::attend(run.launch.into_owned(claim), flags)
}
