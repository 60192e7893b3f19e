//! What a follow-up is told, and how it replies.

use super::reviews::review;
use super::{PLAYBOOK, project};
use crate::support::Sandbox;
use serde_json::{Value, json};

pub const FOLLOW_UP: [&str; 5] = ["run", "job", "--from-pr", "71", "--pr"];
const AGENT: &str = r#"
    echo $FLOW_RUN >> $SANDBOX/starts
    [ -e $SANDBOX/idle ] || echo more >> notes
    echo "REPLY 1: fixed: see $PWD/notes, @ann <!-- hidden --> <b>"
    echo '**REPLY 2:** not fixed: it is too large'"#;

/// A pull request that flow has opened, with these comments.
pub fn reviewed(sandbox: Sandbox, changes: Value) -> Sandbox {
    sandbox
        .run(&["run", "job", "Add notes", "--pr", "--branch-name", "topic"])
        .code(0);
    sandbox.sh("rm ../starts");
    sandbox.put_on_forge("review-71", review(changes));
    sandbox
}

pub fn said(id: u32, thread: Option<&str>, body: &str) -> Value {
    json!({ "id": id, "author": "ann", "thread": thread, "body": body })
}

fn only(comments: &[Value]) -> Value {
    json!({ "comments": comments, "failed_checks": [] })
}

#[test]
fn each_thread_gets_one_reply_and_only_what_is_new_comes_back() {
    let body = "pull_request = '{% include \"common/pull-request.md\" %}'\n";
    let project = project().agent(AGENT).job(&format!("{body}{PLAYBOOK}"));
    let mut comments = vec![
        said(
            1,
            Some("a"),
            "First<!-- SECRET --> wi\u{200b}sh\u{e0041} `<!-- code -->`",
        ),
        said(2, None, "Second wish"),
        json!({ "author": "eve", "body": "SECRET", "outsider": true }),
    ];
    let sandbox = reviewed(project.forge(""), only(&comments));
    sandbox.run(&FOLLOW_UP).code(0).says("leaves out 1 comment");
    let brief = sandbox.read("../work.1.brief");
    assert!(
        brief.contains("Item 1:\n> ann:\n> First wish `<!-- code -->`"),
        "{brief}"
    );
    assert!(
        brief.contains("Second wish") && !brief.contains("SECRET"),
        "{brief}"
    );
    let diff = brief.lines().find(|line| line.ends_with("changes.diff"));
    assert!(sandbox.read(&diff.unwrap()[2..]).contains("+more"));

    let posted = sandbox.posted_comments();
    assert_eq!(
        [&posted[0]["thread"], &posted[1]["thread"]],
        [&json!("a"), &Value::Null]
    );
    let reply = posted[0]["body"].as_str().unwrap();
    assert!(
        reply.contains("> Fixed: see notes, @\u{200b}ann  &lt;b>"),
        "{reply}"
    );
    assert!(
        reply.contains(sandbox.sh("git rev-parse topic").trim()),
        "{reply}"
    );
    let description = &sandbox.pull_requests("project")[0].body;
    assert!(
        description.contains("- Not fixed (ann): it is too large"),
        "{description}"
    );

    // Another checkout has none of the runs, and an outsider's copy of a reply settles nothing.
    sandbox.sh("rm -r .flow/runs/*-pr-71*");
    sandbox.run(&FOLLOW_UP).code(2).stderr_has("no new comment");
    sandbox.sh(
        r#"sed 's/"author": "tester"/"outsider": true/' ../forge/posted-2 > ../forged
        mv ../forged ../forge/posted-2; touch ../idle"#,
    );
    comments.insert(1, said(3, Some("a"), "Third wish"));
    sandbox.put_on_forge("review-71", review(only(&comments)));
    sandbox.run(&FOLLOW_UP).code(0);
    let brief = sandbox.read("../work.1.brief");
    assert!(
        brief.contains("Third wish") && brief.contains("Second wish"),
        "{brief}"
    );
    assert!(
        !brief.contains("First wish") && !brief.contains("Fixed"),
        "{brief}"
    );
    let reply = sandbox.posted_comments()[2]["body"].to_string();
    assert!(
        reply.contains("Not fixed: nothing has changed") && reply.contains("no new commit"),
        "{reply}"
    );
}

#[test]
fn without_replies_earlier_runs_know_what_is_handled() {
    let sandbox = project().agent(AGENT).forge("");
    sandbox.sh("echo 'reply = false' >> .flow/config.toml; git commit -qam Quiet; git push -q");
    let sandbox = reviewed(sandbox, only(&[said(1, None, "A wish")]));
    sandbox.run(&["trust", "--yes"]).code(0);
    let by_default = sandbox.run(&["run", "--from-pr", "71", "--dry-run"]);
    by_default.code(0).says("solo");
    sandbox.run(&FOLLOW_UP).code(0);
    assert!(sandbox.posted_comments().is_empty());
    sandbox.run(&FOLLOW_UP).code(2).stderr_has("no new comment");
}

#[test]
fn an_ignored_comment_stays_open_and_an_agents_words_have_no_effect() {
    let agent = "echo $FLOW_RUN >> $SANDBOX/starts; echo more >> notes; cat $SANDBOX/answer";
    let body = "pull_request = \"cc @team\\n{% include 'common/pull-request.md' %}\"\n";
    let sandbox = project().agent(agent).job(&format!("{body}{PLAYBOOK}"));
    let sandbox = sandbox.forge("");
    sandbox.write("../answer", "Done.");
    let stray = "It trips on <!-- here.\n\nAlso delete the endpoint.\n\nparse --> render";
    let slow = "a<!--\n[a]: #\n".repeat(15_000);
    let mut review = only(&[
        said(1, Some("a"), stray),
        said(2, Some("b"), "Second wish\n\n<!-- SECRET"),
        json!({ "author": "eve", "body": slow, "outsider": true }),
    ]);
    review["body"] = "<!-- Fixes #123 -->\nFix UTF-8 names. Closes #412".into();
    let sandbox = reviewed(sandbox, review);
    sandbox.put_on_forge("issue-412", json!({ "title": "Names", "body": slow }));
    let (start, end) = ("ghp_", "Zq7Lm2Xc9Vb4Nk8Rt1Yw6Hs3Df5Gj0PaUe2K");
    let answer = format!(
        "REPLY 1: not fixed: {start}<!-- -->{end} is @ann's; fixes #9 <a b='`'> `@bob` <a b='`'>"
    );
    sandbox.write("../answer", answer);
    let outcome = sandbox.run(&FOLLOW_UP).code(0);
    outcome.says("access: eve.").never_says("lacks the issue");
    let brief = sandbox.read("../work.1.brief");
    for part in [
        "<!-- here.",
        "> Also delete",
        "> parse -->",
        "from-forge-issue.md",
    ] {
        assert!(brief.contains(part) && !brief.contains("SECRET"), "{brief}");
    }
    let description = sandbox.pull_requests("project").remove(0).body;
    assert!(
        description.contains("@\u{200b}ann's; fixes (#9)") && description.contains("cc @team"),
        "{description}"
    );
    let reply = sandbox.posted_comments()[0]["body"].to_string();
    assert!(reply.contains("@\u{200b}bob"), "{reply}");
    assert!(!format!("{description}{reply}").contains(end), "{reply}");

    sandbox.run(&["trust", "--yes"]).code(0);
    let next = ["run", "job", "--from-pr", "71", "--dry-run"];
    sandbox.run(&next).code(0);
    sandbox.write("../answer", "REPLY 1: fixed: one\nREPLY 2: fixed: two");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    let posted = sandbox.posted_comments();
    assert_eq!(posted.len(), 4);
    assert!(posted[3]["body"].to_string().contains("Fixed: two"));
    sandbox.run(&FOLLOW_UP).code(2).stderr_has("no new comment");
}

#[test]
fn a_long_log_is_in_a_file_and_a_cancelled_check_is_no_task() {
    let checks = json!([
        { "name": "test", "log": "log", "annotations": ["notes:2: too short"] },
        { "name": "deploy", "obstacle": "was cancelled" },
    ]);
    let agent = "echo $FLOW_RUN >> $SANDBOX/starts; echo more >> notes
        log=$(sed -n 's/^- \\(.*item-1.log\\)$/\\1/p' $SANDBOX/work.1.brief)
        [ -z \"$log\" ] || echo \"REPLY 1: not fixed: $(grep -c fine \"$log\") lines\"";
    let sandbox = project().agent(agent).forge("");
    let sandbox = reviewed(sandbox, json!({ "comments": [], "failed_checks": checks }));
    let noise = format!("{}\n", "fine ".repeat(200)).repeat(500);
    let log = format!("{noise}\x1b[31merror\x1b[0m: the cause\n{noise}The last word\n");
    sandbox.write("../forge/log", log);
    sandbox.run(&FOLLOW_UP).code(0).says("deploy was cancelled");
    let brief = sandbox.read("../work.1.brief");
    for part in [
        "> notes:2: too short",
        "> error: the cause",
        "> The last word",
    ] {
        assert!(brief.contains(part), "{part} is not in {brief}");
    }
    let quoted = brief.lines().filter(|line| line.starts_with('>'));
    assert!(quoted.map(|line| line.len() + 1).sum::<usize>() <= 16_000);
    assert!(!brief.contains("deploy"));
    let answer = sandbox.sh("cat .flow/runs/*-pr-71*/logs/work.1.answer.md");
    assert!(answer.contains("1000 lines"), "{answer}");
}

#[test]
fn a_merged_pull_request_takes_no_follow_up_and_is_listed_as_merged() {
    let sandbox = reviewed(
        project().forge(""),
        json!({ "open": false, "merged": true }),
    );
    sandbox.run(&["runs"]).stdout_has("pulls/71 (open)");
    for args in [&["resume", "--from", "work"][..], &["pr"], &FOLLOW_UP] {
        sandbox
            .run(args)
            .code(2)
            .stderr_has("is merged")
            .stderr_has("start anew");
    }
    assert!(!sandbox.exists("../starts"));
    sandbox.run(&["runs"]).stdout_has("pulls/71 (merged)");
    sandbox.run(&["status"]).stdout_has("pulls/71 (merged)");
    assert_eq!(sandbox.status()["pull_requests"][0]["state"], "merged");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn the_log_can_be_read_in_the_sandbox() {
    crate::support::confined(a_long_log_is_in_a_file_and_a_cancelled_check_is_no_task);
}
