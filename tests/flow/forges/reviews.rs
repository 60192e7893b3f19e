//! `--from-pr`.

use super::{PLAYBOOK, project, published, push_as_another};
use serde_json::{Value, json};

const RUN: [&str; 4] = ["run", "job", "--from-pr", "71"];

pub fn review(changes: Value) -> Value {
    let mut review = json!({
        "title": "Add notes", "url": "https://forge.test/project/pulls/71",
        "open": true, "fork": false, "branch": "topic", "base": "main",
        "comments": [{ "author": "ann", "body": "One more", "path": "notes", "line": 2 }],
        "failed_checks": [{ "name": "lint", "summary": "2 errors" }],
    });
    for (key, value) in changes.as_object().unwrap() {
        review[key] = value.clone();
    }
    review
}

#[test]
fn a_review_becomes_a_commit_on_the_pull_requests_branch() {
    let playbook = format!("inputs.base.default = 'HEAD'\n{PLAYBOOK}");
    let sandbox = project().job(&playbook).forge("");
    sandbox
        .run(&["run", "job", "Add notes", "--pr", "--branch-name", "topic"])
        .code(0);
    push_as_another(&sandbox, "topic", "echo theirs >> notes", "topic");
    sandbox.put_on_forge("review-71", review(json!({})));

    sandbox.run(&[&RUN[..], &["--pr"]].concat()).code(0);
    let brief = sandbox.read("../work.1.brief");
    assert!(brief.contains("> ann, on notes:2:\n> One more"), "{brief}");
    assert!(
        brief.contains("> The check lint failed.\n> 2 errors"),
        "{brief}"
    );
    assert_eq!(published(&sandbox), "topic 3\n");
    assert_eq!(
        sandbox.sh("git show topic:notes"),
        "first\nmore\ntheirs\nmore\n"
    );
    assert_eq!(sandbox.pull_requests("project").len(), 1);
    let newest = sandbox.run(&["status", "71", "--json"]).json();
    assert!(newest["id"].as_str().unwrap().contains("pr-71"));
}

#[test]
fn an_unset_input_base_is_the_target() {
    let playbook = "inputs.base.default = 'HEAD'\n\
        steps.a.run = 'git diff --name-only {{ inputs.base }}...HEAD > $SANDBOX/changed'";
    let sandbox = project().job(playbook).forge("");
    push_as_another(&sandbox, "main", "touch released", "refs/heads/release");
    push_as_another(&sandbox, "release", "touch proposed", "refs/heads/topic");
    sandbox.put_on_forge(
        "review-71",
        review(json!({ "base": "release", "comments": [], "failed_checks": [] })),
    );
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.read("../changed"), "proposed\n");
    sandbox
        .run(&[&RUN[..], &["--set", "base=HEAD"]].concat())
        .code(0);
    assert_eq!(sandbox.read("../changed"), "");
}

#[test]
fn a_review_that_cannot_be_met_is_refused() {
    let fetch = "git fetch -q; git checkout -q topic";
    let diverge = "git branch topic $(git commit-tree -p main -m Mine main^{tree})";
    for (changes, script, error) in [
        (json!({ "open": false }), "", "is closed"),
        (
            json!({ "comments": [], "failed_checks": [] }),
            "",
            "no new comment",
        ),
        (json!({ "fork": null }), "", "expected a boolean"),
        (
            json!({ "branch": "--upload-pack=x" }),
            "",
            "git takes no branch named",
        ),
        (
            json!({ "branch": "topic:main" }),
            "",
            "git takes no branch named",
        ),
        (json!({}), fetch, "checked out"),
        (json!({}), diverge, "has commits that the remote lacks"),
    ] {
        let sandbox = project().forge("");
        push_as_another(&sandbox, "main", "touch proposed", "refs/heads/topic");
        sandbox.put_on_forge("review-71", review(changes));
        sandbox.sh(script);
        sandbox.run(&RUN).code(2).stderr_has(error);
        assert!(!sandbox.exists("../starts"));
    }
}

#[test]
fn a_forks_code_needs_consent_and_gets_no_secret_and_no_say_in_settings() {
    let look = "for file in .env .secret .mcp.json .claude/settings.json sub/opencode.json proposed
        do echo $file: $(cat $file); done > $SANDBOX/seen 2> /dev/null; echo more >> notes";
    let sandbox = project()
        .agent(look)
        .file(".gitignore", ".env\n.secret\n")
        .file(".worktreeinclude", ".secret\n")
        .file(".env", "key")
        .file(".secret", "key")
        .file(".claude/settings.json", "ours")
        .forge("[workspace]\ncopy = ['.env']");
    let theirs = "mkdir sub
        for file in .mcp.json .claude/settings.json sub/opencode.json proposed; do echo theirs > $file; done";
    push_as_another(&sandbox, "main", theirs, "refs/pull/71/head");
    sandbox.put_on_forge(
        "review-71",
        review(json!({ "fork": true, "branch": "main" })),
    );

    sandbox.run(&RUN).code(2).stderr_has("--no-sandbox");
    let consenting = [&RUN[..], &["--no-sandbox"]].concat();
    sandbox
        .run(&[&consenting[..], &["--pr"]].concat())
        .code(2)
        .stderr_has("someone else's fork");
    assert!(!sandbox.exists("../seen"));

    sandbox
        .run(&consenting)
        .code(0)
        .stderr_has("and the sandbox is off");
    let seen = ".env:\n.secret:\n.mcp.json:\n.claude/settings.json: ours\nsub/opencode.json:\nproposed: theirs\n";
    assert_eq!(sandbox.read("../seen"), seen);
    assert_eq!(
        sandbox.sh("git show --format= --name-only flow/pr-71"),
        "notes\n"
    );
    sandbox
        .run(&["pr"])
        .code(2)
        .stderr_has("someone else's fork");
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_the_sandbox_a_forks_code_runs_and_reads_no_secret() {
    let playbook = "steps.test.run = 'sh theirs.sh > found 2> /dev/null; true'";
    let sandbox = project()
        .bubblewrap()
        .job(playbook)
        .file(".gitignore", ".env\n")
        .file(".env", "secret")
        .file("../home/key", "secret")
        .forge("[workspace]\ncopy = ['.env']");
    let theirs = "echo \"echo ran; cat .env $HOME/key $SANDBOX/project/.env\" > theirs.sh";
    push_as_another(&sandbox, "main", theirs, "refs/pull/71/head");
    sandbox.put_on_forge("review-71", review(json!({ "fork": true })));
    sandbox
        .run(&[&RUN[..], &["--sandbox"]].concat())
        .code(0)
        .never_says("the sandbox is off");
    assert_eq!(sandbox.sh("git show flow/pr-71:found"), "ran\n");
}

#[test]
fn a_pull_request_brings_its_checks_unless_it_is_a_strangers() {
    let theirs = r#"echo "project.checks = ['touch $SANDBOX/checked; false']" > .flow/config.toml"#;
    let playbook = format!("{PLAYBOOK}accept.checks = true\nrework = 0");
    let sandbox = project().job(&playbook).forge("");
    push_as_another(&sandbox, "main", theirs, "refs/pull/71/head");
    sandbox.put_on_forge("review-71", review(json!({ "fork": true })));
    sandbox.run(&[&RUN[..], &["--no-sandbox"]].concat()).code(0);
    sandbox.run(&["resume", "--from", "work"]).code(0);
    sandbox
        .run(&["run", "job", "More", "--start-at", "flow/pr-71"])
        .code(0);
    assert!(!sandbox.exists("../checked"));

    let ours = format!("{theirs}; touch ours");
    push_as_another(&sandbox, "main", &ours, "refs/heads/topic");
    sandbox.put_on_forge("review-71", review(json!({})));
    sandbox.run(&RUN).code(1);
    assert!(sandbox.exists("../checked"));
}
