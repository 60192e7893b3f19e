use super::Run;
use crate::engine::State;
use crate::model::RunStatus;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What a list of runs says of one. It is a stored format: see docs/journal.md before changing it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSummary {
    pub id: String,
    pub dir: PathBuf,
    pub playbook: String,
    pub status: RunStatus,
    pub undone: bool,
    pub began: Timestamp,
    pub updated: Timestamp,
    pub seconds: f64,
    pub cost: Option<f64>,
    pub cost_complete: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub branch: Option<String>,
    #[serde(default)]
    pub pull_requests: Vec<String>,

    /// The steps that wait for a person's answer.
    #[serde(skip)]
    pub waiting: Vec<String>,
    /// Whether it waits for a place under `machine.max_agents`.
    #[serde(skip)]
    pub is_crowded: bool,
    /// Whether only the machine's history knows of it.
    #[serde(skip)]
    pub is_removed: bool,
}

impl RunSummary {
    pub fn new(run: &Run, state: &State) -> Self {
        let may_go_on = matches!(state.status, RunStatus::Running | RunStatus::Paused);
        let asking = state.asking().filter(|_| may_go_on && !state.undone);
        Self {
            id: run.id.clone(),
            dir: run.dir.clone(),
            playbook: state.header.playbook.clone(),
            status: state.status,
            undone: state.undone,
            began: state.clock.began(),
            updated: state.clock.updated(),
            seconds: state.worked_by(Timestamp::now()).as_secs_f64(),
            cost: state.spending.cost,
            cost_complete: state.cost_is_complete(),
            input_tokens: state.spending.input_tokens,
            output_tokens: state.spending.output_tokens,
            branch: state
                .header
                .branch
                .as_ref()
                .map(|branch| branch.name.clone()),
            pull_requests: state
                .branches
                .pull_requests()
                .map(|(_, pull)| pull.url.clone())
                .collect(),
            waiting: asking.map(|step| state[step].id().into()).collect(),
            is_crowded: state.process.reached_agent_limit.is_some(),
            is_removed: false,
        }
    }

    pub fn run(&self) -> Run {
        Run::new(self.dir.clone(), self.id.clone())
    }

    pub fn project(&self) -> PathBuf {
        self.run().project().into()
    }

    pub fn is_active_since(&self, time: Timestamp) -> bool {
        self.status == RunStatus::Running || self.updated >= time
    }
}
