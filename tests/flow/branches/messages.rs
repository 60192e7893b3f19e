//! The commit message and the pull request that the built-in playbooks write.

use crate::docs::example;
use crate::support::{Sandbox, wait_until};
use indoc::indoc;
use serde_json::json;

const CHECKS: &str = "project.checks = ['grep -q new a']";
const AGENT: &str = indoc! {r#"
    case $FLOW_STEP.$FLOW_ATTEMPT in
    plan.*) echo "Change $PWD/a, as $SANDBOX/project/.flow/runs/$FLOW_RUN/01-analysis.md says." ;;
    split.*) echo '{"design": "One part.", "strategy": "direct", "tasks": [{"id": "a", "goal": "Mend", "edit": ["a"], "accept": ["It is new"]}]}' ;;
    review.*) echo '{"concerns": [{"rating": "IMPORTANT", "concern": "It is slow", "met": false, "evidence": "a:1"}]}' ;;
    implement.1|work*.1)
        [ -n "$FLOW_JUDGE" ] && exec echo '{"pass": true, "reason": "a says new"}'
        echo new > a
        printf '```commit\nfix(a): keep the last row\n\nThe loop in %s/a ended early.\n```\n' "$PWD"
        printf '## Remaining risks\n\n- Tabs are untested.\n' ;;
    implement.2) echo tabs > b; printf '```commit\nfix(b): accept tabs\n```\n' ;;
    implement.3) echo more >> b; echo Done ;;
    *) echo Fine ;;
    esac
"#};

fn uncommitted() -> Sandbox {
    Sandbox::new().agent(AGENT).file("a", "old\n")
}

fn project() -> Sandbox {
    let sandbox = uncommitted().config(CHECKS).git();
    sandbox.sh("git commit -q --allow-empty -m 'feat(cli): add {{ braces }}'");
    sandbox
}

fn last_message(sandbox: &Sandbox) -> String {
    sandbox.sh("git log -1 --format=%B flow/mend").trim().into()
}

#[test]
fn the_writer_is_shown_the_log_and_its_message_is_committed() {
    let runs = [
        ("solo", "implement"),
        ("feature", "implement"),
        ("team", "work[a]"),
    ];
    for (playbook, writer) in runs {
        let sandbox = project();
        let mut args = vec!["run", playbook, "Mend", "--branch"];
        if playbook != "solo" {
            args.extend(["--answer", "approval=approve"]);
        }
        sandbox.run(&args).code(0);
        let brief = sandbox.read(format!("../{writer}.1.brief"));
        assert!(
            brief.contains("    feat(cli): add {{ braces }}\n    Start\n"),
            "{brief}"
        );
        assert_eq!(
            last_message(&sandbox),
            "fix(a): keep the last row\n\nThe loop in a ended early."
        );
    }
}

#[test]
fn a_run_in_the_checkout_is_asked_for_no_message() {
    let sandbox = project();
    sandbox.run(&["run", "solo", "Mend"]).code(0);
    let brief = sandbox.read("../implement.1.brief");
    assert!(
        brief.contains("where the task was open.\n\n## Files"),
        "{brief}"
    );
}

#[test]
fn a_follow_up_commit_describes_the_follow_up() {
    let sandbox = project();
    sandbox.run(&["run", "solo", "Mend", "--branch"]).code(0);
    let follow_up = |note| {
        sandbox
            .run(&["resume", "--from", "implement", "--note", note])
            .code(0)
    };
    follow_up("Accept tabs");
    assert!(
        sandbox
            .read("../implement.2.brief")
            .contains("that follow-up alone")
    );
    assert_eq!(last_message(&sandbox), "fix(b): accept tabs");
    follow_up("Say more\nand so on");
    assert_eq!(last_message(&sandbox), "Say more");
}

#[test]
fn a_step_that_was_not_redone_does_not_word_the_follow_up() {
    let sandbox = project().job(
        "steps.implement = { role = 'worker', prompt = 'Go' }\nsteps.docs = { role = 'worker', needs = 'implement', prompt = 'Go' }",
    );
    sandbox.write(
        "../agent.sh",
        format!("[ $FLOW_STEP = docs ] && echo $FLOW_ATTEMPT > docs\n{AGENT}"),
    );
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(0);
    assert!(last_message(&sandbox).starts_with("fix(a)"));
    sandbox
        .run(&["resume", "--from", "docs", "--note", "Shorten the docs"])
        .code(0);
    assert_eq!(last_message(&sandbox), "Shorten the docs");
}

#[test]
fn the_templates_serve_a_playbook_that_has_removed_their_steps() {
    let sandbox = project().playbook(
        "lean",
        "extends = 'feature'\nsummary = 'Done'\nsteps.review.remove = true",
    );
    sandbox.run(&["check", "lean"]).code(0);
}

#[test]
fn the_description_has_the_plan_the_verdicts_the_risks_and_the_issue() {
    let sandbox = uncommitted().forge(CHECKS);
    sandbox.put_on_forge("issue-7", json!({ "title": "A row is lost" }));
    let args = [
        "run",
        "feature",
        "--issue",
        "7",
        "--pr",
        "--answer",
        "approval=approve",
    ];
    sandbox.run(&args).code(0);
    let body = || sandbox.pull_requests("project").remove(0).body;
    assert!(body().contains("- Tabs are untested."), "{}", body());
    sandbox
        .run(&["resume", "--from", "implement", "--note", "Accept tabs"])
        .code(0);
    assert_eq!(
        sandbox.pull_requests("project")[0].title,
        "fix(a): keep the last row"
    );
    let body = body();
    insta::assert_snapshot!(body.split_once('\n').unwrap().1, @r"
    Unproven: the project has no tests.

    ---

    The loop in a ended early.

    ## Follow-ups

    - fix(b): accept tabs

    ## Plan

    <details>
    <summary>The plan that this was built from</summary>

    Change a, as 01-analysis.md says.

    </details>

    ## Criteria

    - **passed**: `grep -q new a` passes (`implement`)
    - **passed**: the earlier tests hold, and a new one fails without the change (`implement`): unproven
    - **passed**: No BLOCKING concern is open (`review`)

    ## Open risks

    - IMPORTANT: It is slow

    Written by agents, with flow's playbook `feature`, at an unknown cost.

    Closes #7

    [//]: # (/flow)
    ");
}

#[test]
fn a_description_has_a_teams_table_and_what_its_judges_said() {
    let sandbox = uncommitted().forge(CHECKS);
    sandbox
        .run(&[
            "run",
            "team",
            "Mend",
            "--pr",
            "--answer",
            "approval=approve",
        ])
        .code(0);
    let body = sandbox.pull_requests("project").remove(0).body;
    assert!(body.contains("One part.\n\nStrategy: direct."), "{body}");
    assert!(
        body.contains("- **passed**: It is new (`work[a]`): a says new"),
        "{body}"
    );
    assert!(!body.contains("It names a strategy"), "{body}");
}

#[test]
fn the_readmes_commands_take_an_issue_to_a_pull_request() {
    let sandbox = uncommitted().forge(CHECKS);
    sandbox.put_on_forge("issue-412", json!({ "title": "A row is lost" }));
    let script = example("README.md", "--issue 412");
    let commands: Vec<Vec<&str>> = script
        .lines()
        .filter_map(|line| line.split('#').next()?.strip_prefix("flow "))
        .map(|line| line.split_whitespace().collect())
        .collect();
    let [start, look, answer] = &commands[..] else {
        panic!("{script}");
    };
    let status = || sandbox.status_so_far();

    sandbox.run(start).code(0);
    sandbox
        .run(look)
        .code(3)
        .stdout_has("01-analysis.md says")
        .stdout_has("? approval: Build this plan? [approve, revise, stop]");
    sandbox.run(answer).code(0);
    wait_until("the run ends", || status()["status"] == "succeeded");
    assert_eq!(sandbox.pull_requests("project").len(), 1);
    assert_eq!(sandbox.read("a"), "old\n");
}

#[test]
fn a_full_path_becomes_relative_in_a_project_whose_folder_has_a_space() {
    let agent = r#"echo new > a; top="$SANDBOX/my repo"
        printf '```commit\nSee %s/a/one.txt\n\n' "$PWD"
        echo "In $PWD and $top/b, not $top-old/c."
        echo "$PWD/d" | sed 's/ /%20/g'; echo '```'"#;
    let sandbox = super::project(agent, "");
    sandbox.sh("git clone -q . '../my repo'");
    sandbox
        .run(&["-C", "../my repo", "run", "job", "Mend", "--branch"])
        .code(0);
    let message = sandbox.sh("git -C '../my repo' log -1 --format=%B flow/mend");
    let other = sandbox.path("../my repo-old/c");
    assert_eq!(
        message.trim(),
        format!("See a/one.txt\n\nIn . and b, not {}.\nd", other.display())
    );
}

#[test]
fn the_subject_is_the_tasks_first_line_whatever_ends_it() {
    let task = "Mend\r\rIt drops a row.\r";
    for args in [&["--task-file", "../task"][..], &[task]] {
        let sandbox = super::project("echo new > a", "").file("../task", task);
        sandbox
            .run(&[&["run", "job", "--branch-name", "flow/mend"], args].concat())
            .code(0);
        assert_eq!(last_message(&sandbox), "Mend");
        let brief = sandbox.read("../work.1.brief");
        assert!(args == [task] || brief.contains("Mend\n\nIt drops a row."));
    }
}
