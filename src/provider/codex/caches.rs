//! The package caches of Codex's commands. The user and the project's checks run what is in the
//! user's caches, so those stay read-only, and the agents of each checkout get others.

use super::user_permissions::{Access, UserPermissions};
use crate::disk::{paths_in, refuse_links, remove, remove_all};
use crate::model::cache_folder;
use crate::process::Launcher;
use crate::provider::needs::PACKAGE_FOLDERS;
use crate::text::hex;
use anyhow::Result;
use sha1::{Digest, Sha1};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The caches of a checkout are removed after this long without use.
const EXPIRY: Duration = Duration::from_secs(14 * 24 * 60 * 60);
/// A link of this name, beside a checkout's caches, leads to the checkout.
const OWNER: &str = "checkout";

#[derive(Clone, Copy)]
enum Cache {
    Npm,
    Pip,
    Uv,
    GoBuild,
    Gradle,
    Cargo,
    GoModules,
    Maven,
}

#[derive(Default)]
pub struct Caches {
    pub writable: Vec<PathBuf>,
    /// The user's caches in `~/.cache`, the rest of which is writable.
    pub guarded: Vec<PathBuf>,
    /// Only the agent's commands get these. Its MCP servers run outside Codex's sandbox.
    pub variables: Vec<(&'static str, String)>,
}

impl Caches {
    /// `shared` is the user's folder of caches, which is usually `~/.cache`.
    pub fn open(
        users: &UserPermissions,
        checkout: &Path,
        shared: &Path,
        launcher: &Launcher,
    ) -> Self {
        let home = std::env::home_dir().unwrap_or_default();
        let usual = |cache: Cache| {
            let named = cache.variable().and_then(|name| launcher.variable(name));
            let named = named.map(PathBuf::from).filter(|path| path.is_absolute());
            named.unwrap_or_else(|| cache.usual(&home, shared))
        };
        let mut caches = Self::default();
        // flow's own sandbox has filled the user's caches in, and throws away what is written there.
        if launcher.is_wrapped() {
            caches.writable = PACKAGE_FOLDERS.map(|name| home.join(name)).into();
            let elsewhere = Cache::ALL.map(usual).into_iter();
            let elsewhere = elsewhere.filter(|it| !it.starts_with(&home) && it.exists());
            caches.writable.extend(elsewhere);
            return caches;
        }
        // Without a folder of their own, the agents are left with the user's read-only caches.
        let Ok(folder) = own_folder(checkout) else {
            return caches;
        };
        for cache in Cache::ALL {
            let (usual, own) = (usual(cache), folder.join(cache.name()));
            let is_granted = |(path, access): &(PathBuf, Access)| {
                *access == Access::Write && usual.starts_with(path)
            };
            let has_nothing_to_add = cache.works_read_only() && users.network["enabled"] != true;
            if users.paths.iter().any(is_granted) || has_nothing_to_add {
                continue;
            }
            if let Ok(variables) = cache.redirect(&usual, &own, launcher) {
                caches.variables.extend(variables);
                caches.writable.push(own);
            }
            if usual.starts_with(shared) && fs::create_dir_all(&usual).is_ok() {
                caches.guarded.push(usual);
            }
        }
        caches
    }
}

impl Cache {
    const ALL: [Self; 8] = [
        Self::Npm,
        Self::Pip,
        Self::Uv,
        Self::GoBuild,
        Self::Gradle,
        Self::Cargo,
        Self::GoModules,
        Self::Maven,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pip => "pip",
            Self::Uv => "uv",
            Self::GoBuild => "go-build",
            Self::Gradle => "gradle",
            Self::Cargo => "cargo",
            Self::GoModules => "go",
            Self::Maven => "maven",
        }
    }

    /// The variable that names the cache's folder.
    fn variable(self) -> Option<&'static str> {
        Some(match self {
            Self::Npm => "npm_config_cache",
            Self::Pip => "PIP_CACHE_DIR",
            Self::Uv => "UV_CACHE_DIR",
            Self::GoBuild => "GOCACHE",
            Self::Gradle => "GRADLE_USER_HOME",
            Self::Cargo => "CARGO_HOME",
            Self::GoModules => "GOPATH",
            Self::Maven => return None,
        })
    }

    fn usual(self, home: &Path, shared: &Path) -> PathBuf {
        match self {
            Self::Pip | Self::Uv | Self::GoBuild => shared.join(self.name()),
            Self::Npm | Self::Gradle | Self::Cargo => home.join(format!(".{}", self.name())),
            Self::GoModules => home.join("go"),
            Self::Maven => home.join(".m2/repository"),
        }
    }

    /// Whether the tool builds from a cache that it cannot write in. With no network, such a cache
    /// of the user's is the only source of packages, so it is not replaced.
    fn works_read_only(self) -> bool {
        matches!(self, Self::Cargo | Self::GoModules | Self::Maven)
    }

    /// Prepares `own` to stand in for `usual`, and returns the variables that lead the tool there.
    fn redirect(
        self,
        usual: &Path,
        own: &Path,
        launcher: &Launcher,
    ) -> Result<Vec<(&'static str, String)>> {
        fs::create_dir_all(own)?;
        let text = |path: &Path| path.display().to_string();
        let mut variables = Vec::from_iter(self.variable().map(|name| (name, text(own))));
        let link_all = |names: &[&str]| {
            let mut names = names.iter();
            names.try_for_each(|name| link(usual, own, &usual.join(name)))
        };
        match self {
            // npm takes either spelling.
            Self::Npm => variables.push(("NPM_CONFIG_CACHE", text(own))),
            Self::Pip | Self::Uv | Self::GoBuild => {}
            Self::GoModules => variables.push(("GOMODCACHE", text(&own.join("pkg/mod")))),
            Self::Cargo => link_all(&["config", "config.toml", "credentials", "credentials.toml"])?,
            Self::Gradle => {
                link_all(&[
                    "gradle.properties",
                    "init.d",
                    "init.gradle",
                    "init.gradle.kts",
                ])?;
                for download in gradles_downloads(usual) {
                    link(usual, own, &download)?;
                }
                if usual.join("caches/modules-2").is_dir() {
                    variables.push(("GRADLE_RO_DEP_CACHE", text(&usual.join("caches"))));
                }
            }
            Self::Maven => {
                // Maven's script splits its options at blanks. Since 3.9, it also reads the tail.
                let options = [("local", own), ("local.tail", usual)]
                    .map(|(key, path)| format!("-Dmaven.repo.{key}={}", path.display()));
                let whole = options.into_iter().filter(|option| !option.contains(' '));
                let all: Vec<_> = launcher
                    .variable("MAVEN_OPTS")
                    .into_iter()
                    .chain(whole)
                    .collect();
                variables.push(("MAVEN_OPTS", all.join(" ")));
            }
        }
        Ok(variables)
    }
}

/// Lists the distributions and JDKs that Gradle has fetched. It writes locks beside them, so their
/// folders cannot be linked as a whole.
fn gradles_downloads(home: &Path) -> Vec<PathBuf> {
    let versions = paths_in(&home.join("wrapper/dists")).into_iter();
    let folders = versions.flat_map(|version| paths_in(&version));
    let folders = folders.chain([home.join("jdks")]);
    let is_lock = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it == "lck" || it == "lock")
    };
    let entries = folders.flat_map(|folder| paths_in(&folder));
    entries.filter(|path| !is_lock(path)).collect()
}

/// Gives `own` a link to `target`, at the place that `target` has in `usual`.
fn link(usual: &Path, own: &Path, target: &Path) -> Result<()> {
    let path = own.join(target.strip_prefix(usual)?);
    if !target.exists() || path.read_link().is_ok_and(|found| found == target) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(own);
    // An earlier agent may have left a link on the way.
    refuse_links(own, folder)?;
    fs::create_dir_all(folder)?;
    let make = || symlink(target, &path);
    // Another agent that starts at the same time may have made the link.
    if make().is_err() && !path.read_link().is_ok_and(|found| found == target) {
        remove(&path)?;
        make()?;
    }
    Ok(())
}

/// Makes the folder for the checkout's caches, and removes those that are no longer in use.
fn own_folder(checkout: &Path) -> Result<PathBuf> {
    let all = cache_folder()?.join("codex-caches");
    let folder = all.join(hex(&Sha1::digest(checkout.as_os_str().as_bytes())[..6]));
    fs::create_dir_all(&folder)?;
    // The link is already there from the second use on.
    _ = symlink(checkout, folder.join(OWNER));
    fs::File::open(&folder)?.set_modified(SystemTime::now())?;
    for other in paths_in(&all).into_iter().filter(|other| *other != folder) {
        let used = other.metadata().and_then(|found| found.modified());
        let is_expired = used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > EXPIRY));
        let owner = other.join(OWNER);
        if is_expired || (owner.is_symlink() && !owner.exists()) {
            // What cannot be removed now is tried again by the next agent.
            _ = remove_all(&other);
        }
    }
    Ok(folder)
}
