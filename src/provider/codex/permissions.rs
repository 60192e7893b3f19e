//! The permission profile that holds Codex's sandbox to a role, within the user's own denials.

use super::caches::Caches;
use super::trust::{counterpart, folders_to_start};
use super::user_permissions::{
    Access, ROOT, SCAN_DEPTH, SLASH_TMP, TMPDIR, UserPermissions, WORKSPACE,
};
use crate::model::{Tool, cache_folder, trees_folder};
use crate::process::Launcher;
use crate::provider::AgentRequest;
use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use std::fs;
use std::path::{Path, PathBuf};

const PROFILE: &str = "flow-step";

/// Codex runs a command that one of the user's rules allows outside its sandbox, unless the
/// profile denies some path. Denying this one costs nothing, and rules that forbid still hold.
const NOWHERE: &str = "/nonexistent/flow";

/// Each of these variables may name a build folder outside the workspace.
const BUILD_FOLDERS: [&str; 3] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
];

type Paths = IndexMap<PathBuf, Access>;

pub fn settings(
    users_settings: &Json,
    request: &AgentRequest,
    launcher: &Launcher,
) -> Vec<(String, Json)> {
    let users = UserPermissions::of(users_settings);
    // Tests write too, and flow measures what a reader with a shell has changed.
    let may_write = request.tools.contains(&Tool::Edit) || request.tools.contains(&Tool::Shell);

    let mut paths = Paths::new();
    let mut guarded = request.readable.clone();
    guarded.push(request.checkout.clone());
    guarded.retain(|folder| *folder != request.dir);
    let mut caches = Caches::default();
    if may_write && let Some(flows_cache) = cache_folder().ok().and_then(created) {
        if let Some(shared) = flows_cache.parent() {
            paths.insert(shared.into(), Access::Write);
            caches = Caches::open(&users, &request.checkout, shared, launcher);
            guarded.extend_from_slice(&caches.guarded);
        }
        // flow's cache is guarded, since the other agents' worktrees are in it.
        guarded.push(flows_cache);
        guarded.extend(trees_folder().ok().and_then(created));
    }
    paths.extend(carried_over(&users.paths, request));
    paths.insert(WORKSPACE.into(), Access::Write);
    guard(&mut paths, &guarded, &request.dir);
    if may_write {
        let folders = BUILD_FOLDERS.map(|name| launcher.variable(name).map(PathBuf::from));
        let outside = |folder: &PathBuf| folder.is_absolute() && !folder.starts_with(&request.dir);
        let folders = folders.into_iter().flatten().filter(outside);
        paths.extend(folders.filter_map(created).map(|it| (it, Access::Write)));
        for folder in caches.writable {
            paths.entry(folder).or_insert(Access::Write);
        }
    } else {
        let writable = paths.values_mut().filter(|it| **it == Access::Write);
        writable.for_each(|access| *access = Access::Read);
    }
    paths.insert(NOWHERE.into(), Access::Deny);

    let mut profile = json!({ "filesystem": filesystem(&paths) });
    if let Some(depth) = users.scan_depth {
        profile["filesystem"][SCAN_DEPTH] = depth.into();
    }
    let mut settings = vec![
        ("default_permissions", json!(PROFILE)),
        // This is the fallback for a version of Codex that knows no profiles.
        ("sandbox_mode", json!("read-only")),
    ];
    if may_write && users.network["enabled"] == true {
        profile["network"] = users.network;
    } else if may_write {
        // Behind Codex's proxy, with no host allowed, a command has loopback and nothing else.
        profile["network"] = json!({ "enabled": true, "allow_local_binding": true });
        settings.push(("features.network_proxy", json!(true)));
    }
    settings.push(("permissions", json!({ PROFILE: profile })));
    let variables = caches.variables.into_iter();
    let variables = variables
        .map(|(name, value)| (format!("shell_environment_policy.set.{name}"), json!(value)));
    let settings = settings.into_iter().map(|(key, value)| (key.into(), value));
    settings.chain(variables).collect()
}

/// The sandbox can only open or guard a folder that exists.
fn created(folder: PathBuf) -> Option<PathBuf> {
    fs::create_dir_all(&folder).ok().map(|()| folder)
}

/// What the user grants in the checkout holds in the workspace. What they deny holds in both.
fn carried_over(users: &[(PathBuf, Access)], request: &AgentRequest) -> Paths {
    let mut paths = Paths::new();
    for (path, access) in users {
        if let Ok(rest) = path.strip_prefix(WORKSPACE) {
            let folders = folders_to_start(request, &request.checkout);
            let mut roots: Vec<_> = folders
                .iter()
                .filter_map(|it| counterpart(request, it))
                .collect();
            if *access == Access::Deny {
                roots.extend(folders);
            }
            paths.extend(roots.iter().map(|root| (below(root, rest), *access)));
            continue;
        }
        let counterpart = counterpart(request, &real(path));
        if counterpart.is_none() || *access == Access::Deny {
            paths.insert(path.clone(), *access);
        }
        paths.extend(counterpart.map(|counterpart| (counterpart, *access)));
    }
    paths
}

/// Joins two paths, of which only `rest` may be a glob.
fn below(root: &Path, rest: &Path) -> PathBuf {
    let root = if is_pattern(root) {
        globset::escape(&root.to_string_lossy()).into()
    } else {
        root.to_owned()
    };
    root.iter().chain(rest).collect()
}

/// Makes the `guarded` folders read-only, whatever is writable around them or in them.
fn guard(paths: &mut Paths, guarded: &[PathBuf], workspace: &Path) {
    let opens = |writable: &Path, folder: &Path| {
        let is_inside = writable.starts_with(folder) && !writable.starts_with(workspace);
        // A folder that cannot be named cannot be left out of a writable one.
        is_inside || (is_pattern(folder) && folder.starts_with(writable))
    };
    for (path, access) in paths.iter_mut() {
        let writable = real(path);
        let is_too_wide =
            path == Path::new(ROOT) || guarded.iter().any(|folder| opens(&writable, &real(folder)));
        if *access == Access::Write && is_too_wide {
            *access = Access::Read;
        }
    }
    for folder in guarded {
        paths.entry(folder.clone()).or_insert(Access::Read);
    }
    // Codex masks a missing path with an empty file, and fails if it may not make that.
    let is_guarded = |path: &Path| guarded.iter().any(|folder| path.starts_with(folder));
    paths.retain(|path, _| !is_guarded(path) || is_pattern(path) || path.exists());
}

fn real(path: &Path) -> PathBuf {
    let named = match path.to_str() {
        Some(TMPDIR) => std::env::temp_dir(),
        Some(SLASH_TMP) => "/tmp".into(),
        _ if path.is_relative() => return path.into(),
        _ => path.into(),
    };
    named.canonicalize().unwrap_or(named)
}

/// Whether Codex takes the path for a glob, which it can only deny.
fn is_pattern(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', ']'])
}

fn filesystem(paths: &Paths) -> Json {
    let entry = |(path, access): (&PathBuf, &Access)| {
        let text = path.to_string_lossy();
        // A whole folder may be written as `folder/**`.
        let folder = text.strip_suffix("/**").unwrap_or(&text);
        let is_valid = *access == Access::Deny || !is_pattern(folder.as_ref());
        is_valid.then(|| (text.to_string(), json!(access)))
    };
    paths.iter().filter_map(entry).collect()
}
