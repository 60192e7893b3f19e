//! What a run has spent, and what it has done to the user's trees.

use crate::provider::Usage;
use crate::workspace::Change;
use serde::{Deserialize, Serialize};

/// Changes that reached a user's tree, in place or by landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub step: String,
    pub repo: Option<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    /// `None` until a provider reports one.
    pub cost: Option<f64>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub turns: u32,
    /// Whether some agent's cost will never be known.
    pub(super) unpriced: bool,
}

impl Spending {
    pub(super) fn add(&mut self, usage: &Usage) {
        if let Some(cost) = usage.cost {
            *self.cost.get_or_insert(0.0) += cost;
        }
        self.input_tokens = self.input_tokens.saturating_add(usage.input_tokens.unwrap_or(0));
        self.output_tokens = self.output_tokens.saturating_add(usage.output_tokens.unwrap_or(0));
        self.turns = self.turns.saturating_add(usage.turns.unwrap_or(0));
    }
}
