//! Gives a run's trees back to the checkout's pool.

use crate::attempt::Workspaces;
use crate::model::Event;
use crate::run::recorder::Recorder;
use anyhow::Result;

/// Those that have been deleted, or were never filled. The next process makes them anew.
pub async fn release_lost_trees(recorder: &Recorder, workspaces: &Workspaces) -> Result<()> {
    let trees = recorder.read(|state| state.places(&recorder.run.dir).trees);
    for repo in trees.keys() {
        if workspaces.branch_tree(repo.as_deref()).await?.is_none() {
            recorder.record(Event::Released { repo: repo.clone() })?;
        }
    }
    Ok(())
}

pub fn release_trees(recorder: &Recorder) -> Result<()> {
    let trees = recorder.read(|state| state.places(&recorder.run.dir).trees);
    recorder.record_all(
        trees
            .into_keys()
            .map(|repo| Event::Released { repo })
            .collect(),
    )
}
