use crate::model::is_default;
use serde::{Deserialize, Serialize};

/// What one request to an agent used. An unknown amount is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub cost: Option<f64>,
    /// All that the model has read, from a cache or not.
    pub input_tokens: Option<u64>,
    /// The part of the input that came from a cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_tokens: Option<u64>,
    /// All that the model has written, its thinking included.
    pub output_tokens: Option<u64>,
    pub turns: Option<u32>,
}

impl Usage {
    /// Adds up a request that took two processes. An amount counts even if only one has reported
    /// it.
    pub fn plus(self, other: Self) -> Self {
        fn sum<T>(parts: [Option<T>; 2], add: fn(T, T) -> T) -> Option<T> {
            parts.into_iter().flatten().reduce(add)
        }
        Self {
            cost: sum([self.cost, other.cost], std::ops::Add::add),
            input_tokens: sum([self.input_tokens, other.input_tokens], u64::saturating_add),
            cached_tokens: sum(
                [self.cached_tokens, other.cached_tokens],
                u64::saturating_add,
            ),
            output_tokens: sum(
                [self.output_tokens, other.output_tokens],
                u64::saturating_add,
            ),
            turns: sum([self.turns, other.turns], u32::saturating_add),
        }
    }
}

/// A model's prices, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

impl Price {
    /// The cost of `usage`, or `None` if its tokens are not known.
    pub fn of(self, usage: &Usage) -> Option<f64> {
        let input_tokens = usage.input_tokens?;
        let cached_tokens = usage.cached_tokens.unwrap_or(0).min(input_tokens);
        let input = (input_tokens - cached_tokens) as f64 * self.input;
        let cached = cached_tokens as f64 * self.cached;
        let output = usage.output_tokens? as f64 * self.output;
        Some((input + cached + output) / 1e6)
    }
}
