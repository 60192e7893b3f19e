use crate::model::{FOLDER, is_default};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What a run in the sandbox may reach beyond its workspaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandbox {
    /// `None` leaves the network open.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub read: Vec<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<PathBuf>,
    /// Names of variables. One that ends in `*` stands for all that begin so.
    #[serde(skip_serializing_if = "is_default")]
    pub env: Vec<String>,
    /// What a project or a playbook has asked for and was not given.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: Vec<String>,
}

impl Sandbox {
    /// Whether programs may be given the file that `path` in the checkout leads to. An earlier
    /// program may have made it a link to a secret.
    pub fn admits(&self, checkout: &Path, path: &Path) -> bool {
        let Ok(real) = checkout.join(path).canonicalize() else {
            return false;
        };
        let holds = |folder: &Path| folder.canonicalize().is_ok_and(|it| real.starts_with(it));
        let mut named = self.read.iter().chain(&self.write);
        !holds(&checkout.join(FOLDER)) && (holds(checkout) || named.any(|folder| holds(folder)))
    }

    /// Describes the allowed hosts, in words that end a sentence about the sandbox.
    pub fn network(&self) -> String {
        match &self.hosts {
            None => "with the network open".into(),
            Some(hosts) if hosts.is_empty() => "with no host but the model's".into(),
            Some(hosts) => format!("with no host but the model's and {}", hosts.join(", ")),
        }
    }
}

/// The settings in a project that agent programs and flow obey, outside the sandbox too.
pub const SETTINGS_IN_PROJECT: [&str; 10] = [
    ".flow",
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".worktreeinclude",
];

/// Whether a pattern of `hosts` allows `host`, which may itself be a pattern. Either may end in a
/// port.
pub fn covers_host(pattern: &str, host: &str) -> bool {
    let (pattern, allowed_port) = split_port(pattern);
    let (host, port) = split_port(host);
    let normal = |name: &str| match name.trim_end_matches('.') {
        "localhost" => "127.0.0.1".into(),
        name => name.to_ascii_lowercase(),
    };
    let host = normal(host);
    let pattern = normal(pattern);
    let fits = match pattern.strip_prefix('*') {
        Some(ending) => host.ends_with(ending),
        None => host == pattern,
    };
    fits && (allowed_port.is_none() || allowed_port == port)
}

pub fn covers_variable(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    }
}

pub fn split_port(address: &str) -> (&str, Option<u16>) {
    let split = address.rsplit_once(':');
    match split.and_then(|(host, port)| Some((host, port.parse().ok()?))) {
        Some((host, port)) => (host, Some(port)),
        None => (address, None),
    }
}
