//! What the protocol leaves to each program: which tools it has, and which it asks about.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Gemini,
    Opencode,
    Plain,
}

impl Dialect {
    /// The program may come after a launcher such as `npx`.
    pub fn of(command: &[String]) -> Self {
        let known = |word: &String| match word.rsplit('/').next()?.split('@').next()? {
            "gemini" | "gemini-cli" => Some(Self::Gemini),
            "opencode" | "opencode-ai" => Some(Self::Opencode),
            _ => None,
        };
        command.iter().find_map(known).unwrap_or(Self::Plain)
    }

    /// Returns the program's own names for the tiers `opus`, `sonnet` and `haiku`.
    pub fn tiers(self) -> Option<[&'static str; 3]> {
        (self == Self::Gemini).then_some(["pro", "flash", "flash-lite"])
    }

    pub fn name_and_login_hint(self) -> (&'static str, &'static str) {
        match self {
            Self::Gemini => (
                "Gemini CLI",
                "Log in by starting `gemini`, or check GEMINI_API_KEY",
            ),
            Self::Opencode => (
                "opencode",
                "Log in with `opencode auth login`, or check its API key",
            ),
            Self::Plain => ("the agent", "Log in to the program, or check its API key"),
        }
    }

    /// Returns the cause if `line` says that a request to the model has failed and will be retried.
    /// Gemini CLI and opencode would go on retrying for many minutes.
    pub fn failed_request(self, line: &str) -> Option<&str> {
        match self {
            Self::Gemini => line
                .strip_prefix("[Retry ")?
                .split_once("] ")?
                .1
                .split(". Retrying in")
                .next(),
            Self::Opencode if line.contains("stream error") && !line.contains("small=true") => {
                Some(line.split_once("error.error=")?.1)
            }
            _ => None,
        }
    }
}
