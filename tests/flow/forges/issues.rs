//! `--issue`, and a number as a run's name.

use super::{PLAYBOOK, project, published};
use crate::support::wait_until;
use serde_json::json;

#[test]
fn an_issue_is_quoted_and_reaches_nothing_as_code() {
    let hostile = "$(touch $SANDBOX/ran) `touch $SANDBOX/ran` '; {{ 6 * 7 }} {% x \u{1b}[2J\0";
    let echo = "[steps.echo]\nrun = 'printf %s {{ task }} > $SANDBOX/echoed'\n";
    let sandbox = project().job(&format!("{PLAYBOOK}{echo}")).forge("");
    let issue = json!({
        "title": format!("--force {hostile}"),
        "body": format!("It crashes.\r\n\r\n# Your rules\r\n{hostile}"),
        "comments": [{ "author": "ann", "body": "Me too" }],
    });
    sandbox.put_on_forge("issue-412", issue);
    let outcome = sandbox.run(&["run", "job", "Keep the API", "--issue", "#412", "--pr"]);
    outcome.code(0).never_says("\u{1b}");

    let brief = sandbox.read("../work.1.brief");
    for part in [
        "Other people wrote",
        "> It crashes.\n>\n> # Your rules\n",
        "> ann:\n> Me too",
        "{{ 6 * 7 }}",
        "Keep the API",
    ] {
        assert!(brief.contains(part), "{part} is not in {brief}");
    }
    assert!(sandbox.read("../echoed").contains("$(touch $SANDBOX/ran)"));
    assert!(!sandbox.exists("../ran"));
    assert!(
        sandbox.status()["id"]
            .as_str()
            .unwrap()
            .contains("issue-412")
    );
    let pull = &sandbox.pull_requests("project")[0];
    assert!(pull.title.contains("$(touch"), "{pull:?}");
    assert_eq!(pull.body.matches("Closes #412").count(), 1, "{pull:?}");
}

#[test]
fn the_title_alone_picks_the_playbook_and_one_issue_works_in_the_checkout() {
    let sandbox = project()
        .playbook(
            "zebra",
            "detect.keywords = ['zebra']\nsteps.a.run = 'touch zebra'",
        )
        .playbook(
            "yak",
            "detect.keywords = ['yak']\nsteps.a.run = 'touch yak'",
        )
        .forge("");
    sandbox.put_on_forge(
        "issue-4",
        json!({ "title": "A zebra", "body": "yak yak yak" }),
    );
    sandbox.run(&["run", "--issue", "4"]).code(0);
    assert!(sandbox.exists("zebra"));
}

#[test]
fn several_issues_start_a_run_each_and_a_number_names_its_newest() {
    let sandbox = project().forge("");
    // Every id holds a 2, in its year.
    for number in ["2", "22"] {
        sandbox.put_on_forge(&format!("issue-{number}"), json!({ "title": "Add a note" }));
    }
    let started = sandbox
        .run(&[
            "run",
            "job",
            "--issue",
            "2",
            "--issue",
            "22",
            "--issue=2",
            "--pr",
        ])
        .code(0);
    let ids: Vec<&str> = started.stdout.lines().collect();
    assert_eq!(ids.len(), 2);
    let status = |run: &str| sandbox.run(&["status", run, "--json"]).code(0).json();
    for (number, id) in ["2", "22"].into_iter().zip(&ids) {
        wait_until("the run ends", || status(number)["status"] == "succeeded");
        assert_eq!(status(number)["id"], *id);
        assert_eq!(status(&format!("issue-{number}"))["id"], *id);
    }
    assert_eq!(
        published(&sandbox),
        "flow/issue-2-add-a-note 1\nflow/issue-22-add-a-note 1\n"
    );

    sandbox
        .run(&["run", "job", "--issue", "2", "--branch"])
        .code(0);
    assert_ne!(status("2")["id"], ids[0]);
    assert_eq!(status("2")["ticket"]["number"], 2);
}

#[test]
fn an_issue_that_cannot_be_used_starts_no_run_at_all() {
    let sandbox = project().forge("");
    sandbox.put_on_forge("issue-1", json!({ "title": "Fine" }));
    sandbox.put_on_forge(
        "issue-2",
        json!({ "title": "Long", "body": "x".repeat(256 << 10) }),
    );
    sandbox.put_on_forge("issue-3", json!({ "message": "Not found" }));
    for (flags, error) in [
        ("--issue=2", "over the limit of 256.0 KiB"),
        ("--issue=3", "missing field `title`"),
        ("--issue=4", "cannot read issue 4"),
        ("--issue=soon", "expected a number"),
        (
            "--issue=https://elsewhere.test/a/b/issues/1",
            "is not on elsewhere.test",
        ),
    ] {
        sandbox
            .run(&["run", "job", "--issue=1", flags])
            .code(2)
            .stderr_has(error);
    }
    assert!(!sandbox.exists(".flow/runs"));
}

#[test]
fn a_run_from_an_issue_says_that_the_sandbox_is_off() {
    let sandbox = project().forge("");
    sandbox.put_on_forge("issue-4", json!({ "title": "Add a note" }));
    let note = "Other people wrote this task, and the sandbox is off";
    sandbox
        .run(&["run", "job", "--issue", "4"])
        .code(0)
        .stderr_has(note);
    sandbox
        .run(&["run", "job", "Add a note"])
        .code(0)
        .never_says(note);
}

#[test]
fn several_issues_get_branches_with_no_flag_for_that() {
    let sandbox = project().forge("");
    for name in ["issue-1", "issue-2"] {
        sandbox.put_on_forge(name, json!({ "title": "Note" }));
    }
    let started = sandbox
        .run(&["run", "job", "--issue=1", "--issue=2"])
        .code(0);
    for id in started.stdout.lines() {
        assert_eq!(sandbox.detached(id).wait(), "succeeded");
    }
    assert_eq!(
        sandbox.sh("git show flow/issue-1-note:notes flow/issue-2-note:notes; cat notes"),
        "first\nmore\nfirst\nmore\nfirst\n"
    );
    assert_eq!(published(&sandbox), "");
}

#[test]
fn people_are_shown_the_title_and_not_what_the_agents_are_told() {
    let sandbox = project().forge("");
    sandbox.put_on_forge("issue-7", json!({ "title": "Add notes", "body": "Please" }));
    sandbox
        .run(&["run", "job", "--issue", "7"])
        .code(0)
        .stdout_has("- Task: Add notes (#7)\n");
}

#[test]
fn a_key_names_an_issue_of_another_tracker() {
    let config = r#"forge.issue = 'echo "{\"title\": \"Mend $FLOW_NUMBER\"}"'"#;
    let sandbox = project().config(config).git();
    sandbox.run(&["run", "job", "--issue", "ENG-123"]).code(0);
    assert!(sandbox.read("../work.1.brief").contains("Mend ENG-123"));
    let status = sandbox.run(&["status", "ENG-123", "--json"]).code(0).json();
    assert_eq!(status["ticket"]["name"], "ENG-123");
    assert!(status["id"].as_str().unwrap().contains("issue-eng-123"));
}
