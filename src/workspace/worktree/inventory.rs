use super::caches::is_litter;
use super::copy_kind::CopyKind;
use super::dependencies::is_dependency;
use super::mirror::Mirror;
use super::{Installed, Provisions, Python, Slot, WorktreeOptions};
use crate::git;
use crate::model::{Patterns, manifests};
use crate::workspace::checkout::Checkout;
use crate::workspace::path_set::PathSet;
use crate::workspace::stat::Stat;
use crate::workspace::{Snapshot, files, paths};
use anyhow::{Context, Result};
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

/// The checkout's ignored paths that a worktree gets.
pub(super) struct Inventory {
    root: PathBuf,
    dependencies: Vec<OsString>,
    copies: Vec<OsString>,
    links: Vec<OsString>,
    virtualenv: Option<PathBuf>,
}

impl Inventory {
    pub fn take(
        checkout: &Checkout,
        snapshot: &Snapshot,
        options: &WorktreeOptions,
    ) -> Result<Self> {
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

        let links = matching(options.link.as_deref().unwrap_or_default(), &is_no_source);
        let mut copies = matching(&options.copy, &is_no_source);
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
                .filter(|path| options.small_files && !is_litter(path))
                .filter(is_small)
                .cloned(),
        );
        let wants_dependencies = options.link.as_ref().is_none_or(|links| !links.is_empty());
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

        // Of two paths of which one holds the other, the outer one is given. A link goes before a
        // copy.
        let all: PathSet = links.iter().chain(&copies).chain(&dependencies).collect();
        let mut taken = std::collections::HashSet::new();
        let mut outermost = |mut paths: Vec<OsString>| {
            paths.retain(|path| {
                !paths::folders_above(path).any(|above| all.contains(above))
                    && taken.insert(path.clone())
            });
            paths
        };
        let links = outermost(links);
        let dependencies = outermost(dependencies);
        let copies = outermost(copies);
        let virtualenv = if let Python::Virtualenv(folder) = &options.python {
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

    /// The links among the source's files in whose place the worktree has a copy of what they lead
    /// to.
    pub fn replaced_links(&self) -> PathSet {
        self.dependencies.iter().collect()
    }

    /// What a link leads to is copied, since a step could change that through it.
    fn real_path(&self, path: &OsStr) -> PathBuf {
        let path = self.root.join(path);
        path.canonicalize().unwrap_or(path)
    }

    /// Whether any of the copies had to change.
    pub fn copy_into(&self, mirror: &Mirror, slot: &Slot) -> Result<bool> {
        let dir = slot.worktree();
        let dependencies = self
            .dependencies
            .iter()
            .map(|path| (path, CopyKind::Retargeted));
        let inside = dependencies.chain(self.copies.iter().map(|path| (path, CopyKind::Installed)));
        let inside = inside.map(|(path, kind)| (self.real_path(path), dir.join(path), kind));
        let outside = self
            .virtualenv
            .clone()
            .map(|folder| (folder, slot.virtualenv(), CopyKind::Retargeted));
        let mut has_changed = false;
        for (from, to, kind) in inside
            .filter(|(_, to, _)| files::file_above(&dir, to).is_none())
            .chain(outside)
        {
            has_changed |= mirror.ignored(&from, &to, kind).with_context(|| {
                format!(
                    "cannot give the worktree a copy of {}; \
                     mend that, or name it in `link` under [workspace]",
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

    pub fn provisions(
        &self,
        checkout: &Snapshot,
        slot: &Slot,
        options: &WorktreeOptions,
    ) -> Provisions {
        let root = &self.root;
        let dir = slot.worktree();
        let mut moves = vec![(root.clone(), dir.clone())];
        let linked = self
            .dependencies
            .iter()
            .map(|path| (self.real_path(path), dir.join(path)));
        moves.extend(linked.filter(|(real, _)| !real.starts_with(root)));
        moves.extend(
            self.virtualenv
                .clone()
                .map(|folder| (folder, slot.virtualenv())),
        );
        // cargo gives a worktree's binaries the same names as the checkout's, and would mistake one
        // for the other.
        let targets = CARGO_TARGETS
            .iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from);
        let targets = targets.filter(|target| target.is_absolute() && !target.starts_with(root));
        moves.extend(targets.map(|target| (target, slot.cargo_target())));

        let mut provisions = Provisions {
            paths: self.copied().chain(&self.links).cloned().collect(),
            caches: options.cache.clone(),
            moves,
            python: options.python.clone(),
            has_dependencies: !self.dependencies.is_empty() || self.virtualenv.is_some(),
            has_stale_map: self
                .dependencies
                .iter()
                .any(|path| paths::name(path) == ".pnp.cjs"),
            shares_dependencies: self.links.iter().any(|path| is_dependency(root, path))
                || matches!(
                    &options.python,
                    Python::Shared {
                        is_projects: true,
                        ..
                    }
                ),
            ..Provisions::default()
        };
        let lacks = provisions
            .unknown_among(&checkout.ignored)
            .into_iter()
            .filter_map(|path| path.into_string().ok());
        let is_missed =
            |path: &String| !path.starts_with(crate::model::FOLDER) && !path.starts_with(".claude");
        provisions.lacks = lacks.filter(is_missed).collect();
        provisions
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
