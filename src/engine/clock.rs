//! How long a run has been at work, which is less than the wall clock says.

use super::Graph;
use crate::model::Event;
use jiff::{SignedDuration, Timestamp};
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clock {
    began: Timestamp,
    updated: Timestamp,
    worked: Duration,
    /// Whether flow has suspended itself and its steps, as for Ctrl-Z.
    is_suspended: bool,
}

impl Clock {
    pub fn began(&self) -> Timestamp {
        self.began
    }

    /// The time of the latest record.
    pub fn updated(&self) -> Timestamp {
        self.updated
    }

    /// The time during which any attempt ran, up to the latest record.
    pub fn worked(&self) -> Duration {
        self.worked
    }

    /// The moment up to which live attempts have worked by `now`.
    pub fn at_work_until(&self, now: Timestamp) -> Timestamp {
        if self.is_suspended { self.updated } else { now }
    }

    pub(super) fn worked_by(&self, graph: &Graph, now: Timestamp) -> Duration {
        if graph.is_idle() {
            return self.worked;
        }
        let since_last_record = self.at_work_until(now).duration_since(self.updated);
        self.worked
            .saturating_add(since_last_record.try_into().unwrap_or_default())
    }

    /// Counts the time up to an event that is about to be folded.
    pub(super) fn count_until(&mut self, graph: &mut Graph, event: &Event, at: Timestamp) {
        let idle = match event {
            // Before these events flow was dead, so that time is not work.
            Event::Opened(_) | Event::Finished { .. } | Event::Abandoned { .. } => return,
            _ if self.is_suspended => at.duration_since(self.updated),
            Event::ClockJumped { milliseconds } => SignedDuration::from_millis(*milliseconds),
            _ => SignedDuration::ZERO,
        };
        self.worked = self.worked_by(graph, at.checked_sub(idle).unwrap_or(self.updated));
        if idle.is_zero() {
            return;
        }
        for step in graph.indexes().live.clone() {
            if let Some(attempt) = graph[step].history.attempts.last_mut() {
                attempt.idle = attempt.idle.saturating_add(idle);
            }
        }
    }

    /// Counts the time that the live attempts had worked after the last record, when flow died.
    pub(super) fn count_unrecorded(&mut self, graph: &Graph, time: Duration) {
        let end = self.updated.checked_add(time).unwrap_or(self.updated);
        self.worked = self.worked_by(graph, end);
        self.updated = self.at_work_until(end);
    }

    pub(super) fn begin(&mut self, at: Timestamp) {
        self.began = at;
    }

    pub(super) fn note_record(&mut self, at: Timestamp) {
        self.updated = at;
    }

    pub(super) fn set_suspended(&mut self, is_suspended: bool) {
        self.is_suspended = is_suspended;
    }
}
