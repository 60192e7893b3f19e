//! Decides on each setting of one file or variable, and notes what it has seen.

use super::managers::{Manager, Role};
use crate::secrets::looks_random;
use regex::{Captures, Regex};
use std::sync::LazyLock;

/// A web address, in which the user, the password and the query may be a login.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(https?\\?://)(?:[^/\s]*@)?([^\s?"',|]*)(?:\?[^\s"',|]*)?"#)
        .expect("the pattern is valid")
});

/// The login of an address that is written inside another, as a mirror may name its source.
static INNER_LOGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(https?\\?://)[^/\s]*@").expect("the pattern is valid"));

/// This stands in for a token in an address's path. Without the whole address, a manager would turn
/// to the public registry.
const HIDDEN_PART: &str = "hidden-by-flow";

pub struct Sieve {
    manager: &'static Manager,
    keeps_proxies: bool,
    /// The values that have a role, with no login in an address.
    seen: Vec<(Role, String)>,
    /// The roles of the values that have lost a token from the path of an address.
    pub with_hidden_path: Vec<Role>,
}

impl Sieve {
    pub fn new(manager: &'static Manager, keeps_proxies: bool) -> Self {
        Self {
            manager,
            keeps_proxies,
            seen: Vec::new(),
            with_hidden_path: Vec::new(),
        }
    }

    /// Returns what a job gets for the value of `key`, if anything.
    pub fn pass(&mut self, key: &str, value: &str) -> Option<String> {
        let role = self.manager.role_of(key)?;
        // Maven's own options only matter here if they pick other settings.
        let picks_settings = |word: &str| {
            ["-s", "-gs", "--settings", "--global-settings"]
                .iter()
                .any(|it| word.starts_with(it))
        };
        if key == "MAVEN_ARGS" && !value.split_whitespace().any(picks_settings) {
            return None;
        }
        let without_login = ADDRESS.replace_all(value, "$1$2");
        let without_login = INNER_LOGIN.replace_all(&without_login, "$1");
        if without_login != value && role != Role::Proxy {
            self.note(Role::Login, value);
        }
        let kept = ADDRESS
            .replace_all(&without_login, hide_tokens)
            .into_owned();
        if kept != without_login && role != Role::Login {
            self.with_hidden_path.push(role);
        }
        self.note(role, &kept);
        match role {
            Role::Login | Role::Opaque => None,
            // A proxy may be written with a login and no scheme.
            Role::Proxy if !self.keeps_proxies || kept.contains('@') => None,
            _ => Some(kept),
        }
    }

    pub fn note(&mut self, role: Role, value: &str) {
        let value = value.trim().trim_matches(['"', '\'']);
        self.seen.push((role, value.into()));
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> {
        let seen = self.seen.iter().filter(move |(other, _)| *other == role);
        seen.map(|(_, value)| value.as_str())
    }

    /// Returns the web addresses in the values that have this role.
    pub fn addresses(&self, role: Role) -> impl Iterator<Item = String> {
        let found = self.values(role).flat_map(|value| ADDRESS.find_iter(value));
        found.map(|address| address.as_str().replace('\\', ""))
    }
}

/// Gemfury, Cloudsmith and packagecloud take a token as a part of the path.
fn hide_tokens(address: &Captures) -> String {
    let mut parts: Vec<&str> = address[2].split('/').collect();
    for part in parts.iter_mut().skip(1).filter(|part| looks_random(part)) {
        *part = HIDDEN_PART;
    }
    format!("{}{}", &address[1], parts.join("/"))
}
