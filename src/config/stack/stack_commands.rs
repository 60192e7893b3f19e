/// The commands that check and install one stack.
pub struct StackCommands {
    pub checks: Vec<String>,
    /// These run after a manifest has changed, so they update the lock file and upgrade nothing
    /// else.
    pub install: Vec<String>,
}

impl StackCommands {
    /// Describes a stack that needs no install, since its checks fetch what they need.
    pub fn checking(checks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            checks: checks.into_iter().map(Into::into).collect(),
            install: Vec::new(),
        }
    }
}
