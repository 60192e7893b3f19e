//! The agents of a rehearsal: they give set answers and make set edits, with no model.

use super::{Abilities, AgentRequest, Fault, Listener, Provider, Reply};
use crate::model::{Conversation, ScriptedReplies, ScriptedReply, Session, Usage};
use crate::process::{Exit, Launcher};
use futures_util::future::LocalBoxFuture;
use std::cell::RefCell;
use std::collections::HashMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

#[derive(Default)]
pub struct Script {
    pub replies: ScriptedReplies,
    /// How long an agent seems to work, so that a person can follow the run.
    pub pace: Duration,
    pub spoken: RefCell<HashMap<(String, bool), usize>>,
}

impl Script {
    /// Takes the speaker's next reply. An instance with no replies of its own uses its fan-out's.
    pub fn next_reply(&self, speaker: &(String, bool)) -> Option<&ScriptedReply> {
        let (step, is_judge) = speaker;
        let fan_outs = step
            .rmatch_indices('[')
            .filter(|_| step.ends_with(']'))
            .map(|(at, _)| &step[..at]);
        let mut names = std::iter::once(step.as_str()).chain(fan_outs);
        let lines = names.find_map(|name| self.replies.get(&(name.to_owned(), *is_judge)))?;
        let mut spoken = self.spoken.borrow_mut();
        let position = spoken.entry(speaker.clone()).or_default();
        *position += 1;
        lines.get(*position - 1).or(lines.last())
    }
}

impl Provider for Script {
    fn abilities(&self) -> Abilities {
        Abilities {
            tools: true,
            turns: true,
            cost: true,
            team_tools: false,
            own_sandbox: false,
        }
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let variable = |wanted| {
                request
                    .env
                    .iter()
                    .find(|(name, _)| name == wanted)
                    .map(|(_, value)| value.clone())
            };
            let speaker = (
                variable("FLOW_STEP").unwrap_or_default(),
                variable("FLOW_JUDGE").is_some(),
            );
            let session = match &request.conversation {
                Conversation::Resume(session) => session.clone(),
                _ => Session::tallied(speaker.0.clone()),
            };
            let reply = |answer| Reply {
                answer,
                usage: Usage {
                    cost: Some(0.0),
                    ..Usage::default()
                },
                session: Some(session),
            };
            let Some(line) = self.next_reply(&speaker) else {
                let table = if speaker.1 { "judges" } else { "replies" };
                return Ok(reply(Err(Fault::lasting(format!(
                    "the rehearsal has no [[{table}.\"{}\"]]",
                    speaker.0
                )))));
            };
            listener.activity("scripted reply");
            tokio::select! {
                () = tokio::time::sleep(self.pace) => {}
                () = launcher.cancelled() => {
                    return Ok(reply(Err(Fault::from_exit(Exit::Cancelled))));
                }
            }
            listener.log(make_edits(line, &request.dir)?.as_bytes())?;
            listener.log(line.answer.as_bytes())?;
            Ok(reply(Ok(line.answer.clone())))
        })
    }
}

/// Makes the reply's edits in `dir`, and returns a line for each, for the log.
pub fn make_edits(reply: &ScriptedReply, dir: &Path) -> io::Result<String> {
    let mut account = String::new();
    let at = |path: &str| {
        let path = path.to_owned();
        move |error: io::Error| {
            io::Error::new(
                error.kind(),
                format!("the rehearsal cannot change {path}: {error}"),
            )
        }
    };
    for (path, content) in &reply.edits {
        let file = dir.join(path);
        let verb = if content.is_some() { "Write" } else { "Delete" };
        account += &format!("{verb} {path}\n");
        match content {
            Some(content) => fs::create_dir_all(file.parent().unwrap_or(dir))
                .and_then(|()| fs::write(&file, content)),
            None if file.exists() => fs::remove_file(file),
            None => Ok(()),
        }
        .map_err(at(path))?;
    }
    for path in &reply.executable {
        fs::set_permissions(dir.join(path), fs::Permissions::from_mode(0o755)).map_err(at(path))?;
    }
    Ok(account)
}
