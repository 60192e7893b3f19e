use super::{branches, log, project, tree};
use crate::support::Sandbox;

#[test]
fn a_branch_that_cannot_be_had_is_refused_before_any_agent() {
    let sandbox = project("touch $SANDBOX/paid", "");
    sandbox.sh("git branch taken; git branch deep/er; git worktree add -q ../other -b busy");
    let cases = [
        ("--branch-name=main", "main is checked out in"),
        ("--branch-name=busy", "busy is checked out in"),
        ("--branch-name=a..b", "git takes no branch named `a..b`"),
        ("--branch-name=-f", "git takes no branch named `-f`"),
        ("--branch-name=", "git takes no branch named ``"),
        ("--branch-name=deep", "beside the branch deep/er"),
        ("--branch-name=taken/more", "beside the branch taken"),
        (
            "--branch-name=taken --start-at=main",
            "goes on from its tip",
        ),
        ("--start-at=nowhere", "no commit `nowhere`"),
        ("--start-at=--all", "no commit `--all`"),
        ("--start-at=main@{9}", "no commit `main@{9}`"),
    ];
    for (flags, said) in cases {
        let args: Vec<&str> = ["run", "job", "x"]
            .into_iter()
            .chain(flags.split(' '))
            .collect();
        sandbox.run(&args).code(2).stderr_has(said);
    }
    sandbox.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    sandbox
        .run(&["run", "job", "x", "--branch"])
        .code(2)
        .stderr_has("set `user.name`");
    assert!(!sandbox.exists("../paid") && !sandbox.exists(".flow/runs"));
}

#[test]
fn a_folder_with_no_repo_or_no_commit_has_no_branch() {
    let sandbox = Sandbox::new().job("steps.a.run = 'touch ran'");
    sandbox
        .run(&["run", "job", "--branch"])
        .code(2)
        .stderr_has("is no git repo");
    sandbox.sh("git init -q");
    sandbox
        .run(&["run", "job", "--branch"])
        .code(2)
        .stderr_has("has no commit");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn a_name_is_not_given_twice() {
    let sandbox = project(
        "echo new > a",
        "[steps.ship]\ngate = 'Ship?'\nneeds = 'work'",
    );
    sandbox.sh("git update-ref refs/remotes/origin/flow/x HEAD");
    sandbox
        .run(&["run", "job", "x", "--branch"])
        .code(3)
        .stderr_has("flow/x-2,");
    sandbox
        .run(&["run", "job", "x", "--branch"])
        .code(3)
        .stderr_has("flow/x-3,");
    sandbox
        .run(&["run", "job", "x", "--branch-name", "flow/x-2"])
        .code(2)
        .stderr_has("is at work on the branch flow/x-2");
}

#[test]
fn a_branch_that_has_moved_or_been_checked_out_meanwhile_is_left_alone() {
    let sandbox = project(
        "echo new > a",
        "[steps.ship]\ngate = 'Ship?'\nneeds = 'work'",
    );
    sandbox.sh("git branch mine");
    sandbox
        .run(&["run", "job", "Work", "--branch-name", "mine"])
        .code(3);
    sandbox.sh("git checkout -q mine; git commit -q --allow-empty -m Mine; git checkout -q main");
    sandbox
        .run(&["resume", "--answer", "ship=approve"])
        .code(1)
        .says("mine has moved");
    assert_eq!(log(&sandbox, "mine"), "Mine\n");
    assert_eq!(sandbox.read(format!("{}/a", tree(&sandbox))), "new\n");
    sandbox.sh("git branch -f mine main");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox, "mine"), "Work M a\n");

    let sandbox = project(
        "echo new > a; git -C $SANDBOX/project checkout -qb flow/work",
        "",
    );
    sandbox
        .run(&["run", "job", "Work", "--branch"])
        .code(1)
        .says("is checked out in");
    assert_eq!(
        sandbox.sh("git status --short; git log --format=%s"),
        "Start\n"
    );
}

#[test]
fn a_change_inside_a_submodule_is_not_dropped_in_silence() {
    let sandbox = project(
        "cat library/code > a; [ -e $SANDBOX/inside ] && echo new > library/code; true",
        "",
    )
    .file("../library/code", "library\n");
    sandbox.sh("cd ../library; git init -q; git add .; git commit -qm Start; cd ../project
        git -c protocol.file.allow=always submodule -q add \"$SANDBOX/library\" library; git commit -qm Add");
    sandbox.run(&["run", "job", "Outside", "--branch"]).code(0);
    assert_eq!(log(&sandbox, "flow/outside"), "Outside M a\n");
    sandbox.write("../inside", "");
    sandbox
        .run(&["run", "job", "Inside", "--branch"])
        .code(1)
        .says("library/code changed inside a submodule");
    assert_eq!(branches(&sandbox), "flow/outside main\n");
}

#[test]
fn a_setup_that_fails_costs_no_agent_and_can_be_resumed() {
    let sandbox = project("echo new > a", "").config("workspace.setup = ['cat $SANDBOX/needed']");
    sandbox
        .run(&["run", "job", "Work", "--branch"])
        .code(1)
        .stderr_has("needed: No such file");
    assert_eq!(sandbox.status()["steps"]["work"]["attempts"], 0);
    sandbox.write("../needed", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
}
