//! Gives each reader of an agent's stream the same text, with no process.

use super::acp::Dialect;
use super::acp::exchange::Exchange;
use super::{AgentRequest, Listener, claude, codex};
use crate::model::{Conversation, Session, Tool};
use crate::process::Exit;

struct Silent;

impl Listener for Silent {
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
        checkout: "/nonexistent".into(),
        subfolder: None,
        readable: Vec::new(),
        env: Vec::new(),
        model: None,
        effort: None,
        tools: vec![Tool::Read, Tool::Edit],
        scope: Some(Default::default()),
        max_turns: 3,
        timeout: std::time::Duration::ZERO,
        conversation: Conversation::Resume(Session::default()),
        team_tools: None,
    };
    let mut listeners = [Silent, Silent, Silent];
    let [first, second, third] = &mut listeners;
    let (sender, _) = tokio::sync::mpsc::unbounded_channel();
    let mut claude = claude::reader::Reader::new(&request, &request.conversation, &[], first);
    let mut codex = codex::reader::Reader::new(&request, &request.conversation, second);
    let mut acp = Exchange::begin(&request, Dialect::Gemini, sender, third);

    // Only a panic matters here, so every result is dropped.
    for line in text.lines().map(str::as_bytes) {
        _ = claude.line(line);
        _ = codex.line(line);
        _ = acp.hear(line);
    }
    let exit = Exit::Code(1);
    _ = claude.heard.reply(exit, &request);
    _ = codex.reply(exit);
    _ = acp.reply(exit);
}
