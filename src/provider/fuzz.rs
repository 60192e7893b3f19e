//! Reads the agent programs' settings and their words about a fault, with no process.

use super::acp::{gemini, opencode};
use super::{AgentRequest, Cause, Program, claude, codex, quota};
use crate::model::{Conversation, Tool};
use std::path::Path;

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
            brief: String::new(),
            dir: root.join(workspace),
            checkout: root.join("project"),
            subfolder: None,
            readable: vec![root.join("project")],
            env: Vec::new(),
            model: None,
            effort: None,
            tools: vec![Tool::Read, Tool::Mcp("docs".into())],
            scope: None,
            max_turns: 3,
            timeout: std::time::Duration::ZERO,
            conversation: Conversation::Fresh,
            team_tools: None,
        };
        claude::fuzz::settings(&program, &request);
        codex::fuzz::settings(&program, &request);
        gemini::fuzz::settings(&program, &request);
        // What `opencode debug config` has printed.
        if let Ok(printed) = std::fs::read_to_string(root.join("opencode")) {
            opencode::fuzz::settings(&printed, &request);
        }
    }
}

pub fn fault(said: &str) {
    Cause::of(said);
    let now = "2026-12-25T09:30:20-05:00[-05:00]".parse().unwrap();
    if let Some(reset) = quota::reset_time(said, &now) {
        assert!(reset > now.timestamp(), "{reset}");
    }
}
