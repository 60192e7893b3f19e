//! Fuzz targets that read the agent programs' settings, streams and errors, with no process.

use super::acp::exchange::Exchange;
use super::acp::{Dialect, gemini, opencode};
use super::{AgentRequest, ErrorCategory, Listener, Program, claude, codex, quota};
use crate::model::{Conversation, Session, Tool};
use crate::process::Exit;
use std::path::Path;

fn bare_request(dir: &Path, checkout: &Path) -> AgentRequest {
    AgentRequest {
        brief: String::new(),
        dir: dir.into(),
        checkout: checkout.into(),
        subfolder: None,
        readable: Vec::new(),
        env: Vec::new(),
        model: None,
        effort: None,
        tools: Vec::new(),
        scope: None,
        max_turns: 3,
        budget: None,
        program_folder: None,
        timeout: std::time::Duration::ZERO,
        conversation: Conversation::Fresh,
        team_tools: None,
    }
}

/// The user's home is `home/` in `root`, and the checkout is `project/`. Whatever their settings
/// say, an agent that may only read gets no more than that.
pub fn settings(root: &Path) {
    let home = root.join("home");
    let folders = [
        ("HOME", home.clone()),
        ("CLAUDE_CONFIG_DIR", home.join(".claude")),
        ("CODEX_HOME", home.join(".codex")),
        ("GEMINI_CLI_HOME", home),
    ];
    let program = Program {
        env: folders
            .map(|(name, folder)| (name.into(), folder.to_string_lossy().into()))
            .into(),
        ..Program::default()
    };
    for workspace in ["project", "worktree"] {
        let request = AgentRequest {
            readable: vec![root.join("project")],
            tools: vec![Tool::Read, Tool::Mcp("docs".into())],
            ..bare_request(&root.join(workspace), &root.join("project"))
        };
        claude::fuzz::settings(&program, &request);
        codex::fuzz::settings(&program, &request);
        gemini::fuzz::settings(&program, &request);
        // This file holds what `opencode debug config` has printed.
        if let Ok(printed) = std::fs::read_to_string(root.join("opencode")) {
            opencode::fuzz::settings(&printed, &request);
        }
    }
}

pub fn fault(said: &str) {
    ErrorCategory::of(said);
    let now = "2026-12-25T09:30:20-05:00[-05:00]".parse().unwrap();
    if let Some(reset) = quota::reset_time(said, &now) {
        assert!(reset > now.timestamp(), "{reset}");
    }
}

struct Silent;

impl Listener for Silent {
    fn session(&mut self, _: &Session) {}

    fn activity(&mut self, _: &str) {}

    fn log(&mut self, _: &[u8]) -> std::io::Result<()> {
        Ok(())
    }
}

/// Gives the same text to each reader of an agent's stream.
pub fn stream(text: &str) {
    let nowhere = Path::new("/nonexistent");
    let request = AgentRequest {
        tools: vec![Tool::Read, Tool::Edit],
        scope: Some(Default::default()),
        conversation: Conversation::Resume(Session::default()),
        ..bare_request(nowhere, nowhere)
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
    _ = claude.output.reply(exit, &request);
    _ = codex.reply(exit);
    _ = acp.reply(exit);
}
