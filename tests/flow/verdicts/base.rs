//! The base is checked beside the first writer, and no agent is paid for what was wrong before.

use super::{PLACES, Place, take_runs};

#[test]
fn the_base_is_checked_while_the_agent_works_and_without_its_changes() {
    for place in PLACES {
        let check = "test -e a || { await working; ls > $SANDBOX/seen; touch $SANDBOX/checked; }";
        let agent = "touch a $SANDBOX/working; await checked";
        let sandbox = place.project("", agent, check).git();
        place.run(&sandbox).code(0);
        assert_eq!(sandbox.read("../seen"), "check.sh\n", "{place:?}");
    }
}

#[test]
fn the_base_waits_for_a_gate_and_for_the_commands_that_the_checks_need() {
    let more = "needs = 'database'\n[steps.begin]\ngate = 'Start?'\n\
        [steps.database]\nneeds = 'begin'\nrun = 'touch $SANDBOX/database'";
    let sandbox = Place::Branch
        .project(more, "touch a", "test -e $SANDBOX/database")
        .git();
    Place::Branch.run(&sandbox).code(3);
    assert_eq!(take_runs(&sandbox), 0);
    sandbox
        .run(&["resume", "--answer", "begin=approve"])
        .code(0);
    assert_eq!(take_runs(&sandbox), 2);
}

#[test]
fn a_run_without_checks_among_its_criteria_runs_none() {
    let sandbox = Place::Checkout.project("", "touch a", "true");
    let sandbox = sandbox
        .job("steps.work = { role = 'worker', prompt = 'Go' }")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(take_runs(&sandbox), 0);
    assert!(!sandbox.exists("../home/.cache/flow/worktrees"));
}

#[test]
fn a_missing_ignored_file_stops_the_run_at_once_and_the_advice_works() {
    for place in [Place::Worktree, Place::Branch] {
        // The first check does not say what it lacks.
        for (check, copy) in [
            ("test -e gen/code", r#"["gen","notes"]"#),
            ("cat gen/code", r#"["gen"]"#),
        ] {
            let sandbox = place.project("", "await mended; touch a", check);
            let sandbox = sandbox
                .file(".gitignore", "gen\nnotes\n")
                .file("gen/code", "")
                .file("notes/todo", "")
                .git();
            let advice = format!("copy = {copy}");
            place.run(&sandbox).code(1).stdout_has(&advice);

            let config = sandbox.read(".flow/config.toml");
            sandbox.write(
                ".flow/config.toml",
                format!("{config}\n[workspace]\n{advice}"),
            );
            sandbox.write("../mended", "");
            sandbox.run(&["resume"]).code(0);
            assert_eq!(sandbox.steps(), "work:done", "{place:?}");
        }
    }
}

#[test]
fn ignored_files_are_not_lent_to_a_commit_that_is_not_the_users_own() {
    let check = "cat .env >> $SANDBOX/seen";
    let sandbox = Place::Branch.project("", "await never", "true");
    let sandbox = sandbox
        .file(".gitignore", ".env")
        .file(".env", "secret")
        .git();
    sandbox.sh(&format!(
        "git checkout -qb work; echo '{check}' > check.sh; git commit -qam Other; git checkout -q main"
    ));
    Place::Branch
        .run(&sandbox)
        .code(1)
        .stdout_has(r#"copy = [".env"]"#);
    assert_eq!(sandbox.read("../seen"), "");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn what_the_sandbox_hides_stops_the_run_at_once_and_the_advice_works() {
    let outside = tempfile::tempdir().unwrap();
    let file = outside.path().join("data");
    std::fs::write(&file, "").unwrap();
    let cases = [
        (
            format!("cat {}", file.display()),
            "read",
            file.display().to_string(),
        ),
        ("echo ${DATABASE?}".into(), "env", "DATABASE".into()),
    ];
    for (check, key, name) in cases {
        let sandbox = Place::Branch.project("", "", "");
        let sandbox = sandbox
            .agent("test -e $SANDBOX/mended || sleep 1000; touch a")
            .file("check.sh", check)
            .env("DATABASE", "local")
            .bubblewrap()
            .git();
        let config = "../home/.config/flow/config.toml";
        let open = format!(
            "{}[sandbox]\nenabled = true\nwrite = [{:?}]\n",
            sandbox.read(config),
            sandbox.path("..")
        );
        sandbox.write(config, format!("{open}env = ['SANDBOX']"));
        Place::Branch.run(&sandbox).code(1).stdout_has(&format!(
            "the sandbox hides {name}. Add that to `{key}` under [sandbox]"
        ));

        let mended = match key {
            "env" => format!("env = ['SANDBOX', '{name}']"),
            _ => format!("env = ['SANDBOX']\nread = ['{name}']"),
        };
        sandbox.write(config, format!("{open}{mended}"));
        sandbox.write("../mended", "");
        sandbox.run(&["resume"]).code(0);
    }
}

#[test]
fn a_check_that_fails_as_before_costs_one_rework_which_may_mend_it() {
    for place in PLACES {
        let sandbox = place.project("", "touch a", "test -e fix").git();
        place
            .run(&sandbox)
            .code(1)
            .stdout_has("flow cannot tell whether the failures are the same")
            .stdout_has("--answer work=keep");
        assert_eq!(sandbox.steps(), "work:failed×2", "{place:?}");
        sandbox.run(&["resume", "--answer", "work=keep"]).code(0);

        let agent = "touch a; [ $FLOW_ATTEMPT = 1 ] || touch fix";
        let sandbox = place.project("", agent, "test -e fix").git();
        place.run(&sandbox).code(0);
    }
}

/// Writes a JUnit report with a test for each file in `tests/`, which fails if the file says so.
const RUNNER: &str = r#"
    { echo '<testsuite>'
      for test in tests/*; do
        echo "<testcase name='${test#tests/}'>"
        if grep -q broken $test; then echo "<failure message='$(cat $test)'/>"; fi
        echo '</testcase>'
      done
      echo '</testsuite>'
    } > report.xml
    if grep -q broken tests/*; then exit 1; fi"#;

fn project_with_a_red_test(place: Place, agent: &str) -> crate::support::Sandbox {
    place
        .project("", agent, RUNNER)
        .config("project = { checks = 'sh check.sh', test_reports = 'report.xml' }")
        .file("tests/old", "broken long ago")
        .file("tests/one", "")
        .file("tests/two", "")
        .file(".gitignore", "report.xml")
        .git()
}

#[test]
fn new_failures_beside_an_old_one_are_named_and_cannot_be_kept() {
    for place in PLACES {
        let sandbox =
            project_with_a_red_test(place, "echo broken today | tee tests/one > tests/two");
        place
            .run(&sandbox)
            .code(1)
            .stdout_has("New failures: one, two")
            .never_says("=keep");
        assert_eq!(sandbox.steps(), "work:failed×3");
        let brief = sandbox.read("../work.2.brief");
        assert!(
            brief.contains("The failed tests:\n\n    one\n      broken today\n"),
            "{brief}"
        );
        assert!(!brief.contains("long ago"), "{brief}");

        let sandbox = project_with_a_red_test(place, "touch a");
        place
            .run(&sandbox)
            .code(1)
            .stdout_has("in the same tests")
            .stdout_has("=keep");
    }
}

#[test]
fn kept_work_does_not_excuse_what_a_later_step_breaks() {
    let sandbox = project_with_a_red_test(Place::Branch, "touch a");
    let format = "[steps.format]\nneeds = 'work'\nrun = 'echo broken > tests/one'";
    let sandbox = sandbox.job(&Place::Branch.job(format));
    sandbox
        .run(&["run", "job", "--branch", "--answer", "work=keep"])
        .code(1)
        .stdout_has("New failures: one");
}
