use super::Keyword;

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
