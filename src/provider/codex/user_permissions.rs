use super::settings::expand_home;
use crate::provider::json::{entries, merge};
use serde::Serialize;
use serde_json::{Value as Json, json};
use std::path::{Path, PathBuf};

/// Codex's names for `/`, the workspace, `$TMPDIR` and `/tmp`.
pub const ROOT: &str = ":root";
pub const WORKSPACE: &str = ":workspace_roots";
pub const TMPDIR: &str = ":tmpdir";
pub const SLASH_TMP: &str = ":slash_tmp";

/// The one key among a profile's paths that is no path.
pub const SCAN_DEPTH: &str = "glob_scan_max_depth";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Deny,
    Read,
    Write,
}

/// What the user's own settings let Codex's commands do.
pub struct UserPermissions {
    /// Each path is absolute, or starts with one of Codex's names above. A later entry wins.
    pub paths: Vec<(PathBuf, Access)>,
    pub scan_depth: Option<u64>,
    /// A profile's `network` table.
    pub network: Json,
}

impl UserPermissions {
    pub fn of(settings: &Json) -> Self {
        let sandbox = &settings["sandbox_workspace_write"];
        let profile = chosen_profile(settings);
        let mut paths = Vec::new();
        // Each built-in profile lets commands read everything.
        if profile.is_null() || profile["extends"].is_string() {
            paths.push((ROOT.into(), Access::Read));
        }
        for (folder, key) in [
            (TMPDIR, "exclude_tmpdir_env_var"),
            (SLASH_TMP, "exclude_slash_tmp"),
        ] {
            if sandbox[key] != true {
                paths.push((folder.into(), Access::Write));
            }
        }
        let roots = sandbox["writable_roots"].as_array().into_iter().flatten();
        let roots = roots.filter_map(Json::as_str);
        paths.extend(roots.map(|root| (root.into(), Access::Write)));
        paths.extend(profile_paths(&profile));

        let network = match &profile["network"] {
            Json::Null => json!({ "enabled": sandbox["network_access"] == true }),
            network => network.clone(),
        };
        Self {
            paths,
            scan_depth: profile["filesystem"][SCAN_DEPTH].as_u64(),
            network,
        }
    }
}

/// Returns the profile that `default_permissions` names, merged onto the user's profiles that it
/// extends, or null if there is none. What is left in its `extends` is a built-in profile.
fn chosen_profile(settings: &Json) -> Json {
    let profiles = &settings["permissions"];
    let named = |name: &Json| profiles.get(name.as_str()?).filter(|it| it.is_object());
    let chain = std::iter::successors(named(&settings["default_permissions"]), |profile| {
        named(&profile["extends"])
    });
    // The length is bounded, since profiles may extend each other in a circle.
    let chain: Vec<_> = chain.take(entries(profiles).count()).collect();
    let mut merged = Json::Null;
    for &profile in chain.iter().rev() {
        merge(&mut merged, profile.clone());
    }
    if let Some(first) = chain.last() {
        merged["extends"] = first["extends"].clone();
    }
    merged
}

fn profile_paths(profile: &Json) -> Vec<(PathBuf, Access)> {
    let mut paths = Vec::new();
    if profile["extends"] == ":workspace" {
        paths.push((WORKSPACE.into(), Access::Write));
    }
    for (key, value) in entries(&profile["filesystem"]).filter(|(key, _)| *key != SCAN_DEPTH) {
        let base = expand_home(&key.replace(":project_roots", WORKSPACE));
        match value.as_object() {
            Some(below) => {
                let join = |(path, value)| (base.join(path).components().collect(), access(value));
                paths.extend(below.iter().map(join));
            }
            None => paths.push((base, access(value))),
        }
    }
    // What holds for the workspace also holds for each further root that the profile names.
    let roots = entries(&profile["workspace_roots"]).filter(|(_, is_on)| **is_on == true);
    let further: Vec<_> = roots
        .flat_map(|(root, _)| in_root(&paths, expand_home(root)))
        .collect();
    [further, paths].concat()
}

fn in_root(paths: &[(PathBuf, Access)], root: PathBuf) -> impl Iterator<Item = (PathBuf, Access)> {
    paths.iter().filter_map(move |(path, access)| {
        let rest: &Path = path.strip_prefix(WORKSPACE).ok()?;
        let path: PathBuf = root.iter().chain(rest).collect();
        path.is_absolute().then_some((path, *access))
    })
}

fn access(value: &Json) -> Access {
    match value.as_str() {
        Some("write") => Access::Write,
        Some("read") => Access::Read,
        _ => Access::Deny,
    }
}
