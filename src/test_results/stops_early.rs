//! Whether a check may be set to stop at its first failure.
//!
//! unittest, mocha and `go test` print the same either way, so this goes by the options in the
//! command and in the files that usually stand behind it. A false alarm only costs certainty.

use super::output::Build;
use super::reports::open_plain;
use regex::Regex;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

/// The variables that give options to such runners.
pub const VARIABLES: [&str; 3] = ["GOFLAGS", "MAVEN_ARGS", "MOCHA_OPTIONS"];

/// How the names of such files at the root begin.
const FILES: [&str; 12] = [
    ".mocharc",
    "GNUmakefile",
    "Justfile",
    "Makefile",
    "Taskfile.",
    "build.gradle",
    "justfile",
    "package.json",
    "pom.xml",
    "tox.ini",
    "vite.config.",
    "vitest.config.",
];
const MAX_BYTES: u64 = 1 << 20;

static OPTION: LazyLock<Regex> = LazyLock::new(|| {
    let options = [
        r"--bail\b",
        r#"\bbail["']?\s*:\s*(true|[1-9])"#,
        r"-fail-?fast\b",
        r"\bfail[fF]ast\s*=?\s*[tT]rue",
        r"skipAfterFailureCount",
        r"\bmocha\b[^\n&|;]* -b\b",
        r"\bunittest\b[^\n&|;]* -[bcv]*f[bcv]*\b",
    ];
    Regex::new(&options.join("|")).expect("the pattern is valid")
});

/// `options` holds the command, and the values of [`VARIABLES`].
pub fn may(root: &Path, options: &str, build: &Build) -> bool {
    let usual = crate::disk::paths_in(root).into_iter().filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        FILES.iter().any(|start| name.starts_with(start))
    });
    let named = options
        .split(|c: char| c.is_whitespace() || "\"';&|()".contains(c))
        .filter(|word| !word.starts_with('/'))
        .map(|word| root.join(word));
    let mut texts: Vec<String> = usual.chain(named).map(|path| start_of(&path)).collect();
    texts.push(options.into());

    let has_option = |text: &String| OPTION.is_match(&text.replace("no-fail-fast", ""));
    let goes_on = texts.iter().any(|text| text.contains("--continue"));
    let has_gradle_projects = || {
        ["settings.gradle", "settings.gradle.kts"]
            .iter()
            .any(|name| start_of(&root.join(name)).contains("include"))
    };
    let has_maven_modules = || start_of(&root.join("pom.xml")).contains("<module>");
    texts.iter().any(has_option)
        || (build.is_gradle && !goes_on && (build.has_subprojects || has_gradle_projects()))
        || (build.is_maven && !build.lists_modules && has_maven_modules())
}

fn start_of(path: &Path) -> String {
    let mut bytes = Vec::new();
    if let Some(file) = open_plain(path) {
        _ = file.take(MAX_BYTES).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
