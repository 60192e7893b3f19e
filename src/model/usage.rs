use serde::{Deserialize, Serialize};

/// What one request used. Unknown is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub cost: Option<f64>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub turns: Option<u32>,
}

/// In US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Price {
    /// `None` unless the tokens are known.
    pub fn of(self, usage: &Usage) -> Option<f64> {
        let input = usage.input_tokens? as f64 * self.input;
        let output = usage.output_tokens? as f64 * self.output;
        Some((input + output) / 1e6)
    }
}
