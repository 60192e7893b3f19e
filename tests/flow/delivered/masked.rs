//! Secrets are masked in all that flow publishes.

use super::{PASSWORD, RANDOM, WRITER, project, token};
use crate::support::Sandbox;
use serde_json::json;

/// The branch's name, its commits' messages, and the pull request's title and description.
fn published(sandbox: &Sandbox) -> String {
    let pull = sandbox.pull_requests("project").remove(0);
    let log = sandbox.sh("git -C ../origin.git log --all --format=%B");
    [pull.branch, log, pull.title, pull.body].join("\n")
}

#[track_caller]
fn assert_has_no_part(text: &str, secret: &str) {
    let start = secret[..8].to_lowercase();
    assert!(!text.to_lowercase().contains(&start), "{text}");
}

#[test]
fn secrets_in_an_answer_are_masked_in_the_commit_and_the_pull_request() {
    let agent = format!(
        r#"echo new > a
        all="{} $SERVICE_TOKEN $STEP_SECRET $(cut -d= -f2 ignored.env)"
        printf '## Remaining risks\n\n- I used %s\n\n```commit\nUse %s\n\nIt is %s\n```\n' "$all" "$SERVICE_TOKEN" "$all""#,
        token()
    );
    let sandbox = project(&agent, "")
        .job(&format!(
            "pull_request = '{{% include \"common/pull-request.md\" %}}'\n{WRITER}env.STEP_SECRET = 'open-91-sesame'"
        ))
        .file("ignored.env", "DB_PASSWORD=river-88-lantern\n")
        .env("SERVICE_TOKEN", PASSWORD)
        .forge("workspace.copy = ['ignored.env']");
    sandbox
        .run(&["run", "job", "Work", "--pr"])
        .code(0)
        .never_says(RANDOM)
        .never_says(PASSWORD);
    let published = published(&sandbox);
    assert!(
        published.contains("- I used [secret] [secret] [secret] [secret]"),
        "{published}"
    );
    assert_eq!(sandbox.pull_requests("project")[0].title, "Use [secret]");
    for secret in [RANDOM, PASSWORD, "open-91-sesame", "river-88-lantern"] {
        assert_has_no_part(&published, secret);
    }
}

#[test]
fn a_secret_in_the_task_is_in_neither_the_branchs_name_nor_the_subject() {
    // The second task is cut in the middle of its token to make a subject.
    let long = format!("{} {}", "word ".repeat(10), token());
    for task in [
        &format!("{PASSWORD} leaked"),
        &long,
        "river88lantern is old",
    ] {
        let sandbox = project("echo new > a", "")
            .file("ignored.env", "DB_PASSWORD=river88lantern\n")
            .env("SERVICE_TOKEN", PASSWORD)
            .forge("workspace.copy = ['ignored.env']");
        sandbox.run(&["run", "job", task, "--pr"]).code(0);
        let published = published(&sandbox);
        assert!(published.contains("[secret]"), "{published}");
        for secret in [RANDOM, PASSWORD, "river88lantern"] {
            assert_has_no_part(&published, secret);
        }
    }
}

#[test]
fn a_secret_in_an_issues_title_is_not_in_the_branchs_name() {
    let sandbox = project("echo new > a", "")
        .env("SERVICE_TOKEN", PASSWORD)
        .forge("");
    sandbox.put_on_forge(
        "issue-4",
        json!({ "title": format!("{PASSWORD} fails"), "body": "" }),
    );
    sandbox.run(&["run", "job", "--issue", "4", "--pr"]).code(0);
    assert_has_no_part(&published(&sandbox), PASSWORD);
}
