//! One exchange with an agent program, for a step's agent or for a judge.

use super::confinement::ConfinedAgent;
use super::{Attempt, Log, Workspace};
use crate::model::{
    Agent, Conversation, Event, Failure, FailureCause, Fallback, MAX_ANSWER, Outcome, STATE,
    Session, answer_beside, declared_failure, extract_json, file_stem,
};
use crate::process::{Exit, Launcher};
use crate::provider::{AgentRequest, Fault, FaultKind, Listener, Provider, Reply, provider_name};
use crate::text::excerpt;
use anyhow::{Context, Result};
use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use std::io;
use std::path::PathBuf;

const MAX_ACTIVITY: usize = 200;
/// The most times that a login is renewed in one exchange. It needs a limit, because a model may go
/// on refusing an account however often its token is refreshed.
const MAX_RENEWALS: usize = 4;
const CARRY_ON: &str = "\nYou were cut short while your login was refreshed. Any changes that you \
                        made are still there. Carry on from where you stopped.\n";

/// Whether an exchange is with the step's own agent or with a judge.
#[derive(Clone, Copy, PartialEq)]
pub enum Speaker {
    Agent,
    Judge,
}

/// Passes what an agent says while it works on to the journal, the views and the log.
struct AgentListener<'a> {
    attempt: &'a Attempt<'a>,
    log: &'a mut Log,
    speaker: Speaker,
    /// The agent program's private home folder. Only a sandboxed agent has one.
    home: Option<PathBuf>,
}

impl Listener for AgentListener<'_> {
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
            Speaker::Agent => self.attempt.show_activity(&activity),
            Speaker::Judge => self.attempt.show_activity(&format!("judge: {activity}")),
        }
    }

    fn log(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.log.write(bytes)
    }
}

/// Builds the request for a new conversation, with no scope and no team tools.
pub fn agent_request(
    attempt: &Attempt,
    workspace: &Workspace,
    agent: &Agent,
    brief: String,
) -> AgentRequest {
    let root = &workspace.runner.root;
    let places = attempt.places();
    let repos = attempt.request.visible_repos(places);
    let readable = repos
        .iter()
        .map(|repo| places.root(repo))
        .chain([places.run.as_path()])
        .filter(|folder| *folder != root)
        // The sandbox hides the tree that the worktree was made from.
        .filter(|folder| !attempt.is_confined() || *folder != places.root(attempt.repo()));
    let mut env = workspace.runner.env.clone();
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
        budget: attempt.share_left(),
        program_folder: None,
        timeout: agent.timeout,
        conversation: Conversation::Fresh,
        team_tools: None,
    }
}

/// Sends one request to an agent program, inside the sandbox if there is one, and gives its reply.
pub async fn ask_provider(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    agent: &Agent,
    request: &AgentRequest,
    log: &mut Log,
    speaker: Speaker,
) -> Result<Reply> {
    let name = provider_name(agent)?;
    let provider = attempt.host.providers.get(name)?;
    let mut listener = AgentListener {
        attempt,
        log,
        speaker,
        home: None,
    };
    // The start of a run has not examined a worker's machine, nor another repo's settings.
    if let Some(sandbox) = &attempt.request.sandbox {
        provider.check_access(sandbox, &request.checkout)?;
    }
    let runner = &workspace.runner;
    let reply = if let Some(sandbox) = attempt.sandbox()? {
        let home = listener.home.insert(private_home(attempt, name, speaker));
        let provisions = runner.provisions();
        let mut confinement = sandbox.confinement_for(&runner.root, provisions)?;
        if speaker == Speaker::Judge && provisions.is_none() {
            // It has no worktree, and must not change the checkout.
            confinement.mounts.get_mut().read(&runner.root);
        }
        let needs = provider.needs();
        let mut confined =
            ConfinedAgent::begin(sandbox, confinement, &needs, request, home).await?;
        let request = &AgentRequest {
            program_folder: confined.program_folder.clone(),
            ..request.clone()
        };
        let launcher = &runner.launcher;
        let reply = ask_confined(&*provider, request, launcher, &mut listener, &mut confined).await;
        if let Err(error) = confined.end().await {
            attempt.warn(format!("{error:#}"))?;
        }
        reply
    } else {
        provider.ask(request, &runner.launcher, &mut listener).await
    };
    let mut reply = reply.with_context(|| format!("cannot run the provider `{name}`"))?;
    if let Some(session) = &mut reply.session {
        session.home = listener.home;
    }

    if matches!(&reply.answer, Ok(answer) if answer.len() > MAX_ANSWER) {
        let limit = ByteSize(MAX_ANSWER as u64);
        let message =
            format!("the answer is longer than the limit of {limit}; have the agent write a file");
        reply.answer = Err(Fault::at_limit(FailureCause::AnswerTooLong, message));
    }
    if let Ok(answer) = &reply.answer {
        // The step's own file holds only its latest answer, so each attempt keeps a copy. A failure
        // to write the copy is ignored, since an error would lose the reply and its cost.
        let copy = answer_beside(&log.name);
        _ = attempt.folder().write(&copy, answer.as_bytes());
    }
    reply.usage.cost = reply.usage.cost.or_else(|| agent.price?.of(&reply.usage));
    attempt.spend(reply.usage.cost.unwrap_or(0.0));
    if matches!(&reply.answer, Err(fault) if fault.kind == FaultKind::OverBudget) {
        _ = log.write(b"The agent has spent its share of the budget.\n");
    }
    Ok(reply)
}

/// Asks a sandboxed agent. Such a program cannot refresh its login by itself. So when the model
/// refuses the login, flow renews it and starts the program again where it had stopped.
async fn ask_confined(
    provider: &dyn Provider,
    request: &AgentRequest,
    launcher: &Launcher,
    listener: &mut AgentListener<'_>,
    confined: &mut ConfinedAgent,
) -> io::Result<Reply> {
    let mut reply = provider
        .ask(request, &confined.wrap(launcher), listener)
        .await?;
    let mut again = request.clone();
    for _ in 0..MAX_RENEWALS {
        let is_refused = matches!(&reply.answer, Err(fault) if fault.kind == FaultKind::Login);
        if !is_refused || !confined.has_login() {
            break;
        }
        listener.activity("waiting for a new login token");
        listener
            .log(b"The agent needs a new token, and starts again if its login can give one.\n")?;
        let renewal = tokio::select! {
            renewal = confined.renew_login() => renewal,
            () = launcher.cancelled() => {
                reply.answer = Err(Fault::from_exit(Exit::Cancelled));
                break;
            }
        };
        if let Err(error) = &renewal {
            // A journal that cannot be written stops the run, and this attempt with it.
            _ = listener.attempt.warn(format!("{error:#}"));
        }
        if !renewal.unwrap_or(false) {
            break;
        }
        if let Some(session) = reply.session.filter(|_| reply.usage.turns != Some(0)) {
            again.conversation = Conversation::Resume(session);
            again.brief = format!("{}{CARRY_ON}", request.brief);
        }
        let earlier = reply.usage;
        again.budget = request.budget.map(|it| it - earlier.cost.unwrap_or(0.0));
        reply = provider
            .ask(&again, &confined.wrap(launcher), listener)
            .await?;
        reply.usage = earlier.plus(reply.usage);
    }
    Ok(reply)
}

/// The home folder of a sandboxed agent program. A judge gets a separate one, so that the step's
/// agent cannot plant settings or instructions for it.
fn private_home(attempt: &Attempt, provider: &str, speaker: Speaker) -> PathBuf {
    let step = attempt.file_stem();
    let speaker = match speaker {
        Speaker::Agent => "agent",
        Speaker::Judge => "judge",
    };
    let name = format!("{step}.{speaker}.{}", file_stem(provider, 0, false));
    attempt.folder().path(STATE).join(name)
}

/// Turns a provider's fault into the attempt's outcome, with the fallback that can take over.
pub fn outcome_of(fault: Fault, log: &Log, agent: &Agent, speaker: Speaker) -> Outcome {
    let mut failure = Failure::new(fault.message).with_log(log.name_if_used());
    failure.cause = fault.cause;
    let can_fall_back = matches!(
        fault.kind,
        FaultKind::Transient | FaultKind::Quota(_) | FaultKind::Spent
    );
    if can_fall_back && let (Some(from), Some(to)) = (agent.candidate(), agent.fallback.first()) {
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
        FaultKind::OverBudget | FaultKind::Cancelled => Outcome::Interrupted,
    }
}

/// Asks a judge and gives its parsed answer, or `None` if that cannot be parsed. If the judge could
/// not be asked or did not answer, the inner error is the outcome of the attempt.
pub async fn ask_judge<Verdict: DeserializeOwned>(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    judge: &Agent,
    brief: String,
    log: &mut Log,
) -> Result<Result<Option<Verdict>, Outcome>> {
    if !attempt.may_spend() {
        return Ok(Err(Outcome::Interrupted));
    }
    let mut request = agent_request(attempt, workspace, judge, brief);
    request.env.push(("FLOW_JUDGE".into(), "1".into()));
    let reply = ask_provider(attempt, workspace, judge, &request, log, Speaker::Judge).await?;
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
