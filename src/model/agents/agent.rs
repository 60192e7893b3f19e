//! An agent: its provider, its model and its limits.

use crate::model::{Candidate, Keyword, Price, Problem, Tool};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The time limit of an agent's attempt, and of commands that have no step to give them one.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// The agent that does a piece of work, with its model, tools and limits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agent {
    pub role: Option<String>,
    /// `None` if no agent program is installed.
    pub provider: Option<String>,
    /// The model as the playbook or the user names it.
    pub tier: Option<String>,
    /// The model in the provider's own terms.
    pub model: Option<String>,
    /// The model's price, which gives the cost when the provider reports none.
    pub price: Option<Price>,
    /// The providers that take over, in order, if this one cannot go on.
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

/// How hard a model thinks. Each provider maps it to its program's own setting.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Low,
    Medium,
    High,
    Max,
}

impl Effort {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Max => "max",
        }
    }
}

impl Keyword for Effort {
    const WHAT: &str = "effort";
    const WORDS: &[(&str, Self)] = &[
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("max", Self::Max),
    ];
}

/// Names for a large, a middling and a small model, whatever the provider.
pub const TIERS: [&str; 3] = ["opus", "sonnet", "haiku"];

/// Warns of a model's name that is so close to a tier's that it is likely a typo.
pub fn misspelt_tier(model: &str) -> Option<Problem> {
    let is_close =
        |tier: &&str| *tier != model && strsim::osa_distance(tier, &model.to_lowercase()) <= 1;
    let tier = TIERS.into_iter().find(is_close)?;
    let problem = Problem::new(format!(
        "the model `{model}` is no tier, and is passed on as it is"
    ));
    Some(problem.help(format!("did you mean `{tier}`?")))
}
