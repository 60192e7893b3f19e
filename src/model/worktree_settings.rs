use serde::{Deserialize, Serialize};

/// The keys of `[workspace]` that say what a worktree gets. `None` leaves it to flow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorktreeSettings {
    pub copy: Vec<String>,
    pub link: Option<Vec<String>>,
    pub cache: Option<Vec<String>>,
    pub setup: Vec<String>,
    /// Whether the code is a stranger's, which gets no ignored file that may hold a secret.
    pub is_from_fork: bool,
}
