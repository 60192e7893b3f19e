use super::recorder::Recorder;
use crate::attempt::Sink;
use crate::engine::{State, Step};
use crate::model::{Event, Measure};
use anyhow::Result;
use std::collections::HashSet;

/// Takes what an attempt says into the journal.
pub struct JournalSink<'a> {
    pub recorder: &'a Recorder,
    pub step: Step,
    /// The length of the ledger when the attempt began.
    pub ledger_start: usize,
}

impl Sink for JournalSink<'_> {
    fn record(&self, mut event: Event) -> Result<()> {
        match &mut event {
            Event::Warned { message } => return self.recorder.warn(message.clone()),
            Event::Measured { measure, .. } => self
                .recorder
                .read(|state| self.clear_reader(state, measure)),
            _ => {}
        }
        self.recorder.record(event)
    }

    fn activity(&self, activity: Option<&str>) {
        let mut activities = self.recorder.activities.borrow_mut();
        match activity {
            Some(activity) => activities.insert(self.step, activity.into()),
            None => activities.remove(&self.step),
        };
    }
}

impl JournalSink<'_> {
    /// Of the changes under a reader in place, leaves those that no writer of this run accounts
    /// for.
    fn clear_reader(&self, state: &State, measure: &mut Measure) {
        let step = self.step;
        let node = &state[step];
        let has_worktree = node
            .history
            .files
            .placement
            .as_ref()
            .is_some_and(|placement| placement.worktree.is_some());
        if node.terms().scope().is_some() || has_worktree || measure.strayed.is_empty() {
            return;
        }

        let gathered = state
            .ancestors(step)
            .flat_map(|group| state[group].round.group.inner_changes());
        let deltas = state
            .changes
            .ledger()
            .iter()
            .skip(self.ledger_start)
            .chain(gathered);
        let delivered: HashSet<&str> = deltas
            .flat_map(|delta| &delta.changes)
            .map(|change| change.path.as_str())
            .collect();
        let in_place = state.live().filter(|&other| {
            !state[other].terms().isolated && state.destination(other) == state.destination(step)
        });
        let writers: Vec<_> = in_place
            .filter_map(|other| Some(state[other].terms().scope()?.allows()))
            .collect();
        let is_explained =
            |path: &str| delivered.contains(path) || writers.iter().any(|allows| allows(path));

        measure.strayed.retain(|path| !is_explained(path));
        measure
            .suspected
            .retain(|change| !is_explained(&change.path));
        measure.bystander &= !measure.strayed.is_empty();
    }
}

/// Takes what one of flow's own chores says into the journal.
pub struct ChoreSink<'a>(pub &'a Recorder);

impl Sink for ChoreSink<'_> {
    fn record(&self, event: Event) -> Result<()> {
        match event {
            Event::Warned { message } => self.0.warn(message),
            event => self.0.record(event),
        }
    }

    /// It has no row to show that in.
    fn activity(&self, _: Option<&str>) {}
}
