//! What a worktree has besides the files that git would give it, and the environment that goes with that.

use super::caches::{Caches, is_litter};
use super::dependencies::{Installed, is_dependency};
use super::mirror::{Kind, Mirror};
use super::retarget::Retarget;
use super::{Python, Slot};
use crate::git;
use crate::model::{Patterns, manifests};
use crate::process::Environment;
use crate::workspace::paths::{self, PathSet};
use crate::workspace::stat::Stat;
use crate::workspace::{Checkout, Snapshot, files};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What agent programs read, where the user keeps it out of git.
const AGENTS_FILES: [&str; 19] = [
    "**/AGENTS.md",
    "**/AGENTS.override.md",
    "**/CLAUDE.md",
    "**/CLAUDE.local.md",
    "**/GEMINI.md",
    ".agents",
    ".claude/CLAUDE.md",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/rules",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "opencode.json",
];
const SMALL: u64 = 1 << 20;
const INCLUDE_FILE: &str = ".worktreeinclude";
const CARGO_TARGETS: [&str; 2] = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];

/// The keys of `[workspace]`, and what has been found out about the project.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub copy: Vec<String>,
    /// An empty list says that a worktree gets no dependencies at all.
    pub link: Option<Vec<String>>,
    pub cache: Vec<String>,
    pub python: Python,
    /// For checks that stand in for the checkout's: every small ignored file, such as `.env`, comes along.
    pub small_files: bool,
}

/// The checkout's ignored paths that a worktree gets.
pub(super) struct Inventory {
    root: PathBuf,
    dependencies: Vec<OsString>,
    copies: Vec<OsString>,
    links: Vec<OsString>,
    virtualenv: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Furnishings {
    /// Given to the worktree, or made there by `setup` or `install`.
    paths: Vec<OsString>,
    caches: Vec<String>,
    /// Each of the user's folders, and what stands for it.
    moves: Vec<(PathBuf, PathBuf)>,
    python: Python,
    /// The checkout's ignored paths that a command might miss here.
    pub lacks: Vec<String>,
    pub has_dependencies: bool,
    /// Yarn's map of packages leads to its cache by relative paths, which only an install can mend.
    pub has_stale_map: bool,
    /// Whether an install here would change the user's own dependencies.
    pub shares_dependencies: bool,
    /// The digest of the manifests that its dependencies came from.
    pub installed: String,
}

impl Inventory {
    pub fn take(checkout: &Checkout, snapshot: &Snapshot, wishes: &Wishes) -> Result<Self> {
        let root = &checkout.root;
        let ignored: PathSet = snapshot.ignored.iter().collect();
        let matching = |written: &[String], is_meant: &dyn Fn(&OsStr) -> bool| -> Vec<OsString> {
            let patterns = Patterns::new(written);
            let covered = snapshot
                .ignored
                .iter()
                .filter(|path| path.to_str().is_some_and(|path| patterns.cover(path)));
            let named = written
                .iter()
                .map(OsString::from)
                .filter(|path| is_meant(path) && root.join(path).exists());
            covered
                .filter(|path| !Path::new(path).starts_with(crate::model::FOLDER))
                .cloned()
                .chain(named)
                .collect()
        };
        let sources: std::cell::LazyCell<PathSet, _> =
            std::cell::LazyCell::new(|| snapshot.files.keys().collect());
        let is_no_source = |path: &OsStr| {
            root.join(path).exists() && !sources.covers(path) && !sources.has_any_below(path)
        };

        let links = matching(wishes.link.as_deref().unwrap_or_default(), &is_no_source);
        let mut copies = matching(&wishes.copy, &is_no_source);
        copies.extend(matching(&AGENTS_FILES.map(String::from), &|path| {
            ignored.covers(path)
        }));
        copies.extend(
            snapshot
                .ignored
                .iter()
                .filter(|path| manifests::is_lock(paths::name(path)))
                .cloned(),
        );
        copies.extend(
            included(checkout)?
                .into_iter()
                .filter(|path| ignored.covers(path)),
        );
        let is_small = |path: &&OsString| {
            Stat::at(&root.join(path))
                .is_some_and(|found| !found.is_folder() && found.size <= SMALL)
        };
        copies.extend(
            snapshot
                .ignored
                .iter()
                .filter(|path| wishes.small_files && !is_litter(path))
                .filter(is_small)
                .cloned(),
        );
        let wants_dependencies = wishes.link.as_ref().is_none_or(|links| !links.is_empty());
        let mut dependencies = if wants_dependencies {
            Installed::find(root, snapshot).paths
        } else {
            Vec::new()
        };
        dependencies.extend(
            copies
                .iter()
                .filter(|path| is_dependency(root, path))
                .cloned(),
        );

        // Of two paths of which one holds the other, the outer one is given. A link goes before a copy.
        let all: PathSet = links.iter().chain(&copies).chain(&dependencies).collect();
        let mut taken = std::collections::HashSet::new();
        let mut outermost = |mut paths: Vec<OsString>| {
            paths.retain(|path| {
                !paths::folders_above(path).any(|above| all.contains(above))
                    && taken.insert(path.clone())
            });
            paths
        };
        let (links, dependencies, copies) =
            (outermost(links), outermost(dependencies), outermost(copies));
        let virtualenv = if let Python::Virtualenv(folder) = &wishes.python {
            Some(folder.clone())
        } else {
            None
        };
        Ok(Self {
            root: root.clone(),
            dependencies,
            copies,
            links,
            virtualenv,
        })
    }

    pub fn copied(&self) -> impl Iterator<Item = &OsString> {
        self.dependencies.iter().chain(&self.copies)
    }

    /// The links among the source's files in whose place the worktree has a copy of what they lead to.
    pub fn replaced_links(&self) -> PathSet {
        self.dependencies.iter().collect()
    }

    /// What a link leads to is copied, since a step could change that through it.
    fn real_path(&self, path: &OsStr) -> PathBuf {
        let path = self.root.join(path);
        path.canonicalize().unwrap_or(path)
    }

    /// Whether any of the copies had to change.
    pub fn furnish(&self, mirror: &Mirror, slot: &Slot) -> Result<bool> {
        let dir = slot.worktree();
        let dependencies = self
            .dependencies
            .iter()
            .map(|path| (path, Kind::Retargeted));
        let inside = dependencies.chain(self.copies.iter().map(|path| (path, Kind::Installed)));
        let inside = inside.map(|(path, kind)| (self.real_path(path), dir.join(path), kind));
        let outside = self
            .virtualenv
            .clone()
            .map(|folder| (folder, slot.virtualenv(), Kind::Retargeted));
        let mut has_changed = false;
        for (from, to, kind) in inside
            .filter(|(_, to, _)| files::file_above(&dir, to).is_none())
            .chain(outside)
        {
            has_changed |= mirror.ignored(&from, &to, kind).with_context(|| {
                format!(
                    "cannot give the worktree a copy of {}; mend that, or name it in `link` under [workspace]",
                    from.display()
                )
            })?;
        }
        Ok(has_changed)
    }

    pub fn link(&self, dir: &Path) -> Result<()> {
        for path in self
            .links
            .iter()
            .filter(|path| Stat::at(&dir.join(path)).is_none())
        {
            let link = dir.join(path);
            files::make_parent(&link)
                .and_then(|()| std::os::unix::fs::symlink(self.real_path(path), &link))
                .with_context(|| {
                    format!("cannot give the worktree a link to {}", path.display())
                })?;
        }
        Ok(())
    }
}

/// The paths that `.worktreeinclude` matches. It is written like a `.gitignore`.
fn included(checkout: &Checkout) -> Result<Vec<OsString>> {
    if !checkout.root.join(INCLUDE_FILE).is_file() {
        return Ok(Vec::new());
    }
    let list = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-from",
        INCLUDE_FILE,
    ];
    let listing = checkout.rules(&checkout.root).bytes(&list)?;
    let paths = git::fields(&listing)
        .map(|path| OsStr::from_bytes(path.strip_suffix(b"/").unwrap_or(path)));
    Ok(paths
        .filter(|path| !Path::new(path).starts_with(crate::model::FOLDER))
        .map(Into::into)
        .collect())
}

impl Furnishings {
    pub(super) fn of(
        inventory: &Inventory,
        checkout: &Snapshot,
        slot: &Slot,
        wishes: &Wishes,
    ) -> Self {
        let (root, dir) = (&inventory.root, slot.worktree());
        let mut moves = vec![(root.clone(), dir.clone())];
        let linked = inventory
            .dependencies
            .iter()
            .map(|path| (inventory.real_path(path), dir.join(path)));
        moves.extend(linked.filter(|(real, _)| !real.starts_with(root)));
        moves.extend(
            inventory
                .virtualenv
                .clone()
                .map(|folder| (folder, slot.virtualenv())),
        );
        // cargo gives a worktree's binaries the same names as the checkout's, and would mistake one for the other.
        let targets = CARGO_TARGETS
            .iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        let targets = targets.filter(|target| target.is_absolute() && !target.starts_with(root));
        moves.extend(targets.map(|target| (target, slot.cargo_target())));

        let mut furnishings = Self {
            paths: inventory
                .copied()
                .chain(&inventory.links)
                .cloned()
                .collect(),
            caches: wishes.cache.clone(),
            moves,
            python: wishes.python.clone(),
            has_dependencies: !inventory.dependencies.is_empty() || inventory.virtualenv.is_some(),
            has_stale_map: inventory
                .dependencies
                .iter()
                .any(|path| paths::name(path) == ".pnp.cjs"),
            shares_dependencies: inventory.links.iter().any(|path| is_dependency(root, path))
                || matches!(
                    &wishes.python,
                    Python::Shared {
                        is_projects: true,
                        ..
                    }
                ),
            ..Self::default()
        };
        let lacks = furnishings
            .unknown_among(&checkout.ignored)
            .into_iter()
            .filter_map(|path| path.into_string().ok());
        let is_missed =
            |path: &String| !path.starts_with(crate::model::FOLDER) && !path.starts_with(".claude");
        furnishings.lacks = lacks.filter(is_missed).collect();
        furnishings
    }

    /// For a worktree that the first release made.
    pub(in crate::workspace) fn given(paths: Vec<OsString>) -> Self {
        Self {
            paths,
            shares_dependencies: true,
            ..Self::default()
        }
    }

    pub(in crate::workspace) fn paths(&self) -> Vec<OsString> {
        self.paths.clone()
    }

    pub(super) fn add(&mut self, paths: impl IntoIterator<Item = OsString>) {
        self.paths.extend(paths);
    }

    /// Those of the `ignored` paths that are neither furnishings, caches nor litter.
    pub(super) fn unknown_among(&self, ignored: &[OsString]) -> Vec<OsString> {
        let (known, caches) = (
            self.paths.iter().collect::<PathSet>(),
            Caches::new(&self.caches),
        );
        ignored
            .iter()
            .filter(|path| !known.covers(path) && !caches.include(path) && !is_litter(path))
            .cloned()
            .collect()
    }

    pub(super) fn caches(&self) -> Caches<'_> {
        Caches::new(&self.caches)
    }

    /// Changes when an install in the worktree at `dir` brings, removes or replaces a package.
    pub fn packages(&self, dir: &Path, ignored: &[OsString]) -> u64 {
        let inside = ignored
            .iter()
            .filter(|path| is_dependency(dir, path))
            .map(|path| dir.join(path));
        let outside = if let Python::Virtualenv(folder) = &self.python {
            self.retarget().path(folder)
        } else {
            None
        };
        inside
            .chain(outside)
            .map(|folder| super::dependencies::contents(&folder))
            .fold(0, u64::wrapping_add)
    }

    pub(super) fn retarget(&self) -> Retarget {
        Retarget::new(self.moves.clone())
    }

    /// flow's own environment, as it holds in the worktree.
    pub fn environment(&self) -> Environment {
        let retarget = self.retarget();
        let mut variables: std::collections::BTreeMap<String, String> =
            std::collections::BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
                continue;
            };
            let is_users_own = ["HOME", "TMPDIR", "_"].contains(&name)
                || name.starts_with("XDG_")
                || name.starts_with("FLOW_");
            let moved = value
                .split(':')
                .map(|entry| self.entry(entry, &retarget))
                .collect::<Vec<_>>()
                .join(":");
            if moved != value && !is_users_own {
                variables.insert(name.into(), moved);
            }
        }
        let moved = |folder: &Path| {
            retarget
                .path(folder)
                .unwrap_or_else(|| folder.into())
                .display()
                .to_string()
        };
        let mut put_first = |name: &str, mut entries: Vec<String>| {
            entries.extend(
                variables
                    .remove(name)
                    .or_else(|| std::env::var(name).ok())
                    .filter(|rest| !rest.is_empty()),
            );
            variables.insert(name.into(), entries.join(":"));
        };
        match &self.python {
            Python::Virtualenv(folder) => {
                put_first("PATH", vec![moved(&folder.join("bin"))]);
                variables.insert("VIRTUAL_ENV".into(), moved(folder));
            }
            Python::Shared { imports, .. } if !imports.is_empty() => {
                put_first(
                    "PYTHONPATH",
                    imports.iter().map(|folder| moved(folder)).collect(),
                );
            }
            _ => {}
        }
        variables.retain(|name, _| !git::REPO_VARIABLES.contains(&name.as_str()));
        Environment {
            set: variables.into_iter().collect(),
            unset: git::REPO_VARIABLES.map(String::from).into(),
        }
    }

    /// A variable that names an ignored file which the worktree lacks, such as a key, goes on naming the user's.
    fn entry(&self, entry: &str, retarget: &Retarget) -> String {
        let is_lacked = |(root, dir): &(PathBuf, PathBuf)| {
            let root = format!("{}/", root.display());
            let named = entry
                .split(&root)
                .skip(1)
                .map(|rest| rest.split([' ', ',', '"']).next().unwrap_or(rest));
            named.map(Path::new).any(|path| {
                self.lacks.iter().any(|lacked| path.starts_with(lacked)) && !dir.join(path).exists()
            })
        };
        let moved = retarget
            .text(entry.as_bytes())
            .filter(|_| !self.moves.first().is_some_and(is_lacked));
        moved.map_or_else(
            || entry.into(),
            |moved| String::from_utf8_lossy(&moved).into_owned(),
        )
    }
}
