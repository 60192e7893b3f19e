//! Gives each reader of an agent's stream the same text, with no process.

use super::acp::Dialect;
use super::acp::exchange::Exchange;
use super::{AgentRequest, Listener, claude, codex};
use crate::model::{Conversation, Session, Tool};
use crate::process::Exit;

struct Deaf;

impl Listener for Deaf {
    fn session(&mut self, _: &Session) {}

    fn activity(&mut self, _: &str) {}

    fn log(&mut self, _: &[u8]) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn stream(text: &str) {
    let request = AgentRequest {
        brief: String::new(),
        dir: "/nonexistent".into(),
        subfolder: None,
        readable: Vec::new(),
        env: Vec::new(),
        model: None,
        tools: vec![Tool::Read, Tool::Edit],
        scope: Some(Default::default()),
        max_turns: 3,
        timeout: std::time::Duration::ZERO,
        conversation: Conversation::Resume(Session::default()),
        team_tools: None,
    };
    let (lines, exit, mut ears) = (
        || text.lines().map(str::as_bytes),
        Exit::Code(1),
        [Deaf, Deaf, Deaf],
    );
    let [one, two, three] = &mut ears;

    let mut claude = claude::reader::Reader::new(&request, &request.conversation, &[], one);
    let mut codex = codex::reader::Reader::new(&request, &request.conversation, two);
    let mut acp = Exchange::begin(
        &request,
        Dialect::Gemini,
        tokio::sync::mpsc::unbounded_channel().0,
        three,
    );
    for line in lines() {
        _ = (claude.line(line), codex.line(line), acp.hear(line));
    }
    _ = (
        claude.heard.reply(exit, &request),
        codex.reply(exit),
        acp.reply(exit),
    );
}
