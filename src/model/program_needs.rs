use std::path::PathBuf;

/// What an agent program needs of the user's in the sandbox. No other program gets it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProgramNeeds {
    /// As the `env` of `[sandbox]` names them.
    pub variables: Vec<String>,
    /// Where it keeps its state. Each conversation has its own folders at these paths.
    pub folders: Vec<PathBuf>,
    /// The user's own, read-only.
    pub settings: Vec<PathBuf>,
    /// Files that it must be able to write. It gets a copy of each.
    pub copies: Vec<PathBuf>,
    /// The same, and a token that it has refreshed goes back to the user's file.
    pub logins: Vec<PathBuf>,
    /// Those of its models.
    pub hosts: Vec<String>,
}
