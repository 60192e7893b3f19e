//! Keeps the agents of all runs on the machine within `machine.max_agents`.
//!
//! A step gets its permit before its attempt starts, so its wait uses no slot and no time limit.

use crate::engine::Step;
use crate::model::{Event, PLACE_VARIABLE};
use crate::run::live_run::LiveRun;
use crate::run::recorder::Recorder;
use crate::store::{AgentPermit, AgentPermits};
use anyhow::Result;
use std::cell::Cell;

/// The limit on agents for a run on a branch, if the user has set none.
const DEFAULT_MAX_AGENTS: usize = 8;

pub struct Admission {
    /// `None` means that there is no limit.
    max_agents: Option<usize>,
    /// The machine's permits are opened when the first agent needs one.
    permits: Option<AgentPermits>,
    /// A permit that has come free, and is held for the next step to start.
    reserved: Cell<Option<AgentPermit>>,
}

pub enum AdmissionResult {
    /// The step may start. The permit is `None` if the step needs none.
    Admitted(Option<AgentPermit>),
    MustWait,
}

impl Admission {
    pub fn new(live: &LiveRun) -> Self {
        let chosen = live.definition.config.max_agents();
        let max_agents = live.read(|state| {
            let default = state.header.branch.is_some().then_some(DEFAULT_MAX_AGENTS);
            chosen.or(default).filter(|_| !state.header.rehearsal)
        });
        Self {
            max_agents,
            permits: None,
            reserved: Cell::default(),
        }
    }

    /// After `MustWait`, the engine starts no agent until [`Self::wait`] has returned.
    pub fn admit(&mut self, recorder: &Recorder, step: Step) -> Result<AdmissionResult> {
        let asks_agents = recorder.read(|state| state[step].asks_agents());
        let Some(max_agents) = self.max_agents.filter(|_| asks_agents) else {
            return Ok(AdmissionResult::Admitted(None));
        };
        if let Some(permit) = self.reserved.take() {
            return Ok(AdmissionResult::Admitted(Some(permit)));
        }
        let permits = match &mut self.permits {
            Some(permits) => permits,
            unopened => {
                let lender = std::env::var(PLACE_VARIABLE).ok();
                unopened.insert(AgentPermits::new(max_agents, lender)?)
            }
        };
        if let Some(permit) = permits.try_take()? {
            return Ok(AdmissionResult::Admitted(Some(permit)));
        }
        recorder.record(Event::AgentLimitReached {
            step: recorder.id(step),
            max_agents,
        })?;
        Ok(AdmissionResult::MustWait)
    }

    /// Gives back the reserved permit, if no step has used it.
    pub fn release_reserved(&self) {
        self.reserved.take();
    }

    /// Waits for a permit and reserves it. If the run is not waiting for one, this never returns.
    pub async fn wait(&self, recorder: &Recorder) -> Result<()> {
        let is_waiting = recorder.read(|state| {
            state.process.reached_agent_limit.is_some() && state.process.halt.is_none()
        });
        let Some(permits) = self.permits.as_ref().filter(|_| is_waiting) else {
            return std::future::pending().await;
        };
        self.reserved.set(Some(permits.take().await?));
        recorder.record(Event::AgentLimitLifted)
    }
}
