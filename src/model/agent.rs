use super::{Candidate, Effort, Price, Tool};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The time limit of an agent's attempt, and of commands that have no step to give them one.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Who does a piece of work, and with what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    pub role: Option<String>,
    /// `None` if no agent program is installed.
    pub provider: Option<String>,
    /// The model as the playbook or the user names it.
    pub tier: Option<String>,
    /// The model in the provider's own terms.
    pub model: Option<String>,
    /// For a provider that reports no cost.
    pub price: Option<Price>,
    /// Who takes over if it cannot go on, in order.
    pub fallback: Vec<Candidate>,
    pub effort: Option<Effort>,
    pub tools: Vec<Tool>,
    pub max_turns: u32,
    pub timeout: Duration,
}

impl Agent {
    pub fn candidate(&self) -> Option<Candidate> {
        Some(Candidate {
            provider: self.provider.clone()?,
            model: self.model.clone(),
        })
    }
}
