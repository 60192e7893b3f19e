//! What Claude Code finds when the user starts it in a checkout. Much of that is stored under the
//! checkout's path, so the program cannot find it from a worktree.

use crate::disk::read_plain;
use crate::provider::json::strings;
use crate::provider::variable;
use serde_json::Value;
use std::path::{Path, PathBuf};

const GUIDES: [&str; 3] = ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"];

pub struct CheckoutSettings {
    pub root: PathBuf,
    pub home: PathBuf,
    pub users: SettingsFile,
    /// The committed settings, whose grants need trust.
    pub shared: SettingsFile,
    pub local: Vec<SettingsFile>,
    /// The checkout's entry in `.claude.json`.
    state: Value,
}

impl CheckoutSettings {
    /// `env` is what the program gets on top of flow's own environment.
    pub fn read(root: &Path, env: &[(String, String)]) -> Self {
        let folder_in = |name| variable(env, name).map(PathBuf::from);
        let home = folder_in("HOME").unwrap_or_default();
        let chosen = folder_in("CLAUDE_CONFIG_DIR");
        let state = SettingsFile::read(chosen.as_ref().unwrap_or(&home).join(".claude.json"));
        let folder = chosen.unwrap_or_else(|| home.join(".claude"));

        let main = main_checkout(root);
        let local = [Some(root), Some(&*main).filter(|&main| main != root)]
            .into_iter()
            .flatten()
            .map(|root| SettingsFile::read(root.join(".claude/settings.local.json")));
        Self {
            root: root.into(),
            home,
            users: SettingsFile::read(folder.join("settings.json")),
            shared: SettingsFile::read(root.join(".claude/settings.json")),
            local: local.collect(),
            state: state.json["projects"][&*main.to_string_lossy()].clone(),
        }
    }

    pub fn projects_files(&self) -> impl Iterator<Item = &SettingsFile> {
        self.local.iter().chain([&self.shared])
    }

    pub fn files(&self) -> impl Iterator<Item = &SettingsFile> {
        self.projects_files().chain([&self.users])
    }

    /// Returns the project's settings files whose grants count.
    pub fn trusted_files(&self) -> impl Iterator<Item = &SettingsFile> {
        let is_trusted = self.state["hasTrustDialogAccepted"] == true;
        self.local.iter().chain(is_trusted.then_some(&self.shared))
    }

    /// Returns the `additionalDirectories` that count, in which the program may read and write.
    pub fn further_folders(&self) -> Vec<PathBuf> {
        let files = self.trusted_files().chain([&self.users]);
        files
            .flat_map(|file| file.permissions("additionalDirectories"))
            .map(|folder| match Path::new(folder).strip_prefix("~") {
                Ok(below) => self.home.join(below),
                Err(_) => self.root.join(folder),
            })
            .filter_map(|folder| folder.canonicalize().ok())
            .collect()
    }

    pub fn may_import_from_outside(&self) -> bool {
        self.state["hasClaudeMdExternalIncludesApproved"] == true
    }

    /// Returns the MCP servers that the user has switched off in this checkout.
    pub fn disabled_servers(&self) -> impl Iterator<Item = &str> {
        strings(&self.state["disabledMcpServers"])
    }

    /// Returns the servers of a `.mcp.json` that the user has turned down.
    pub fn refused_servers(&self) -> impl Iterator<Item = &str> {
        let sources = self.files().map(|file| &file.json).chain([&self.state]);
        sources.flat_map(|json| strings(&json["disabledMcpjsonServers"]))
    }

    /// Finds the definition of a server from `claude mcp add`, or from a folder above the checkout.
    pub fn server_outside(&self, name: &str) -> Option<Value> {
        let entry = |json: &Value| json["mcpServers"].get(name).cloned();
        let declared_in = |folder: &Path| entry(&SettingsFile::read(folder.join(".mcp.json")).json);
        if let Some(server) = entry(&self.state) {
            return Some(server);
        }
        let is_refused = self.refused_servers().any(|refused| refused == name);
        if is_refused || declared_in(&self.root).is_some() {
            return None;
        }
        self.root.ancestors().skip(1).find_map(declared_in)
    }
}

/// Quotes each CLAUDE.md that is above `checkout` but not above `worktree`, the outermost first.
pub fn guides_above(checkout: &Path, worktree: &Path) -> Vec<String> {
    let mut folders: Vec<_> = checkout.ancestors().skip(1).collect();
    folders.retain(|folder| !worktree.starts_with(folder));
    let paths = folders
        .iter()
        .rev()
        .flat_map(|folder| GUIDES.map(|name| folder.join(name)));
    let quoted = |path: PathBuf| {
        let bytes = std::fs::read(&path).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Some(format!(
            "The user's instructions in {}:\n\n{text}",
            path.display()
        ))
    };
    paths.filter_map(quoted).collect()
}

/// Finds the main checkout of one made by `git worktree add`, since the two share their state.
fn main_checkout(root: &Path) -> PathBuf {
    let added_to = || {
        let link = std::fs::read_to_string(root.join(".git")).ok()?;
        let own = root.join(link.strip_prefix("gitdir:")?.trim());
        let common = std::fs::read_to_string(own.join("commondir")).ok()?;
        let common = own.join(common.trim()).canonicalize().ok()?;
        let main = common.parent().filter(|_| common.ends_with(".git"));
        Some(main.unwrap_or(&common).to_owned())
    };
    added_to().unwrap_or_else(|| root.into())
}

/// One of Claude Code's JSON files. Like the program, flow takes a missing or broken one for empty.
pub struct SettingsFile {
    pub path: PathBuf,
    pub is_broken: bool,
    pub json: Value,
}

impl SettingsFile {
    pub fn read(path: PathBuf) -> Self {
        let text = read_plain(&path).unwrap_or_default();
        let text = text.trim_start_matches('\u{feff}').trim();
        let json = serde_json::from_str(text).ok();
        Self {
            path,
            is_broken: json.is_none() && !text.is_empty(),
            json: json.unwrap_or_default(),
        }
    }

    /// Reads one list under `permissions`, such as `allow`.
    pub fn permissions(&self, list: &str) -> impl Iterator<Item = &str> {
        strings(&self.json["permissions"][list])
    }

    /// With nobody to ask, a rule that asks is one that denies.
    pub fn denials(&self) -> impl Iterator<Item = &str> {
        self.permissions("deny").chain(self.permissions("ask"))
    }
}
