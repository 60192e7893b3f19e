//! The time in which a run and its attempts have been at work, which is less than the wall clock says.

use super::State;
use crate::model::Event;
use jiff::{SignedDuration, Timestamp};
use std::time::Duration;

impl State {
    /// Counts the time up to an event that is about to be folded.
    pub(super) fn count_time(&mut self, event: &Event, at: Timestamp) {
        let since_last_record = at.duration_since(self.updated);
        let idle = match event {
            // Before these events flow was dead, so that time is not work.
            Event::Opened(_) | Event::Finished { .. } | Event::Abandoned => return,
            _ if self.is_suspended => since_last_record,
            Event::ClockJumped { milliseconds } => SignedDuration::from_millis(*milliseconds),
            _ => SignedDuration::ZERO,
        };
        self.worked = self.worked_by(at.checked_sub(idle).unwrap_or(self.updated));
        if idle.is_zero() {
            return;
        }
        for step in self.indexes.live.clone() {
            if let Some(attempt) = self[step].attempts.last_mut() {
                attempt.idle = attempt.idle.saturating_add(idle);
            }
        }
    }

    /// The moment up to which live attempts have worked by `now`.
    pub fn at_work_until(&self, now: Timestamp) -> Timestamp {
        if self.is_suspended { self.updated } else { now }
    }

    /// The working time up to `now`.
    pub fn worked_by(&self, now: Timestamp) -> Duration {
        if self.indexes.live.is_empty() {
            return self.worked;
        }
        let since_last_record = self.at_work_until(now).duration_since(self.updated);
        self.worked
            .saturating_add(since_last_record.try_into().unwrap_or_default())
    }

    /// The working time that the run's timeout still allows.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        let timeout = Duration::try_from_secs_f64(self.settings.limits.timeout_seconds?).ok()?;
        Some(timeout.saturating_sub(self.worked_by(now)))
    }
}
