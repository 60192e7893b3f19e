//! Claude Code's permission rules, such as `Read(./.env)`. Their paths are patterns as in a
//! `.gitignore`, and an absolute one starts with two slashes.

use std::path::Path;

pub fn for_server(server: &str) -> String {
    let is_odd = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
    format!("mcp__{}", server.replace(is_odd, "_"))
}

pub fn for_folder(tool: &str, folder: &Path) -> Vec<String> {
    below(tool, folder, "**")
}

/// A rule about files, whose path depends on where the program starts.
pub struct Relative<'a> {
    tool: &'a str,
    pattern: &'a str,
}

impl<'a> Relative<'a> {
    pub fn parse(rule: &'a str) -> Option<Self> {
        let (tool, pattern) = about_files(rule)?;
        let is_absolute = pattern.starts_with("//") || pattern.starts_with("~/");
        // An exception has no absolute form. Without it, a denial is only stricter.
        let is_exception = pattern.starts_with('!');
        (!is_absolute && !is_exception).then_some(Self { tool, pattern })
    }

    /// Whether the pattern starts with one slash, which stands for the root of its settings file.
    pub fn is_rooted(&self) -> bool {
        self.pattern.starts_with('/')
    }

    /// Returns the denial as it would apply to a program that starts in `folder`.
    pub fn denial_in(&self, folder: &Path) -> Vec<String> {
        let pattern = self.pattern.trim_start_matches("./");
        let name = pattern.trim_end_matches("/**").trim_end_matches('/');
        if name.contains('/') {
            self.at(folder)
        } else {
            below(self.tool, folder, &format!("**/{pattern}"))
        }
    }

    /// Anchors the rule at `folder`, so that it misses a file of the same name further down.
    pub fn at(&self, folder: &Path) -> Vec<String> {
        let pattern = self.pattern.trim_start_matches("./");
        below(self.tool, folder, pattern.trim_start_matches('/'))
    }
}

/// Rewrites a rule that names files of `checkout` by their full path, for those in `worktree`.
pub fn moved(rule: &str, home: &Path, checkout: &Path, worktree: &Path) -> Vec<String> {
    let Some((tool, pattern)) = about_files(rule) else {
        return Vec::new();
    };
    let path = match pattern.strip_prefix("~/") {
        Some(below) => home.join(below),
        None if pattern.starts_with("//") => pattern.into(),
        None => return Vec::new(),
    };
    let at_any_depth = || {
        let mut rests = checkout
            .ancestors()
            .filter_map(|above| path.strip_prefix(above).ok());
        rests.find(|rest| rest.starts_with("**") && *rest != "**")
    };
    let rest = path.strip_prefix(checkout).ok().or_else(at_any_depth);
    rest.map(|rest| below(tool, worktree, &rest.to_string_lossy()))
        .unwrap_or_default()
}

/// Splits a `Read` or `Edit` rule into its tool and its pattern.
fn about_files(rule: &str) -> Option<(&str, &str)> {
    let parts = rule.trim().strip_suffix(')')?.split_once('(');
    parts.filter(|(tool, _)| matches!(*tool, "Read" | "Edit"))
}

/// A path must be covered both as it is spelled and as its links resolve.
fn below(tool: &str, folder: &Path, pattern: &str) -> Vec<String> {
    let resolved = folder
        .canonicalize()
        .ok()
        .filter(|resolved| resolved != folder);
    let spellings = [Some(folder), resolved.as_deref()].into_iter().flatten();
    spellings
        .map(|folder| format!("{tool}(/{}/{pattern})", escaped(folder)))
        .collect()
}

fn escaped(folder: &Path) -> String {
    let mut pattern = String::new();
    for letter in folder.to_string_lossy().trim_end_matches('/').chars() {
        match letter {
            '*' | '[' | ']' | '(' | ')' => pattern.extend(['\\', letter]),
            // Claude Code has no escape for these two characters, but the wildcard matches them.
            '\\' | '?' => pattern.push('?'),
            _ => pattern.push(letter),
        }
    }
    pattern
}
