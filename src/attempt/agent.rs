//! Does the work of a step that has an agent.

use super::confinement::TEAM_SOCKET;
use super::conversation::{Speaker, agent_request, ask_provider, outcome_of};
use super::{Attempt, Unready, Workspace, cut_short, dependencies};
use crate::model::{AgentWork, Answer, Conversation, Event, FailureCause, Outcome, Report};
use crate::provider::{AgentRequest, Reply, TEAM_TOOLS_ARGUMENT, provider_name};
use crate::sandbox::{OWN_PROGRAM, SOCKETS};
use crate::template::{AttemptFacts, render_brief};
use anyhow::Result;

const ASK_AGAIN: &str = "Your last message was empty. Give your answer now, as your last message.";

/// Writes the brief, asks the agent, and records its reply. If an earlier try left an answer that
/// was never judged, that answer is used and the agent is not asked.
pub async fn ask(attempt: &Attempt<'_>, workspace: &Workspace, work: &AgentWork) -> Result<Report> {
    let tracked = workspace.tracked.as_ref();
    let lost = tracked.map_or(&[][..], |tracked| &tracked.displaced_paths);
    if work.unjudged.is_none() {
        install_for_earlier_work(attempt, workspace).await?;
    } else if lost.is_empty() {
        return Ok(Report {
            answer: work.unjudged.clone(),
            ..Outcome::Passed.into()
        });
    }

    if attempt.has_spent_share() {
        return Ok(Outcome::Interrupted.into());
    }

    dependencies::note_shared_packages(attempt, workspace).await?;
    let providers = &attempt.host.providers;
    let provider = work.agent.provider.as_ref();
    let counts_turns = provider.is_some_and(|name| providers.abilities(name).turns);
    let has_team_tools = has_team_tools(attempt, work)?;
    let attempt_facts = AttemptFacts {
        has_team_tools,
        max_turns: counts_turns.then_some(work.agent.max_turns),
        lost,
    };
    let renderer = workspace.renderer();
    let brief = render_brief(renderer, &work.brief, attempt.places(), &attempt_facts)?;
    attempt.save_brief(&brief)?;

    let mut request = agent_request(attempt, workspace, &work.agent, brief);
    // A conversation that began on a worker exists only there. A worker has already checked that
    // the conversation in its request is its own.
    let session = work.conversation.session();
    let is_elsewhere = session.is_some_and(|session| session.worker.is_some());
    if attempt.host.is_worker || !is_elsewhere {
        request.conversation = work.conversation.clone();
    }
    request.scope = attempt.terms().scope().cloned();
    request.team_tools = has_team_tools
        .then(|| team_tools_command(attempt))
        .transpose()?;
    let mut log = attempt.log("log");
    let (agent, speaker) = (&work.agent, Speaker::Agent);
    let mut reply = ask_provider(attempt, workspace, agent, &request, &mut log, speaker).await?;
    if let Some(again) = request_after_silence(attempt, &request, &reply) {
        attempt.sink.record(Event::Replied {
            step: attempt.step().into(),
            usage: reply.usage,
            session: reply.session,
            answer: None,
            judge: false,
        })?;
        log.write(b"The agent's answer is empty, so it is asked once more.\n")?;
        let asked = ask_provider(attempt, workspace, agent, &again, &mut log, speaker);
        reply = Box::pin(asked).await?;
    }
    let Reply {
        answer: said,
        usage,
        session,
    } = reply;

    // An answer that cannot be saved is an error only once the reply and its cost are recorded.
    let text = said.as_ref().ok();
    let saved = text.map(|text| save(attempt, &work.answer_file, text));
    let saved = saved.transpose();
    attempt.sink.record(Event::Replied {
        step: attempt.step().into(),
        usage,
        session: session.clone(),
        answer: saved.as_ref().ok().cloned().flatten(),
        judge: false,
    })?;
    let answer = saved?;

    if let Err(mut fault) = said {
        let has_reader_run_out =
            fault.cause == Some(FailureCause::OutOfTurns) && request.scope.is_none();
        let mut answer = None;
        if let Some(session) = session.filter(|_| has_reader_run_out) {
            let asked = cut_short::ask(attempt, workspace, agent, request, session, &mut log);
            if let Some(text) = Box::pin(asked).await? {
                answer = Some(save(attempt, &work.answer_file, &text)?);
                fault.message += &format!(". Its answer so far is in {}", work.answer_file);
            }
        }
        return Ok(Report {
            answer,
            ..outcome_of(fault, &log, agent, speaker).into()
        });
    }
    if let Some(last) = work.brief.messages.last() {
        attempt.sink.record(Event::Heard {
            step: attempt.step().into(),
            until: last.seq,
        })?;
    }
    Ok(Report {
        answer,
        ..Outcome::Passed.into()
    })
}

/// Gives the request that asks once more after an empty answer. A writer that has no conversation
/// to continue is not asked, since it would do its work twice.
fn request_after_silence(
    attempt: &Attempt,
    earlier: &AgentRequest,
    reply: &Reply,
) -> Option<AgentRequest> {
    let is_empty = matches!(&reply.answer, Ok(said) if said.trim().is_empty());
    let is_rehearsal = attempt.host.providers.scripted().is_some();
    if !is_empty || is_rehearsal || !attempt.may_spend() {
        return None;
    }
    let (brief, conversation) = match &reply.session {
        Some(session) => (ASK_AGAIN.into(), Conversation::Resume(session.clone())),
        None if earlier.scope.is_some() => return None,
        None => (
            format!("{}\n{ASK_AGAIN}\n", earlier.brief),
            earlier.conversation.clone(),
        ),
    };
    Some(AgentRequest {
        brief,
        conversation,
        budget: attempt.share_left(),
        ..earlier.clone()
    })
}

/// Installs a dependency that an earlier attempt may have added. A failed install is no error here,
/// since the agent can mend the manifest.
async fn install_for_earlier_work(attempt: &Attempt<'_>, workspace: &Workspace) -> Result<()> {
    let worktree = workspace.runner.worktree.as_ref();
    let Some(worktree) = worktree.filter(|_| attempt.number() > 1) else {
        return Ok(());
    };
    match dependencies::install_if_changed(attempt, worktree).await {
        Err(error) if error.is::<Unready>() => Ok(()),
        installed => installed.map(drop),
    }
}

fn has_team_tools(attempt: &Attempt, work: &AgentWork) -> Result<bool> {
    if !work.wants_team_tools {
        return Ok(false);
    }
    let providers = &attempt.host.providers;
    let name = provider_name(&work.agent)?;
    let has_them = providers.abilities(name).team_tools;
    if !has_them && providers.scripted().is_none() {
        attempt.warn(format!(
            "the provider `{name}` has no team tools, so its agents work side by side without them"
        ))?;
    }
    Ok(has_them)
}

/// The command that starts the MCP server which passes this agent's team tool calls on to the run.
fn team_tools_command(attempt: &Attempt) -> Result<Vec<String>> {
    let (program, run_address) = match attempt.request.sandbox {
        Some(_) => (OWN_PROGRAM.into(), format!("{SOCKETS}/{TEAM_SOCKET}")),
        None => (
            std::env::current_exe()?.display().to_string(),
            attempt.folder().owner(),
        ),
    };
    let step = attempt.step().into();
    Ok(vec![program, TEAM_TOOLS_ARGUMENT.into(), run_address, step])
}

fn save(attempt: &Attempt, file: &str, text: &str) -> Result<Answer> {
    attempt.folder().write_synced(file, text.as_bytes())?;
    Ok(Answer {
        file: file.into(),
        bytes: text.len() as u64,
    })
}
