//! Tests by name: flow tells the failures that an agent has caused from those that were there.

pub mod projects;

use crate::support::{Outcome, Sandbox};
use indoc::indoc;
use projects::Project;

const SAME: &str = "in the same tests";
const UNSURE: &str = "cannot tell whether the failures are the same";
const KEEP: &str = "--answer work=keep";

/// Commits a playbook whose writer runs `../work.sh`.
fn with_writer(sandbox: Sandbox, check: &str, more_config: &str, rework: u32) -> Sandbox {
    sandbox
        .agent(r#"sh -e "$SANDBOX/work.sh" >&2 && echo Done"#)
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\nedit = '**'\nrework = {rework}\naccept = {{ checks = true }}"
        ))
        .config(&format!("[project]\nchecks = [{check:?}]\ninstall = []\n{more_config}"))
        .git()
}

/// Gives the outcome of a run that fails, and the evidence of its check's verdict.
#[track_caller]
fn miss(sandbox: &Sandbox, work: &str) -> (Outcome, String) {
    sandbox.write("../work.sh", work);
    let outcome = sandbox.run(&["run", "job"]).code(1);
    let status = sandbox.status();
    let evidence = status["steps"]["work"]["verdicts"][0]["evidence"].as_str();
    let evidence = evidence.unwrap_or_else(|| panic!("{status:#}"));
    (outcome, evidence.into())
}

fn break_two(source: &str) -> String {
    format!("text=$(sed 's/10/11/; s/20/21/' {source}); printf '%s\\n' \"$text\" > {source}")
}

/// An agent with a `rework` is also shown the new failures.
fn tells_new_failures_from_old(project: Project, more_config: &str, rework: u32) -> Sandbox {
    let [total, count, tax] = ["total", "count", "tax"].map(|test| project.name_of(test));
    let sandbox = with_writer(project.sandbox, project.check, more_config, rework);

    let (outcome, evidence) = miss(&sandbox, &break_two(project.source));
    let logs = || {
        sandbox.sh(&format!(
            "tail -n 40 '{}'/logs/*check*",
            sandbox.run_dir().display()
        ))
    };
    let names_only_the_new = |text: &str| {
        let new = text
            .lines()
            .find_map(|line| line.split_once("New failures: "));
        new.is_some_and(|(_, new)| {
            new.contains(&total) && new.contains(&count) && !new.contains(&tax)
        })
    };
    assert!(names_only_the_new(&evidence), "{evidence}\n{}", logs());
    outcome.never_says(KEEP);
    if rework > 0 {
        let brief = sandbox.read("../work.2.brief");
        assert!(names_only_the_new(&brief), "{brief}");
    }

    let (outcome, evidence) = miss(&sandbox, "echo Notes > notes.txt");
    assert!(
        evidence.contains(SAME) && evidence.contains(&tax),
        "{evidence}\n{}",
        logs()
    );
    outcome.stdout_has(KEEP);
    sandbox
}

macro_rules! runners {
    ($($runner:ident: $rework:literal),*) => {$(
        #[test]
        #[ignore = "needs scripts/install-tools"]
        fn $runner() {
            tells_new_failures_from_old(projects::$runner(), "", $rework);
        }
    )*};
}

// Each rework costs more runs of the check, which the slow runners are spared.
runners!(pytest: 1, unittest: 1, cargo: 1, nextest: 1, go: 1, node: 1, mocha: 1, jest: 1, vitest: 1, maven: 0, gradle: 0);

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and scripts/install-tools"]
fn pytest_in_the_sandbox() {
    crate::support::confined(pytest);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn pytest_keeps_the_users_options_and_report() {
    let mut project = projects::pytest();
    project.check = "rm -rf out; pytest -q; status=$?; ls out > $SANDBOX/written; exit $status";
    project.sandbox = project
        .sandbox
        .env("PYTEST_ADDOPTS", "--color=yes -n 1 -o cache_dir=out/cache")
        .file("pytest.ini", "[pytest]\naddopts = --junitxml=out/own.xml\n");
    let sandbox = tells_new_failures_from_old(project, "", 0);
    assert_eq!(sandbox.read("../written"), "cache\nown.xml\n");
}

#[test]
#[ignore = "needs a C linker and scripts/install-tools"]
fn cargo_that_stops_at_a_failed_binary_still_names_new_failures() {
    let project = projects::cargo();
    let sandbox = with_writer(project.sandbox, "cargo test", "", 0);
    let (outcome, evidence) = miss(&sandbox, &break_two(project.source));
    assert!(
        evidence.contains("New failures: sums::count, sums::total"),
        "{evidence}"
    );
    outcome.never_says(KEEP);
    let (_, evidence) = miss(&sandbox, "echo Notes > notes.txt");
    assert!(evidence.contains(UNSURE), "{evidence}");
}

/// A runner that flow does not know, which prints nothing.
fn own_runner() -> Project {
    let script = indoc! {r#"
        . ./cart.sh
        one() {
          printf '<testcase classname="cart" name="%s">' "$1"
          [ "$2" = "$3" ] || printf '<failure message="%s is not %s"/>' "$2" "$3"
          echo '</testcase>'
        }
        mkdir -p out
        rm -f out/cart.xml
        { echo '<testsuite>'; one total $total 10; one count $count 20; one tax $tax 31; echo '</testsuite>'; } > out/cart.xml
        ! grep -q failure out/cart.xml
    "#};
    let sandbox = Sandbox::new()
        .file(".gitignore", "/out\n")
        .file("cart.sh", "total=10\ncount=20\ntax=30\n")
        .file("test.sh", script);
    Project {
        sandbox,
        check: "sh test.sh",
        source: "cart.sh",
        test_name: "cart.NAME",
    }
}

#[test]
fn any_runner_can_name_its_tests_in_a_report() {
    let sandbox = tells_new_failures_from_old(own_runner(), "test_reports = 'out/*.xml'", 1);
    assert!(!sandbox.exists("out"));
}

#[test]
fn a_bad_report_costs_only_the_names() {
    for spoil in [
        "rm out/cart.xml",
        "echo '<testsuite>' > out/cart.xml",
        "rm out/cart.xml; mkfifo out/cart.xml",
    ] {
        let check = format!("sh test.sh; {spoil}; test -e mended");
        let sandbox = with_writer(
            own_runner().sandbox,
            &check,
            "test_reports = 'out/*.xml'",
            0,
        );
        let (_, evidence) = miss(&sandbox, &break_two("cart.sh"));
        assert!(evidence.contains(UNSURE), "{evidence}");
        sandbox.write("../work.sh", "touch mended");
        sandbox.run(&["run", "job"]).code(0);
    }
}

#[test]
fn a_pattern_of_reports_must_be_inside_the_repo() {
    let sandbox = with_writer(Sandbox::new(), "true", "test_reports = ['../out/*.xml']", 0);
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("`../out/*.xml` is outside the repo");
}
