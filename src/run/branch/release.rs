//! Gives a run's trees back to the checkout's pool.

use crate::attempt::Workspaces;
use crate::model::Event;
use crate::run::recorder::Recorder;
use anyhow::Result;

const TREE_WAS_GONE: &str = "the run's tree was gone, so it is made again with the steps' accepted work, \
    but without what you or commands had changed in it";

/// Gives up the trees that have been deleted, or were never filled, so that they are made anew.
pub async fn release_lost_trees(recorder: &Recorder, workspaces: &Workspaces) -> Result<()> {
    let trees = recorder.read(|state| state.places(&recorder.run.dir).trees);
    for (repo, placement) in trees {
        let tracked = workspaces.branch_tree(&repo).await?;
        if tracked.is_some_and(|tracked| !tracked.tree.is_lost()) {
            continue;
        }
        let base = workspaces.places.scratch(&repo);
        if base.join(placement.notes).exists() {
            recorder.warn(TREE_WAS_GONE.into())?;
        }
        recorder.record(Event::Released { repo })?;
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
