//! A run on a branch spares git work. These count processes and reads, and time nothing.

use crate::support::Sandbox;

/// Its files are older than its index, so git and flow both know that they are unchanged.
fn project(agent: &str, keys: &str) -> Sandbox {
    let sandbox = Sandbox::new()
        .agent(agent)
        .config("project.checks = 'sh -e tests/all.sh'")
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}"
        ))
        .file("a", "old\n")
        .file("b", "old\n")
        .file("tests/all.sh", "test -e a\n")
        .git();
    sandbox.sh("git ls-files | xargs touch -t 202001010000; git update-index --refresh");
    sandbox
}

/// Gives the git commands that a run in a warm tree starts.
fn commands_of_a_run(sandbox: Sandbox) -> Vec<String> {
    sandbox.run(&["run", "job", "--branch"]).code(0);
    let trace = sandbox.path("../trace");
    let sandbox = sandbox.env("GIT_TRACE", trace.to_str().unwrap());
    sandbox.run(&["run", "job", "--branch"]).code(0);
    let trace = sandbox.read("../trace");
    let lines = trace.lines();
    let commands = lines.filter_map(|line| line.split_once("built-in: git ")?.1.split(' ').next());
    commands.map(String::from).collect()
}

#[test]
fn a_run_on_a_branch_starts_few_gits_and_reads_its_commit_once() {
    let proof = "accept = [{ checks = true }, { tests = 'added' }]";
    let agent = "echo new > a; echo grep -q new a >> tests/all.sh";
    for (keys, most_walks, most) in [("", 6, 56), (proof, 27, 80)] {
        let commands = commands_of_a_run(project(agent, keys));
        let count = |name: &str| commands.iter().filter(|it| *it == name).count();
        assert_eq!(count("read-tree"), 1, "{commands:?}");
        assert!(count("status") <= most_walks, "{commands:?}");
        assert!(commands.len() <= most, "{} {commands:?}", commands.len());
    }
}

#[test]
fn git_need_not_read_the_unchanged_files_of_a_tree_and_still_sees_every_edit() {
    // `diff-files` goes by the index's stats alone, and `fsck` verifies its checksum.
    let sandbox = project(
        "git diff-files --name-only > $SANDBOX/before; git fsck --no-dangling || exit 1
        echo new > a; git diff --name-only > $SANDBOX/after",
        "",
    )
    .script(
        ".git/hooks/pre-commit",
        "git diff-files --name-only > $SANDBOX/hook; echo odd > b; git add --update",
    );
    sandbox.run(&["run", "job", "--branch"]).code(0);
    assert_eq!(sandbox.read("../before"), "");
    assert_eq!(sandbox.read("../after"), "a\n");
    assert_eq!(sandbox.read("../hook"), "");
    assert_eq!(sandbox.sh("git show flow/job:a flow/job:b"), "new\nodd\n");
}
