use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::time::Duration;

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
    /// It gets a copy of this too, and a token that it has refreshed goes back to the user's file.
    pub login: Option<Login>,
    /// Those of its models.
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
