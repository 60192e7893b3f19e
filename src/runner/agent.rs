//! Has a step's agent do its work.

use super::attempt::{Attempt, Progress};
use super::brief::Circumstances;
use super::cast::Cast;
use super::log::Log;
use crate::engine::{Answer, Event, Failure, Idle, Outcome, Phase};
use crate::provider::{Conversation, Fault, FaultKind, Listener, MAX_ANSWER, Reply, Request, Session};
use anyhow::{Context, Result};
use std::io;

/// Passes on what an agent says while it works.
struct Ear<'a> {
    attempt: &'a Attempt<'a>,
    log: &'a mut Log,
    is_judge: bool,
}

impl Listener for Ear<'_> {
    fn session(&mut self, session: &Session) {
        if !self.is_judge {
            // A journal that cannot be written stops the run, and this attempt with it.
            _ = self.attempt.runner.record(Event::Talking { step: self.attempt.id.clone(), session: session.clone() });
        }
    }

    fn activity(&mut self, activity: &str) {
        let activity = format!("{}{}", if self.is_judge { "judge: " } else { "" }, crate::text::excerpt(activity, 200));
        self.attempt.runner.activities.borrow_mut().insert(self.attempt.step, activity);
    }

    fn log(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.log.write(bytes)
    }
}

pub fn outcome_of(fault: Fault, log: &Log) -> Outcome {
    let failure = Failure { reason: fault.message, log: log.name_if_used() };
    match fault.kind {
        FaultKind::Passing => Outcome::Fault(failure),
        FaultKind::Quota(until) => Outcome::Quota { failure, until },
        FaultKind::Lasting => Outcome::Failed(failure),
        FaultKind::Cancelled => Outcome::Interrupted,
    }
}

impl Attempt<'_> {
    pub async fn ask_agent(&mut self) -> Result<Progress> {
        let (runner, step) = (self.runner, self.step);
        let lost = self.lease.as_ref().map(|lease| lease.lost.clone()).unwrap_or_default();
        if runner.state()[step].detail().unjudged && lost.is_empty() {
            self.answer = runner.state()[step].answer.clone();
            return Ok(Ok(()));
        }
        let cast = runner.scene(|scene| scene.cast(&self.site, self.renderer()))?;
        let file = self.answer_name()?;
        let has_team_tools = self.has_team_tools(&cast)?;
        let (conversation, taken) = self.conversation(&cast);
        let circumstances = Circumstances { reused: taken.is_some(), has_team_tools, lost };
        let brief = runner.scene(|scene| scene.brief(&self.site, &self.terms, &cast, &self.context, &circumstances))?;
        let heard = runner.state().unread(step).last().map(|message| message.seq);
        runner.stage.run.write(&self.file("brief.md"), brief.as_bytes())?;

        let mut request = self.request(&cast, brief, conversation);
        request.team_tools = has_team_tools.then(|| self.team_tools_command()).transpose()?;
        let mut log = Log::new(&runner.stage.run, self.file("log"));
        runner.claimed.borrow_mut().extend(taken.clone());
        let reply = self.converse(&cast, &request, &mut log, false).await;
        taken.inspect(|session| _ = runner.claimed.borrow_mut().remove(session));
        let Reply { answer, usage, session } = reply?;

        // An answer that cannot be saved is an error only once the reply and its cost are recorded.
        let saved = answer
            .as_ref()
            .ok()
            .map(|text| runner.stage.run.write_synced(&file, text.as_bytes()).map(|()| text.len() as u64));
        self.answer = saved.as_ref().and_then(|saved| Some(Answer { file, bytes: *saved.as_ref().ok()? }));
        runner.record(Event::Replied {
            step: self.id.clone(),
            usage,
            session,
            answer: self.answer.clone(),
            judge: false,
        })?;
        saved.transpose()?;
        if let Some(until) = heard.filter(|_| answer.is_ok()) {
            runner.record(Event::Heard { step: self.id.clone(), until })?;
        }
        Ok(answer.map(drop).map_err(|fault| outcome_of(fault, &log)))
    }

    pub fn request(&self, cast: &Cast, brief: String, conversation: Conversation) -> Request {
        let header = &self.runner.state().header;
        let roots = [&header.project].into_iter().chain(header.repos.values()).map(|facts| facts.root.clone());
        let mut env = self.env.clone();
        env.push(("FLOW_ROLE".into(), cast.role.clone().unwrap_or_default()));
        env.push(("FLOW_MODEL".into(), cast.model.clone().unwrap_or_default()));
        Request {
            brief,
            dir: self.dir.clone(),
            subfolder: self.terms.dir.as_ref().map(|dir| self.dir.join(dir)),
            readable: roots.chain([self.runner.stage.run.dir.clone()]).filter(|folder| *folder != self.dir).collect(),
            env,
            model: cast.model.clone(),
            tools: cast.tools.clone(),
            scope: self.terms.scope().cloned(),
            max_turns: cast.max_turns,
            timeout: cast.timeout,
            conversation,
            team_tools: None,
        }
    }

    pub async fn converse(&self, cast: &Cast, request: &Request, log: &mut Log, is_judge: bool) -> Result<Reply> {
        let (providers, name) = (&self.runner.stage.providers, cast.provider()?);
        let mut ear = Ear { attempt: self, log, is_judge };
        let mut reply = providers
            .get(name)?
            .ask(request, &self.launcher, &mut ear)
            .await
            .with_context(|| format!("cannot run the provider `{name}`"))?;
        if reply.answer.as_ref().is_ok_and(|answer| answer.len() > MAX_ANSWER) {
            let limit = bytesize::ByteSize(MAX_ANSWER as u64);
            reply.answer = Err(Fault::lasting(format!(
                "the answer is longer than the limit of {limit}; have the agent write a file"
            )));
        }
        if let Ok(answer) = &reply.answer {
            // The step's own file only holds its latest answer. To fail over this copy would lose the reply and its cost.
            _ = self.runner.stage.run.write(&crate::store::answer_beside(&log.name), answer.as_bytes());
        }
        reply.usage.cost =
            reply.usage.cost.or_else(|| self.runner.stage.config.price(cast.model.as_deref()?, &reply.usage));
        Ok(reply)
    }

    /// Also the id of the idle conversation that it takes, if it takes one.
    fn conversation(&self, cast: &Cast) -> (Conversation, Option<String>) {
        let state = self.runner.state();
        if let Some(session) = &state[self.step].detail().session {
            return (Conversation::Resume(session.clone()), None);
        }
        let continued = self.site.step.keys.continues.get().filter(|_| !self.site.is_added());
        let source = continued
            .and_then(|name| state.find(&format!("{}{name}", self.site.level.prefix)))
            .map(|source| &state[source]);
        let source = source.filter(|source| source.phase == Phase::Done && source.terms().provider == cast.provider);
        if let Some(session) = source.and_then(|source| source.detail().session.as_ref()) {
            return (Conversation::Fork(session.clone()), None);
        }
        let fits =
            |idle: &&Idle| Some(&idle.role) == cast.role.as_ref() && Some(&idle.provider) == cast.provider.as_ref();
        let is_free = |idle: &&Idle| self.terms.reuse && !self.runner.claimed.borrow().contains(&idle.session.id);
        match (state.idle.iter().filter(fits).find(is_free), state.header.kept_team.iter().rfind(fits)) {
            (Some(idle), _) => (Conversation::Resume(idle.session.clone()), Some(idle.session.id.clone())),
            // A fork leaves the team as it was kept, for further runs.
            (None, Some(kept)) => (Conversation::Fork(kept.session.clone()), Some(kept.session.id.clone())),
            (None, None) => (Conversation::Fresh, None),
        }
    }
}
