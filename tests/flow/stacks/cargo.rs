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
        &format!("pwd > \"$SANDBOX/first\"\n{breaking_change}cargo build"),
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

/// `share` is a script that has Cargo build in `$SANDBOX/shared`, as in every other project.
fn keeps_builds_apart(sandbox: Sandbox, share: &str) {
    let sandbox = with_writer(sandbox, CARGO.scope, "accept = [{ checks = true }]");
    sandbox.sh("cargo fetch");
    let sandbox = sandbox.git();
    sandbox.sh(&format!("mkdir -p ../shared .cargo; {share}"));
    sandbox.sh(CARGO.check);
    assert!(sandbox.sh("find ../shared").contains("libwords"));

    // The second run builds sound code after the first has broken its own, so the first would take
    // those binaries for up to date.
    let breaking = super::replace(CARGO.source, "hello", "howdy");
    sandbox.write(
        "../work.sh",
        format!("{breaking}touch $SANDBOX/broken; await go"),
    );
    let mut broken = sandbox.spawn(&["run", "job", "--branch-name", "broken"]);
    broken.wait_until("the agent has edited", || sandbox.exists("../broken"));
    sandbox.sh("mv ../work.sh ../first.sh");
    work(&sandbox, "echo Greets. > app/README.md").code(0);
    sandbox.write("../go", "");
    broken.wait().code(1);
    assert!(
        sandbox
            .sh("cat .flow/runs/*/logs/*check*")
            .contains("howdy")
    );

    sandbox.sh(CARGO.check);
    assert_eq!(sandbox.sh("cargo run --quiet"), "hello");
    let worktrees = "grep -rl -e flow/worktrees -e flow/trees -e howdy ../shared || true";
    assert_eq!(sandbox.sh(worktrees), "");
}

#[test]
#[ignore = "needs a C linker"]
fn a_shared_target_dir_in_the_users_configuration() {
    let share = r#"echo "build.target-dir = '$SANDBOX/shared'" >> ~/.cargo/config.toml"#;
    keeps_builds_apart(project(), share);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn a_shared_target_dir_in_the_sandbox() {
    crate::support::confined(a_shared_target_dir_in_the_users_configuration);
}

#[test]
#[ignore = "needs a C linker"]
fn a_shared_build_dir_in_the_projects_configuration() {
    let share = r#"echo "build.build-dir = '$SANDBOX/shared'" > .cargo/config.toml
        git add .cargo; git commit -qm Share"#;
    keeps_builds_apart(project(), share);
}

#[test]
#[ignore = "needs a C linker"]
fn a_target_that_is_a_link_to_a_shared_folder() {
    let share = "ln -s $SANDBOX/shared target";
    keeps_builds_apart(project().file(".gitignore", "target/\n"), share);
}

#[test]
fn cargo_builds_in_a_worktrees_own_folders_however_they_are_set() {
    const SET: &str = "set_in() { mkdir -p $(dirname $1); echo \"build.$2-dir = '$3'\" >> $1; }";
    // Each case has a script, and says where the two folders then are, seen from the worktree.
    let (inside, beside) = ("target target", "../.cargo-target ../.cargo-target");
    let cases = [
        ("true", inside),
        ("set_in ~/.cargo/config target $SANDBOX/shared", beside),
        ("set_in $SANDBOX/.cargo/config.toml target shared", beside),
        ("set_in .cargo/config.toml target ../../shared", beside),
        ("set_in .cargo/config.toml target $PWD/target", beside),
        ("set_in app/.cargo/config.toml target ../../shared", beside),
        ("export CARGO_TARGET_DIR=../../shared", beside),
        ("export CARGO_BUILD_TARGET_DIR=$SANDBOX/shared", beside),
        (
            "ln -s $SANDBOX target; git add -f target; git commit -qm Link",
            beside,
        ),
        ("ln -s $SANDBOX target", inside),
        (
            "export CARGO_HOME=$SANDBOX/cargo; set_in $CARGO_HOME/config.toml target out",
            beside,
        ),
        (
            "set_in ~/.cargo/more.toml target out; echo \"include = ['more.toml']\" > ~/.cargo/config.toml",
            beside,
        ),
        (
            "set_in ~/.cargo/config.toml target $SANDBOX/shared; set_in .cargo/config.toml target out",
            "out out",
        ),
        (
            "set_in ~/.cargo/config.toml build {cargo-cache-home}/build",
            "target ../.cargo-target/build-dir",
        ),
        (
            "export CARGO_BUILD_BUILD_DIR=$SANDBOX/shared",
            "target ../.cargo-target/build-dir",
        ),
        (
            "set_in ~/.cargo/config.toml build {workspace-root}/out",
            "target out",
        ),
    ];
    let look = "pwd > $SANDBOX/tree; cargo metadata --no-deps --format-version 1 > $SANDBOX/seen";
    for (script, expected) in cases {
        let sandbox = Sandbox::new()
            .program(Path::new(env!("CARGO")))
            .program(&Path::new(env!("CARGO")).with_file_name("rustc"))
            .file(
                "Cargo.toml",
                "[workspace]\nmembers = ['app']\nresolver = '2'\n",
            )
            .file("app/Cargo.toml", manifest("app"))
            .file("app/src/lib.rs", "")
            .file("../work.sh", look);
        let sandbox = with_writer(sandbox, &["app"], "").git();
        sandbox.sh(&format!("{SET}\n{script}\nflow run job"));
        let seen: serde_json::Value = serde_json::from_str(&sandbox.read("../seen")).unwrap();
        let folders = ["target_directory", "build_directory"].map(|key| {
            let folder =
                pathdiff::diff_paths(seen[key].as_str().unwrap(), sandbox.read("../tree").trim());
            folder.unwrap().display().to_string()
        });
        assert_eq!(folders.join(" "), expected, "{script}");
    }
}
