//! What flow says of a run is true, and the way on that it names works.

use crate::support::Sandbox;
use serde_json::json;

/// Writes `a`, and has an answer for each step of `feature` and `team`.
const AGENT: &str = r#"
    [ -z "$FLOW_JUDGE" ] || exec echo '{"pass": true}'
    case $FLOW_STEP in
      'work[b]') echo new > b; echo Done. ;;
      implement* | work*) echo new > a; echo Done. ;;
      review | split) cat $SANDBOX/$FLOW_STEP ;;
      *) echo Done. ;;
    esac"#;

fn project(checks: &str) -> Sandbox {
    let task = |id: &str| json!({ "id": id, "goal": "Go", "edit": [id], "accept": ["Done"] });
    let plan = json!({ "strategy": "parallel", "design": "", "tasks": [task("a"), task("b")] });
    Sandbox::new()
        .agent(AGENT)
        .file("../split", plan.to_string())
        .file("../review", r#"{"concerns": []}"#)
        .config(&format!("project.checks = {checks}"))
        .git()
}

#[test]
fn work_that_is_kept_with_a_failing_check_is_not_said_to_pass() {
    for (playbook, answers) in [
        ("solo", &["implement=keep"][..]),
        ("feature", &["approval=approve", "implement=keep"]),
        ("team", &["approval=approve", "integrate=keep"]),
    ] {
        let sandbox = project("['false']");
        let mut arguments = vec!["run", playbook, "go"];
        arguments.extend(answers.iter().flat_map(|answer| ["--answer", answer]));
        sandbox
            .run(&arguments)
            .code(0)
            .stdout_has("A check fails, as it does without the change.")
            .never_says("passes the")
            .never_says(" ()");
        sandbox
            .run(&["status"])
            .stdout_has("not met, as before the run: `false` passes");
    }
}

#[test]
fn a_question_explains_keep_where_it_offers_it() {
    for (checks, may_keep) in [("['false']", true), ("['test ! -e a']", false)] {
        let sandbox = project(checks);
        let run = sandbox.detach(&["run", "solo", "go"]);
        run.wait_at("implement");
        let status = sandbox.run(&["status"]).stdout;
        assert_eq!(status.contains("`keep` takes it"), may_keep, "{status}");
    }
}

#[test]
fn the_output_shown_is_that_of_the_check_which_the_work_broke() {
    project("['echo old fault; false', 'echo new fault; test ! -e a']")
        .run(&["run", "solo", "go"])
        .code(1)
        .stderr_has("│ new fault")
        .never_says("│ old fault");
}

#[test]
fn unfinished_work_on_a_branch_is_not_said_to_be_in_the_checkout() {
    for playbook in ["solo", "feature", "team"] {
        let mut arguments = vec!["run", playbook, "go"];
        if playbook != "solo" {
            arguments.extend(["--answer", "approval=approve"]);
        }
        project("['test ! -e a']")
            .run(&arguments)
            .code(1)
            .stdout_has("in your tree");
        arguments.push("--branch");
        project("['test ! -e a']")
            .run(&arguments)
            .code(1)
            .stdout_has("in the run's tree")
            .never_says("your tree");
    }
}

#[test]
fn a_failed_review_on_a_branch_is_settled_in_the_runs_tree() {
    let concern = json!({ "rating": "BLOCKING", "concern": "No", "met": false, "evidence": "a:1" });
    let review = json!({ "concerns": [concern] });
    let sandbox = project("['true']").file("../review", review.to_string());
    sandbox
        .run(&[
            "run",
            "feature",
            "go",
            "--branch",
            "--answer=approval=approve",
        ])
        .code(1)
        .stdout_has("Hint: The change is still in the run's tree.")
        .stdout_has("Settle what is open in the run's tree, then `flow resume")
        .never_says("flow run verify");
    sandbox.write("../review", r#"{"concerns": []}"#);
    sandbox
        .run(&["resume"])
        .code(0)
        .stdout_has("The work is committed");
}

#[test]
fn a_run_that_has_been_undone_is_not_headed_as_a_success() {
    let sandbox = project("['true']");
    sandbox.run(&["run", "solo", "go"]).code(0);
    sandbox.run(&["undo"]).code(0);
    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    let patch = format!(".flow/runs/{id}/patches/undone.patch");
    assert!(sandbox.exists(&patch));
    for command in ["status", "report"] {
        sandbox
            .run(&[command])
            .stdout_has(": undone")
            .stdout_has(&patch)
            .never_says("succeeded");
    }
    assert_eq!(sandbox.status()["status"], "succeeded");
}

#[test]
fn a_detached_run_says_at_each_turn_what_comes_next() {
    let sandbox = project("['test ! -e a']");
    let started = sandbox
        .run(&["run", "feature", "go", "--detach"])
        .stderr_has("Follow it with `flow status`");
    let run = sandbox.detached(&started.stdout);
    run.wait_at("approval");
    sandbox
        .run(&["status"])
        .stdout_has("as in 'approval=revise:what should change'");
    sandbox
        .run(&["answer", "approval=approve"])
        .stdout_is("")
        .stderr_has("Answered approval: approve.");
    run.wait_at("implement");
    sandbox
        .run(&["status"])
        .stdout_has("\n? implement failed: not met")
        .stdout_has("as in 'implement=retry:what should change'");
    sandbox
        .run(&["answer", "review=retry"])
        .stderr_has("open now: implement");
}

#[test]
fn a_log_is_headed_by_the_check_that_wrote_it() {
    let sandbox = project("['echo one', 'echo two; test ! -e a']");
    sandbox
        .run(&["run", "solo", "go"])
        .stdout_has("add `--answer implement=skip`");
    sandbox
        .run(&["logs"])
        .stdout_has("attempt 1, check-1, passed: `echo one` passes ──\none\n")
        .stdout_has("attempt 1, check-2, failed: `echo two; test ! -e a` passes ──\ntwo\n")
        .stdout_has("attempt 1, before-2: a check, without the run's changes ──\ntwo\n");
}

#[test]
fn a_rehearsal_says_that_its_hints_lead_nowhere() {
    let sandbox = Sandbox::new().job("steps.a.run = 'true'");
    let played = sandbox.run(&["run", "solo", "--rehearse"]).code(0);
    assert!(played.stderr.ends_with("in place of --rehearse.\n"));
    let real = sandbox.run(&["run", "job"]).code(0);
    real.never_says("rehearsal");
}
