//! The agents of a rehearsal: they give set answers and make set edits, with no model.

use super::{Abilities, Conversation, Fault, Listener, Provider, Reply, Request, Session, Usage};
use crate::process::Launcher;
use futures_util::future::LocalBoxFuture;
use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub answer: String,
    /// Paths with their new content, or none to delete them.
    pub edits: Vec<(String, Option<String>)>,
    pub executable: Vec<String>,
}

#[derive(Default)]
pub struct Script {
    /// By step, and whether it is the step's judges that speak. The last line repeats.
    pub lines: HashMap<(String, bool), Vec<Line>>,
    /// How long an agent seems to work, so that a person can follow the run.
    pub pace: Duration,
    pub spoken: RefCell<HashMap<(String, bool), usize>>,
}

impl Script {
    fn next_line(&self, speaker: &(String, bool)) -> Option<&Line> {
        let lines = self.lines.get(speaker)?;
        let mut spoken = self.spoken.borrow_mut();
        let position = spoken.entry(speaker.clone()).or_default();
        *position += 1;
        lines.get(*position - 1).or(lines.last())
    }
}

impl Provider for Script {
    fn abilities(&self) -> Abilities {
        Abilities { tools: true, turns: true, cost: true, team_tools: false }
    }

    fn ask<'a>(
        &'a self,
        request: &'a Request,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let variable = |wanted| request.env.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
            let speaker = (variable("FLOW_STEP").unwrap_or_default(), variable("FLOW_JUDGE").is_some());
            let session = match &request.conversation {
                Conversation::Resume(session) => session.clone(),
                _ => Session::tallied(speaker.0.clone()),
            };
            let reply =
                |answer| Reply { answer, usage: Usage { cost: Some(0.0), ..Usage::default() }, session: Some(session) };
            let Some(line) = self.next_line(&speaker) else {
                let table = if speaker.1 { "judges" } else { "replies" };
                return Ok(reply(Err(Fault::lasting(format!("the rehearsal has no [[{table}.\"{}\"]]", speaker.0)))));
            };
            listener.activity("scripted reply");
            tokio::select! {
                () = tokio::time::sleep(self.pace) => {}
                () = launcher.cancelled() => return Ok(reply(Err(Fault::from_exit(crate::process::Exit::Cancelled)))),
            }
            for (path, content) in &line.edits {
                let file = request.dir.join(path);
                listener.log(format!("{} {path}\n", if content.is_some() { "Write" } else { "Delete" }).as_bytes())?;
                match content {
                    Some(content) => {
                        std::fs::create_dir_all(file.parent().unwrap_or(&request.dir))?;
                        std::fs::write(file, content)?;
                    }
                    None if file.exists() => std::fs::remove_file(file)?,
                    None => {}
                }
            }
            for path in &line.executable {
                std::fs::set_permissions(request.dir.join(path), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
            }
            listener.log(line.answer.as_bytes())?;
            Ok(reply(Ok(line.answer.clone())))
        })
    }
}
