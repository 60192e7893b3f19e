//! flow deletes only what it has made, and asks before it deletes the only copy of anything.

use crate::files::writer;
use crate::support::Sandbox;

const REFUSAL: &str = "is a symbolic link";

/// The name and the checksum of everything in `../other`.
fn other(sandbox: &Sandbox) -> String {
    sandbox.sh("find ../other | sort; find ../other -type f -exec cksum {} + | sort")
}

/// A repo that has committed `link`, which leads to `target` in `../other`.
fn with_link(link: &str, target: &str) -> Sandbox {
    let sandbox = writer("", "echo new > a")
        .file("../other/precious/file", "# mine\n")
        .file("../pack/playbooks/p.toml", "steps.a.run = 'true'");
    sandbox.sh(&format!(
        "(cd ../pack; git init -q; git add .; git commit -qm Start)
        cp .flow/playbooks/job.toml job.toml
        mkdir -p $(dirname {link}); rm -rf {link}; ln -s $SANDBOX/other/{target} {link}"
    ));
    sandbox.git()
}

#[test]
fn nothing_is_removed_or_written_through_a_link_that_a_repo_supplies() {
    let run = &["run", "./job.toml"][..];
    let on_branch = &["run", "./job.toml", "Mend", "--branch"][..];
    let add = &["add", "../pack", "--yes"][..];
    let mut harmed = Vec::new();
    for (link, target, command) in [
        (".flow/runs", "", &["clean", "--yes"][..]),
        (".flow/runs", "", run),
        (".flow", "", run),
        (".flow", "", &["init", "--yes"]),
        (".flow/runs/.gitignore", "new", run),
        (".flow/runs/tree.lock", "precious/file", run),
        (".flow/runs/branches.lock", "new", on_branch),
        (".flow/config.toml", "precious/file", add),
        (".flow/packs.lock", "new", add),
        ("AGENTS.md", "new", &["init", "--yes"]),
        (".flow/playbooks", "", &["new", "mine"]),
        (".flow/playbooks/rehearsals", "", &["new", "mine"]),
        (".flow/evals", "", &["eval", "mine"]),
        (".flow/evals/results/.gitignore", "new", &["eval", "mine"]),
    ] {
        let sandbox = with_link(link, target);
        let before = other(&sandbox);
        let outcome = sandbox.run(command);
        if other(&sandbox) != before || !outcome.stderr.contains(&format!("{link} {REFUSAL}")) {
            harmed.push(format!("{link}, {command:?}: {outcome:?}"));
        }
    }
    assert!(harmed.is_empty(), "{}", harmed.join("\n"));
}

#[test]
fn a_run_works_once_the_link_is_removed() {
    let sandbox = with_link(".flow/runs", "");
    sandbox.run(&["run", "job"]).code(2).says("remove the link");
    sandbox.sh("rm .flow/runs");
    sandbox.run(&["run", "job"]).code(0);
}

#[test]
fn a_saved_rehearsal_is_not_written_through_a_link() {
    let sandbox = with_link(".flow/playbooks/rehearsals", "");
    let before = other(&sandbox);
    sandbox.sh("rm job.toml");
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["save"]).code(2).says(REFUSAL);
    assert_eq!(other(&sandbox), before);
}

#[test]
fn the_sample_of_a_new_playbook_is_not_written_through_a_link() {
    let sandbox = with_link(".flow/playbooks/rehearsals/samples", "")
        .file("rehearsals/job.toml", "sample = 'samples/one'")
        .file("rehearsals/samples/one/file", "");
    let before = other(&sandbox);
    let new = sandbox.run(&["new", "mine", "--from", "./job.toml"]);
    assert_eq!(other(&sandbox), before);
    new.code(2).says(REFUSAL);
}

#[test]
fn a_pack_that_cannot_be_added_to_a_linked_configuration_is_not_pinned() {
    let sandbox = with_link(".flow/config.toml", "precious/file");
    sandbox.run(&["add", "../pack", "--yes"]).code(2);
    assert!(!sandbox.exists(".flow/packs.lock"));
}

#[test]
fn a_link_in_the_place_of_a_run_is_no_run() {
    let sandbox = with_link(".flow/runs/20260101-1200-job", "precious");
    let before = other(&sandbox);
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .stdout_is("Removed 0 runs\n");
    assert_eq!(other(&sandbox), before);
}

#[test]
fn a_run_that_came_with_the_repo_is_neither_undone_nor_removed() {
    // The run has made a file in another repo, which undo would remove.
    let sandbox = writer("repo = 'other'", "echo mine > made")
        .config("repos.other.path = '../other'")
        .file("../other/file", "")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox.sh("git add -f .flow/runs/*/; git commit -qm Run; mv ../project ../origin");
    for arrival in [
        "git clone -q origin project",
        "umask 077; git clone -q origin project",
        "git clone -q origin project; rm -rf project/.git
        sed 's|/project\"|/elsewhere\"|g' origin/.flow/runs/*/journal.jsonl > journal
        cp journal project/.flow/runs/*/journal.jsonl",
    ] {
        std::fs::create_dir_all(sandbox.project()).unwrap();
        sandbox.sh(&format!("cd ..; rm -rf project; {arrival}"));
        sandbox.run(&["undo"]).code(2).says("there is no run here");
        assert_eq!(sandbox.read("../other/made"), "mine\n");
        sandbox
            .run(&["clean", "--yes"])
            .stdout_has("Removed 0 runs");
    }
}

#[test]
fn a_folder_that_is_no_run_is_left_alone() {
    let sandbox = writer("", "")
        .file(".flow/runs/notes/todo", "mine")
        .file(".flow/runs/20260101-1200-notes/todo", "mine")
        .file(".flow/runs/20260101-1200-stillborn/lock", "");
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .stdout_is("Removed 1 run\n");
    assert_eq!(
        sandbox.sh("cd .flow/runs; find * -type f | sort"),
        "20260101-1200-notes/todo\nnotes/todo\n"
    );
}

#[test]
fn clean_asks_before_it_removes_the_only_copy_of_an_overwritten_edit() {
    for (agent, edit, is_only_copy) in [
        ("echo agent > a; echo STATUS: failed", "old\nmine\n", true),
        ("rm a; echo STATUS: failed", "old\nmine\n", true),
        ("echo agent > a; echo STATUS: failed", "old\n", false),
        ("echo agent > a", "old\nmine\n", true),
        ("printf 'agent\\nmine\\n' > a", "old\nmine\n", false),
    ] {
        let sandbox = writer("", agent).file("a", "old\n").git().file("a", edit);
        sandbox.run(&["run", "job"]);
        let cleaned = sandbox.run(&["clean"]).code(0);
        if is_only_copy {
            cleaned
                .stdout_has("Removed 0 runs")
                .stderr_has("the only copy of what it overwrote in a");
            sandbox.run(&["undo"]).code(0);
            assert_eq!(sandbox.read("a"), edit);
        } else {
            cleaned.stdout_has("Removed 1 run");
        }
    }
}

#[test]
fn clean_asks_before_it_removes_a_tree_that_only_the_user_has_edited() {
    let sandbox = writer("", "echo STATUS: failed").file("a", "old\n").git();
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(1);
    let status = sandbox.status();
    let tree = status["branch"]["repos"][0]["tree"].as_str().unwrap();
    let file = format!("{tree}/a");
    sandbox.write(&file, "mine\n");
    sandbox.run(&["clean"]).code(0).stdout_has("Removed 0 runs");
    assert_eq!(sandbox.read(&file), "mine\n");
    sandbox.run(&["clean", "--yes"]).stdout_has("Removed 1 run");
    assert!(!sandbox.exists(&file));
}

#[test]
fn a_tree_whose_run_is_gone_is_only_removed_by_its_own_project_and_after_asking() {
    let sandbox = writer("", "echo STATUS: failed").file("a", "old\n").git();
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(1);
    let status = sandbox.status();
    let tree = status["branch"]["repos"][0]["tree"].as_str().unwrap();
    sandbox.sh("rm -r .flow/runs; mkdir ../other");
    sandbox.sh("cd ..; mv project moved; flow -C other clean --yes 2>said; mv moved project");
    assert!(sandbox.read("../said").contains("moved or deleted"));
    sandbox.run(&["clean"]).code(0).says("its run is gone");
    assert!(sandbox.exists(tree));
    sandbox.run(&["clean", "--yes"]).code(0).says("1 worktree");
    assert!(!sandbox.exists(tree));
}

#[test]
fn clean_leaves_the_warm_worktrees_of_another_project() {
    let sandbox = writer("repo = 'other'\nedit = 'made'", "echo new > made")
        .config("repos.other.path = '../other'")
        .file("../other/file", "")
        .git();
    sandbox.sh("cd ../other; git init -q; git add .; git commit -qm Start");
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["clean"]).stdout_is("Removed 1 run\n");
    sandbox
        .run(&["-C", "../other", "clean"])
        .stdout_is("Removed 0 runs and 1 worktree\n");
}

const HIDDEN: &str = "patches/work.1.hidden.patch";

/// The first attempt makes a fix, and then runs `hide`. The second changes nothing.
fn hiding(keys: &str, hide: &str) -> Sandbox {
    let agent = format!("[ $FLOW_ATTEMPT = 1 ] || exit 0; echo fix > a; echo fix > new; {hide}");
    let sandbox = writer(keys, &agent)
        .file("a", "old\n")
        .file("b", "old\n")
        .git();
    sandbox.sh("git checkout -qb side; echo side > c; git add c; git commit -qm Side; git checkout -q main");
    sandbox
}

#[test]
fn work_that_an_agent_hides_in_git_is_kept_as_a_patch_and_the_users_edit_stays() {
    let commit = "git add -A; git commit -qm Fix";
    for hide in [
        "git stash -qu".to_owned(),
        "git add -A; git stash -q".to_owned(),
        format!("{commit}; git checkout -q side"),
        format!("{commit}; git reset -q --hard HEAD~"),
        format!("git checkout -qb mine; {commit}; git checkout -q --detach main"),
    ] {
        let sandbox = hiding("edit = ['a', 'b', 'c', 'new']", &hide).file("b", "mine\n");
        sandbox.run(&["run", "job"]).code(0).stdout_has(HIDDEN);
        assert!(sandbox.read("../work.2.brief").contains(HIDDEN), "{hide}");
        assert_eq!(sandbox.sh("git status -s; cat b"), " M b\nmine\n", "{hide}");
        sandbox.run(&["clean"]).stdout_has("Removed 0 runs");
        sandbox.sh(&format!("git apply --exclude=b .flow/runs/*/{HIDDEN}"));
        assert_eq!(sandbox.sh("cat a new"), "fix\nfix\n", "{hide}");
    }
}

#[test]
fn work_that_is_stashed_in_the_tree_of_a_branch_outlives_the_tree() {
    let sandbox = hiding("", "git stash -qu");
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(1);
    sandbox.run(&["resume"]).code(0).stdout_has(HIDDEN);
    assert!(sandbox.read("../work.2.brief").contains(HIDDEN));
    sandbox.sh("git apply .flow/runs/*/patches/*.hidden.patch");
    assert_eq!(sandbox.sh("cat a new"), "fix\nfix\n");
}

#[test]
fn a_stash_that_is_popped_again_hides_nothing() {
    let sandbox = hiding("edit = ['a', 'new']", "git stash -qu; git stash pop -q");
    sandbox.run(&["run", "job"]).code(0).never_says(HIDDEN);
    assert_eq!(sandbox.steps(), "work:done");
    assert_eq!(sandbox.sh("cat a new"), "fix\nfix\n");
}
