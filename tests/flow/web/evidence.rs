//! What a reviewer needs first: the proof, the failed tests, a question, and the pull request.

use super::{CHOICE, STATUS};
use crate::forges::follow_ups::{FOLLOW_UP, said};
use crate::forges::reviews::review;
use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_proof_comes_first_and_changed_tests_lead_the_diff_with_their_reasons() {
    let sandbox = crate::proof_views::project("$(cat $SANDBOX/move)");
    for name in ["prove", "excuse", "rewrite"] {
        sandbox.write("../move", name);
        sandbox.run(&["run", "solo", name, "--branch"]).code(0);
    }
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser.sees(".runs", "prove");
    assert_eq!(
        browser.texts(".runs .proof"),
        ["proven, 1 test changed", "unproven", "proven"]
    );
    browser
        .click(".runs a", "prove")
        .sees(".heading .proof.proven", "proven")
        .sees(".evidence", "fails without the change");

    for address in [
        ui.address(&format!("run={}", sandbox.latest_run())),
        sandbox.saved_report(),
    ] {
        browser
            .open(&address)
            .sees(".heading .proof.doubtful", "1 test changed")
            .click(".evidence a", "Review the changed tests")
            .sees(".changed-test", "the task renames it")
            .sees(".evidence", "Changed tests: tests/old.sh");
        assert_eq!(browser.texts(".file .path"), ["tests/old.sh", "old"]);
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_failed_check_lists_its_new_old_and_flaky_failures_and_opens_at_the_first_new_one() {
    let check = indoc! {r#"
        one() {
          name=$1; shift
          printf '<testcase classname="cart" name="%s">' $name
          "$@" || printf '<failure message="%s is wrong"/>' $name
          echo '</testcase>'
        }
        steady() { [ ! -e broken ] || ! mkdir $SANDBOX/once 2> /dev/null; }
        clock() { one clock steady; }
        cart() { one total [ ! -e broken ]; one count [ ! -e broken ]; one tax false; }
        { echo '<testsuite>'; $1; echo '</testsuite>'; } > report.xml
        ! grep -q failure report.xml
    "#};
    let sandbox = Sandbox::new()
        .agent("touch broken; echo Done")
        .file("check.sh", check)
        .file(".gitignore", "report.xml\n")
        .job("steps.a = { role = 'worker', prompt = 'Go', rework = 0, accept.checks = true }")
        .config("project = { checks = ['sh check.sh clock', 'sh check.sh cart'], test_reports = 'report.xml' }")
        .git();
    sandbox.run(&["run", "job", "Work", "--branch"]).code(1);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .sees(".tests.new", "2 new failures")
        .has_in_view(".tests.new details[open] pre");
    assert_eq!(browser.texts("details[open] pre"), ["total is wrong"]);
    for (kind, names) in [
        ("new", &["cart.total", "cart.count"][..]),
        ("old", &["cart.tax"]),
        ("flaky", &["cart.clock"]),
    ] {
        assert_eq!(browser.texts(&format!(".tests.{kind} code")), names);
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_agents_question_is_no_failure_and_takes_an_answer() {
    let agent =
        "[ $FLOW_ATTEMPT = 1 ] && printf 'Which separator?\\nSTATUS: blocked\\n' || echo Done";
    let sandbox = Sandbox::new()
        .agent(agent)
        .job("steps.plan = { role = 'reader', prompt = 'Go' }");
    sandbox.run(&["run", "job"]).code(1);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser
        .sees(".need", "plan asks: Which separator?")
        .click(".needs a", "")
        .sees(".banner", "plan has a question")
        .sees(".reply.agents", "Which separator?")
        .sees(".detail .prose", "Which separator?");
    assert_eq!(browser.texts("main .failed"), [""; 0]);
    browser
        .click(CHOICE, "answer")
        .sees(".reply .problem", "Write your answer")
        .keys("A semicolon")
        .click(CHOICE, "answer")
        .sees(STATUS, "succeeded");
    assert!(sandbox.read("../plan.2.brief").contains("A semicolon"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_tickets_runs_stand_together_and_its_pull_request_has_a_state() {
    let sandbox = Sandbox::new()
        .agent("echo more >> notes; echo 'REPLY 1: fixed'")
        .job("steps.work = { role = 'worker', prompt = '{{ task }}' }")
        .playbook("other", "steps.a.run = 'true'")
        .forge("");
    sandbox.put_on_forge("issue-7", json!({ "title": "Add notes", "body": "Please" }));
    sandbox
        .run(&[
            "run",
            "job",
            "--issue",
            "7",
            "--pr",
            "--branch-name",
            "topic",
        ])
        .code(0);
    sandbox.run(&["run", "other"]).code(0);
    let comments = json!({ "comments": [said(1, None, "More")], "failed_checks": [] });
    sandbox.put_on_forge("review-71", review(comments));
    sandbox.run(&FOLLOW_UP).code(0);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser.sees(".runs .state", "open");
    assert_eq!(
        browser.texts(".runs [data-row]")[1..],
        ["Add notes (#7)", "other"]
    );
    assert_eq!(browser.texts(".earlier-run [data-row]"), ["Add notes (#7)"]);

    sandbox.put_on_forge(
        "review-71",
        review(json!({ "open": false, "merged": true })),
    );
    sandbox.run(&FOLLOW_UP).code(2);
    browser
        .sees_no(".state", "open")
        .click(".runs a", "Add notes (#7)")
        .sees(".heading .state", "merged")
        .sees(".banner", "pull request is merged")
        .click(".ticket a", "job (succeeded)")
        .sees(".ticket b:last-child", "job");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn publishing_shows_its_progress_and_a_refused_push_its_reason() {
    let sandbox = Sandbox::new()
        .job("steps.a = { run = 'echo {{ task }} > a', edit = 'a' }")
        .forge("")
        .script(
            "../origin.git/hooks/pre-receive",
            "await go; echo No pushes on Fridays; exit 1",
        );
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("new");
    browser
        .press("[name=task]", "", "Hmm")
        .click("[value=pull_request]", "")
        .click("button", "Start, and open a pull request")
        .sees(".problem", "no playbook's keywords match");
    assert_eq!(
        browser.texts(".problem"),
        ["no playbook's keywords match the task"]
    );

    sandbox.run(&["run", "job", "Work", "--branch"]).code(0);
    browser
        .open(&ui.address(&format!("run={}", sandbox.latest_run())))
        .click("button", "Open a pull request")
        .sees(".progress", "pushing");
    sandbox.write("../go", "");
    browser
        .sees(".banner", "No pushes on Fridays")
        .sees_no(".progress", "")
        .sees_no(".banner", "flow resume");

    browser
        .click("a", "New run")
        .click("[name=playbook] option", "job")
        .click("button", "Start, and open a pull request")
        .sees("h1", "Hmm")
        .click("a", "New run")
        .wait_until("document.querySelector('[name=place]:checked')?.value == 'branch'");
}
