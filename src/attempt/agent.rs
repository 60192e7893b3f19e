//! Does the work of a step that has an agent.

use super::attempt::Attempt;
use super::confinement::TEAM_SOCKET;
use super::conversation::{Speaker, agent_request, converse, outcome_of};
use super::workspace::Workspace;
use super::{Unready, dependencies};
use crate::model::{AgentWork, Answer, Event, Outcome, Report};
use crate::provider::{Reply, TEAM_TOOLS_ARGUMENT, provider_name};
use crate::sandbox::{OWN_PROGRAM, SOCKETS};
use crate::template::{Circumstances, render_brief};
use anyhow::Result;

pub async fn ask(attempt: &Attempt<'_>, workspace: &Workspace, work: &AgentWork) -> Result<Report> {
    let lost = workspace
        .lease
        .as_ref()
        .map_or(&[][..], |lease| &lease.lost);
    if work.unjudged.is_none() {
        install_for_earlier_work(attempt, workspace).await?;
    } else if lost.is_empty() {
        return Ok(Report {
            answer: work.unjudged.clone(),
            ..Outcome::Passed.into()
        });
    }

    let has_team_tools = has_team_tools(attempt, work)?;
    let circumstances = Circumstances {
        has_team_tools,
        lost,
    };
    let brief = render_brief(
        workspace.renderer(),
        &work.brief,
        attempt.places(),
        &circumstances,
    )?;
    attempt
        .folder()
        .write(&attempt.file("brief.md"), brief.as_bytes())?;

    let mut request = agent_request(attempt, workspace, &work.agent, brief);
    // A worker has checked that a conversation is its own. No other machine has it.
    let is_elsewhere = work
        .conversation
        .session()
        .is_some_and(|session| session.worker.is_some());
    if attempt.host.is_worker || !is_elsewhere {
        request.conversation = work.conversation.clone();
    }
    request.scope = attempt.terms().scope().cloned();
    request.team_tools = has_team_tools
        .then(|| team_tools_command(attempt))
        .transpose()?;
    let mut log = attempt.log("log");
    let reply = converse(
        attempt,
        workspace,
        &work.agent,
        &request,
        &mut log,
        Speaker::Agent,
    );
    let Reply {
        answer: said,
        usage,
        session,
    } = reply.await?;

    // An answer that cannot be saved is an error only once the reply and its cost are recorded.
    let saved = said
        .as_ref()
        .ok()
        .map(|text| save(attempt, &work.answer_file, text))
        .transpose();
    attempt.sink.record(Event::Replied {
        step: attempt.step().into(),
        usage,
        session,
        answer: saved.as_ref().ok().cloned().flatten(),
        judge: false,
    })?;
    let answer = saved?;

    if let Err(fault) = said {
        return Ok(outcome_of(fault, &log, &work.agent, Speaker::Agent).into());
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

/// An earlier attempt may have added a dependency. If that cannot be installed, the agent mends it.
async fn install_for_earlier_work(attempt: &Attempt<'_>, workspace: &Workspace) -> Result<()> {
    let Some(worktree) = workspace
        .shell
        .worktree
        .as_ref()
        .filter(|_| attempt.number() > 1)
    else {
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
        attempt.sink.warn(format!(
            "the provider `{name}` has no team tools, so its agents work side by side without them"
        ))?;
    }
    Ok(has_them)
}

/// Starts the MCP server that passes this member's calls on to the run.
fn team_tools_command(attempt: &Attempt) -> Result<Vec<String>> {
    let (program, way) = match attempt.request.sandbox {
        Some(_) => (OWN_PROGRAM.into(), format!("{SOCKETS}/{TEAM_SOCKET}")),
        None => (
            std::env::current_exe()?.display().to_string(),
            attempt.folder().owner(),
        ),
    };
    Ok(vec![
        program,
        TEAM_TOOLS_ARGUMENT.into(),
        way,
        attempt.step().into(),
    ])
}

fn save(attempt: &Attempt, file: &str, text: &str) -> Result<Answer> {
    attempt.folder().write_synced(file, text.as_bytes())?;
    Ok(Answer {
        file: file.into(),
        bytes: text.len() as u64,
    })
}
