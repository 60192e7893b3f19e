//! A run's git has the checkout's settings, and none of them spoils the commit.

use super::{branches, log, project};

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];

#[test]
fn a_split_index_with_no_checksum_loses_no_file() {
    let sandbox = project("echo new > a", "").script(".git/hooks/pre-commit", "git add a");
    sandbox.sh("git config feature.manyFiles true; git config core.splitIndex true");
    sandbox.run(&RUN).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
}

#[test]
fn a_commit_that_changes_more_than_the_tree_has_is_neither_kept_nor_pushed() {
    let hooks = [
        "git rm -q --cached b",
        "git update-index --cacheinfo 100644,$(echo unseen | git hash-object -w --stdin),b",
    ];
    for hook in hooks {
        let sandbox = project("echo new > a", "")
            .forge("")
            .script(".git/hooks/pre-commit", hook);
        sandbox
            .run(&["run", "job", "Work", "--pr"])
            .code(1)
            .says("also changed b");
        assert_eq!(branches(&sandbox), "main\n");
        assert_eq!(sandbox.sh("git -C ../origin.git branch"), "* main\n");
        sandbox.sh("rm .git/hooks/pre-commit");
        sandbox.run(&["resume"]).code(0);
        assert_eq!(log(&sandbox, "origin/flow/work"), "Work M a\n");
    }
}

#[test]
fn a_hook_may_commit_what_setup_has_made() {
    let sandbox = project("echo new > a", "")
        .config("workspace.setup = ['echo made > made']")
        .script(".git/hooks/pre-commit", "git add made");
    sandbox.run(&RUN).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a A made\n");
}

#[test]
fn settings_that_only_the_checkout_gets_hold_for_the_commit_and_in_the_tree() {
    let ways = [
        r#"git config --global "includeIf.gitdir:$PWD/.git.path" ~/work"#,
        r#"git config "includeIf.gitdir:**/project/.git.path" ~/work"#,
        "git config extensions.worktreeConfig true; cp ~/work .git/config.worktree",
    ];
    let agent = "echo new > a; echo x > secret; git config user.email > $SANDBOX/seen";
    for way in ways {
        let settings =
            "[user]\nemail = me@work.test\nname = \"A \\\\ B\"\n[core]\nexcludesFile = ~/ignore\n";
        let sandbox = project(agent, "")
            .file("../home/work", settings)
            .file("../home/ignore", "secret\n");
        sandbox.sh(way);
        sandbox.run(&RUN).code(0);
        let people = sandbox.sh("git log -1 --format='%an %ae %ce' flow/work");
        assert_eq!(people, "A \\ B me@work.test me@work.test\n", "{way}");
        assert_eq!(log(&sandbox, "flow/work"), "Work M a\n", "{way}");
        assert_eq!(sandbox.read("../seen"), "me@work.test\n", "{way}");
    }
}
