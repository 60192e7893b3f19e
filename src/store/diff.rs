//! Patches of what a run, or one of its steps, has changed.

use super::Run;
use crate::engine::{Delta, State, Step};
use crate::workspace::{Change, net};
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::HashSet;

impl Run {
    /// Another repo's paths begin with its name.
    pub fn diff<'a>(&self, deltas: impl Iterator<Item = &'a Delta>) -> Result<Vec<u8>> {
        let mut repos: IndexMap<Option<&str>, Vec<&Change>> = IndexMap::new();
        deltas.for_each(|delta| repos.entry(delta.repo.as_deref()).or_default().extend(&delta.changes));
        let patch = |(repo, changes): (Option<&str>, Vec<&Change>)| {
            self.blobs().patch(&net(changes), &repo.map(|name| format!("{name}/")).unwrap_or_default())
        };
        Ok(repos.into_iter().map(patch).collect::<Result<Vec<_>>>()?.concat())
    }

    /// What the step and those inside it have changed, landed or not.
    pub fn step_diff(&self, state: &State, step: Step) -> Result<Vec<u8>> {
        let steps = state.with_descendants(vec![step]);
        let ids: HashSet<&str> = steps.iter().map(|&step| state[step].id()).collect();
        let gathered = state.ancestors(step).flat_map(|group| &state[group].detail().gathered);
        let delivered = state.ledger.iter().chain(gathered).filter(|delta| ids.contains(delta.step.as_str()));
        let unlanded = |&step: &Step| Delta {
            step: String::new(),
            repo: state[step].terms().repo.clone(),
            changes: state[step].detail().kept.clone(),
        };
        let kept: Vec<Delta> = steps.iter().map(unlanded).collect();
        self.diff(delivered.chain(&kept))
    }
}
