//! What the limits still allow.

use super::settings::WatchSettings;
use super::ticket::{DAY, Ticket};
use jiff::Timestamp;
use std::collections::BTreeMap;

pub struct Allowance {
    /// `None` if what has been spent is not known.
    dollars: Option<f64>,
    /// A run at work holds its whole budget, so each gets only a part of the day's.
    share: f64,
    runs: usize,
    places: usize,
}

impl Allowance {
    pub fn new(
        tickets: &BTreeMap<u64, Ticket>,
        settings: &WatchSettings,
        is_spending_known: bool,
        now: Timestamp,
    ) -> Self {
        let jobs = || tickets.values().flat_map(|ticket| &ticket.jobs);
        let spent: f64 = jobs().map(|job| job.charge(now)).sum();
        let starts = jobs().flat_map(|job| &job.starts);
        let starts = starts.filter(|&&start| now.duration_since(start) <= DAY);
        let open = tickets.values().filter(|ticket| ticket.is_open());
        Self {
            dollars: is_spending_known.then_some(settings.budget - spent),
            share: settings.budget / settings.open as f64,
            runs: settings.runs.saturating_sub(starts.count()),
            places: settings.open.saturating_sub(open.count()),
        }
    }

    /// Takes what one more run of the ticket needs, and gives its dollars. An error names the obstacle.
    pub fn take(&mut self, ticket: &Ticket) -> Result<f64, &'static str> {
        let left = self.dollars.ok_or("flow cannot tell what it has spent")?;
        let places = self.places.checked_sub(usize::from(!ticket.is_open()));
        let places = places.ok_or("the limit `open` is reached")?;
        let runs = self
            .runs
            .checked_sub(1)
            .ok_or("the limit `runs` is reached")?;
        // A run with much less would only fail half way.
        if left <= self.share / 2.0 {
            return Err("the limit `budget` is reached");
        }
        let share = self.share.min(left);
        (self.dollars, self.places, self.runs) = (Some(left - share), places, runs);
        Ok(share)
    }
}
