use super::{Stack, with_writer, work};
use crate::support::Sandbox;
use indoc::{formatdoc, indoc};
use std::path::Path;

const CARGO: Stack = Stack {
    scope: &["app", "words"],
    install: "cargo fetch",
    check: "cargo test --workspace",
    // Cargo installs nothing for a project. All that a run could harm is the user's settings and `target`.
    packages: "cat ../home/.cargo/config.toml",
    greet: r#"echo "$(cargo run --quiet --locked) $(tr ' ' '\n' < target/debug/app.d | grep words/src/lib.rs)""#,
    source: "words/src/lib.rs",
    feature: indoc! {r#"
        echo 'pub const FAREWELL: &str = "bye";' >> words/src/lib.rs
        echo '#[test] fn parts() { assert_eq!(words::FAREWELL, "bye"); }' > app/tests/farewell.rs
    "#},
    new_dependency: indoc! {r#"
        echo 'added = "1"' >> app/Cargo.toml
        echo '#[test] fn adds() { assert_eq!(added::NAME, "added"); }' > app/tests/dependency.rs
    "#},
    lock: Some(("Cargo.lock", "name = \"added\"")),
    advice: None,
};

fn manifest(name: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n")
}

/// A folder beside the project stands in for crates.io.
fn project() -> Sandbox {
    let toolchain =
        ["cargo", "rustc", "rustdoc"].map(|name| Path::new(env!("CARGO")).with_file_name(name));
    let linkers = ["cc", "ld"].map(|name| which::which(name).unwrap());
    let sandbox = toolchain
        .iter()
        .chain(&linkers)
        .fold(Sandbox::new(), |sandbox, program| sandbox.program(program));
    let config = formatdoc! {"
        source.crates-io.replace-with = 'local'
        source.local.directory = '{}'
    ", sandbox.path("../crates").display()};
    sandbox
        .file("../home/.cargo/config.toml", config)
        .file("../crates/added/Cargo.toml", manifest("added"))
        .file("../crates/added/.cargo-checksum.json", r#"{"files": {}}"#)
        .file(
            "../crates/added/src/lib.rs",
            "pub const NAME: &str = \"added\";\n",
        )
        .file(".gitignore", "/target\n")
        .file(
            "Cargo.toml",
            "[workspace]\nmembers = ['app', 'words']\nresolver = '2'\n",
        )
        .file(
            "app/Cargo.toml",
            manifest("app") + "[dependencies]\nwords.path = '../words'\n",
        )
        .file(
            "app/src/main.rs",
            "fn main() { print!(\"{}\", words::GREETING); }\n",
        )
        .file(
            "app/tests/greet.rs",
            "#[test] fn greets() { assert_eq!(words::GREETING, \"hello\"); }\n",
        )
        .file("words/Cargo.toml", manifest("words"))
        .file(CARGO.source, "pub const GREETING: &str = \"hello\";\n")
}

#[test]
#[ignore = "needs a C linker"]
fn a_cargo_workspace() {
    CARGO.install(project()).takes_only_sound_work();
}

#[test]
#[ignore = "needs a C linker"]
fn a_warm_target_folder_never_tests_the_binary_of_a_rejected_attempt() {
    let mut installed = CARGO.install(project());
    let breaking_change = installed.breaking_change();
    installed.sandbox = with_writer(
        installed.sandbox,
        CARGO.scope,
        "accept = [{ checks = true }]\non_failure = 'continue'",
    );
    let sandbox = &installed.sandbox;
    let rejected = work(
        sandbox,
        &format!("pwd > \"$SANDBOX/first\"\n{breaking_change}"),
    );
    installed.assert_break_was_tested(&rejected);
    assert!(sandbox.read(CARGO.source).contains("hello"));

    // This leaves `words` alone, so only its file's time can tell cargo to build it again.
    let second = indoc! {r#"
        pwd > "$SANDBOX/second"
        { target/debug/app || true; } > "$SANDBOX/left"
        echo Greets. > app/README.md
    "#};
    work(sandbox, second).code(0);
    assert_eq!(
        sandbox.read("../second"),
        sandbox.read("../first"),
        "the worktree was not used again"
    );
    assert_eq!(sandbox.read("../left"), "howdy", "`target` was not kept");
    assert_eq!(sandbox.steps(), "work:done");
    assert!(sandbox.exists("app/README.md"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn a_cargo_workspace_in_the_sandbox() {
    crate::support::confined(a_cargo_workspace);
}

#[test]
#[ignore = "needs a linker"]
fn cargo_is_not_fooled_by_an_old_file_that_is_moved_over_another() {
    let script = indoc! {r#"
        cargo test --workspace
        echo 'pub const GREETING: &str = "howdy";' > old
        touch -t 200001010000 old
        mv old words/src/lib.rs
    "#};
    CARGO
        .install(project())
        .refuses_a_short_cut(script, "though it passes without the run's changes");
}

#[test]
#[ignore = "needs a linker"]
fn a_second_run_compiles_no_dependency_again() {
    let sandbox = project();
    sandbox.sh(&format!("{}cargo fetch", CARGO.new_dependency));
    let sandbox = with_writer(sandbox, CARGO.scope, "accept = [{ checks = true }]").git();
    for (branch, compiles_it) in [("first", true), ("second", false)] {
        sandbox.write(
            "../work.sh",
            format!("echo '// {branch}' >> app/src/main.rs"),
        );
        sandbox
            .run(&["run", "job", "--branch-name", branch])
            .code(0);
        let logs = sandbox.sh(&format!("cat '{}'/logs/*.log", sandbox.run_dir().display()));
        assert!(logs.contains("Compiling app"), "{logs}");
        assert_eq!(logs.contains("Compiling added"), compiles_it, "{logs}");
    }
}
