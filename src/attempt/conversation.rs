//! One exchange with an agent program, for a step's agent or for a judge.

use super::attempt::Attempt;
use super::confinement::ConfinedAgent;
use super::log::Log;
use super::workspace::Workspace;
use crate::model::{
    Agent, Conversation, Event, Failure, FailureCause, Fallback, MAX_ANSWER, Outcome, STATE,
    Session, answer_beside, file_stem,
};
use crate::process::{Exit, Launcher};
use crate::provider::{AgentRequest, Fault, FaultKind, Listener, Provider, Reply, provider_name};
use crate::text::excerpt;
use anyhow::{Context, Result};
use bytesize::ByteSize;
use std::io;
use std::path::PathBuf;

const MAX_ACTIVITY: usize = 200;
/// A model may go on refusing an account whose tokens can all be refreshed.
const MAX_RENEWALS: usize = 4;
const CARRY_ON: &str = "\nYou were cut short while your login was refreshed. Any changes that you \
                        made are still there. Carry on from where you stopped.\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    Agent,
    Judge,
}

/// Passes on what an agent says while it works.
struct Relay<'a> {
    attempt: &'a Attempt<'a>,
    log: &'a mut Log,
    speaker: Speaker,
    /// The conversation's private folder, in the sandbox.
    home: Option<PathBuf>,
}

impl Listener for Relay<'_> {
    fn session(&mut self, session: &Session) {
        if self.speaker == Speaker::Agent {
            let step = self.attempt.step().into();
            // A journal that cannot be written stops the run, and this attempt with it.
            _ = self.attempt.sink.record(Event::Talking {
                step,
                session: Session {
                    home: self.home.clone(),
                    ..session.clone()
                },
            });
        }
    }

    fn activity(&mut self, activity: &str) {
        let activity = excerpt(activity, MAX_ACTIVITY);
        match self.speaker {
            Speaker::Agent => self.attempt.say(&activity),
            Speaker::Judge => self.attempt.say(&format!("judge: {activity}")),
        }
    }

    fn log(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.log.write(bytes)
    }
}

/// For a new conversation, with no scope and no team tools.
pub fn agent_request(
    attempt: &Attempt,
    workspace: &Workspace,
    agent: &Agent,
    brief: String,
) -> AgentRequest {
    let root = &workspace.shell.root;
    let places = attempt.places();
    let repos = attempt.request.visible_repos(places);
    let readable = repos
        .iter()
        .map(|repo| places.root(repo))
        .chain([places.run.as_path()])
        .filter(|folder| *folder != root)
        // The sandbox hides the tree that the worktree was made from.
        .filter(|folder| {
            attempt.request.sandbox.is_none() || *folder != places.root(attempt.repo())
        });
    let mut env = workspace.shell.env.clone();
    env.push(("FLOW_ROLE".into(), agent.role.clone().unwrap_or_default()));
    env.push(("FLOW_MODEL".into(), agent.model.clone().unwrap_or_default()));
    AgentRequest {
        brief,
        dir: root.clone(),
        checkout: attempt.checkout_root().into(),
        subfolder: attempt.terms().dir.as_ref().map(|dir| root.join(dir)),
        readable: readable.map(Into::into).collect(),
        env,
        model: agent.model.clone(),
        effort: agent.effort,
        tools: agent.tools.clone(),
        scope: None,
        max_turns: agent.max_turns,
        timeout: agent.timeout,
        conversation: Conversation::Fresh,
        team_tools: None,
    }
}

pub async fn converse(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    agent: &Agent,
    request: &AgentRequest,
    log: &mut Log,
    speaker: Speaker,
) -> Result<Reply> {
    let name = provider_name(agent)?;
    let provider = attempt.host.providers.get(name)?;
    let mut relay = Relay {
        attempt,
        log,
        speaker,
        home: None,
    };
    let shell = &workspace.shell;
    let reply = if let Some(enclosure) = attempt.enclosure()? {
        let home = relay.home.insert(private_home(attempt, name, speaker));
        let provisions = shell.worktree.as_ref().and_then(|lease| lease.provisions());
        let mut confinement = enclosure.around(&shell.root, provisions)?;
        if speaker == Speaker::Judge && provisions.is_none() {
            // It has no worktree, and must not change the checkout.
            confinement.mounts.get_mut().read(&shell.root);
        }
        let needs = provider.needs();
        let mut confined =
            ConfinedAgent::begin(enclosure, confinement, &needs, request, home).await?;
        let reply = ask_confined(
            &*provider,
            request,
            &shell.launcher,
            &mut relay,
            &mut confined,
        )
        .await;
        if let Err(error) = confined.end().await {
            attempt.sink.warn(format!("{error:#}"))?;
        }
        reply
    } else {
        provider.ask(request, &shell.launcher, &mut relay).await
    };
    let mut reply = reply.with_context(|| format!("cannot run the provider `{name}`"))?;
    if let Some(session) = &mut reply.session {
        session.home = relay.home;
    }

    if reply
        .answer
        .as_ref()
        .is_ok_and(|answer| answer.len() > MAX_ANSWER)
    {
        reply.answer = Err(Fault::at_limit(
            FailureCause::AnswerTooLong,
            format!(
                "the answer is longer than the limit of {}; have the agent write a file",
                ByteSize(MAX_ANSWER as u64)
            ),
        ));
    }
    if let Ok(answer) = &reply.answer {
        // The step's own file holds only its latest answer, so each attempt keeps a copy.
        // To fail over that copy would lose the reply and its cost.
        _ = attempt
            .folder()
            .write(&answer_beside(&log.name), answer.as_bytes());
    }
    reply.usage.cost = reply.usage.cost.or_else(|| agent.price?.of(&reply.usage));
    Ok(reply)
}

/// In the sandbox, a program cannot refresh its login unasked. So when its model refuses it, the
/// login is renewed, and the program starts again where it had stopped.
async fn ask_confined(
    provider: &dyn Provider,
    request: &AgentRequest,
    launcher: &Launcher,
    relay: &mut Relay<'_>,
    confined: &mut ConfinedAgent,
) -> io::Result<Reply> {
    let mut reply = provider
        .ask(request, &confined.wrap(launcher), relay)
        .await?;
    let mut again = request.clone();
    for _ in 0..MAX_RENEWALS {
        let is_refused = matches!(&reply.answer, Err(fault) if fault.kind == FaultKind::Login);
        if !is_refused || !confined.has_login() {
            break;
        }
        relay.activity("waiting for a new login token");
        relay.log(b"The agent needs a new token, and starts again if its login can give one.\n")?;
        let renewal = tokio::select! {
            renewal = confined.renew_login() => renewal,
            () = launcher.cancelled() => {
                reply.answer = Err(Fault::from_exit(Exit::Cancelled));
                break;
            }
        };
        if let Err(error) = &renewal {
            // A journal that cannot be written stops the run, and this attempt with it.
            _ = relay.attempt.sink.warn(format!("{error:#}"));
        }
        if !renewal.unwrap_or(false) {
            break;
        }
        if let Some(session) = reply.session.filter(|_| reply.usage.turns != Some(0)) {
            again.conversation = Conversation::Resume(session);
            again.brief = format!("{}{CARRY_ON}", request.brief);
        }
        let earlier = reply.usage;
        reply = provider
            .ask(&again, &confined.wrap(launcher), relay)
            .await?;
        reply.usage = earlier.plus(reply.usage);
    }
    Ok(reply)
}

/// A judge has its own, so that the agent cannot prepare it.
fn private_home(attempt: &Attempt, provider: &str, speaker: Speaker) -> PathBuf {
    let step = file_stem(attempt.step(), attempt.request.workspace.number);
    let speaker = if speaker == Speaker::Judge {
        "judge"
    } else {
        "agent"
    };
    let name = format!("{step}.{speaker}.{}", file_stem(provider, 0));
    attempt.folder().path(STATE).join(name)
}

pub fn outcome_of(fault: Fault, log: &Log, agent: &Agent, speaker: Speaker) -> Outcome {
    let mut failure = Failure::new(fault.message).with_log(log.name_if_used());
    failure.cause = fault.cause;
    if let (Some(from), Some(to)) = (agent.candidate(), agent.fallback.first())
        && matches!(
            fault.kind,
            FaultKind::Transient | FaultKind::Quota(_) | FaultKind::Spent
        )
    {
        failure.fallback = Some(Box::new(Fallback {
            from,
            to: to.clone(),
            judge: speaker == Speaker::Judge,
        }));
    }
    match fault.kind {
        FaultKind::Transient => Outcome::Fault(failure),
        FaultKind::Quota(until) => Outcome::Quota { failure, until },
        FaultKind::Spent | FaultKind::Login | FaultKind::Lasting => Outcome::Failed(failure),
        FaultKind::Cancelled => Outcome::Interrupted,
    }
}
