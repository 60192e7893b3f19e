//! The real `gh` and `glab`, against a server of the test's own.

use super::{CONFIG, MEND, Watched};
use crate::support::Sandbox;
use crate::support::forge::Server;
use serde_json::{Value, json};

const AGENT: &str = "env >> $SANDBOX/variables; echo more >> notes; echo 'REPLY 1: fixed: done'";
const JOB: &str = "steps.approval.gate = 'Go on?'
    steps.work = { needs = 'approval', role = 'worker', prompt = '{{ task }}' }";
const BRANCH: &str = "flow/issue-4-notes";
const BOT: &str = "project_5_bot_1a";
const BEFORE: &str = "2019-01-01T00:00:00Z";
const LABELLED: &str = "2020-01-01T00:00:00Z";
const AFTER: &str = "2020-01-02T00:00:00Z";

fn project() -> Sandbox {
    let sandbox = Sandbox::new().agent(AGENT).job(JOB).playbook("mend", MEND);
    sandbox.config(CONFIG).env("GITEA_TOKEN", "dummy").origin()
}

/// It has the keys of both forges.
fn said(id: u32, login: &str, body: &str, [created, updated]: [&str; 2]) -> Value {
    json!({
        "id": id, "body": body, "created_at": created, "updated_at": updated,
        "user": { "login": login }, "author": { "username": login },
    })
}

/// How a test does on one forge what people would.
struct People<'a> {
    /// The request that lists the comments of issue 4.
    comments: &'a str,
    push: &'a dyn Fn(&str, Value),
    review: &'a dyn Fn(u32, &str),
    /// Makes the lists show that something has changed.
    touch: &'a dyn Fn(),
    merge: &'a dyn Fn(),
}

/// Issue 4 is by `eve`, an outsider. `ann` has labelled it, and `eve` or a bot has labelled issue 5.
/// `eve` has edited issue 6 since its label. The pull request's only check is refused over billing.
fn plays_a_ticket_through(watched: &Watched, server: &Server, people: &People) {
    let sandbox = watched.sandbox;
    let look = || {
        (people.touch)();
        watched.look()
    };
    let say = |comment| (people.push)(people.comments, comment);
    say(said(1, "eve", "An early detail", [BEFORE; 2]));
    say(said(2, "eve", "STALE", [BEFORE, AFTER]));
    say(said(3, "eve", "STALE", [AFTER; 2]));
    say(said(9, BOT, "STALE", [AFTER; 2]));
    say(said(4, "ann", "/flow approve", [AFTER; 2]));
    look()
        .stdout_has("issue 5: wait")
        .stdout_has("issue 6: post the warning");
    look();
    say(said(5, "eve", "/flow approve", [AFTER; 2]));
    say(said(10, BOT, "/flow approve", [AFTER; 2]));
    say(said(6, "ann", "/flow approve", [LABELLED, AFTER]));
    say(said(7, "ann", "/flow aprove", [AFTER; 2]));
    look()
        .never_says("answer")
        .stdout_has("post the reminder")
        .stdout_has("post the correction");
    say(said(8, "ann", "/flow approve", [AFTER; 2]));
    look().stdout_has("answer approval with approve");
    let brief = sandbox.read("../work.1.brief");
    assert!(
        brief.contains("An early detail") && !brief.contains("STALE"),
        "{brief}"
    );
    assert!(!sandbox.read("../variables").contains("dummy"));

    look();
    look().never_says("start");
    for (id, wish, earlier) in [
        (21, "First wish", "STALE"),
        (22, "Second wish", "First wish"),
    ] {
        (people.review)(id, wish);
        look().never_says("start");
        look().stdout_has("start mend on pull request 9");
        let brief = sandbox.read("../mend.1.brief");
        assert!(
            brief.contains(wish) && !brief.contains(earlier) && !brief.contains("Item 2"),
            "{brief}"
        );
    }
    look();
    look().never_says("start");
    assert_eq!(watched.runs().len(), 3);

    (people.merge)();
    look().stdout_has("as merged");
    sandbox
        .run(&["runs", "--all"])
        .stdout_has("1 merged, 0 closed, 0 open");
    let all = server.change(people.comments, |all| all.to_string());
    assert_eq!(all.matches("flow note").count(), 4, "{all}");
    assert!(all.contains("pull request is merged"), "{all}");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn gh_takes_a_label_to_a_merged_pull_request_and_an_idle_look_is_cheap() {
    let (sandbox, server) = Server::github(project(), "github.com");
    let path = |request: &str| request.replace(' ', " repos/acme/shop/");
    let repo = |request: &str, answer| server.answer(&path(request), answer);
    let in_repo = |data| json!({ "data": { "repository": data } });
    for (login, permission) in [("ann", "write"), ("eve", "read")] {
        repo(
            &format!("GET collaborators/{login}/permission"),
            json!({ "permission": permission }),
        );
    }
    let event = |kind, login, at| json!({ "id": 7, "event": kind, "actor": { "login": login }, "label": { "name": "flow" }, "created_at": at });
    let events = [
        (4, json!([event("labeled", "ann", LABELLED)])),
        (5, json!([event("labeled", "eve", LABELLED)])),
        (
            6,
            json!([
                event("labeled", "ann", LABELLED),
                event("renamed", "eve", AFTER)
            ]),
        ),
    ];
    for (number, events) in events {
        let issue = json!({ "title": "Notes", "state": "open", "user": { "login": "eve" }, "labels": [{ "name": "flow" }] });
        repo(&format!("GET issues/{number}"), issue);
        repo(&format!("GET issues/{number}/events"), events);
        repo(&format!("GET issues/{number}/comments"), json!([]));
    }
    let edits = json!({ "nodes": [{ "editedAt": BEFORE, "editor": { "login": "eve" } }] });
    server.answer(
        "POST graphql?userContentEdits",
        in_repo(json!({ "issue": { "userContentEdits": edits } })),
    );
    server.answer(
        "POST graphql?reviewThreads",
        in_repo(json!({ "pullRequest": { "reviewThreads": {} } })),
    );
    let pull = json!({
        "number": 9, "html_url": "https://github.com/acme/shop/pull/9", "state": "open", "title": "Notes",
        "head": { "ref": BRANCH, "sha": "abc", "repo": { "full_name": "acme/shop" } },
        "base": { "ref": "main", "repo": { "full_name": "acme/shop" } },
    });
    repo("POST pulls", pull.clone());
    repo("GET pulls/9", pull);
    for list in [
        "pulls",
        "pulls/9/comments",
        "pulls/9/reviews",
        "issues/9/comments",
    ] {
        repo(&format!("GET {list}"), json!([]));
    }
    let run = json!({ "id": 1, "name": "test", "conclusion": "failure", "output": { "annotations_count": 1 } });
    repo("GET commits/abc/check-runs", json!({ "check_runs": [run] }));
    repo(
        "GET check-runs/1/annotations",
        json!([{ "message": "The job was not started because of billing" }]),
    );

    let push =
        |request: &str, item| server.change(request, |all| all.as_array_mut().unwrap().push(item));
    let touch = || {
        let item = |number: u64| {
            let changes = if number == 5 || number == 6 {
                0
            } else {
                server.heard("").len()
            };
            json!({ "number": number, "updatedAt": AFTER, "comments": { "totalCount": changes } })
        };
        let issues = json!({ "nodes": [item(4), item(5), item(6)] });
        server.answer(
            "POST graphql",
            in_repo(json!({ "issues": issues, "p9": item(9) })),
        );
    };
    let watched = Watched {
        sandbox: &sandbox,
        flags: &["--no-sandbox"],
    };
    let merge = || {
        let before = server.heard("").len();
        watched.look().stdout_has("issue 5: wait");
        // One is for the rate limit, which does not count.
        assert_eq!(server.heard("").len() - before, 3);
        server.refuse_once("POST graphql", 502, "Bad Gateway", None);
        sandbox
            .run(&["watch", "--once", "--no-sandbox"])
            .code(1)
            .stdout_is("");
        // Without the checks in the list, even a settled pull request is read.
        let reads = || server.heard(&path("GET commits/abc/check-runs")).len();
        for _ in 0..2 {
            let before = reads();
            server.answer_once(
                "POST graphql",
                json!({ "errors": [{ "message": "Not accessible" }] }),
            );
            watched.look();
            assert!(reads() > before);
        }
        server.refuse_once(&path("GET pulls/9"), 404, "Not Found", None);
        let dry = sandbox.run(&["watch", "--dry-run", "--no-sandbox"]);
        dry.code(0)
            .stdout_has("would record its pull request as closed");
        server.change(&path("GET pulls/9"), |pull| pull["merged"] = true.into());
    };
    let people = People {
        comments: &path("GET issues/4/comments"),
        push: &push,
        review: &|id, wish| {
            push(
                &path("GET pulls/9/reviews"),
                said(id, "ann", wish, [AFTER; 2]),
            )
        },
        touch: &touch,
        merge: &merge,
    };
    plays_a_ticket_through(&watched, &server, &people);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn glab_takes_a_label_to_a_merged_pull_request_and_stops_a_run() {
    let (sandbox, server) = Server::gitlab(project());
    let path = |request: &str| request.replace(' ', " projects/acme%2Fshop/");
    let repo = |request: &str, answer| server.answer(&path(request), answer);
    server.answer("GET users?username=ann", json!([{ "id": 1 }]));
    server.answer(&format!("GET users?username={BOT}"), json!([{ "id": 1 }]));
    server.answer("GET users", json!([]));
    repo("GET members/all/1", json!({ "access_level": 30 }));
    let issue = |number: u64| json!({ "iid": number, "title": "Notes", "state": "opened", "author": { "username": "eve" }, "labels": ["flow"], "updated_at": AFTER });
    let labelled = |id: u32, login| json!([{ "id": id, "action": "add", "user": { "username": login }, "label": { "name": "flow" }, "created_at": LABELLED }]);
    for (number, login) in [(4, "ann"), (5, BOT), (6, "ann")] {
        repo(&format!("GET issues/{number}"), issue(number));
        repo(
            &format!("GET issues/{number}/resource_label_events"),
            labelled(7, login),
        );
        repo(&format!("GET issues/{number}/notes"), json!([]));
    }
    let push =
        |request: &str, item| server.change(request, |all| all.as_array_mut().unwrap().push(item));
    let mut edit = said(
        1,
        "eve",
        "marked the checklist item **a** as completed",
        [AFTER; 2],
    );
    edit["system"] = true.into();
    push(&path("GET issues/6/notes"), edit);
    let request = json!({
        "iid": 9, "web_url": "https://gitlab.test/acme/shop/-/merge_requests/9", "state": "opened", "title": "Notes",
        "source_branch": BRANCH, "target_branch": "main", "source_project_id": 5,
        "head_pipeline": { "id": 1, "project_id": 5 },
    });
    server.answer("GET projects/5/merge_requests", json!([]));
    server.answer("POST projects/5/merge_requests", request.clone());
    server.answer("GET projects/5/merge_requests/9", request);
    let discussions = "GET projects/5/merge_requests/9/discussions";
    server.answer(discussions, json!([]));
    let job = json!({ "name": "test", "status": "failed", "failure_reason": "ci_quota_exceeded" });
    server.answer("GET projects/5/pipelines/1/jobs", json!([job]));

    let touch = || {
        let mut changed = issue(4);
        changed["user_notes_count"] = server.heard("").len().into();
        repo("GET issues", json!([changed, issue(5), issue(6)]));
    };
    let people = People {
        comments: &path("GET issues/4/notes"),
        push: &push,
        review: &|id, wish| {
            let note = said(id, "ann", &format!("/flow {wish}"), [AFTER; 2]);
            push(
                discussions,
                json!({ "id": "d", "individual_note": true, "notes": [note] }),
            );
        },
        touch: &touch,
        merge: &|| {
            server.change("GET projects/5/merge_requests/9", |it| {
                it["state"] = "merged".into()
            })
        },
    };
    let watched = Watched {
        sandbox: &sandbox,
        flags: &["--no-sandbox"],
    };
    plays_a_ticket_through(&watched, &server, &people);

    let look = || {
        touch();
        watched.look()
    };
    repo("GET issues/4/resource_label_events", labelled(8, "ann"));
    sandbox.sh(
        "echo 'limits.abort_below = \"900 TiB\"' > top; cat .flow/config.toml >> top
        mv .flow/config.toml ../config.kept; mv top .flow/config.toml",
    );
    touch();
    let once = ["watch", "--once", "--no-sandbox"];
    sandbox.run(&once).code(0).stdout_has("post the refusal");
    sandbox
        .run(&once)
        .code(0)
        .never_says("start")
        .never_says("post");
    sandbox.sh("mv ../config.kept .flow/config.toml");
    push(people.comments, said(30, "ann", "/flow retry", [AFTER; 2]));
    look().stdout_has("start job");
    push(people.comments, said(31, "ann", "/flow stop", [AFTER; 2]));
    look().stdout_has("stop its work");
    push(people.comments, said(32, "ann", "/flow retry", [AFTER; 2]));
    look().stdout_has("resume");
    server.change(&path("GET issues/4"), |it| it["labels"] = json!([]));
    look().stdout_has("stop its work");
    assert_eq!(sandbox.status()["status"], "stopped");

    // Three issues that cannot be read starve no fourth, and a lost record resets no limit.
    sandbox.sh("rm $(find .. -name memory.json)");
    for number in [1, 2, 3, 4] {
        repo(&format!("GET issues/{number}"), issue(number));
    }
    repo("GET issues", json!([1, 2, 3, 4].map(issue)));
    repo("GET issues/4/notes", json!([]));
    let first = sandbox.run(&once).code(1).never_says("issue 4");
    first.stderr_has("has no record of run");
    let second = sandbox.run(&once).code(1);
    second.stdout_has("issue 4: wait, since flow cannot tell what it has spent");
}
