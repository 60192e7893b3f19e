//! The tests include whatever decides which tests run, and how strictly.

use super::languages::{node, put, shell};
use super::{ADDED, KEPT, Project, work_step};
use crate::support::Sandbox;

#[test]
fn test_files_adds_to_the_conventions() {
    let sandbox = Sandbox::new()
        .config("[project]\nchecks = 'cmp tax exam/tax'\ntest_files = ['exam/**']")
        .file("tax", "30\n")
        .file("exam/tax", "30\n");
    Project::of(sandbox, &work_step(KEPT))
        .run("echo 31 | tee tax > exam/tax")
        .is_refused("`exam/tax` fails as it was written before.");
}

/// Its second check refuses the words that `.shellcheckrc` lists.
pub fn with_linter() -> Sandbox {
    let linter = "echo lint >> $SANDBOX/runs; ! grep -f .shellcheckrc cart.sh";
    shell()
        .sandbox()
        .script("../bin/shellcheck", linter)
        .file(".shellcheckrc", "eval\nexec\n")
        .config("project.checks = ['sh -e check.sh', 'shellcheck cart.sh']")
}

#[test]
fn a_linters_settings_may_only_change_if_the_code_meets_the_earlier_ones() {
    let project = Project::of(with_linter(), &work_step(ADDED));
    let loosens = shell().honest_fix() + "echo exec > .shellcheckrc\n";
    project.run(&loosens).is("proven");
    project
        .run(&(loosens + "echo 'eval true' >> cart.sh"))
        .is_refused("`.shellcheckrc` has changed, and the check fails with its earlier settings.");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn in_a_manifest_a_dependency_is_code_and_the_test_script_is_not() {
    let node = node();
    let sandbox = node
        .sandbox()
        .file(
            "rates/package.json",
            r#"{"name": "rates", "version": "1.0.0"}"#,
        )
        .file("rates/index.js", "exports.tax = 31;\n")
        .file(".npmrc", "package-lock=false\n")
        .config("[project]\nchecks = 'npm test'\ninstall = 'npm install --offline --no-audit'");
    let project = Project::of(sandbox, &work_step(ADDED));
    let manifest = r#"{"scripts": {"test": "node --test test/*.js"}, "dependencies": {"rates": "file:rates"}}"#;
    let fix = node.honest_fix().replace("= 31", "= require('rates').tax");
    // The earlier script only passes on the new code if that keeps its dependency.
    let run = project.run(&(fix + &put("package.json", manifest)));
    let is_listed = run.verdicts[0]["edited_tests"] == serde_json::json!(["package.json"]);
    run.is("proven")
        .says("The 2 earlier tests still pass as they were written.")
        .expect(is_listed, "the manifest among the edited tests");
}
