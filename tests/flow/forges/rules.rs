//! The repo's own rules: its hooks, its sign-off and the names of its branches.

use super::{project, published};
use serde_json::json;

const RUN: [&str; 4] = ["run", "job", "Add a note", "--pr"];

#[test]
fn the_words_of_each_hook_go_back_to_the_writer() {
    let agent = r#"case $FLOW_ATTEMPT in
        1) echo 'more ' >> notes ;;
        2) printf 'first\nmore\n' > notes ;;
        3) printf '```commit\nfeat: add a note\n```\n' ;;
        4) touch CHANGES; printf '```commit\nfeat: add a note, and tell of it\n```\n' ;;
        esac"#;
    let hooks = [
        (
            "pre-commit",
            "! grep -q ' $' notes || { echo Trailing space; exit 1; }",
        ),
        (
            "commit-msg",
            "grep -q '^[a-z]*: ' $1 || { echo No type; exit 1; }",
        ),
        (
            "pre-push",
            "test -e CHANGES || { echo No changelog; exit 1; }",
        ),
    ];
    let mut sandbox = project().agent(agent).forge("");
    for (name, script) in hooks {
        sandbox = sandbox.script(&format!(".git/hooks/{name}"), script);
    }
    // The two rounds are used up before the push, so a person has to let the run go on.
    sandbox
        .run(&RUN)
        .code(1)
        .says("the hook `pre-push` refused it");
    sandbox.run(&["resume"]).code(0);
    for (attempt, words) in [(2, "Trailing space"), (3, "No type"), (4, "No changelog")] {
        let brief = sandbox.read(format!("../work.{attempt}.brief"));
        assert!(brief.contains(words), "{brief}");
    }
    let subjects = sandbox.sh("git -C ../origin.git log --format=%s main..flow/add-a-note");
    assert_eq!(subjects, "feat: add a note, and tell of it\n");
}

#[test]
fn a_hook_that_mends_the_files_itself_costs_no_agent() {
    let hook = "grep -q tidy notes || { echo tidy >> notes; exit 1; }";
    let sandbox = project().forge("").script(".git/hooks/pre-commit", hook);
    sandbox.run(&RUN).code(0);
    assert_eq!(
        sandbox.sh("git show flow/add-a-note:notes"),
        "first\nmore\ntidy\n"
    );
    assert_eq!(sandbox.read("../starts").lines().count(), 1);
}

#[test]
fn a_failed_upload_of_large_files_is_no_writers_task() {
    let sandbox = project()
        .forge("")
        .script(".git/hooks/pre-push", "git lfs pre-push \"$@\"");
    sandbox
        .script("../bin/git-lfs", "exit 1")
        .run(&RUN)
        .code(1)
        .never_says("back to work");
}

#[test]
fn a_commit_that_cannot_be_signed_is_no_writers_task() {
    let sandbox = project().forge("");
    sandbox.sh("git config commit.gpgSign true; git config gpg.program false");
    sandbox.run(&RUN).code(1).says("nothing was committed");
    assert_eq!(sandbox.read("../starts").lines().count(), 1);
}

#[test]
fn commits_are_signed_off_and_branches_named_as_the_repo_wants() {
    let git = "git = { signoff = true, branch_name = 'fix/{{ issue or run.slug }}' }";
    let hook = "grep -q '^Signed-off-by: Tester' $1";
    let sandbox = project().forge(git).script(".git/hooks/commit-msg", hook);
    sandbox.put_on_forge("issue-4", json!({ "title": "Notes are short" }));
    sandbox.run(&RUN).code(0);
    sandbox.run(&["run", "job", "--issue", "4", "--pr"]).code(0);
    assert_eq!(published(&sandbox), "fix/4 1\nfix/add-a-note 1\n");
    let message = sandbox.sh("git log -1 --format=%B fix/add-a-note");
    assert_eq!(
        message,
        "Add a note\n\nSigned-off-by: Tester <tester@example.com>\n\n"
    );

    for (name, error) in [
        ("a b", "git takes no branch named `a b`"),
        ("{{ slug }}", "slug"),
    ] {
        sandbox.write(".flow/config.toml", format!("git.branch_name = '{name}'"));
        let outcome = sandbox.run(&["run", "job", "More", "--branch"]).code(2);
        outcome.stderr_has("config.toml:1").stderr_has(error);
    }
}
