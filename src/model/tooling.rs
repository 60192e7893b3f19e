use super::Facts;
use serde::{Deserialize, Serialize};

/// The commands with which a repo is checked and its dependencies are installed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tooling {
    pub checks: Vec<String>,
    pub install: Vec<String>,
    /// Whether the user gave `install`, which lets it run in the checkout.
    pub install_is_configured: bool,
}

impl From<&Facts> for Tooling {
    fn from(facts: &Facts) -> Self {
        Self {
            checks: facts.checks.clone(),
            install: facts.install.clone(),
            install_is_configured: facts.install_is_configured,
        }
    }
}
