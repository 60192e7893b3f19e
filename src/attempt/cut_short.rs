//! Asks a reader that has run out of turns for what it has found, so that its work is not lost.

use super::conversation::{Speaker, ask_provider};
use super::{Attempt, Log, Workspace};
use crate::model::{Agent, Conversation, Event, Session, answer_beside};
use crate::provider::AgentRequest;
use anyhow::Result;

const QUESTION: &str = "You have no turns left. Call no more tools. Give your answer so far, and \
                        say what you have not looked at.";
const MARK: &str = "CUT SHORT: the agent ran out of turns, so this answer is incomplete.";
/// The second turn forgives one more call of a tool. The tools stay on offer, since taking them
/// away would void the model's cache of the whole conversation.
const TURNS: u32 = 2;

/// Continues the `session` of the `earlier` request once. Gives the marked answer, if one comes.
pub async fn ask(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    agent: &Agent,
    earlier: AgentRequest,
    session: Session,
    log: &mut Log,
) -> Result<Option<String>> {
    if !attempt.may_spend() || attempt.launcher().is_cancelled() {
        return Ok(None);
    }
    log.write(b"The agent has run out of turns, and is asked for its answer so far.\n")?;
    let request = AgentRequest {
        brief: QUESTION.into(),
        max_turns: TURNS,
        budget: attempt.share_left(),
        conversation: Conversation::Resume(session),
        ..earlier
    };
    let reply = ask_provider(attempt, workspace, agent, &request, log, Speaker::Agent).await?;
    // The event has no answer, or a resume after a crash would judge it as a whole one.
    attempt.sink.record(Event::Replied {
        step: attempt.step().into(),
        usage: reply.usage,
        session: reply.session,
        answer: None,
        judge: false,
    })?;
    let Some(said) = reply.answer.ok().filter(|said| !said.trim().is_empty()) else {
        return Ok(None);
    };
    let marked = format!("{MARK}\n\n{said}");
    let copy = answer_beside(&log.name);
    attempt.folder().write(&copy, marked.as_bytes())?;
    Ok(Some(marked))
}
