//! Runs the recipe for upgrades in docs/playbooks.md.

use crate::docs::example;
use crate::support::Sandbox;
use std::path::Path;

fn recipe() -> Sandbox {
    Sandbox::new().playbook("recipe", &example("docs/playbooks.md", "[steps.upgrade]"))
}

#[test]
fn only_the_upgrades_that_pass_are_kept() {
    let cargo = Path::new(env!("CARGO"));
    let manifest = |name: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\n")
    };
    let sandbox = recipe()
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
