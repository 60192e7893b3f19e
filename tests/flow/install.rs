//! Dependencies follow the manifests. `npm` is a script here; the stacks' tests use the real ones.

use crate::files::writer;
use crate::support::Sandbox;
use indoc::indoc;

/// It installs the package that package.json names, and notes where it ran.
const NPM: &str = indoc! {r#"
    wanted=$(sed -n 's/.*"wants": "\(.*\)".*/\1/p' package.json)
    if [ $1 = test ]; then exec test -e node_modules/$wanted; fi
    [ "$PWD" = $SANDBOX/project ] && echo checkout >> $SANDBOX/installs || echo worktree >> $SANDBOX/installs
    [ ! -e $SANDBOX/offline ] || { echo no network; exit 1; }
    touch node_modules/$wanted; echo $wanted > package-lock.json
"#};
const ADD: &str = r#"echo $FLOW_ATTEMPT >> $SANDBOX/attempts; text=$(sed s/old/new/ package.json); echo "$text" > package.json"#;

fn project(keys: &str, agent: &str) -> Sandbox {
    writer(&format!("accept = {{ checks = true }}\n{keys}"), agent)
        .script("../bin/npm", NPM)
        .file(".gitignore", "node_modules/")
        .file(
            "package.json",
            "{\"scripts\": {\"test\": \"x\"},\n\"wants\": \"old\"\n}\n",
        )
        .file("package-lock.json", "old\n")
        .file("node_modules/old", "")
        .file("../installs", "")
        .git()
}

#[test]
fn a_new_dependency_is_installed_in_a_worktree_and_its_lock_file_lands() {
    for edit in ["edit = 'package.json'", ""] {
        let sandbox = project(edit, ADD);
        sandbox
            .run(&["run", "job"])
            .code(0)
            .stdout_has("package-lock.json, package.json changed, so run `npm install");
        assert_eq!(
            sandbox.sh("cat package-lock.json; ls node_modules; sort -u ../installs"),
            "new\nold\nworktree\n"
        );
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.sh("git status --porcelain"), "");
    }
}

#[test]
fn nothing_is_installed_while_the_manifests_are_those_that_the_dependencies_came_from() {
    let sandbox = project("edit = '**'", "echo $FLOW_RUN > a");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .never_says("npm install");
    assert_eq!(sandbox.read("../installs"), "");

    // The user pulls a new dependency, and does not install it.
    sandbox.sh(&format!("{ADD}; echo new > package-lock.json"));
    sandbox.run(&["run", "job", "second"]).code(0);
    assert_eq!(
        sandbox.sh("ls node_modules; sort -u ../installs"),
        "old\nworktree\n"
    );

    sandbox.sh("npm install; : > ../installs");
    sandbox.run(&["run", "job", "third"]).code(0);
    assert_eq!(sandbox.read("../installs"), "");
}

#[test]
fn an_install_that_the_user_configured_runs_in_the_checkout_too() {
    let sandbox = project("edit = 'package.json'", ADD).config("project.install = 'npm install'");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .never_says("so run `npm install");
    assert_eq!(
        sandbox.sh("ls node_modules; cat ../installs"),
        "new\nold\nworktree\nworktree\ncheckout\n"
    );
}

#[test]
fn a_failed_install_is_named_costs_no_attempt_and_lands_nothing() {
    let sandbox = project("edit = 'package.json'", ADD).file("../offline", "");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("the install `npm install")
        .stderr_has("no network");
    assert_eq!(sandbox.sh("git status --porcelain; rm ../offline"), "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        (
            sandbox.steps().as_str(),
            sandbox.sh("cat ../attempts package-lock.json").as_str()
        ),
        ("work:done", "1\nnew\n")
    );
}

#[test]
fn a_note_after_a_failed_install_reaches_the_agent() {
    let sandbox = project(
        "edit = 'package.json'",
        &format!("[ $FLOW_ATTEMPT = 2 ] && git checkout -q package.json || {{ {ADD}; }}"),
    )
    .file("../offline", "");
    sandbox.run(&["run", "job"]).code(1);
    sandbox
        .run(&["resume", "--answer", "work=retry:Do without it"])
        .code(0);
    assert!(sandbox.read("../work.2.brief").contains("Do without it"));
}

#[test]
fn nothing_is_installed_through_a_link() {
    let sandbox =
        project("edit = 'package.json'\nrework = 0", ADD).config("workspace.link = 'node_modules'");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("worktrees share their dependencies with the checkout");
    assert_eq!(sandbox.sh("ls node_modules; cat ../installs"), "old\n");
}

#[test]
fn at_a_terminal_flow_offers_the_install() {
    let sandbox = project("edit = 'package.json'", ADD);
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    assert!(
        terminal
            .expect("Undo does not take that back")
            .press("yes\n")
            .wait()
            .success()
    );
    assert!(sandbox.exists("node_modules/new"));
}

#[test]
fn a_manifest_that_names_no_new_package_needs_no_install_in_the_checkout() {
    for edit in ["edit = 'package.json'", ""] {
        let sandbox = project(edit, "echo >> package.json");
        sandbox
            .run(&["run", "job"])
            .code(0)
            .never_says("npm install");
        let sandbox = sandbox.agent("true").file("../installs", "");
        sandbox.run(&["run", "job", "again"]).code(0);
        assert_eq!(sandbox.read("../installs"), "");
    }
}
