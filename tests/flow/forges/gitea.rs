//! A day's work on a real Gitea, with the manual's own `[forge]`.

use super::PLAYBOOK;
use crate::docs::{blocks, page};
use crate::support::forge::Gitea;
use crate::support::{Sandbox, wait_until};
use serde_json::json;

const AGENT: &str = r#"
    number=$(printf %s "$FLOW_RUN" | sed -E 's/.*-(issue|pr)-([0-9]*).*/\2/')
    touch $SANDBOX/working-$number; await go
    echo "for $number" > file-$number; echo Done.
    for item in 1 2 3; do echo "REPLY $item: fixed: item $item"; done"#;

#[test]
#[ignore = "needs scripts/install-tools"]
fn three_issues_become_three_pull_requests_and_a_review_becomes_a_commit() {
    let examples = blocks(&page("docs/forges.md"));
    let (_, config) = examples
        .iter()
        .find(|(kind, _)| kind == "toml config")
        .unwrap();
    let sandbox = Sandbox::new()
        .agent(AGENT)
        .job(PLAYBOOK)
        .config(config)
        .file("mine", "");
    let (sandbox, gitea) = Gitea::start(sandbox.git());
    for title in ["Fix \"one\"", "Fix $(two)", "Fix trois é"] {
        gitea.post(
            &sandbox,
            "reviewer",
            "issues",
            json!({ "title": title, "body": "Please" }),
        );
    }
    gitea.post(
        &sandbox,
        "reviewer",
        "issues/2/comments",
        json!({ "body": "Also on Sundays" }),
    );

    let third = gitea.get(&sandbox, "issues/3")["html_url"].clone();
    let issues = [
        "--issue",
        "1",
        "--issue",
        "2",
        "--issue",
        third.as_str().unwrap(),
    ];
    sandbox
        .run(&[&["run", "job", "--pr"], &issues[..]].concat())
        .code(0);
    wait_until("all three work at once", || {
        (1..=3).all(|number| sandbox.exists(format!("../working-{number}")))
    });
    sandbox.sh("echo staged > mine; git add mine; touch ../go");
    let status = |run: &str| sandbox.run(&["status", run, "--json"]).json();
    for number in ["1", "2", "3"] {
        wait_until("the run ends", || {
            sandbox.write("mine", "edited\n");
            status(number)["status"] != "running"
        });
        assert_eq!(
            status(number)["status"],
            "succeeded",
            "{:?}",
            sandbox.run(&["report", number])
        );
        let pull = status(number)["pull_requests"][0]["number"].clone();
        let files = gitea.get(&sandbox, &format!("pulls/{pull}/files"));
        assert_eq!(files.as_array().unwrap().len(), 1);
        assert_eq!(files[0]["filename"], format!("file-{number}"));
        let pull = gitea.get(&sandbox, &format!("pulls/{pull}"));
        assert_eq!(pull["draft"], true);
        assert!(
            pull["body"]
                .as_str()
                .unwrap()
                .contains(&format!("Closes #{number}"))
        );
    }
    assert!(
        sandbox.run(&["report", "2", "--format=json"]).json()["task"]
            .as_str()
            .unwrap()
            .contains("> reviewer:\n> Also on Sundays")
    );
    assert_eq!(sandbox.sh("git status --short"), "MM mine\n");

    let number = status("1")["pull_requests"][0]["number"].to_string();
    let path = format!("pulls/{number}");
    let comment = json!({ "path": "file-1", "new_position": 1, "body": "Say more" });
    let review = json!({ "event": "REQUEST_CHANGES", "body": "Nearly", "comments": [comment] });
    gitea.post(&sandbox, "reviewer", &format!("{path}/reviews"), review);
    let conversation = format!("issues/{number}/comments");
    for (user, body) in [("tester", "My own wish"), ("stranger", "STALE")] {
        gitea.post(&sandbox, user, &conversation, json!({ "body": body }));
    }
    let head = gitea.get(&sandbox, &path)["head"]["sha"].clone();
    let failure = json!({ "state": "failure", "context": "lint" });
    gitea.post(
        &sandbox,
        "tester",
        &format!("statuses/{}", head.as_str().unwrap()),
        failure,
    );

    let follow_up = ["run", "job", "--from-pr", &number, "--pr"];
    sandbox.run(&follow_up).code(0).says("leaves out 1 comment");
    let brief = sandbox.read("../work.1.brief");
    assert!(
        !brief.contains("STALE") && brief.contains("from-forge-issue.md"),
        "{brief}"
    );
    for part in [
        "> Nearly",
        "> My own wish",
        "> reviewer, on file-1:1:\n> Say more",
        "The check lint failed",
    ] {
        assert!(brief.contains(part), "{part} is not in {brief}");
    }
    wait_until("Gitea has the second commit", || {
        gitea
            .get(&sandbox, &format!("{path}/commits"))
            .as_array()
            .unwrap()
            .len()
            == 2
    });
    assert_eq!(gitea.get(&sandbox, "pulls").as_array().unwrap().len(), 3);
    let body = gitea.get(&sandbox, &path)["body"].to_string();
    assert!(
        body.contains("Closes #1") && body.contains(&format!("pr-{number}")),
        "{body}"
    );

    let reviews = gitea.get(&sandbox, &format!("{path}/reviews"));
    let replies = gitea.get(
        &sandbox,
        &format!("{path}/reviews/{}/comments", reviews[1]["id"]),
    );
    assert_eq!(
        (&replies[0]["path"], &replies[0]["position"]),
        (&json!("file-1"), &json!(1))
    );
    assert!(
        replies[0]["body"].to_string().contains("> Fixed: item"),
        "{replies}"
    );
    assert_eq!(
        gitea.get(&sandbox, &conversation).as_array().unwrap().len(),
        3
    );

    // Only the forge now knows what has been handled, and it knows the repo by another name.
    let again = json!({ "path": "file-1", "new_position": 1, "body": "Yet more" });
    let review = json!({ "event": "COMMENT", "comments": [again] });
    gitea.post(&sandbox, "reviewer", &format!("{path}/reviews"), review);
    gitea.send(&sandbox, "PATCH", "", json!({ "name": "store" }));
    sandbox.sh("rm -rf .flow/runs/*-pr-*");
    sandbox.run(&follow_up).code(0);
    let brief = sandbox.read("../work.1.brief");
    assert!(
        brief.contains("> Yet more") && !brief.contains("Item 2"),
        "{brief}"
    );
    let reviews = gitea.get_in(&sandbox, "store", &format!("{path}/reviews"));
    assert_eq!(reviews.as_array().unwrap().len(), 4);

    sandbox.sh(&format!(
        "curl -fsSn -X PATCH -H 'Content-Type: application/json' -d '{{\"state\": \"closed\"}}' \
         $(git remote get-url origin | sed 's|tester/shop.git|api/v1/repos/tester/store|')/{path}"
    ));
    sandbox.run(&follow_up).code(2).stderr_has("is closed");
    assert_eq!(status("issue-1")["pull_requests"][0]["state"], "closed");
}
