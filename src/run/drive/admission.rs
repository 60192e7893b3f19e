//! Keeps the agents of all runs on the machine within `machine.max_agents`.
//!
//! A step gets its place before its attempt starts, so its wait uses no slot and no time limit.

use crate::engine::Step;
use crate::model::{Event, PLACE_VARIABLE};
use crate::run::live_run::LiveRun;
use crate::run::recorder::Recorder;
use crate::store::{AgentPermit, AgentPermits};
use anyhow::Result;
use std::cell::Cell;

/// For branch runs, where the user has set no bound.
const DEFAULT_MAX_AGENTS: usize = 8;

pub struct Admission {
    /// `None` is no bound.
    max_agents: Option<usize>,
    /// Opened for the first agent.
    permits: Option<AgentPermits>,
    /// Has come free for the next step to start.
    reserved: Cell<Option<AgentPermit>>,
}

pub enum AdmissionResult {
    /// With no place if the step needs none.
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

    /// Gives back a place that no step has used.
    pub fn release_reserved(&self) {
        self.reserved.take();
    }

    /// Returns once a place that the run waits for is reserved, and else never.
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
