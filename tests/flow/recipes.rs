//! Runs the playbooks of docs/recipes.md.

use crate::docs::{blocks, page};
use crate::support::Sandbox;
use indoc::indoc;
use std::path::Path;

fn recipe(number: usize) -> Sandbox {
    Sandbox::new().playbook("recipe", &blocks(&page("docs/recipes.md"))[number].1)
}

#[test]
fn the_new_test_must_fail_first_and_the_fixer_cannot_touch_it() {
    let agent = indoc! {r#"
        case $FLOW_STEP$FLOW_ATTEMPT in
          reproduce1) mkdir tests; echo true > tests/sum.sh ;;
          reproduce2) echo 'test $(sh sum.sh) = 4' > tests/sum.sh ;;
          fix1) echo true > tests/sum.sh ;;
          fix2) echo 'echo 4' > sum.sh ;;
        esac
    "#};
    let sandbox = recipe(0).agent(agent).file("sum.sh", "echo 5\n").git();
    sandbox
        .run(&[
            "run",
            "recipe",
            "2 + 2 gives 5",
            "--set",
            "test=sh tests/sum.sh",
        ])
        .code(0)
        .stdout_has("fix changed tests/sum.sh, which did not land");
    assert_eq!(sandbox.steps(), "reproduce:done×2 fix:done×2");
    assert_eq!(
        sandbox.sh("cat sum.sh tests/sum.sh"),
        "echo 4\ntest $(sh sum.sh) = 4\n"
    );
}

#[test]
fn only_the_upgrades_that_pass_are_kept() {
    let cargo = Path::new(env!("CARGO"));
    let manifest = |name: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\n")
    };
    let sandbox = recipe(1)
        .program(cargo)
        .program(&cargo.with_file_name("rustc"))
        .config("project.checks = 'cargo check'");
    let publish = |name: &str, code: &str| {
        sandbox.write(format!("../{name}/Cargo.toml"), manifest(name));
        sandbox.write(format!("../{name}/src/lib.rs"), code);
        sandbox
            .sh(&format!(
                "cd ../{name}; git init -q; git add .; git commit -qm Release; git rev-parse HEAD"
            ))
            .trim()
            .to_owned()
    };
    let names = ["alpha", "beta", "gamma"];
    let old = names.map(|name| publish(name, "pub fn f() {}"));
    let dependencies = names.map(|name| {
        format!(
            "{name}.git = 'file://{}'\n",
            sandbox.path(format!("../{name}")).display()
        )
    });
    sandbox.write("Cargo.toml", manifest("app") + &dependencies.concat());
    sandbox.write(
        "src/lib.rs",
        "pub fn f() { alpha::f(); beta::f(); gamma::f() }",
    );
    sandbox.write(".gitignore", "target");
    sandbox.sh("cargo generate-lockfile; git init -q; git add .; git commit -qm Start");
    let new = [
        publish("alpha", "pub fn f() { }"),
        publish("beta", "pub fn renamed() {}"),
        publish("gamma", "pub fn f() { }"),
    ];

    sandbox
        .run(&["run", "recipe"])
        .code(0)
        .stdout_has("- alpha: upgraded\n- beta: held back\n- gamma: upgraded\n");
    let lock = sandbox.read("Cargo.lock");
    assert!(
        [&new[0], &old[1], &new[2]]
            .iter()
            .all(|commit| lock.contains(*commit)),
        "{lock}"
    );
}
