//! The real `gh` and `glab`, against a server of the test's own.

use super::{PLAYBOOK, project, published, push_as_another};
use crate::support::Sandbox;
use crate::support::forge::Server;
use serde_json::{Value, json};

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
        let said = |id: u32, login: &str, body: &str, more: Value| {
            let kind = if login.ends_with("[bot]") {
                "Bot"
            } else {
                "User"
            };
            let mut said =
                json!({ "id": id, "user": { "login": login, "type": kind }, "body": body });
            said.as_object_mut()
                .unwrap()
                .extend(more.as_object().cloned().unwrap_or_default());
            said
        };
        let plain = |id, login, body| said(id, login, body, Value::Null);
        repo(
            "GET collaborators/ann/permission",
            json!({ "permission": "write" }),
        );
        repo(
            "GET collaborators/eve/permission",
            json!({ "permission": "read" }),
        );
        let pull = json!({
            "number": 9, "html_url": "https://github.test/acme/shop/pull/9", "state": "open",
            "title": "Notes", "body": "By hand",
            "head": { "ref": BRANCH, "sha": "abc", "repo": { "full_name": "acme/shop" } },
            "base": { "ref": "main", "repo": { "full_name": "acme/shop" } },
        });
        repo("GET issues/4", json!({ "title": TITLE, "body": null }));
        let mut comments = vec![plain(1, "ann", "Page one"); 100];
        comments.extend([plain(2, "ann", "Page two"), plain(3, "eve", "STALE")]);
        repo("GET issues/4/comments", json!(comments));
        let open = "POST repos/acme/shop/pulls";
        server.refuse_once(
            open,
            403,
            "You have exceeded a secondary rate limit",
            Some("0"),
        );
        server.refuse_once(
            open,
            422,
            "Draft pull requests are not supported in this repository.",
            None,
        );
        repo("GET pulls", json!([]));
        repo("POST pulls", pull.clone());
        sandbox
            .run(&["run", "job", "--issue", "4", "--pr"])
            .code(0)
            .says("shop/pull/9")
            .says("takes no drafts");
        assert_eq!(server.heard(open)[2]["draft"], false);
        assert_brief(&sandbox, &["Page one", "Page two"]);
        let opened = &server.heard("POST repos")[0];
        assert_eq!(opened["draft"], true);
        assert_eq!(opened["head"], format!("acme:{BRANCH}"));
        assert_eq!(opened["base"], "main");
        assert!(opened["title"].as_str().unwrap().contains(TITLE));

        let resolved =
            json!({ "isResolved": true, "comments": { "nodes": [{ "fullDatabaseId": "1" }] } });
        let threads = json!({ "nodes": [resolved] });
        let data = json!({ "repository": { "pullRequest": { "reviewThreads": threads } } });
        server.answer("POST graphql", json!({ "data": data }));
        let outdated =
            json!({ "path": "notes", "line": null, "original_line": 2, "diff_hunk": "+gone" });
        let in_threads = [
            plain(1, "ann", "STALE"),
            said(2, "ann", "Open", outdated),
            said(3, "eve", "STALE", json!({ "in_reply_to_id": 2 })),
            said(
                4,
                "lint[bot]",
                "STALE",
                json!({ "pull_request_review_id": 4 }),
            ),
        ];
        repo("GET pulls/9/comments", json!(in_threads));
        repo(
            "GET issues/9/comments",
            json!([
                plain(1, "tester", "In passing"),
                plain(2, "ci[bot]", "Of one workflow"),
                plain(3, "ci[bot]", "Of another")
            ]),
        );
        repo("POST pulls/9/comments/2/replies", json!({}));
        repo("POST issues/9/comments", json!({}));
        let review = |id, login, body, state| said(id, login, body, json!({ "state": state }));
        let reviews = [
            review(1, "ann", "STALE", "COMMENTED"),
            review(2, "ann", "Rename it first", "APPROVED"),
            review(3, "ann", "Nearly", "CHANGES_REQUESTED"),
            review(4, "lint[bot]", "STALE", "COMMENTED"),
            review(5, "lint[bot]", "A bot's latest", "COMMENTED"),
        ];
        repo("GET pulls/9/reviews", json!(reviews));
        let run = |id: u32, name, conclusion| {
            let (app, output) = (
                json!({ "slug": "github-actions" }),
                json!({ "annotations_count": 1 }),
            );
            json!({ "id": id, "name": name, "conclusion": conclusion, "app": app, "output": output })
        };
        let runs = [
            run(1, "STALE", "success"),
            run(2, "lint", "failure"),
            run(3, "STALE", "cancelled"),
            run(4, "STALE", "failure"),
        ];
        repo("GET commits/abc/check-runs", json!({ "check_runs": runs }));
        let annotation =
            |message| json!([{ "path": "notes", "start_line": 1, "message": message }]);
        repo("GET check-runs/2/annotations", annotation("Too short"));
        let unpaid = "The job was not started because recent account payments have failed";
        repo("GET check-runs/4/annotations", annotation(unpaid));
        let log = "2026-01-01T00:00:00.0Z \x1b[31mIn the log\n##[error]Process completed\nSTALE\n";
        repo("GET actions/jobs/2/logs", json!(log));
        repo(
            "GET commits/abc/status",
            json!({ "statuses": [{ "context": "deploy", "state": "error" }] }),
        );
        repo("GET pulls", json!([pull]));
        repo("GET pulls/9", pull.clone());
        repo("PATCH pulls/9", pull.clone());
        sandbox
            .run(&["run", "job", "--from-pr", "9", "--pr"])
            .code(0)
            .says("was cancelled")
            .says("billing");
        assert_brief(
            &sandbox,
            &[
                "on notes:2, as it was then:\n> Open",
                "> +gone",
                "Nearly",
                "In passing",
                "Rename it first",
                "Of one workflow",
                "A bot's latest",
                "notes:1: Too short",
                "> In the log",
                "lint failed",
                "deploy failed",
            ],
        );
        assert_eq!(published(&sandbox), format!("{BRANCH} 2\n"));
        assert_eq!(
            server.heard("POST repos/acme/shop/pulls/9/comments").len(),
            1
        );
        assert_eq!(server.heard("POST repos").len(), 5);
        assert!(
            server.heard("PATCH")[0]["body"]
                .as_str()
                .unwrap()
                .starts_with("By hand\n")
        );

        let check_runs = "GET repos/acme/shop/commits/abc/check-runs";
        server.refuse_once(
            check_runs,
            403,
            "Resource not accessible by personal access token",
            None,
        );
        sandbox
            .run(&["run", "job", "--from-pr", "9"])
            .code(0)
            .says("cannot read check runs");
        assert_brief(&sandbox, &["deploy failed"]);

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
    let repo = |request: &str, answer| server.answer(&request.replace(' ', " projects/5/"), answer);
    let request = json!({
        "iid": 9, "web_url": "https://gitlab.test/acme/shop/-/merge_requests/9", "state": "opened",
        "title": "Notes", "description": "By hand", "source_branch": BRANCH, "target_branch": "main",
        "source_project_id": 5, "target_project_id": 5, "head_pipeline": { "id": 8, "project_id": 5 },
    });
    let mut of_a_fork = request.clone();
    of_a_fork["source_project_id"] = 6.into();
    server.move_repo("projects/acme%2Fshop", "projects/5");
    server.answer(
        "GET projects/5",
        json!({ "id": 5, "path_with_namespace": "acme/store" }),
    );
    server.answer("GET users?username=ann", json!([{ "id": 1 }]));
    server.answer("GET users?username=eve", json!([{ "id": 2 }]));
    for project in ["store", "plans"] {
        let member = format!("GET projects/acme%2F{project}/members/all/1");
        server.answer(&member, json!({ "access_level": 30 }));
    }
    let by = |login: &str, body: &str| json!({ "author": { "username": login }, "body": body });
    let issue = "GET projects/acme%2Fplans/issues/4";
    server.answer(issue, json!({ "title": TITLE, "description": null }));
    let mut notes = vec![by("ann", "Page one"); 100];
    notes.extend([by("ann", "Page two"), by("eve", "STALE")]);
    notes.push(json!({ "body": "STALE", "system": true }));
    server.answer(&format!("{issue}/notes"), json!(notes));
    server.refuse_once(
        "POST projects/5/merge_requests",
        429,
        "Retry later",
        Some("0"),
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
        let mut note = by("ann", body);
        note["resolved"] = Value::Bool(is_resolved);
        note["position"] = position;
        json!({ "id": body, "notes": [note] })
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
    let jobs = json!([
        { "id": 3, "name": "lint", "status": "failed" },
        { "name": "STALE", "status": "failed", "allow_failure": true },
        { "name": "STALE", "status": "failed", "failure_reason": "ci_quota_exceeded" },
    ]);
    repo("GET pipelines/8/jobs", jobs);
    repo("GET pipelines/8/bridges", json!([]));
    repo("GET jobs/3/trace", json!("In the log"));
    repo("POST merge_requests/9/discussions/Open/notes", json!({}));
    repo("GET merge_requests", json!([request]));
    repo("GET merge_requests/9", request.clone());
    repo("PUT merge_requests/9", request);
    sandbox
        .run(&["run", "job", "--from-pr", "9", "--pr"])
        .code(0);
    assert_brief(
        &sandbox,
        &["on notes:2:\n> Open", "lint failed", "> In the log"],
    );
    assert_eq!(published(&sandbox), format!("{BRANCH} 2\n"));
    assert_eq!(
        server
            .heard("POST projects/5/merge_requests/9/discussions")
            .len(),
        1
    );
    assert!(
        server.heard("PUT")[0]["description"]
            .as_str()
            .unwrap()
            .starts_with("By hand\n")
    );

    let message = format!("commit = '{}'", "Long ".repeat(60));
    let body = "pull_request = \"/merge\\n\\n```\\n/usr/bin\\n```\\n~~~\\n/close\\n~~~\"";
    let sandbox = sandbox.job(&format!("{message}\n{body}\n{PLAYBOOK}"));
    repo("GET merge_requests", json!([]));
    sandbox.run(&["run", "job", "Long", "--pr"]).code(0);
    let opened = server.heard("POST").pop().unwrap();
    assert!(
        opened["description"]
            .as_str()
            .unwrap()
            .contains("\\/merge\n\n```\n/usr/bin\n```\n~~~\n\\/close")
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
    server.move_repo("repos/acme/shop", "repositories/5");
    server.answer("GET repositories/5", json!({ "full_name": "acme/store" }));
    server.answer("GET repos/me/shop", json!({ "full_name": "me/shop" }));
    server.answer("GET repos/acme/store/pulls", json!([]));
    server.answer("POST repos/acme/store/pulls", json!({ "number": 9 }));
    sandbox.run(&["run", "job", "Add a note", "--pr"]).code(0);
    assert_eq!(server.heard("POST repos")[0]["head"], "me:flow/add-a-note");
    assert_eq!(published(&sandbox), "");
    assert_eq!(
        sandbox.sh("git -C ../fork.git show flow/add-a-note:notes"),
        "first\nmore\n"
    );

    // Now the branch tracks the fork, `gh` has the upstream as its default, and that has an alias.
    let sandbox = sandbox.script(
        "../bin/ssh",
        r#"[ "$2" != work ] || echo hostname github.test"#,
    );
    sandbox.sh(
        "git config --unset remote.pushDefault; git push -qu mine main
        git config --add url.$SANDBOX/origin.git.insteadOf git@work:acme/shop
        git remote set-url origin git@work:acme/shop; git config remote.origin.gh-resolved base",
    );
    sandbox.run(&["run", "job", "Another", "--pr"]).code(0);
    assert_eq!(
        server.heard("POST repos/acme/store")[1]["head"],
        "me:flow/another"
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
