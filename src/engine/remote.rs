//! Attempts that workers carry out.

use super::{State, Step};
use crate::model::{Event, Remote};
use anyhow::{Context, Result};

impl State {
    /// The ids in Temporal of the attempts whose end the run has not heard of.
    pub fn open_activities(&self) -> Vec<String> {
        let open = self.history().filter_map(|step| self[step].uncollected());
        open.map(|remote| remote.activity.clone()).collect()
    }

    pub(super) fn dispatch(
        &mut self,
        step: Step,
        activity: &str,
        branch: &Option<String>,
    ) -> Result<()> {
        let is_live = self.indexes.live.contains(&step);
        let attempt = self[step].attempts.last_mut().filter(|_| is_live);
        attempt.context("the step has no attempt to send")?.remote = Some(Box::new(Remote {
            activity: activity.into(),
            worker: None,
            is_open: true,
            collected: 0,
        }));
        let detail = self[step].detail_mut();
        if detail.kept.is_empty() {
            detail.branch.clone_from(branch);
        }
        Ok(())
    }

    pub(super) fn remote_mut(&mut self, step: Step) -> Option<&mut Remote> {
        self[step].attempts.last_mut()?.remote.as_deref_mut()
    }

    /// So that a result which a crash has cut in two is not counted twice.
    pub(super) fn count_collected(&mut self, event: &Event) {
        if let Event::Talking { step, .. }
        | Event::Replied { step, .. }
        | Event::Measured { step, .. }
        | Event::Amended { step, .. }
        | Event::Heard { step, .. } = event
            && let Some(remote) = self.find_ever(step).and_then(|step| self.remote_mut(step))
        {
            remote.collected += 1;
        }
    }

    /// Its result is no longer wanted, so what it costs will never be known.
    pub(super) fn forgo_remote(&mut self, step: Step) {
        if self[step].uncollected().is_some() {
            self.spending.unpriced |= self[step].asks_agents();
            self.close_remote(step);
        }
    }

    pub(super) fn close_remote(&mut self, step: Step) {
        if let Some(remote) = self.remote_mut(step) {
            remote.is_open = false;
        }
    }
}
