use super::attempt::Attempt;
use super::conversation::{Speaker, agent_request, converse, outcome_of};
use super::log::Log;
use super::workspace::Workspace;
use crate::model::{Agent, Event, Outcome, declared_failure, extract_json};
use anyhow::Result;
use serde::de::DeserializeOwned;

/// Gives its verdict, which is `None` if that cannot be read. If it could not be asked or did not
/// answer, it gives the attempt's outcome instead.
pub async fn ask_judge<Verdict: DeserializeOwned>(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    judge: &Agent,
    brief: String,
    log: &mut Log,
) -> Result<Result<Option<Verdict>, Outcome>> {
    if attempt.control.budget_is_spent.get() {
        return Ok(Err(Outcome::Interrupted));
    }
    let mut request = agent_request(attempt, workspace, judge, brief);
    request.env.push(("FLOW_JUDGE".into(), "1".into()));
    let reply = converse(attempt, workspace, judge, &request, log, Speaker::Judge).await?;
    attempt.sink.record(Event::Replied {
        step: attempt.step().into(),
        usage: reply.usage,
        session: None,
        answer: None,
        judge: true,
    })?;
    Ok(reply.answer.map(|said| read(&said)).map_err(|mut fault| {
        fault.message = format!("the judge gave no verdict: {}", fault.message);
        outcome_of(fault, log, judge, Speaker::Judge)
    }))
}

fn read<Verdict: DeserializeOwned>(said: &str) -> Option<Verdict> {
    if declared_failure(said).is_some() {
        return None;
    }
    let json = extract_json(said).ok().filter(|json| json.is_object())?;
    serde_json::from_value(json).ok()
}
