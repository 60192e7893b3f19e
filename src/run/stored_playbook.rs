//! The playbook that a run has kept in its folder.

use crate::config::{Config, Project};
use crate::model::Source;
use crate::playbook::{self, Library};
use crate::resolve::Definition;
use crate::store::Run;
use anyhow::{Context, Result};
use std::rc::Rc;

/// The playbook as the run has kept it in the file `sources`.
pub fn stored_playbook(run: &Run, sources: &str) -> Result<(Library, Rc<Source>)> {
    let path = run.path(sources);
    let thaw = || Library::thaw(&std::fs::read_to_string(&path)?, run.project());
    thaw().with_context(|| format!("cannot use {}", path.display()))
}

/// Loads the stored playbook with the project's configuration, without launching the run.
pub fn stored_definition(project: &Project, run: &Run, sources: &str) -> Result<Definition> {
    let (library, source) = stored_playbook(run, sources)?;
    let config = Config::load(project)?;
    let loaded = playbook::load(&library, &config, &source)?;
    Ok(Definition::new(
        run.folder.clone(),
        loaded,
        config,
        &project.root,
        None,
    ))
}
