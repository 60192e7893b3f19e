use crate::engine::State;
use crate::model::Scalar;
use crate::text::dollars;
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use std::time::Duration;

/// Those that a person has raised, as they were typed.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    budget: Option<String>,
    timeout: Option<String>,
}

impl Limits {
    /// For `flow resume`. It refuses a limit that the run has spent too.
    pub fn flags(&self, state: &State) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        if let Some(text) = &self.budget {
            let number = text.trim().trim_start_matches('$').parse::<f64>().ok();
            let budget = number.context("give the budget as a number, such as 10")?;
            let spent = state.spending.cost.unwrap_or(0.0);
            ensure!(
                budget > spent,
                "the run has spent {}; give more than that",
                dollars(spent)
            );
            flags.push(format!("--budget={budget}"));
        }
        if let Some(text) = &self.timeout {
            ensure!(
                Duration::from_json(&text.as_str().into())? > state.worked_by(Timestamp::now()),
                "the run has worked for longer than {text}; give more than that"
            );
            flags.push(format!("--timeout={text}"));
        }
        Ok(flags)
    }
}
