use crate::model::Usage;

/// What a step or a run has spent.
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
        self.input_tokens = self
            .input_tokens
            .saturating_add(usage.input_tokens.unwrap_or(0));
        self.output_tokens = self
            .output_tokens
            .saturating_add(usage.output_tokens.unwrap_or(0));
        self.turns = self.turns.saturating_add(usage.turns.unwrap_or(0));
    }
}
