//! A day's work on a real Gitea, with the manual's own `[forge]`.

use super::PLAYBOOK;
use crate::docs::{blocks, page};
use crate::support::forge::Gitea;
use crate::support::{Sandbox, wait_until};
use serde_json::json;

const AGENT: &str = r#"
    number=$(printf %s "$FLOW_RUN" | sed -E 's/.*-(issue|pr)-([0-9]*).*/\2/')
    touch $SANDBOX/working-$number; await go
    echo "for $number" > file-$number; echo Done."#;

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
    let head = gitea.get(&sandbox, &path)["head"]["sha"].clone();
    let failure = json!({ "state": "failure", "context": "lint" });
    gitea.post(
        &sandbox,
        "tester",
        &format!("statuses/{}", head.as_str().unwrap()),
        failure,
    );

    sandbox
        .run(&["run", "job", "--from-pr", &number, "--pr"])
        .code(0);
    let brief = sandbox.read("../work.1.brief");
    for part in [
        "> Nearly",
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
}
