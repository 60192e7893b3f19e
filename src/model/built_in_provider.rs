use super::ProviderKind;

/// A provider that needs no declaring.
pub struct BuiltInProvider {
    /// Also the name of its program.
    pub name: &'static str,
    pub kind: ProviderKind,
    pub arguments: &'static [&'static str],
    /// The version that the conformance tests run.
    pub tested: &'static str,
    /// On npm.
    package: &'static str,
}

impl BuiltInProvider {
    /// They are looked for on `PATH` in this order.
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
