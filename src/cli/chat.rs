//! Frees a run from the agent's chat in which it was started.

use crate::model::Problem;
use anyhow::{Result, ensure};
use std::env;
use std::path::Path;

/// What each agent program sets for the commands of a session. The first variable shows that the
/// program is there. Logins and the user's settings are not among them.
const SESSIONS: [&[&str]; 4] = [
    &[
        "CLAUDECODE",
        "AI_AGENT",
        "CLAUDE_CODE_CHILD_NOTES_DIR",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_SOCKET",
        "CLAUDE_CODE_MESSAGING_TOKEN",
        "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
        "CLAUDE_CODE_SESSION_ATTENDED",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
    ],
    &["CODEX_THREAD_ID", "CODEX_CI", "CODEX_SESSION_ID"],
    &[
        "GEMINI_CLI",
        "GEMINI_CLI_IDE_AUTH_TOKEN",
        "GEMINI_CLI_IDE_SERVER_PORT",
        "GEMINI_CLI_IDE_WORKSPACE_PATH",
        "GEMINI_CLI_NO_RELAUNCH",
    ],
    &["OPENCODE", "AGENT", "OPENCODE_PID", "OPENCODE_RUN_ID"],
];
/// Claude Code and Codex set these inside their sandboxes.
const SANDBOX_VARIABLES: [&str; 2] = ["SANDBOX_RUNTIME", "CODEX_SANDBOX"];
/// A sandbox on Linux has one of these as its first process, whose end ends all the others.
const SANDBOX_PROGRAMS: [&str; 2] = ["bwrap", "codex-linux-sandbox"];

/// Drops the session's variables, so that the run's agents do not take themselves for a part of it.
pub fn leave(detaches: bool) -> Result<()> {
    let is_open = |session: &&[&str]| env::var_os(session[0]).is_some();
    let sessions: Vec<_> = SESSIONS.into_iter().filter(is_open).collect();
    ensure!(
        sessions.is_empty() || !detaches || !is_in_sandbox(),
        Problem::new("a run cannot go on in the background from inside your agent's sandbox")
            .help("let the agent run this command outside its sandbox, or run it in a terminal")
    );
    for name in sessions.concat() {
        // SAFETY: A command calls this first, before flow has started any thread.
        unsafe { env::remove_var(name) };
    }
    Ok(())
}

fn is_in_sandbox() -> bool {
    let first = std::fs::read_to_string("/proc/1/cmdline").unwrap_or_default();
    let first = Path::new(first.split('\0').next().unwrap_or_default());
    SANDBOX_PROGRAMS.iter().any(|name| first.ends_with(name))
        || SANDBOX_VARIABLES
            .iter()
            .any(|name| env::var_os(name).is_some())
}
