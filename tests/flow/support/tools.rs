//! The only programs on a sandbox's `PATH`, so that no agent of this machine's is ever found.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const NAMES: &str = "awk basename bash cat chmod cksum cmp cp cut date dd diff dirname echo env false find git grep head id \
    kill ln ls mkdir mkfifo mktemp mv nohup od paste printenv printf ps pwd readlink rm rmdir sed seq setsid sh sleep sort \
    stty tail tee test touch tr true uname uniq wc xargs yes";

/// Those that the system has: macOS lacks `setsid`.
static FOUND: LazyLock<Vec<(&str, PathBuf)>> = LazyLock::new(|| {
    NAMES
        .split_whitespace()
        .filter_map(|name| Some((name, which::which(name).ok()?)))
        .collect()
});

pub fn link_into(bin: &Path) {
    for (name, program) in FOUND.iter() {
        std::os::unix::fs::symlink(program, bin.join(name)).unwrap();
    }
}

/// Something that scripts/install-tools put under target/tools.
#[track_caller]
pub fn installed(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("target/tools")
        .join(path);
    assert!(
        path.exists(),
        "{} is missing: run scripts/install-tools",
        path.display()
    );
    path
}
