//! Decides on each setting of one file or variable, and notes what it has seen.

use super::managers::{Manager, Role};
use regex::Regex;
use std::sync::LazyLock;

/// A web address, in which the user, the password and the query may be a login.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(https?\\?://)(?:[^/\s]*@)?([^\s?"',|]*)(?:\?[^\s"',|]*)?"#)
        .expect("the pattern is valid")
});

pub struct Sieve {
    manager: &'static Manager,
    keeps_proxies: bool,
    /// The values that have a role, with no login in an address.
    seen: Vec<(Role, String)>,
}

impl Sieve {
    pub fn new(manager: &'static Manager, keeps_proxies: bool) -> Self {
        Self {
            manager,
            keeps_proxies,
            seen: Vec::new(),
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
        let kept = ADDRESS.replace_all(value, "$1$2").into_owned();
        if kept != value && role != Role::Proxy {
            self.note(Role::Login, value);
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
