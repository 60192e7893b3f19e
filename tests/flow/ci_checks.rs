//! The checks that `flow init` takes from a project's CI.

use crate::support::Sandbox;
use indoc::indoc;

const WORKFLOW: &str = ".github/workflows/ci.yml";

/// Each of `programs` passes, and notes how it was called.
fn project(programs: &str) -> Sandbox {
    let sandbox = Sandbox::new().file("README.md", "").file("../ran", "");
    programs.split_whitespace().fold(sandbox, |sandbox, name| {
        sandbox.script(
            &format!("../bin/{name}"),
            r#"echo "${0##*/} $*" >> "$SANDBOX/ran""#,
        )
    })
}

fn running(commands: &[&str]) -> String {
    let steps: Vec<_> = commands
        .iter()
        .map(|run| serde_json::json!({"run": run}))
        .collect();
    format!(
        "on: push\njobs:\n  test:\n    steps: {}\n",
        serde_json::json!(steps)
    )
}

fn written(sandbox: &Sandbox) -> Vec<String> {
    let config: serde_json::Value = toml::from_str(&sandbox.read(".flow/config.toml")).unwrap();
    serde_json::from_value(config["project"]["checks"].clone()).unwrap_or_default()
}

#[track_caller]
fn proposed(sandbox: &Sandbox) -> Vec<String> {
    sandbox.run(&["init", "--yes"]).code(0);
    written(sandbox)
}

#[test]
fn a_workflows_tests_and_linters_are_tried_and_replace_what_they_repeat() {
    let workflow = indoc! {"
        on: [pull_request]
        env: { FLAGS: --locked }
        jobs:
          nightly:
            steps: [run: cargo test --features unstable]
          test:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix:
                os: [windows-latest, ubuntu-latest]
                include: [{ os: ubuntu-latest, features: --all-features }]
            steps:
              - uses: actions/checkout@v4
              - run: |
                  cargo build # first
                  cargo test $FLAGS \\
                    ${{ matrix.features }}
                  cargo fmt --check && cargo publish
          site:
            defaults: { run: { working-directory: site } }
            steps:
              - run: npm ci
              - { run: npm run verify, env: { TZ: UTC } }
    "};
    let sandbox = project("cargo npm")
        .file("Cargo.toml", "")
        .file("rustfmt.toml", "")
        .file(
            "site/package.json",
            r#"{"scripts": {"verify": "vitest run"}}"#,
        )
        .file(WORKFLOW, workflow);
    let tests = "cargo test --locked --all-features";
    assert_eq!(
        proposed(&sandbox),
        [
            tests,
            "cd site && TZ=UTC npm run verify",
            "cargo fmt --check"
        ]
    );
    assert_eq!(
        sandbox.read("../ran"),
        format!("{tests}\nnpm run verify\ncargo fmt --check\n")
    );
}

#[test]
fn a_gitlab_pipeline_is_read_too() {
    let pipeline = indoc! {"
        variables: { PACKAGES: ./... }
        .go: &go
          before_script: [cd svc/one]
        test: { extends: .go, script: [go test -race $PACKAGES] }
        lint: { <<: *go, script: staticcheck $PACKAGES }
        ship: { environment: live, script: [pytest] }
    "};
    let sandbox = project("go staticcheck python3")
        .file("svc/one/go.mod", "")
        .file(".gitlab-ci.yml", pipeline);
    assert_eq!(
        proposed(&sandbox),
        [
            "cd svc/one && go test -race ./...",
            "cd svc/one && staticcheck ./..."
        ]
    );
}

#[test]
fn a_command_that_does_harm_or_is_unclear_is_never_tried() {
    for (command, reason) in [
        ("black .", "rewrite files"),
        ("php-cs-fixer fix --diff", "rewrite files"),
        ("ruff check .", "rewrite files"),
        ("npm run lint", "rewrite files"),
        ("npm run unit -- -u", "rewrite files"),
        ("tox -e lint", "rewrite files"),
        ("make test", "installs outside"),
        ("sh ci/test.sh", "publish or deploy"),
        ("mvn verify deploy", "publish or deploy"),
        ("mvn package jib:build", "another machine"),
        ("mvn flyway:clean test", "delete files or data"),
        ("sh ci/fresh.sh", "delete files or data"),
        ("go test ./... -update", "rewrite files"),
        ("UPDATE_EXPECT=1 cargo test", "rewrite files"),
        ("rake test other", "cannot read"),
        ("pytest ${{ inputs.flags }}", "only CI knows"),
        ("pytest ${{ github.ref && '-x' || '' }}", "only CI knows"),
        ("pytest $UNSET", "only CI knows"),
        ("cd .. && pytest", "not in the project"),
        ("pytest | sh", "larger shell command"),
        ("pytest > README.md", "larger shell command"),
        ("if false; then\n pytest\nfi", "larger shell command"),
    ] {
        let sandbox = project("black ruff npm tox make mvn rake pytest python3")
            .file(
                "package.json",
                r#"{"scripts": {"lint": "eslint --fix", "unit": "jest", "test": "true"}}"#,
            )
            .file("ruff.toml", "fix = true")
            .file("tox.ini", "[testenv:lint]\ncommands =\n  pre-commit run -a")
            .file(
                "Makefile",
                "test: tools\n\tpytest\ntools:\n\tpip install pytest\n",
            )
            .file("ci/fresh.sh", "cp .env.example .env\npytest\n")
            .file("ci/test.sh", "pytest\nnpm publish\n")
            .file(WORKFLOW, running(&[command]));
        sandbox.run(&["init", "--yes"]).code(0).stderr_has(reason);
        assert_eq!(
            written(&sandbox),
            ["npm test", "python3 -m ruff check --no-fix"],
            "{command}"
        );
        assert_eq!(
            sandbox.read("../ran"),
            "python3 -m ruff check --no-fix\n",
            "{command}"
        );
    }
}

#[test]
fn a_command_is_fitted_to_the_checkout() {
    for (commands, check) in [
        (&["pytest -q"][..], "python3 -m pytest -q"),
        (&["pip install tox", "tox"], "tox -e py"),
        (&["mvn -B install", "gradle build"], "mvn -B verify"),
        (&["dotnet build", "dotnet test --no-build"], "dotnet test"),
    ] {
        let jobs = commands
            .iter()
            .zip(0..)
            .fold(project("python3 tox mvn gradle dotnet"), |it, (run, n)| {
                it.file(&format!(".github/workflows/{n}.yaml"), running(&[run]))
            });
        assert_eq!(proposed(&jobs), [check]);
    }
}

#[test]
fn the_discovered_tests_stay_if_those_of_ci_fail_or_are_only_a_part() {
    let crate_with = |command| {
        project("")
            .file("Cargo.toml", "")
            .file(WORKFLOW, running(&[command]))
    };
    let failing =
        crate_with("cargo test --all-features").script("../bin/cargo", "echo no libfoo; false");
    failing
        .run(&["init", "--yes"])
        .code(0)
        .stderr_has("no libfoo");
    assert_eq!(written(&failing), ["cargo test"]);
    let partial = crate_with("cargo test --doc").script("../bin/cargo", "true");
    assert_eq!(proposed(&partial), ["cargo test"]);
}

#[test]
fn a_command_that_turns_out_to_change_a_file_is_left_out() {
    let sandbox = project("")
        .script("../bin/npm", "echo tidied >> README.md")
        .file("package.json", r#"{"scripts": {"lint": "node own.js"}}"#)
        .file(WORKFLOW, running(&["npm run lint"]))
        .git()
        .file("README.md", "an edit of the user's\n");
    sandbox
        .run(&["init", "--yes"])
        .code(0)
        .stderr_has("has changed README.md");
    assert!(written(&sandbox).is_empty());
    assert_eq!(sandbox.sh("cat saved-by-flow-*"), "an edit of the user's\n");
}

#[test]
fn nothing_from_ci_runs_before_the_user_agrees() {
    let sandbox = project("go").file(WORKFLOW, running(&["go test ./..."]));
    sandbox.run(&["init"]).stderr_has("--yes tries them");
    assert_eq!(sandbox.read("../ran"), "");
    assert_eq!(proposed(&sandbox), ["go test ./..."]);
}

#[test]
fn the_tests_keep_the_database_of_their_job() {
    let workflow = "on: push\njobs:\n  test:\n    env: { DB_NAME: scratch, COLOUR: red }\n    \
                    steps: [{ run: go test ./... }]\n";
    let sandbox = project("go").file(WORKFLOW, workflow);
    assert_eq!(proposed(&sandbox), ["DB_NAME=scratch go test ./..."]);
}

#[test]
fn a_test_recipe_that_works_in_a_folder_of_its_own_is_still_a_check() {
    let recipe =
        "test:\n\tmake -C build/release test\n\tcd tmp && git commit -m x && sed -i s/a/b/ c\n";
    assert_eq!(
        proposed(&project("make").file("Makefile", recipe)),
        ["make test"]
    );
}

#[test]
fn nothing_from_ci_runs_outside_the_users_sandbox_unasked() {
    let sandbox = project("go")
        .file("../home/.config/flow/config.toml", "sandbox.enabled = true")
        .file(WORKFLOW, running(&["go test ./..."]));
    sandbox
        .run(&["init", "--yes"])
        .code(0)
        .stderr_has("--no-sandbox");
    assert_eq!(sandbox.read("../ran"), "");
    sandbox.run(&["init", "--yes", "--no-sandbox"]).code(0);
    assert_eq!(written(&sandbox), ["go test ./..."]);
}

#[test]
fn a_workflow_that_is_broken_or_checks_no_change_is_passed_over() {
    let doubled = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    let tests = running(&["go test ./..."]);
    let sandbox = project("go")
        .file(".github/workflows/a.yml", "jobs: [\n")
        .file(".github/workflows/b.yml", "- ".repeat(10_000))
        .file(
            ".github/workflows/c.yml",
            format!("a0: &a0 x\n{}", doubled.collect::<String>()),
        )
        .file(
            ".github/workflows/d.yml",
            tests.replace("push", "{push: {tags: [v1]}}"),
        )
        .file(".github/workflows/e.yml", tests.replace("push", "schedule"));
    sandbox
        .run(&["init", "--yes"])
        .code(0)
        .stderr_has("a.yml is not read")
        .stderr_has("b.yml is not read: it is too large")
        .stderr_has("c.yml is not read: it is too large");
    assert_eq!(sandbox.read("../ran"), "");
}
