//! What every job sees: the system, and the user's toolchains.

use super::mount::{Mount, Mounts};
use super::places::{WORKING_FOLDERS, places};
use crate::model::private_folders;
use indexmap::IndexSet;
use std::path::{Path, PathBuf};

const SYSTEM: [&str; 13] = [
    "/bin",
    "/etc",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/lib/gems",
    // This file is often a link into /run.
    "/etc/resolv.conf",
];

/// These are masked when root runs flow, since the job would own them.
const ROOTS_SECRETS: [&str; 6] = [
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
];

/// The toolchains and their settings in the user's home, which a job may read.
const TOOLCHAINS: [&str; 22] = [
    ".asdf",
    ".bun/bin",
    ".config/git/attributes",
    ".config/git/config",
    ".config/git/ignore",
    ".config/mise",
    ".gitconfig",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".nvm",
    ".pyenv",
    ".rbenv",
    ".rubies",
    ".rustup",
    ".rvm/rubies",
    ".sdkman",
    ".tool-versions",
    ".volta",
    "sdk",
];

/// Each of these variables names a toolchain's folder.
const TOOLCHAIN_VARIABLES: [&str; 6] = [
    "CONDA_PREFIX",
    "GOROOT",
    "JAVA_HOME",
    "NVM_DIR",
    "PYENV_ROOT",
    "RUSTUP_HOME",
];

/// The caches, whose tools fail on one that they cannot write in.
const CACHES: [&str; 16] = [
    "$GOCACHE",
    "$GOMODCACHE",
    "$GOPATH/pkg/mod",
    "$GRADLE_USER_HOME/caches",
    "$GRADLE_USER_HOME/jdks",
    "$GRADLE_USER_HOME/wrapper",
    "$XDG_CACHE_HOME/go-build",
    "$XDG_CACHE_HOME/node/corepack",
    "$XDG_CACHE_HOME/pip",
    "$XDG_CACHE_HOME/pypoetry/cache",
    "$XDG_CACHE_HOME/uv",
    "$XDG_CACHE_HOME/yarn",
    "$XDG_DATA_HOME/pnpm",
    "~/.m2/repository",
    "~/.m2/wrapper",
    "~/.npm/_cacache",
];

/// A job needs the installed gems even if it can only read them.
const GEMS: [&str; 4] = [
    "$GEM_HOME",
    "$GEM_PATH",
    "$XDG_DATA_HOME/gem/ruby",
    "~/.gem/ruby",
];

/// `GEM_HOME` is often the folder in which RubyGems keeps its key for publishing.
const GEM_KEYS: [&str; 2] = ["$GEM_HOME/credentials", "$GEM_PATH/credentials"];

/// A folder that has both of a pair is one toolchain's own, and its programs need all of it.
const INSTALLATIONS: [[&str; 2]; 4] = [
    ["bin/go", "pkg/tool"],
    ["bin/gradle", "lib/plugins"],
    ["bin/java", "release"],
    ["bin/mvn", "bin/m2.conf"],
];

/// What a program in a folder named `bin` may need beside that folder.
const BESIDE_BIN: [&str; 5] = ["include", "lib", "lib64", "libexec", "pyvenv.cfg"];

pub(super) fn system_folders(mounts: &mut Mounts) {
    for folder in SYSTEM {
        mounts.read(folder.as_ref());
    }
}

/// `hidden` are the user's checkouts, which may lie in a folder of the system's.
pub fn system_mounts(hidden: &[&Path], has_overlays: bool) -> Mounts {
    let mut mounts = Mounts::default();
    system_folders(&mut mounts);
    if rustix::process::geteuid().is_root() {
        let secrets = ROOTS_SECRETS.iter();
        mounts.extend(secrets.filter_map(|path| Mount::mask(path.as_ref())));
    }
    mounts.extend([Mount::Empty("/tmp".into())]);
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let private = private_folders();
    let closed = hidden.iter().copied();
    let closed = closed.chain(private.iter().map(PathBuf::as_path));
    for folder in closed.clone().chain(home.as_deref()) {
        mounts.add(folder, |real| Mount::Empty(real.into()));
    }

    let is_open = |path: &Path| {
        let holds_home = home.as_ref().is_some_and(|home| home.starts_with(path));
        let overlaps = |folder: &Path| path.starts_with(folder) || folder.starts_with(path);
        !holds_home && !closed.clone().any(overlaps) && path != Path::new("/tmp")
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
        add_programs(&mut mounts, &folder, &is_open);
    }
    let named = TOOLCHAIN_VARIABLES.iter().filter_map(std::env::var_os);
    for folder in named.map(PathBuf::from).filter(|folder| is_open(folder)) {
        mounts.read(&folder);
    }
    if let Some(home) = &home {
        for path in TOOLCHAINS {
            mounts.read(&home.join(path));
        }
    }
    add_packages(&mut mounts, has_overlays, &is_open);
    mounts
}

pub(super) fn is_systems(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

fn add_packages(mounts: &mut Mounts, has_overlays: bool, is_open: &dyn Fn(&Path) -> bool) {
    let found = |list: &[&str]| -> IndexSet<PathBuf> {
        let paths = list.iter().flat_map(|place| places(place));
        paths.filter(|path| is_open(path)).collect()
    };
    // A job can write anywhere in its home, but needs a mount for that elsewhere.
    let home = std::env::home_dir();
    for folder in found(&WORKING_FOLDERS) {
        if !home.as_ref().is_some_and(|home| folder.starts_with(home)) {
            mounts.add(&folder, |real| Mount::Empty(real.into()));
        }
    }
    let mut packages = found(&GEMS);
    for cargo in places("$CARGO_HOME") {
        // cargo keeps its locks there.
        mounts.add(&cargo, |real| Mount::Empty(real.into()));
        mounts.read(&cargo.join("bin"));
        packages.extend(["registry", "git"].map(|name| cargo.join(name)));
    }
    if has_overlays {
        packages.extend(found(&CACHES));
        for folder in packages.iter().filter(|folder| folder.is_dir()) {
            mounts.add(folder, |real| Mount::Overlay(real.into()));
        }
    } else {
        packages.iter().for_each(|folder| mounts.read(folder));
    }
    let keys = found(&GEM_KEYS).into_iter();
    mounts.extend(keys.filter_map(|key| Mount::mask(&key.canonicalize().ok()?)));
}

/// Mounts a folder of `PATH`, and what the links in it lead to.
fn add_programs(mounts: &mut Mounts, folder: &Path, is_open: &dyn Fn(&Path) -> bool) {
    let Some(folder) = mounts.follow(folder).filter(|real| is_open(real)) else {
        return;
    };
    let mut folders = with_libraries(&folder);
    // The thousands of links in the system's folders stay within the system, and are skipped.
    if !folder.starts_with("/usr") || folder.starts_with("/usr/local") {
        let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            if let Some(program) = mounts.follow(&link.path()).filter(|real| !is_systems(real)) {
                folders.extend(installation(&program));
            }
        }
    }
    for folder in folders.iter().filter(|folder| is_open(folder)) {
        mounts.read(folder);
    }
}

/// Returns the paths that a program needs of its installation.
fn installation(program: &Path) -> Vec<PathBuf> {
    let packages = program
        .ancestors()
        .filter(|folder| folder.ends_with("node_modules"));
    match (packages.last(), program.parent()) {
        (Some(packages), _) => vec![packages.into()],
        (None, Some(folder)) if folder.ends_with("bin") => with_libraries(folder),
        _ => vec![program.into()],
    }
}

fn with_libraries(folder: &Path) -> Vec<PathBuf> {
    let beside = BESIDE_BIN.iter().filter(|_| folder.ends_with("bin"));
    let beside = beside.map(|name| folder.with_file_name(name));
    let whole = folder.parent().filter(|root| {
        let has_both = |pair: &[&str; 2]| pair.iter().all(|part| root.join(part).exists());
        folder.ends_with("bin") && INSTALLATIONS.iter().any(has_both)
    });
    let folders = std::iter::once(folder).chain(whole).map(PathBuf::from);
    folders.chain(beside).collect()
}
