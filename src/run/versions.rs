//! Notes on agent programs in a version that flow was not tested with.

use super::block_on;
use crate::process::{Launcher, Pool};
use crate::provider::version;
use crate::resolve::{Resolver, Row};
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
        let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("versions".into())));
        let asked = programs.iter().map(async |(name, built_in, program)| {
            if !may_start_unconfined(resolver, built_in.name, program) {
                return Some(format!(
                    "`{name}` is not asked for its version, since that would be outside the sandbox."
                ));
            }
            // One that fails has not said its version.
            let said = version::remembered(&launcher, program).await;
            let doubt = version::doubt(built_in, &said.unwrap_or_default())?;
            Some(format!("`{name}` {doubt}."))
        });
        Ok(join_all(asked).await.into_iter().flatten().collect())
    });
    notes.unwrap_or_else(|error| vec![format!("The agents' versions are unknown: {error:#}.")])
}

/// In the sandbox, only the program of that name on the user's `PATH` may, and no file of the repo.
fn may_start_unconfined(resolver: Resolver, name: &str, program: &Path) -> bool {
    let state = resolver.state;
    let is_in_repo = state.header.roots().any(|root| program.starts_with(root));
    let is_users = || which::which(name).is_ok_and(|usual| usual == program);
    state.settings.sandbox.is_none() || (!is_in_repo && is_users())
}
