//! `--pr` and `flow pr`.

use super::{PLAYBOOK, project, published, push_as_another};
use crate::support::Sandbox;

const RUN: [&str; 4] = ["run", "job", "Add a note", "--pr"];

#[test]
fn a_run_ends_as_a_pull_request_that_status_and_the_report_name() {
    let sandbox = project().forge("");
    let url = "https://forge.test/project/pulls/71";
    sandbox.run(&RUN).code(0).says(url);
    assert_eq!(published(&sandbox), "flow/add-a-note 1\n");
    let [pull] = &sandbox.pull_requests("project")[..] else {
        panic!("expected one pull request")
    };
    assert_eq!([&pull.branch, &pull.base], ["flow/add-a-note", "main"]);
    let subject = sandbox.sh("git log -1 --format=%s flow/add-a-note");
    assert_eq!(pull.title, subject.trim());
    assert!(!pull.body.contains(sandbox.path("..").to_str().unwrap()));
    assert_eq!(sandbox.status()["pull_requests"][0]["url"], url);
    sandbox.run(&["runs"]).code(0).stdout_has(url);
    sandbox.run(&["report", "71"]).code(0).stdout_has(url);
    assert_eq!(sandbox.sh("git status --short; cat notes"), "first\n");

    sandbox.run(&["undo"]).code(1).stderr_has("pushed");
    assert_eq!(
        sandbox.sh("git rev-list --count main..flow/add-a-note"),
        "1\n"
    );
}

#[test]
fn pr_publishes_a_finished_run_once_and_asks_no_agent() {
    let sandbox = project().forge("");
    sandbox
        .run(&["run", "job", "Add a note", "--branch"])
        .code(0);
    assert_eq!(published(&sandbox), "");
    for _ in 0..2 {
        sandbox.run(&["pr"]).code(0).says("pulls/71");
    }
    assert_eq!(published(&sandbox), "flow/add-a-note 1\n");
    assert_eq!(sandbox.pull_requests("project").len(), 1);
    assert_eq!(sandbox.read("../starts").lines().count(), 1);

    sandbox.run(&["run", "job", "In the checkout"]).code(0);
    sandbox.run(&["pr"]).code(2).stderr_has("has no branch");
}

#[test]
fn a_follow_up_updates_the_pull_request_and_keeps_what_people_wrote() {
    let body = "pull_request = 'Attempt {{ steps.work.text }}'\n";
    let sandbox = project()
        .agent("echo more >> notes; grep -c more notes")
        .job(&format!("{body}{PLAYBOOK}"))
        .forge("");
    sandbox.run(&RUN).code(0);
    sandbox.sh("printf '\\nBy hand.' >> ../forge/project/71/body");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(published(&sandbox), "flow/add-a-note 2\n");
    let pulls = sandbox.pull_requests("project");
    assert_eq!(pulls.len(), 1);
    let body = &pulls[0].body;
    assert!(
        body.contains("Attempt 2") && !body.contains("Attempt 1"),
        "{body}"
    );
    assert!(body.ends_with("By hand."), "{body}");
}

#[test]
fn a_run_that_changes_nothing_publishes_nothing() {
    let sandbox = project().agent("true").forge("");
    sandbox.run(&RUN).code(0);
    assert_eq!(published(&sandbox), "");
    assert!(sandbox.pull_requests("project").is_empty());
    sandbox.run(&["pr"]).code(2).stderr_has("changed nothing");
}

#[test]
fn what_cannot_be_published_is_refused_before_any_agent_starts() {
    let cases: [(&str, &[&str], &str); 8] = [
        (
            "git commit -q --allow-empty -m Private",
            &[],
            "1 commit that origin lacks",
        ),
        (
            "git checkout -q -b local",
            &[],
            "origin has no branch `local`",
        ),
        (
            "git checkout -q --detach; git commit -q --allow-empty -m Private",
            &[],
            "--start-at origin/main",
        ),
        (
            "git checkout -q -b other; git push -q origin other",
            &["--branch-name", "main"],
            "never pushes to `main`",
        ),
        ("git remote remove origin", &[], "no remote `origin`"),
        ("mv ../origin.git ../gone.git", &[], "git ls-remote"),
        ("git rm -q .flow/config.toml", &[], "is on no forge"),
        (
            "mkdir ../forge; echo 'echo Log in >&2; exit 4' > ../forge/before-find",
            &[],
            "Log in",
        ),
    ];
    for (script, flags, error) in cases {
        let sandbox = project().forge("");
        sandbox.sh(script);
        sandbox
            .run(&[&RUN, flags].concat())
            .code(2)
            .stderr_has(error);
        assert!(!sandbox.exists("../starts"), "{script}");
    }
}

#[test]
fn a_missing_gh_or_glab_is_named() {
    for (host, program) in [("github.com-work", "`gh`"), ("gitlab.com", "`glab`")] {
        let sandbox = project().origin();
        sandbox.sh(&format!(
            "git config url.$SANDBOX/origin.git.insteadOf git@{host}:acme/shop
            git remote set-url origin git@{host}:acme/shop"
        ));
        let outcome = sandbox.run(&RUN).code(2);
        outcome.stderr_has(&format!("{program}, which is not on PATH"));
    }
}

#[test]
fn a_run_may_start_at_the_remotes_branch_while_the_user_is_ahead() {
    let sandbox = project().forge("");
    sandbox.sh("git commit -q --allow-empty -m Private");
    push_as_another(&sandbox, "main", "touch new", "main");
    sandbox
        .run(&[&RUN[..], &["--start-at", "origin/main"]].concat())
        .code(0);
    assert_eq!(published(&sandbox), "flow/add-a-note 1\n");
    assert_eq!(sandbox.pull_requests("project")[0].base, "main");
}

#[test]
fn a_refusal_by_the_remote_or_the_forge_loses_nothing() {
    let refusal = "echo Not today >&2; exit 1";
    for hook in ["../origin.git/hooks/pre-receive", "../forge/before-open"] {
        let sandbox = project().forge("").script(hook, refusal);
        sandbox.run(&RUN).code(1).stdout_has("Not today");
        assert_eq!(
            sandbox.sh("git show flow/add-a-note:notes"),
            "first\nmore\n"
        );
        assert!(sandbox.pull_requests("project").is_empty());

        sandbox.sh(&format!("rm {hook}"));
        sandbox.run(&["resume"]).code(0).says("pulls/71");
        assert_eq!(published(&sandbox), "flow/add-a-note 1\n");
        assert_eq!(sandbox.read("../starts").lines().count(), 1);
    }
}

#[test]
fn the_pre_push_hook_sees_the_runs_files_and_a_refused_commit_can_be_undone() {
    let hook = "cp notes $SANDBOX/seen; exit 1";
    let sandbox = project().forge("").script(".git/hooks/pre-push", hook);
    sandbox.run(&RUN).code(1);
    assert_eq!(sandbox.read("../seen"), "first\nmore\nmore\nmore\n");
    sandbox.run(&["undo"]).code(0);
}

#[test]
fn a_push_carries_nothing_else() {
    let sandbox = project().forge("");
    sandbox.sh("git tag -m Private private
        git config push.followTags true; git config remote.origin.push '+refs/heads/*:refs/heads/*'");
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.sh("git -C ../origin.git tag"), "");
}

#[test]
fn the_pull_requests_of_several_repos_link_each_other() {
    let steps = "[steps.here]\nrole = 'worker'\nprompt = 'Go'\n\
        [steps.there]\nrole = 'worker'\nprompt = 'Go'\nrepo = 'api'\n";
    let sandbox = project().job(steps).forge("[repos.api]\npath = '../api'");
    sandbox.sh(
        "git init -q --bare ../api.git; git init -q ../api; cd ../api
        git commit -q --allow-empty -m Start
        git remote add origin $SANDBOX/api.git; git push -qu origin main",
    );
    sandbox.run(&RUN).code(0);
    for (repo, other) in [("project", "api"), ("api", "project")] {
        let body = &sandbox.pull_requests(repo)[0].body;
        assert!(
            body.contains(&format!("forge.test/{other}/pulls/71")),
            "{body}"
        );
        assert!(!body.contains(&format!("forge.test/{repo}/")), "{body}");
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn files_in_lfs_reach_the_remote() {
    let sandbox = Sandbox::new()
        .agent("echo large > picture.bin")
        .job(PLAYBOOK)
        .program(&which::which("git-lfs").unwrap())
        .file(".gitattributes", "*.bin filter=lfs -text\n");
    sandbox.sh("git init -q; git lfs install");
    let sandbox = sandbox.forge("");
    sandbox.run(&RUN).code(0);
    assert_eq!(
        sandbox.sh("cat $(find ../origin.git/lfs/objects -type f)"),
        "large\n"
    );
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap and git-lfs"]
fn from_the_sandbox_a_push_runs_no_hook_and_still_sends_large_files() {
    crate::support::confined(files_in_lfs_reach_the_remote);
    crate::support::confined(|| {
        let sandbox = project().forge("").script(".git/hooks/pre-push", "exit 1");
        sandbox.run(&RUN).code(0);
        assert!(published(&sandbox).ends_with(" 1\n"));
    });
}

#[test]
fn work_that_a_hook_has_broken_is_not_pushed() {
    let sandbox = project()
        .job(&format!("{PLAYBOOK}accept.checks = true"))
        .forge("project.checks = '! grep broken notes'")
        .script(
            ".git/hooks/pre-commit",
            "echo broken >> notes; git add notes",
        );
    sandbox.run(&RUN).code(1).says("last check");
    sandbox.run(&["resume"]).code(1);
    assert!(!sandbox.run(&["pr"]).status.success());
    assert_eq!(published(&sandbox), "");
    assert!(sandbox.pull_requests("project").is_empty());
}

#[test]
fn the_description_gives_the_cost_and_the_machines_list_gives_the_pull_request() {
    let claude = format!("echo more >> notes\n{}", crate::limits::PRICED);
    let sandbox = project().stand_in("claude", &claude).forge("");
    sandbox
        .run(&["run", "solo", "Add a note", "--pr", "--provider", "claude"])
        .code(0);
    let body = &sandbox.pull_requests("project")[0].body;
    assert!(body.contains("at a cost of $1.00."), "{body}");
    sandbox
        .run(&["-C", "../home", "runs", "--all"])
        .code(0)
        .stdout_has("flow/add-a-note")
        .stdout_has("https://forge.test/project/pulls/71");
}

#[test]
fn doctor_says_whether_the_forge_can_be_reached() {
    project().forge("").run(&["doctor"]).says("✓ forge");
    let unknown = project().origin().run(&["doctor"]);
    unknown.says("- forge").says("[forge]");
}
