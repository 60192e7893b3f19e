use super::agents_files::AGENTS_FILES;
use super::caches::is_litter;
use super::cargo::{self, BUILD_FOLDERS};
use super::dependencies::is_dependency;
use super::file_pair::CopyKind;
use super::mirror::Mirror;
use super::{Installed, Provisions, Python, Quarantine, Slot, WorktreeOptions, WorktreeSource};
use crate::git;
use crate::model::{Patterns, Sandbox, manifests};
use crate::workspace::Snapshot;
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{PathSet, Stat, files, hash, paths};
use anyhow::{Context, Result, ensure};
use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SMALL: u64 = 1 << 20;

pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";

/// The checkout's ignored paths that a worktree gets.
pub(super) struct Inventory {
    root: PathBuf,
    dependencies: Vec<OsString>,
    copies: Vec<OsString>,
    /// The small files that a check tree gets, so as to stand in for the checkout.
    small_files: Vec<OsString>,
    links: Vec<OsString>,
    /// The links to a build folder of Cargo's, in whose place a worktree has a folder of its own.
    target_links: Vec<OsString>,
    virtualenv: Option<PathBuf>,
}

impl Inventory {
    pub fn take(
        checkout: &Checkout,
        snapshot: &Snapshot,
        options: &WorktreeOptions,
    ) -> Result<Self> {
        let root = &checkout.root;
        let sources: LazyCell<PathSet, _> = LazyCell::new(|| snapshot.files.keys().collect());
        let is_no_source = |path: &OsStr| {
            root.join(path).exists() && !sources.covers(path) && !sources.has_any_below(path)
        };
        let linked = options.link.as_deref().unwrap_or_default();
        let mut links = matching(root, snapshot, linked, is_no_source);
        let wanted = if options.is_from_fork {
            &[]
        } else {
            &options.copy[..]
        };
        let mut copies = matching(root, snapshot, wanted, is_no_source);
        copies.extend(usual_copies(checkout, snapshot, options)?);

        let mut dependencies = Vec::new();
        if options.link.as_ref().is_none_or(|links| !links.is_empty()) {
            dependencies = Installed::find(root, snapshot).paths;
        }
        let copied_dependencies = copies.iter().filter(|path| is_dependency(root, path));
        dependencies.extend(copied_dependencies.cloned());

        let mut small_files = Vec::new();
        if options.small_files {
            // A link counts as what it leads to, since that is what gets copied.
            let is_wanted = |path: &&OsString| {
                let file = root.join(path);
                let is_small = file
                    .metadata()
                    .is_ok_and(|it| it.is_file() && it.len() <= SMALL);
                is_small && !is_litter(path) && std::fs::File::open(file).is_ok()
            };
            small_files.extend(snapshot.ignored.iter().filter(is_wanted).cloned());
        }

        // If one path holds another, only the outer one is kept. A link wins over a copy.
        let all: PathSet = links.iter().chain(&copies).chain(&dependencies).collect();
        let made_by_steps = options.quarantine.made();
        let mut taken = HashSet::new();
        for list in [&mut links, &mut dependencies, &mut copies, &mut small_files] {
            list.retain(|path| {
                let is_inner = paths::folders_above(path).any(|above| all.contains(above));
                !is_inner && !made_by_steps.covers(path) && taken.insert(path.clone())
            });
        }
        if let Some(sandbox) = &options.sandbox {
            for path in links.iter().chain(&dependencies).chain(&copies) {
                check_admitted(sandbox, root, path.as_ref())?;
            }
        }
        let virtualenv = match &options.python {
            Python::Virtualenv(folder) => Some(folder.clone()),
            _ => None,
        };
        Ok(Self {
            root: root.clone(),
            dependencies,
            copies,
            small_files,
            links,
            target_links: cargo::target_links(root, snapshot),
            virtualenv,
        })
    }

    pub fn copied(&self) -> impl Iterator<Item = &OsString> {
        let files = self.copies.iter().chain(&self.small_files);
        self.dependencies.iter().chain(files)
    }

    /// Gives the user's files and folders that the copies are made from.
    pub fn originals(&self) -> Vec<PathBuf> {
        let inside = self.copied().map(|path| self.real_path(path));
        inside.chain(self.virtualenv.clone()).collect()
    }

    /// Gives each of the user's dependencies, with the path of its copy in that slot.
    pub fn dependency_pairs(&self, slot: &Slot) -> Vec<(PathBuf, PathBuf)> {
        let pair = |path: &OsString| (self.real_path(path), slot.worktree().join(path));
        let outside = self.virtualenv.clone().map(|it| (it, slot.virtualenv()));
        self.dependencies.iter().map(pair).chain(outside).collect()
    }

    /// Gives the source's links that the worktree replaces with a folder of its own.
    pub fn replaced_links(&self) -> PathSet {
        self.dependencies.iter().chain(&self.target_links).collect()
    }

    /// Resolves links. A link's target is what gets copied, or a step could change the user's
    /// files.
    fn real_path(&self, path: &OsStr) -> PathBuf {
        let path = self.root.join(path);
        path.canonicalize().unwrap_or(path)
    }

    /// Makes the copies, and says whether any had to change.
    pub fn copy_into(&self, mirror: &Mirror, slot: &Slot, quarantine: &Quarantine) -> Result<bool> {
        let copy = |from: &Path, to: &Path, kind| {
            let (original, cutoff) = quarantine.original(from, slot);
            mirror
                .ignored(&original, to, kind, cutoff)
                .with_context(|| {
                    let from = from.display();
                    format!(
                        "cannot give the worktree a copy of {from}; \
                             mend that, or name it in `link` under [workspace]"
                    )
                })
        };
        let dir = slot.worktree();
        let mut has_changed = false;
        for (list, kind) in [
            (&self.dependencies, CopyKind::Retargeted),
            (&self.copies, CopyKind::Installed),
            (&self.small_files, CopyKind::Dated),
        ] {
            for path in list {
                let to = dir.join(path);
                if files::file_above(&dir, &to).is_none() {
                    has_changed |= copy(&self.real_path(path), &to, kind)?;
                }
            }
        }
        if let Some(virtualenv) = &self.virtualenv {
            has_changed |= copy(virtualenv, &slot.virtualenv(), CopyKind::Retargeted)?;
        }
        Ok(has_changed)
    }

    pub fn link(&self, dir: &Path) -> Result<()> {
        // An earlier step may have left a link where the worktree is to have a folder of its own.
        for path in self.target_links.iter().map(|path| dir.join(path)) {
            if path.is_symlink() {
                crate::disk::remove_all(&path)?;
            }
        }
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
        for folder in &BUILD_FOLDERS {
            let named = folder.in_environment();
            let shared = named.filter(|path| path.is_absolute() && !path.starts_with(root));
            moves.extend(shared.map(|path| (path, folder.own(&dir))));
        }
        let given = self.copied().chain(&self.links).chain(&self.target_links);

        let mut provisions = Provisions {
            paths: given.cloned().collect(),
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
        provisions.lacks = provisions.missed_among(&checkout.ignored);
        provisions
    }
}

/// Gives a hash that changes when a package is installed or removed in the checkout, or when an
/// ignored file that a worktree gets is changed there.
pub fn ignored_fingerprint(source: &WorktreeSource, options: &WorktreeOptions) -> Result<u64> {
    let inventory = Inventory::take(&source.tree.checkout, &source.checkout, options)?;
    let installed = Installed::find(&inventory.root, &source.checkout);
    let files = inventory.copies.iter().chain(&inventory.small_files);
    let files = files.map(|path| hash((path, Stat::at(&inventory.real_path(path)))));
    Ok(files.fold(
        installed.fingerprint(inventory.virtualenv.as_deref()),
        u64::wrapping_add,
    ))
}

fn check_admitted(sandbox: &Sandbox, root: &Path, path: &Path) -> Result<()> {
    // A link that leads nowhere gives nothing away.
    let Ok(real) = root.join(path).canonicalize() else {
        return Ok(());
    };
    ensure!(
        sandbox.admits(root, path),
        "{} leads to {}, which the sandbox keeps from its programs; \
         if that link is yours, name the place in `read` under [sandbox]",
        path.display(),
        real.display()
    );
    Ok(())
}

/// Gives the ignored paths that the patterns cover, and each literal path that `is_meant` accepts.
fn matching(
    root: &Path,
    snapshot: &Snapshot,
    written: &[String],
    is_meant: impl Fn(&OsStr) -> bool,
) -> Vec<OsString> {
    let patterns = Patterns::new(written);
    let mut found = Vec::new();
    for path in &snapshot.ignored {
        let is_covered = path.to_str().is_some_and(|path| patterns.cover(path));
        if is_covered && !Path::new(path).starts_with(crate::model::FOLDER) {
            found.push(path.clone());
        }
    }
    for path in written.iter().map(OsString::from) {
        if is_meant(&path) && root.join(&path).exists() {
            found.push(path);
        }
    }
    found
}

/// Gives the ignored files that a worktree gets although `copy` does not name them.
fn usual_copies(
    checkout: &Checkout,
    snapshot: &Snapshot,
    options: &WorktreeOptions,
) -> Result<Vec<OsString>> {
    let root = &checkout.root;
    let ignored: PathSet = snapshot.ignored.iter().collect();
    let agents_files = AGENTS_FILES.map(String::from);
    let mut copies = matching(root, snapshot, &agents_files, |path| ignored.covers(path));
    for path in &snapshot.ignored {
        if manifests::is_lock(paths::name(path)) {
            copies.push(path.clone());
        }
    }
    if options.is_from_fork {
        return Ok(copies);
    }
    for path in included(checkout)? {
        if ignored.covers(&path) {
            copies.push(path);
        }
    }
    Ok(copies)
}

/// Gives the paths that `.worktreeinclude` matches. That file is written like a `.gitignore`.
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
