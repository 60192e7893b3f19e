//! A commit is made by git itself, with all that the user has set up for that.

use super::{branches, checkout, log, project, times_checked};
use crate::support::{Sandbox, wait_until};

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];

fn with_hook(name: &str, script: &str) -> Sandbox {
    project("echo new > a", "").script(&format!(".git/hooks/{name}"), script)
}

#[test]
fn a_hook_that_refuses_is_shown_and_the_run_can_be_resumed() {
    let hook = "git diff --cached --name-only; git branch --show-current; test -e $SANDBOX/allowed";
    let sandbox = with_hook("pre-commit", hook);
    sandbox
        .run(&RUN)
        .code(1)
        .stderr_has("│ a\n  │ flow/work\n")
        .stdout_has("nothing was committed");
    assert_eq!(branches(&sandbox), "main\n");
    sandbox.write("../allowed", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
    assert_eq!(sandbox.steps(), "work:done×3");
    assert_eq!(times_checked(&sandbox), 1);
}

#[test]
fn what_a_hook_changes_is_checked_again() {
    let sandbox = with_hook(
        "pre-commit",
        "echo formatted >> a; git add a; echo unstaged > b; touch report",
    );
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.sh("git show flow/work:a"), "new\nformatted\n");
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
    assert_eq!(times_checked(&sandbox), 2);

    let sandbox = with_hook("pre-commit", "echo broken >> a; git add a");
    sandbox.run(&RUN).code(1).says("last check");
    sandbox.run(&["resume"]).code(1);
}

#[test]
fn what_a_hook_changes_before_it_refuses_is_checked() {
    let sandbox = with_hook(
        "pre-commit",
        "grep broken a || { echo broken >> a; exit 1; }",
    );
    sandbox.run(&RUN).code(1).says("last check");
    sandbox.run(&["resume"]).code(1).says("last check");
    assert_eq!(branches(&sandbox), "main\n");
}

#[test]
fn a_crash_on_either_side_of_the_commit_leaves_exactly_one() {
    for hook in ["pre-commit", "post-commit"] {
        let sandbox = with_hook(hook, "touch $SANDBOX/at; await go");
        let mut flow = sandbox.spawn(&RUN);
        flow.wait_until("the hook runs", || sandbox.exists("../at"));
        flow.kill();
        wait_until("git has ended", || sandbox.processes().is_empty());
        sandbox.write("../go", "");
        sandbox.run(&["resume"]).code(0);
        assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
    }
}

#[test]
fn the_identity_is_the_one_that_the_checkout_has() {
    let sandbox = project("echo new > a; git config user.name Agent; mkdir -p .git/hooks; echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*", "")
        .file("../home/work", "[user]\nname = At Work\n");
    sandbox.sh("git config --global \"includeIf.gitdir:$PWD/.path\" ~/work");
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.sh("git log -1 --format=%an flow/work"), "At Work\n");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_commit_is_signed() {
    let sandbox = project("echo new > a", "").program(&which::which("ssh-keygen").unwrap());
    sandbox.sh(r#"ssh-keygen -q -t ed25519 -N '' -f ~/key
        echo "tester@example.com $(cat ~/key.pub)" > ~/signers
        git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true
        git config gpg.ssh.allowedSignersFile ~/signers"#);
    sandbox.run(&RUN).code(0);
    assert_eq!(sandbox.sh("git log -1 --format=%G? flow/work"), "G\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn huskys_hooks_run_though_their_folder_is_ignored() {
    let sandbox = project("echo new > a", "").tools(&["node", "husky"]);
    sandbox.sh(
        r#"husky; echo 'grep -q new a && echo "Linted-by: husky" >> "$1"' > .husky/commit-msg
        git add .husky; git commit -qnm Husky; git check-ignore .husky/_/commit-msg"#,
    );
    let before = checkout(&sandbox);
    sandbox.run(&RUN).code(0);
    assert!(
        sandbox
            .sh("git log -1 --format=%B flow/work")
            .contains("Linted-by: husky")
    );
    assert_eq!(sandbox.sh("git diff --name-only main flow/work"), "a\n");
    assert_eq!(checkout(&sandbox), before);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn lfs_files_are_whole_in_the_tree_and_pointers_in_the_commit() {
    let sandbox = project("cat old.bin > new.bin; echo more >> new.bin", "").tools(&["git-lfs"]);
    sandbox.sh("git lfs install; git lfs track '*.bin'; echo first > old.bin; git add .; git commit -qm First
        echo second > old.bin; git commit -qam Second");
    sandbox
        .run(&[&RUN[..], &["--start-at", "HEAD~"]].concat())
        .code(0);
    assert!(
        sandbox
            .sh("git show flow/work:new.bin")
            .starts_with("version https://git-lfs")
    );
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(
        sandbox.sh("git checkout -q flow/work; cat new.bin"),
        "first\nmore\n"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn git_crypt_encrypts_what_is_committed() {
    let sandbox = project("echo hidden words >> a.secret", "").tools(&["git-crypt"]);
    sandbox.sh("git-crypt init; echo '*.secret filter=git-crypt' > .gitattributes; echo old > a.secret; git add .; git commit -qm Secret");
    sandbox.run(&RUN).code(0);
    let seen = "git cat-file blob flow/work:a.secret | grep -c GITCRYPT; git checkout -q flow/work; cat a.secret";
    assert_eq!(sandbox.sh(seen), "1\nold\nhidden words\n");
}
