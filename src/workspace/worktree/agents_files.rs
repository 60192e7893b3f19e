//! The files from which agent programs take their instructions and settings.

use std::ffi::OsStr;
use std::path::Path;

/// A worktree gets a copy of these files even where the user keeps them out of git.
pub const AGENTS_FILES: [&str; 21] = [
    "**/AGENTS.md",
    "**/AGENTS.override.md",
    "**/CLAUDE.md",
    "**/CLAUDE.local.md",
    "**/GEMINI.md",
    ".agents",
    ".claude/CLAUDE.md",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/rules",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".codex",
    ".gemini",
    ".geminiignore",
    ".mcp.json",
    "**/.opencode",
    "**/opencode.json",
    "**/opencode.jsonc",
];

/// Whether an agent program may read the path. To be safe, a name matches at any depth and in any
/// case, and all of a folder such as `.claude` counts. Some programs also load `.env`.
pub fn is_read_by_agents(path: &OsStr) -> bool {
    let names = AGENTS_FILES.iter().filter_map(|pattern| {
        let mut parts = pattern.split('/');
        parts.find(|&part| part != "**")
    });
    let mut names = names.chain([".env"]);
    names.any(|name| {
        Path::new(path)
            .iter()
            .any(|part| part.eq_ignore_ascii_case(name))
    })
}
