//! The agent programs that flow knows or the user declares, and what each of them needs.

use crate::model::Keyword;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

/// How flow talks to an agent program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProviderKind {
    Command,
    Claude,
    Codex,
    Acp,
}

impl ProviderKind {
    /// The program that a provider of this kind runs unless it names another.
    pub fn program(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some("claude"),
            Self::Codex => Some("codex"),
            Self::Command | Self::Acp => None,
        }
    }
}

impl Keyword for ProviderKind {
    const WHAT: &str = "provider kind";
    const WORDS: &[(&str, Self)] = &[
        ("command", Self::Command),
        ("claude", Self::Claude),
        ("codex", Self::Codex),
        ("acp", Self::Acp),
    ];
}

/// A provider that needs no declaring.
pub struct BuiltInProvider {
    /// The name of both the provider and its program.
    pub name: &'static str,
    pub kind: ProviderKind,
    pub arguments: &'static [&'static str],
    /// The version that the conformance tests run.
    pub tested: &'static str,
    /// The program's package on npm.
    package: &'static str,
}

impl BuiltInProvider {
    /// flow looks for these programs on `PATH` in this order.
    pub const ALL: &[Self] = &[
        Self {
            name: "claude",
            kind: ProviderKind::Claude,
            arguments: &[],
            tested: "2.1.358",
            package: "@anthropic-ai/claude-code",
        },
        Self {
            name: "codex",
            kind: ProviderKind::Codex,
            arguments: &[],
            tested: "0.177.3",
            package: "@openai/codex",
        },
        Self {
            name: "gemini",
            kind: ProviderKind::Acp,
            arguments: &["--acp"],
            tested: "0.72.0",
            package: "@google/gemini-cli",
        },
        Self {
            name: "opencode",
            kind: ProviderKind::Acp,
            arguments: &["acp"],
            tested: "1.19.5",
            package: "opencode-ai",
        },
    ];

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|provider| provider.name == name)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::ALL.iter().map(|provider| provider.name)
    }

    pub fn install_command(&self) -> String {
        format!("npm install -g {}", self.package)
    }
}

/// A provider as a configuration or a playbook gives it.
#[derive(Clone, Debug, Default)]
pub struct DeclaredProvider {
    pub kind: Option<ProviderKind>,
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    pub models: Vec<(String, String)>,
}

/// What an agent program needs from the user's machine in the sandbox. No other program gets it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProgramNeeds {
    /// Environment variables, written as in the `env` of `[sandbox]`.
    pub variables: Vec<String>,
    /// The folders in which the program keeps its state. Each conversation gets its own at these
    /// paths.
    pub folders: Vec<PathBuf>,
    /// The user's settings, which the program may only read.
    pub settings: Vec<PathBuf>,
    /// The files that the program must be able to write. It gets a copy of each.
    pub copies: Vec<PathBuf>,
    /// The program gets a copy of the login, and a token that it refreshes goes back to the user's
    /// file.
    pub login: Option<Login>,
    /// The hosts that serve the program's models.
    pub hosts: Vec<String>,
}

/// The JSON file in which an agent program keeps the user's tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub file: PathBuf,
    /// The file's keys under which a refresh token works only once.
    pub single_use: Vec<String>,
    /// The program holds these while it refreshes such a token.
    pub refresh_locks: Vec<FolderLock>,
    /// The program holds this while it changes the file.
    pub write_lock: Option<FolderLock>,
}

/// A lock that a program takes by making a folder, which it then touches now and then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FolderLock {
    pub path: PathBuf,
    /// A folder that has not been touched for this long was left by a dead process.
    pub stale_after: Duration,
}

/// The replies by step, and by whether they are for the step's judges. The last reply repeats.
pub type ScriptedReplies = HashMap<(String, bool), Vec<ScriptedReply>>;

/// What an agent says and does in a rehearsal.
#[derive(Clone, Debug, Default)]
pub struct ScriptedReply {
    pub answer: String,
    /// Paths with their new content, or none to delete them.
    pub edits: Vec<(String, Option<String>)>,
    pub executable: Vec<String>,
}
