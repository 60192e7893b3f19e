//! The project's checks before any of them judges a step: in the preflight, the brief, `doctor` and `init`.

use crate::support::Sandbox;

const WRITER: &str =
    "[steps.work]\nrole = 'worker'\nprompt = 'Go'\naccept = { checks = true }\nrework = 0\n";
const MISSING: &str = "needs `absent`, which is not on PATH";

fn checking(checks: &[&str], config: &str) -> Sandbox {
    Sandbox::new().agent("true").config(&format!(
        "project.checks = {}\n{config}",
        serde_json::json!(checks)
    ))
}

#[test]
fn a_check_that_cannot_start_stops_the_run_before_any_agent() {
    for check in [
        "absent",
        "CI=1 absent --all",
        "cd 'my app' && absent test\n",
    ] {
        let sandbox = checking(&["true", check], "").job(WRITER).git();
        sandbox
            .run(&["run", "job"])
            .code(2)
            .stderr_has(MISSING)
            .stderr_has("install `absent`, or correct `checks`");
        assert!(
            !sandbox.exists("../work.1.brief") && !sandbox.exists(".flow/runs"),
            "{check}"
        );
        sandbox.run(&["doctor"]).code(1).stdout_has(MISSING);
        sandbox.run(&["run", "job", "--dry-run"]).code(0);
    }
    let found = Sandbox::new()
        .agent("true")
        .file("package.json", r#"{"scripts": {"test": "x"}}"#)
        .git();
    found
        .run(&["run", "team", "Add a page"])
        .code(2)
        .stderr_has("the check `npm test` needs `npm`");

    let in_repo =
        checking(&[], "repos.api = { path = '../api', checks = 'absent' }").file("../api/kept", "");
    in_repo.run(&["doctor"]).code(0).stdout_has(MISSING);
    in_repo
        .job(&format!("{WRITER}repo = 'api'"))
        .run(&["run", "job"])
        .code(2)
        .stderr_has("in the repo `api`, the check");
}

#[test]
fn a_program_that_may_still_come_is_a_warning() {
    let bring = "ln -sf \"$SANDBOX/tools/absent\" \"$SANDBOX/bin/absent\"";
    let cases = [
        (
            checking(&["absent"], &format!("workspace.setup = '{bring}'")),
            "edit = 'src'".into(),
        ),
        (
            checking(&["absent"], ""),
            format!("needs = 'tools'\n[steps.tools]\nrun = '{bring}'"),
        ),
        (
            checking(&[&format!("{bring} && absent")], ""),
            String::new(),
        ),
        (checking(&["absent || true"], ""), String::new()),
    ];
    for (sandbox, keys) in cases {
        let sandbox = sandbox
            .script("../tools/absent", "true")
            .job(&format!("{WRITER}{keys}"))
            .git();
        sandbox
            .run(&["run", "job"])
            .code(0)
            .stderr_has(&format!("{MISSING}; unless the run brings it"));
    }
    checking(&["absent"], "project.install = 'sh tools.sh'")
        .run(&["doctor"])
        .code(0)
        .stdout_has(MISSING);
}

#[test]
fn checks_that_can_start_or_will_not_run_are_no_obstacle() {
    let fine = [
        "if true; then exit 0; fi",
        "./check",
        "PATH=$PWD/tools absent",
        ". ./env && absent",
        "! false",
    ];
    let sandbox = checking(&fine, "")
        .script("check", "true")
        .script("tools/absent", "true");
    sandbox
        .file("env", "PATH=$PWD/tools")
        .job(WRITER)
        .git()
        .run(&["run", "job"])
        .code(0)
        .never_says("not on PATH");

    let unused = format!(
        "inputs.build.default = false\nsteps.look.run = 'true'\n{WRITER}when = 'inputs.build'"
    );
    let sandbox = checking(&["absent"], "").job(&unused).git();
    sandbox
        .run(&["run", "job"])
        .code(0)
        .never_says("not on PATH");
    sandbox
        .run(&["run", "job", "--set", "build=true"])
        .code(2)
        .stderr_has(MISSING);
}

#[test]
fn doctor_runs_the_checks_when_asked() {
    let sandbox = checking(&["touch ran", "echo 3 tests broke; test -e mended"], "")
        .file("src/kept", "")
        .git();
    sandbox.run(&["doctor"]).code(0);
    assert!(!sandbox.exists("ran"));
    sandbox
        .run(&["doctor", "--checks"])
        .code(1)
        .stdout_has("`touch ran` passes")
        .stdout_has("\n    3 tests broke\n");
    sandbox.write("mended", "");
    sandbox.run(&["-C", "src", "doctor", "--checks"]).code(0);
}

#[test]
fn a_writers_brief_names_the_checks() {
    let steps = "steps.write = { role = 'worker', prompt = 'Go' }\nsteps.read = { role = 'reader', prompt = 'Go' }";
    let sandbox = checking(&["echo '{{ one }}'", "echo two\necho three\n"], "")
        .job(steps)
        .git();
    sandbox.run(&["run", "job"]).code(0);
    let brief = sandbox.read("../write.1.brief");
    assert!(
        brief.contains(":\n\n    echo '{{ one }}'\n    echo two\n    echo three\n\n## "),
        "{brief}"
    );
    assert!(!sandbox.read("../read.1.brief").contains("echo two"));
}

#[test]
fn init_keeps_the_configured_linters_that_pass() {
    let sandbox = Sandbox::new()
        .file(
            "pyproject.toml",
            "[tool.pytest]\n[tool.ruff.lint]\n[tool.mypy]\n[tool.black]",
        )
        .file("venv/pyvenv.cfg", "")
        .script(
            "venv/bin/python",
            r#"[ "$2" = mypy ] || { echo "No module named $2"; exit 1; }"#,
        )
        .script("../bin/ruff", r#"echo ruff >> "$SANDBOX/ran""#)
        .script("../bin/flake8", "true")
        .file("package.json", r#"{"scripts": {"lint": "eslint src"}}"#)
        .file("eslint.config.js", "")
        .file("tsconfig.json", "{}")
        .script("node_modules/.bin/eslint", "true")
        .script("node_modules/.bin/tsc", "true");
    sandbox
        .run(&["init", "--yes"])
        .code(0)
        .stderr_has("black is left out")
        .stderr_has("No module named black");
    let config: serde_json::Value = toml::from_str(&sandbox.read(".flow/config.toml")).unwrap();
    let checks = [
        "npm run lint",
        "venv/bin/python -m pytest",
        "node_modules/.bin/tsc --noEmit",
        "ruff check --no-fix",
        "venv/bin/python -m mypy .",
    ];
    assert_eq!(
        config["project"],
        serde_json::json!({ "stack": ["npm", "python"], "checks": checks })
    );

    sandbox.run(&["init"]).code(0).stderr_has("nothing new");
    assert_eq!(sandbox.read("../ran"), "ruff\n");
}
