//! Notes on agent programs in a version that flow was not tested with.

use crate::config::{Config, Project, declare};
use crate::model::BuiltInProvider;
use crate::process::{Launcher, Pool};
use crate::provider::{Registry, version};
use crate::resolve::{Resolver, Row};
use crate::run::block_on;
use futures_util::future::join_all;
use indexmap::IndexSet;
use std::path::Path;
use std::rc::Rc;

pub fn notes(resolver: Resolver, rows: &[Row]) -> Vec<String> {
    let providers = &resolver.definition.providers;
    let mut names = IndexSet::new();
    for row in rows.iter().filter(|row| !row.is_off_team) {
        for agent in &row.agents {
            names.extend(&agent.provider);
            names.extend(agent.fallback.iter().map(|candidate| &candidate.provider));
        }
    }
    let programs: Vec<_> = names
        .into_iter()
        .filter(|_| providers.scripted().is_none())
        .filter_map(|name| {
            Some((
                name,
                providers.built_in(name)?,
                providers.locate(name).ok()?,
            ))
        })
        .collect();
    if programs.is_empty() {
        return Vec::new();
    }

    let notes = block_on(async {
        let project = Project::here()?.another(&resolver.state.header.project.root);
        let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("versions".into())));
        let asked = programs.iter().map(async |(name, built_in, program)| {
            if !is_users_program(&project, name, program) {
                return Some(format!(
                    "`{name}` is not asked for its version, since the project supplies it."
                ));
            }
            // If the program fails, its version counts as unknown.
            let said = version::cached(&launcher, program).await;
            let doubt = version::caveat(built_in, &said.unwrap_or_default())?;
            Some(format!("`{name}` {doubt}."))
        });
        Ok(join_all(asked).await.into_iter().flatten().collect())
    });
    notes.unwrap_or_else(|error| vec![format!("The agents' versions are unknown: {error:#}.")])
}

/// Whether the user has chosen this program for the provider, and not the repo: it is the one that
/// the user's own configuration or `PATH` gives, and no file of the repo. Only such a program may be
/// started just to look at it.
pub fn is_users_program(project: &Project, provider: &str, program: &Path) -> bool {
    let root = &project.root;
    // Outside any repo, the project may be the user's whole home.
    let is_home = std::env::home_dir().is_some_and(|home| home.starts_with(root));
    let real = program.canonicalize().unwrap_or_default();
    if !is_home && (program.starts_with(root) || real.starts_with(root)) {
        return false;
    }
    let config = Config::of_user(project).unwrap_or_default();
    let users = Registry::new(root, declare(&config.providers), None);
    let is_declared = users.locate(provider).is_ok_and(|own| own == program);
    let is_usual = |name| which::which(name).is_ok_and(|usual| usual == program);
    is_declared || BuiltInProvider::names().any(is_usual)
}
