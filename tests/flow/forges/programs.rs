//! The real `gh` and `glab`, against a server of the test's own.

use super::{project, published, push_as_another};
use crate::support::Sandbox;
use crate::support::forge::Server;
use serde_json::json;

const BRANCH: &str = "flow/issue-4-etc-passwd-repo-id";
/// Each program would read a field with this value as a file's name, or fill it in.
const TITLE: &str = "@/etc/passwd {repo} :id";

#[track_caller]
fn assert_brief(sandbox: &Sandbox, present: &[&str]) {
    let brief = sandbox.read("../work.1.brief");
    for part in present {
        assert!(brief.contains(part), "{part} is not in {brief}");
    }
    assert!(!brief.contains("STALE"), "{brief}");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn gh_takes_an_issue_to_a_draft_and_a_review_to_a_commit() {
    for host in ["github.com", "github.test"] {
        let (sandbox, server) = Server::github(project().origin(), host);
        let repo = |request: &str, answer| {
            server.answer(&request.replace(' ', " repos/acme/shop/"), answer)
        };
        let said =
            |body, state| json!({ "user": { "login": "ann" }, "body": body, "state": state });
        let pull = json!({
            "number": 9, "html_url": "https://github.test/acme/shop/pull/9", "state": "open",
            "title": "Notes", "body": "By hand",
            "head": { "ref": BRANCH, "sha": "abc", "repo": { "full_name": "acme/shop" } },
            "base": { "ref": "main", "repo": { "full_name": "acme/shop" } },
        });
        repo("GET issues/4", json!({ "title": TITLE, "body": null }));
        repo("GET issues/4/comments", json!([said("Page one", "")]));
        repo(
            "GET issues/4/comments?page=2",
            json!([said("Page two", "")]),
        );
        repo("GET pulls", json!([]));
        repo("POST pulls", pull.clone());
        sandbox
            .run(&["run", "job", "--issue", "4", "--pr"])
            .code(0)
            .says("shop/pull/9");
        assert_brief(&sandbox, &["Page one", "Page two"]);
        let opened = &server.heard("POST repos")[0];
        assert_eq!(opened["draft"], true);
        assert_eq!(opened["head"], format!("acme:{BRANCH}"));
        assert_eq!(opened["base"], "main");
        assert!(opened["title"].as_str().unwrap().contains(TITLE));

        let thread = |body, is_resolved| {
            let comments = json!({ "nodes": [{ "body": body, "author": null }] });
            json!({ "isResolved": is_resolved, "path": "notes", "line": 2, "comments": comments })
        };
        let threads = json!({ "nodes": [thread("STALE", true), thread("Open", false)] });
        let data = json!({ "repository": { "pullRequest": { "reviewThreads": threads } } });
        server.answer("POST graphql", json!({ "data": data }));
        let reviews = [
            said("STALE", "COMMENTED"),
            said("STALE", "APPROVED"),
            said("Nearly", "CHANGES_REQUESTED"),
        ];
        repo("GET pulls/9/reviews", json!(reviews));
        let runs = json!([{ "name": "STALE", "conclusion": "success" }, { "name": "lint", "conclusion": "failure" }]);
        repo("GET commits/abc/check-runs", json!({ "check_runs": runs }));
        repo(
            "GET commits/abc/status",
            json!({ "statuses": [{ "context": "deploy", "state": "error" }] }),
        );
        repo("GET pulls", json!([pull]));
        repo("GET pulls/9", pull.clone());
        repo("PATCH pulls/9", pull.clone());
        sandbox
            .run(&["run", "job", "--from-pr", "9", "--pr"])
            .code(0);
        assert_brief(
            &sandbox,
            &[
                "on notes:2:\n> Open",
                "Nearly",
                "lint failed",
                "deploy failed",
            ],
        );
        assert_eq!(published(&sandbox), format!("{BRANCH} 2\n"));
        assert_eq!(server.heard("POST repos").len(), 1);
        assert!(
            server.heard("PATCH")[0]["body"]
                .as_str()
                .unwrap()
                .starts_with("By hand\n")
        );

        let mut from_a_deleted_fork = pull;
        from_a_deleted_fork["head"]["repo"].take();
        repo("GET pulls/9", from_a_deleted_fork);
        sandbox
            .run(&["run", "job", "--from-pr", "9"])
            .code(2)
            .stderr_has("--no-sandbox");
    }
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn glab_takes_an_issue_to_a_draft_and_a_review_to_a_commit() {
    let (sandbox, server) = Server::gitlab(project().origin());
    let repo = |request: &str, answer| {
        server.answer(&request.replace(' ', " projects/acme%2Fshop/"), answer)
    };
    let request = json!({
        "iid": 9, "web_url": "https://gitlab.test/acme/shop/-/merge_requests/9", "state": "opened",
        "title": "Notes", "description": "By hand", "source_branch": BRANCH, "target_branch": "main",
        "source_project_id": 5, "target_project_id": 5, "head_pipeline": { "id": 8, "project_id": 5 },
    });
    let mut of_a_fork = request.clone();
    of_a_fork["source_project_id"] = 6.into();
    server.answer("GET projects/acme%2Fshop", json!({ "id": 5 }));
    let issue = "GET projects/acme%2Fplans/issues/4";
    server.answer(issue, json!({ "title": TITLE, "description": null }));
    server.answer(
        &format!("{issue}/notes"),
        json!([{ "body": "Page one" }, { "body": "STALE", "system": true }]),
    );
    server.answer(
        &format!("{issue}/notes?page=2"),
        json!([{ "body": "Page two" }]),
    );
    repo("GET merge_requests", json!([of_a_fork]));
    repo("POST merge_requests", request.clone());
    let url = "https://gitlab.test/acme/plans/-/issues/4";
    sandbox
        .run(&["run", "job", "--issue", url, "--pr"])
        .code(0)
        .says("merge_requests/9");
    assert_brief(&sandbox, &["Page one", "Page two"]);
    let opened = &server.heard("POST")[0];
    assert_eq!(
        [&opened["source_branch"], &opened["target_branch"]],
        [BRANCH, "main"]
    );
    let title = opened["title"].as_str().unwrap();
    assert!(title.starts_with("Draft: ") && title.contains(TITLE));
    assert!(
        opened["description"]
            .as_str()
            .unwrap()
            .contains("Closes acme/plans#4")
    );

    let note = |body, is_resolved| {
        let position = json!({ "new_path": "notes", "new_line": 2 });
        json!({ "notes": [{ "body": body, "resolvable": true, "resolved": is_resolved, "position": position }] })
    };
    repo(
        "GET merge_requests/9/discussions",
        json!([
            note("STALE", true),
            note("Open", false),
            { "notes": [{ "body": "STALE", "resolvable": true, "internal": true }] },
            { "notes": [{ "body": "STALE", "resolvable": true, "confidential": true }] },
        ]),
    );
    let jobs = json!([{ "name": "lint" }, { "name": "STALE", "allow_failure": true }]);
    server.answer("GET projects/5/pipelines/8/jobs?scope=failed", jobs);
    repo("GET merge_requests", json!([request]));
    repo("GET merge_requests/9", request.clone());
    repo("PUT merge_requests/9", request);
    sandbox
        .run(&["run", "job", "--from-pr", "9", "--pr"])
        .code(0);
    assert_brief(&sandbox, &["on notes:2:\n> Open", "lint failed"]);
    assert_eq!(published(&sandbox), format!("{BRANCH} 2\n"));
    assert_eq!(server.heard("POST").len(), 1);
    assert!(
        server.heard("PUT")[0]["description"]
            .as_str()
            .unwrap()
            .starts_with("By hand\n")
    );

    repo("GET merge_requests/9", of_a_fork);
    sandbox
        .run(&["run", "job", "--from-pr", "9"])
        .code(2)
        .stderr_has("--no-sandbox");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn someone_who_works_from_a_fork_pushes_there() {
    let (sandbox, server) = Server::github(project().origin(), "github.test");
    sandbox.sh("git clone -q --bare ../origin.git ../fork.git
        git config url.$SANDBOX/fork.git.insteadOf git@github.test:me/shop
        git remote add mine git@github.test:me/shop; git config remote.pushDefault mine");
    push_as_another(&sandbox, "main", "touch new", "main");
    sandbox.sh("git pull -q");
    server.answer("GET repos/acme/shop/pulls", json!([]));
    server.answer("POST repos/acme/shop/pulls", json!({ "number": 9 }));
    sandbox.run(&["run", "job", "Add a note", "--pr"]).code(0);
    assert_eq!(server.heard("POST repos")[0]["head"], "me:flow/add-a-note");
    assert_eq!(published(&sandbox), "");
    assert_eq!(
        sandbox.sh("git -C ../fork.git show flow/add-a-note:notes"),
        "first\nmore\n"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_missing_or_stale_login_is_found_before_any_agent_starts() {
    let github = |host| Server::github(project().origin(), host);
    let refuses = |sandbox: Sandbox, advice| {
        sandbox
            .run(&["run", "job", "Add a note", "--pr"])
            .code(2)
            .stderr_has(advice);
        assert!(!sandbox.exists("../starts"));
    };
    let (sandbox, _server) = github("github.com");
    refuses(sandbox.without_env("GH_TOKEN"), "`gh auth login` logs in");
    let (sandbox, _server) = github("github.com");
    refuses(sandbox.env("GH_TOKEN", "stale"), "Bad credentials");
    let (sandbox, _server) = Server::gitlab(project().origin());
    refuses(
        sandbox.env("GITLAB_TOKEN", "stale"),
        "is logged in to gitlab.test",
    );
    let (sandbox, server) = github("github.test");
    refuses(
        sandbox.without_env("GH_HOST"),
        "is logged in to github.test",
    );
    assert!(
        server.heard("").is_empty(),
        "a token went to a host that gh does not know"
    );
}
