//! The variables that have runners name their passing tests too. They only change what is printed.

use crate::disk::read_plain;
use std::path::{Path, PathBuf};

type Variable<'a> = &'a dyn Fn(&str) -> Option<String>;

/// flow's options come before the user's own, which therefore win.
pub fn for_check(root: &Path, variable: Variable) -> Vec<(String, String)> {
    let mut env = Vec::new();
    let mut add = |name: &str, value: &str| env.push((name.into(), value.trim_end().into()));

    // `--junitxml` would replace the one in a project's `addopts`, and a second pytest in the same
    // command would overwrite its file. The failures come last, where a reader of the log looks.
    let own = variable("PYTEST_ADDOPTS").unwrap_or_default();
    if !own.contains("no:terminal") {
        add("PYTEST_ADDOPTS", &format!("-rpsxXEf {own}"));
    }
    if root.join("Cargo.toml").exists() && variable("NEXTEST_STATUS_LEVEL").is_none() {
        add("NEXTEST_STATUS_LEVEL", "skip");
    }
    // Only `go test` knows this spelling of `-v`, so the other commands of `go` ignore it.
    if root.join("go.mod").exists() || root.join("go.work").exists() {
        add("GOFLAGS", &format!("-test.v {}", go_flags(variable)));
    }
    env
}

/// The variable hides what `go env -w` has stored, so it has to repeat that.
fn go_flags(variable: Variable) -> String {
    let set = |name: &str| variable(name).filter(|value| !value.is_empty());
    let stored = || {
        let in_home = |folder: &str| Some(PathBuf::from(set("HOME")?).join(folder));
        let folder = if cfg!(target_os = "macos") {
            in_home("Library/Application Support")
        } else {
            let configured = set("XDG_CONFIG_HOME").map(PathBuf::from);
            configured.or_else(|| in_home(".config"))
        };
        let file = set("GOENV").map(PathBuf::from);
        let text = read_plain(&file.or_else(|| Some(folder?.join("go/env")))?).ok()?;
        let flags = text.lines().find_map(|line| line.strip_prefix("GOFLAGS="));
        flags.map(String::from)
    };
    set("GOFLAGS").or_else(stored).unwrap_or_default()
}
