use super::event::Summary;
use crate::model::{FailureCause, Session, Usage};
use crate::process::{Exit, Next};
use crate::provider::{AgentRequest, Fault, FaultKind, OutputTail, Reply, quota};

use jiff::{Timestamp, ZonedDateTime};

/// Two sums of the same costs may differ by this many dollars.
const ROUNDING: f64 = 1e-9;

/// What one process has said, from which its reply follows.
#[derive(Default)]
pub struct Output {
    pub session: Option<Session>,
    /// The number of the model's replies. The program's own count includes a reply that a limit or
    /// an error prevented.
    pub turns: u32,
    /// Whether a skill with its own conversation, which the program does not limit, ran out.
    pub is_out_of_turns: bool,
    /// The text of the latest reply that had any.
    pub last_message: String,
    /// Whether that text is the last thing in the conversation, with no call after it.
    pub ends_with_text: bool,
    pub summary: Option<Summary>,
    /// The program's word for why a request failed, such as `rate_limit`.
    pub cause: Option<String>,
    pub quota_reset: Option<Timestamp>,
    pub tail: OutputTail,
    /// An MCP server that the role names and cannot have.
    pub missing_server: Option<String>,
    /// MCP servers that the role does not name, but that the user's own settings let in.
    pub foreign_servers: Vec<String>,
}

impl Output {
    pub fn next(&self) -> Next {
        let has_wrong_servers = self.missing_server.is_some() || !self.foreign_servers.is_empty();
        if has_wrong_servers || self.is_out_of_turns {
            Next::Stop
        } else if self.summary.is_some() {
            Next::Finished
        } else {
            Next::More
        }
    }

    /// Whether carrying on this conversation would only fail again: it is lost, broken or too long.
    pub fn is_dead_end(&self, exit: Exit) -> bool {
        if !matches!(exit, Exit::Code(_) | Exit::Stopped) || self.missing_server.is_some() {
            return false;
        }
        match &self.summary {
            None => self.turns == 0,
            Some(summary) if summary.is_over_budget() => false,
            Some(summary) if summary.is_success() || self.is_bad_login(summary) => false,
            Some(summary) if summary.is_too_long() || self.session.is_none() => true,
            Some(summary) => self.turns == 0 && self.fault(summary).kind == FaultKind::Lasting,
        }
    }

    fn has_answered_over_budget(&self, summary: &Summary) -> bool {
        summary.is_over_budget()
            && summary.stop_reason.as_deref() == Some("end_turn")
            && self.ends_with_text
    }

    fn is_bad_login(&self, summary: &Summary) -> bool {
        self.cause.as_deref() == Some("authentication_failed")
            || summary.api_error_status == Some(401)
    }

    pub fn reply(mut self, exit: Exit, request: &AgentRequest) -> Reply {
        let mut answer = self.answer(exit, request);
        let mut usage = Usage {
            turns: Some(self.turns),
            ..Usage::default()
        };
        if let Some(summary) = &self.summary {
            for tokens in summary.tokens() {
                usage = usage.plus(tokens.usage());
            }
            if let (Some(total), Some(session)) = (summary.total_cost_usd, &mut self.session) {
                let models = summary.model_usage_since_last_result.as_ref();
                let own = models.map(|models| models.values().map(|model| model.cost).sum());
                usage.cost = Some(uncounted(total, session.counted_cost, own));
                session.counted_cost = total;
            }
        }
        // The agent may go on with a new share. One that has spent less has met a limit of the user's.
        let amounts = usage.cost.zip(request.budget);
        if answer.is_err()
            && self.summary.as_ref().is_some_and(Summary::is_over_budget)
            && amounts.is_some_and(|(cost, budget)| cost > 0.0 && cost + ROUNDING >= budget)
        {
            let message = "the agent has spent its share of the budget";
            answer = Err(Fault::new(FaultKind::OverBudget, message));
        }
        Reply {
            answer,
            usage,
            session: self.session,
        }
    }

    fn answer(&self, exit: Exit, request: &AgentRequest) -> Result<String, Fault> {
        if let Some(server) = &self.missing_server {
            return Err(Fault::lasting(format!(
                "Claude Code has no working MCP server named `{server}`. \
                 `claude mcp list` shows those that it has"
            )));
        }
        match (&self.summary, exit) {
            (Some(summary), _) if summary.is_success() => {
                let result = summary
                    .result
                    .as_ref()
                    .filter(|text| !text.trim().is_empty());
                Ok(result.unwrap_or(&self.last_message).clone())
            }
            // The program also calls it an error if the answer itself has crossed the budget.
            (Some(summary), _) if self.has_answered_over_budget(summary) => {
                Ok(self.last_message.clone())
            }
            // The summary of a program that flow interrupted only reports the interruption.
            (_, Exit::Cancelled | Exit::TimedOut { .. }) => Err(Fault::from_exit(exit)),
            _ if self.is_out_of_turns => Err(Fault::out_of_turns(request.max_turns)),
            (Some(summary), _) if summary.subtype == "error_max_turns" => {
                Err(Fault::out_of_turns(request.max_turns))
            }
            (Some(summary), _) => Err(self.fault(summary)),
            (None, _) => Err(Fault::from_crash(exit, &self.tail)),
        }
    }

    fn fault(&self, summary: &Summary) -> Fault {
        let said = [
            summary.result.as_deref().unwrap_or_default(),
            &summary.errors.join("; "),
            &summary.subtype,
        ]
        .iter()
        .find(|text| !text.trim().is_empty())
        .map_or("no reason given", |text| text.trim())
        .to_owned();
        let message = format!("Claude Code: {said}");
        let now = ZonedDateTime::now();
        let cause = self.cause.as_deref().unwrap_or_default();
        let announced = self
            .quota_reset
            .filter(|&reset| cause == "rate_limit" && reset > now.timestamp());
        if let Some(reset) = announced.or_else(|| quota::reset_time(&said, &now)) {
            return Fault::new(FaultKind::Quota(reset), message);
        }
        if self.is_bad_login(summary) {
            return Fault::login(format!(
                "{}. Log in with `claude auth login`, or check ANTHROPIC_API_KEY",
                message.trim_end_matches('.')
            ));
        }
        match (cause, summary.api_error_status) {
            ("rate_limit" | "server_error", _) | (_, Some(408 | 429 | 500..)) => {
                Fault::transient(message)
            }
            ("max_output_tokens", _) => Fault::at_limit(FailureCause::AnswerTooLong, message),
            _ if summary.is_too_long() => Fault::at_limit(FailureCause::ContextOverflow, message),
            _ => Fault::lasting(message),
        }
    }
}

/// Returns the cost that is not yet counted. The running total also holds what a process spent
/// whose end flow never saw. If the total began again, at least the process's `own` cost is new.
fn uncounted(total: f64, counted: f64, own: Option<f64>) -> f64 {
    let least = own.unwrap_or(if total < counted { total } else { 0.0 });
    (total - counted).max(least).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::uncounted;

    #[test]
    fn an_unseen_process_is_paid_for_with_the_next() {
        assert_eq!(uncounted(7.0, 2.0, Some(1.0)), 5.0);
        assert_eq!(uncounted(7.0, 2.0, None), 5.0);
    }

    #[test]
    fn a_total_that_began_again_loses_nothing() {
        assert_eq!(uncounted(1.0, 2.0, Some(1.0)), 1.0);
        assert_eq!(uncounted(3.0, 2.0, Some(3.0)), 3.0);
        assert_eq!(uncounted(1.0, 2.0, None), 1.0);
    }
}
