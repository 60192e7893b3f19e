//! Adds up the tokens and the cost that an agent reports.

use super::Dialect;
use crate::model::{Session, Usage};
use serde::Deserialize;
use serde_json::Value as Json;

/// The tokens of a whole turn, as its end reports them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    total_tokens: u64,
    input_tokens: u64,
    output_tokens: u64,
    thought_tokens: Option<u64>,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
}

#[derive(Default)]
pub struct UsageCounter {
    usage: Usage,
    /// The tokens of the requests that no end of a turn has accounted for yet.
    unsettled_tokens: u64,
}

fn add(sum: &mut Option<u64>, tokens: u64) {
    *sum = Some(sum.unwrap_or(0).saturating_add(tokens));
}

impl UsageCounter {
    pub fn hear(&mut self, update: &Json, session: &mut Session, dialect: Dialect) {
        // `used` is the size of the context. Only Gemini CLI is known to send it for each request.
        if dialect == Dialect::Gemini {
            let used = update["used"].as_u64().unwrap_or(0);
            self.unsettled_tokens = self.unsettled_tokens.saturating_add(used);
        }
        // A program says 0 for a model whose price it does not know.
        let cost = &update["cost"];
        let is_known = |amount: &f64| cost["currency"] == "USD" && *amount > 0.0;
        let Some(total) = cost["amount"].as_f64().filter(is_known) else {
            return;
        };
        // The total is the whole session's, unless the program has begun to count again.
        if total < session.counted_cost {
            session.counted_cost = 0.0;
        }
        *self.usage.cost.get_or_insert(0.0) += total - session.counted_cost;
        session.counted_cost = total;
    }

    pub fn settle(&mut self, tokens: &Tokens, dialect: Dialect) {
        let cached = tokens.cached_read_tokens.unwrap_or(0);
        let cache = cached.saturating_add(tokens.cached_write_tokens.unwrap_or(0));
        let thought = tokens.thought_tokens.unwrap_or(0);
        // Programs differ on whether the input includes the cache, and the output the thinking. The
        // rest of the total tells which, except that Gemini CLI's total lacks its thinking.
        let both = tokens.input_tokens.saturating_add(tokens.output_tokens);
        let beyond = tokens.total_tokens.saturating_sub(both);
        let is_apart = |part| beyond == part || beyond == cache.saturating_add(thought);

        add(&mut self.usage.input_tokens, tokens.input_tokens);
        if is_apart(cache) {
            add(&mut self.usage.input_tokens, cache);
        }
        add(&mut self.usage.output_tokens, tokens.output_tokens);
        if is_apart(thought) || dialect == Dialect::Gemini {
            add(&mut self.usage.output_tokens, thought);
        }
        if cached > 0 {
            add(&mut self.usage.cached_tokens, cached);
        }
        self.unsettled_tokens = 0;
    }

    pub fn total(mut self, turns: u32) -> Usage {
        // A turn that was cut short does not say which tokens were output, and most are input.
        if self.unsettled_tokens > 0 {
            add(&mut self.usage.input_tokens, self.unsettled_tokens);
        }
        Usage {
            turns: Some(turns),
            ..self.usage
        }
    }
}
