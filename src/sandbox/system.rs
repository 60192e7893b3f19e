//! What every job sees: the system, and the user's toolchains.

use super::mount::{Mount, Mounts};
use crate::model::private_folders;
use std::path::{Path, PathBuf};

const SYSTEM: [&str; 12] = [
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
const TOOLCHAINS: [&str; 20] = [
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
    ".rustup",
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

/// The caches in the user's home. Their tools fail on a cache that they cannot write in.
const CACHES: [&str; 11] = [
    ".cache/go-build",
    ".cache/node/corepack",
    ".cache/pip",
    ".cache/pypoetry/cache",
    ".cache/uv",
    ".cache/yarn",
    ".gradle/caches",
    ".local/share/pnpm",
    ".m2/repository",
    ".npm/_cacache",
    "go/pkg/mod",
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
        add_from_home(&mut mounts, home, has_overlays);
    }
    mounts
}

fn add_from_home(mounts: &mut Mounts, home: &Path, has_overlays: bool) {
    for path in TOOLCHAINS {
        mounts.read(&home.join(path));
    }
    let cargo = std::env::var_os("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
    if cargo.exists() {
        // cargo keeps its locks there.
        mounts.add(&cargo, |real| Mount::Empty(real.into()));
        mounts.read(&cargo.join("bin"));
        mounts.read(&cargo.join("config.toml"));
    }
    let of_cargo = ["registry", "git"].map(|name| cargo.join(name));
    if has_overlays {
        for cache in CACHES.map(|cache| home.join(cache)).iter().chain(&of_cargo) {
            mounts.add(cache, |real| Mount::Overlay(real.into()));
        }
    } else {
        of_cargo.iter().for_each(|cache| mounts.read(cache));
    }
}

/// Mounts a folder of `PATH`, and what the links in it lead to.
fn add_programs(mounts: &mut Mounts, folder: &Path, is_open: &dyn Fn(&Path) -> bool) {
    let is_systems = |path: &Path| SYSTEM.iter().any(|system| path.starts_with(system));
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
    std::iter::once(folder.into()).chain(beside).collect()
}
