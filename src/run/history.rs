//! Tells the machine's history of a run, when a process takes it on and when that ends.

use super::recorder::Recorder;
use crate::model::RunStatus;
use crate::store::{History, RunSummary};
use anyhow::Result;

/// `status` is the one that the run has, or is about to end with.
pub fn note(recorder: &Recorder, status: RunStatus) -> Result<()> {
    if recorder.read(|state| state.header.rehearsal) {
        return Ok(());
    }
    let summary = RunSummary {
        status,
        updated: jiff::Timestamp::now(),
        ..recorder.read(|state| RunSummary::new(&recorder.run, state))
    };
    History::add(&summary).or_else(|error| {
        recorder.warn(format!(
            "{error:#}, so `flow runs --all` may miss this run's cost"
        ))
    })
}
