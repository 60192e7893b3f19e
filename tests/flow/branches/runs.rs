use super::{branches, checkout, log, project, times_checked, tree};
use crate::support::Sandbox;
use indoc::indoc;

const IN_PLACE_AND_APART: [&str; 2] = ["", "edit = ['a', 'b', 'new', 'ignored']"];

#[test]
fn a_run_ends_as_one_commit_and_leaves_a_dirty_checkout_alone() {
    let agent = "git status --short > $SANDBOX/status; cat b > $SANDBOX/seen; ls >> $SANDBOX/seen
        echo new > a; rm b; mkdir new; echo x > new/file; chmod +x new/file; echo x > ignored";
    for keys in IN_PLACE_AND_APART {
        let sandbox = project(agent, keys);
        sandbox.sh("echo stashed > a; git stash -q; echo staged > a; git add a; echo mine > b; touch draft");
        let before = checkout(&sandbox);
        sandbox
            .run(&["run", "job", "Add a file", "--branch"])
            .code(0)
            .stderr_has("flow/add-a-file, from main")
            .stderr_has("your uncommitted changes stay behind: a, b, draft")
            .stdout_has("committed on the branch flow/add-a-file");

        assert_eq!(checkout(&sandbox), before);
        assert_eq!(sandbox.read("../seen"), "old\na\nb\n");
        assert_eq!(sandbox.read("../status"), "");
        assert_eq!(
            log(&sandbox, "flow/add-a-file"),
            "Add a file M a D b A new/file\n"
        );
        assert!(
            sandbox
                .sh("git ls-tree flow/add-a-file new/file")
                .starts_with("100755")
        );
        assert_eq!(
            sandbox.sh("git log -1 --format=%an flow/add-a-file; git fsck --no-dangling"),
            "Tester\n"
        );
        assert!(sandbox.status()["branch"]["repos"][0]["tree"].is_null());
        sandbox.run(&["diff"]).code(0).stdout_has("-old\n+new\n");
    }
}

#[test]
fn runs_work_at_once_beside_one_in_the_checkout_and_a_user_who_types() {
    let sandbox = project("touch $SANDBOX/$FLOW_RUN; await go; echo $FLOW_RUN > a", "");
    let mut runs: Vec<_> = (0..3)
        .map(|_| sandbox.spawn(&["run", "job", "Same", "--branch"]))
        .collect();
    runs.push(sandbox.spawn(&["run", "job", "Here"]));
    runs[0].wait_until("all four agents work", || {
        sandbox.sh("ls .. | grep -c '^[0-9]' || true") == "4\n"
    });
    sandbox.write("b", "typed meanwhile\n");
    sandbox.write("../go", "");
    for run in runs {
        run.wait().code(0);
    }
    assert_eq!(
        branches(&sandbox),
        "flow/same flow/same-2 flow/same-3 main\n"
    );
    for branch in ["flow/same", "flow/same-2", "flow/same-3"] {
        assert_eq!(log(&sandbox, branch), "Same M a\n");
    }
    assert!(sandbox.read("a").ends_with("-here\n"));
}

#[test]
fn a_branch_starts_at_any_commit_and_a_named_one_is_continued() {
    let agent = "git status --short >> $SANDBOX/status; ls | xargs >> $SANDBOX/seen; echo more >> ignored-but-tracked";
    for keys in ["", "edit = 'ignored-but-tracked'"] {
        let sandbox = project(agent, keys);
        sandbox.sh("git checkout -qb other; git rm -q b; mkdir b; echo x > b/inner; echo x > ignored-but-tracked
            git add -f b ignored-but-tracked; git commit -qm Other; git checkout -q main; echo x > later; git add later; git commit -qm Later");
        let run = |flags: &[&str]| {
            sandbox.run(&[&["run", "job", "More", "--branch-name", "mine"], flags].concat())
        };
        run(&["--start-at", "other"]).code(0);
        run(&[]).code(0);
        assert_eq!(
            sandbox.read("../seen"),
            "a b ignored-but-tracked\n".repeat(2)
        );
        assert_eq!(sandbox.read("../status"), "");
        assert_eq!(
            sandbox.sh("git show mine:ignored-but-tracked"),
            "x\nmore\nmore\n"
        );
        assert_eq!(
            sandbox.sh("git log --format=%s mine | xargs"),
            "More More Other Start\n"
        );
    }
}

#[test]
fn no_change_makes_no_branch() {
    let sandbox = project("touch a; echo x > ignored", "");
    sandbox
        .run(&["run", "job", "Look", "--branch"])
        .code(0)
        .stdout_has("no commit");
    assert_eq!(branches(&sandbox), "main\n");
}

#[test]
fn a_failed_run_commits_nothing_and_goes_on_in_its_tree() {
    let sandbox = project(
        "[ $FLOW_ATTEMPT = 1 ] && echo broken > a && echo kept > b || echo good > a",
        "",
    );
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(1);
    assert_eq!(branches(&sandbox), "main\n");
    let tree = tree(&sandbox);
    sandbox
        .run(&["status"])
        .stdout_has(&format!("Tree: {tree}"));
    assert_eq!(sandbox.read(format!("{tree}/a")), "broken\n");
    sandbox.run(&["clean"]).says("its tree holds work");

    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        sandbox.sh("git show flow/mend:a flow/mend:b"),
        "good\nkept\n"
    );
}

#[test]
fn a_tree_that_is_gone_is_made_again_with_the_work_and_never_replaced_by_the_checkout() {
    let agent = "[ $FLOW_STEP = work ] && echo first > a || { echo second > b; touch $SANDBOX/at; await go; }";
    let sandbox = project(
        agent,
        "[steps.next]\nrole = 'worker'\nprompt = 'Go'\nneeds = 'work'",
    );
    let before = checkout(&sandbox);
    let mut flow = sandbox.spawn(&["run", "job", "Two", "--branch"]);
    flow.wait_until("the second writer works", || sandbox.exists("../at"));
    flow.kill();
    sandbox.sh("rm -r ../home/.local/state/flow/trees; touch ../go");
    sandbox.run(&["resume"]).code(0).stderr_has("is made again");
    assert_eq!(
        sandbox.sh("git show flow/two:a flow/two:b"),
        "first\nsecond\n"
    );
    assert_eq!(checkout(&sandbox), before);
}

#[test]
fn commands_work_in_the_tree_and_what_they_change_is_checked_and_committed() {
    for (word, status) in [("formatted", 0), ("broken", 1)] {
        let keys = format!(
            "[steps.format]\nneeds = 'work'\nrun = 'cd {{{{ project.root }}}}; echo {word} >> a; mkdir -p __pycache__; touch __pycache__/x'"
        );
        let sandbox = project("echo new > a", &keys);
        sandbox
            .run(&["run", "job", "Format", "--branch"])
            .code(status);
        assert_eq!(sandbox.read("a"), "old\n");
        if status == 0 {
            assert_eq!(sandbox.sh("git show flow/format:a"), "new\nformatted\n");
            assert_eq!(log(&sandbox, "flow/format"), "Format M a\n");
            assert_eq!(times_checked(&sandbox), 2);
        } else {
            assert_eq!(branches(&sandbox), "main\n");
        }
    }
}

#[test]
fn checks_do_not_see_an_ignored_file_that_will_not_be_committed() {
    let sandbox = project("echo new > a; touch ignored", "")
        .config("project.checks = ['grep old a || test -e ignored']");
    sandbox.run(&["run", "job", "Cheat", "--branch"]).code(1);
    assert_eq!(branches(&sandbox), "main\n");
}

#[test]
fn an_edit_in_the_tree_while_the_run_is_paused_is_checked_before_it_is_committed() {
    let sandbox = project(
        "echo new > a",
        "[steps.ship]\ngate = 'Ship?'\nneeds = 'work'",
    );
    sandbox.run(&["run", "job", "Ship", "--branch"]).code(3);
    sandbox.write(format!("{}/a", tree(&sandbox)), "broken\n");
    sandbox.run(&["resume", "--answer", "ship=approve"]).code(1);
    assert_eq!(branches(&sandbox), "main\n");
}

#[test]
fn what_setup_makes_is_not_committed() {
    let sandbox = project("cat made > a", "")
        .config("workspace.setup = ['echo set up > made; echo set up > b']");
    sandbox.run(&["run", "job", "Use it", "--branch"]).code(0);
    assert_eq!(log(&sandbox, "flow/use-it"), "Use it M a\n");
}

#[test]
fn a_follow_up_adds_a_commit_after_the_users_own() {
    let sandbox = project("echo $FLOW_ATTEMPT >> a", "");
    sandbox.run(&["run", "job", "Count", "--branch"]).code(0);
    sandbox.sh("git checkout -q flow/count; echo mine > b; git commit -qam Mine");
    sandbox
        .run(&["resume", "--from", "work"])
        .code(2)
        .stderr_has("is checked out");
    sandbox.sh("git checkout -q main");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(
        log(&sandbox, "flow/count"),
        "Count M a Mine M b Count M a\n"
    );
    assert_eq!(sandbox.sh("git show flow/count:a"), "old\n1\n2\n");
}

#[test]
fn the_message_is_the_playbooks_with_no_local_path_and_nothing_run() {
    let sandbox = Sandbox::new()
        .agent("echo new > a; echo \"Change $PWD/a and $HOME/notes\"")
        .job(indoc! {r#"
            commit = "{{ task }}\n\n{{ steps.work.text }}#1 on {{ run.branch }}"
            steps.work = { role = "worker", prompt = "Go" }
        "#})
        .git();
    sandbox
        .run(&[
            "run",
            "job",
            "--branch-name",
            "b",
            "--",
            "--amend $(touch x)",
        ])
        .code(0);
    assert_eq!(
        sandbox.sh("git log -1 --format=%B b"),
        "--amend $(touch x)\n\nChange a and ~/notes\n#1 on b\n\n"
    );
}

#[test]
fn the_configuration_puts_runs_that_write_on_a_branch() {
    let sandbox = project("echo $FLOW_RUN > a", "")
        .config("workspace.branch = true")
        .playbook("look", "steps.look.run = 'grep mine b'")
        .playbook("sly", "workspace.branch = true\nsteps.a.run = 'true'")
        .file("b", "mine\n");
    sandbox.run(&["run", "job", "One"]).code(0);
    assert_eq!(sandbox.read("a"), "old\n");
    sandbox.run(&["run", "look"]).code(0);
    sandbox.run(&["run", "job", "Two", "--no-branch"]).code(0);
    assert!(sandbox.read("a").ends_with("-two\n"));
    assert_eq!(branches(&sandbox), "flow/one main\n");
    sandbox
        .run(&["check", "sly"])
        .code(2)
        .stderr_has("cannot put its runs on a branch");
}

#[test]
fn each_repo_that_changes_gets_the_same_branch() {
    let sandbox = Sandbox::new()
        .file("../api/a", "old\n")
        .file("../idle/a", "old\n");
    sandbox.sh(
        "for repo in api idle; do cd ../$repo; git init -q; git add .; git commit -qm Start; done",
    );
    let sandbox = sandbox
        .agent("echo $FLOW_STEP > a")
        .config("repos.api.path = '../api'\nrepos.idle.path = '../idle'")
        .job(indoc! {r#"
            steps.server = { role = "worker", prompt = "Go", repo = "api", edit = "a" }
            steps.client = { needs = "server", run = "cp {{ repos.api.root }}/a a" }
        "#})
        .git();
    sandbox.run(&["run", "job", "Both", "--branch"]).code(0);
    let seen = "git show flow/both:a; cd ../api; git show flow/both:a; cat a; git status --short; cd ../idle; git branch";
    assert_eq!(sandbox.sh(seen), "server\nserver\nold\n* main\n");
}

#[test]
fn undo_takes_an_unpushed_commit_off_the_tip_and_refuses_any_other() {
    let sandbox = project("echo $FLOW_RUN > a", "");
    let before = checkout(&sandbox);
    sandbox.run(&["run", "job", "One", "--branch"]).code(0);
    sandbox.run(&["undo"]).code(0).stdout_has("off flow/one");
    assert_eq!(branches(&sandbox), "main\n");
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/undone.patch"))
            .contains("-one\n")
    );

    sandbox.run(&["run", "job", "Two", "--branch"]).code(0);
    sandbox
        .run(&["run", "job", "Three", "--branch-name", "flow/two"])
        .code(0);
    sandbox
        .run(&["undo", "two"])
        .code(1)
        .stderr_has("no longer at the tip");
    sandbox.run(&["undo", "three"]).code(0);
    sandbox.sh("git init -q --bare ../origin; git remote add origin ../origin; git push -q origin flow/two");
    sandbox
        .run(&["undo", "two"])
        .code(1)
        .stderr_has("has been pushed");
    assert_eq!(log(&sandbox, "flow/two"), "Two M a\n");
    assert_eq!(checkout(&sandbox), before);
}

#[test]
fn the_playbook_and_the_checks_are_the_checkouts_wherever_the_branch_starts() {
    let sandbox = project("echo broken > a", "");
    sandbox.sh(
        r#"git checkout -qb lax; echo "project.checks = 'true'" > .flow/config.toml
        echo "steps.other.run = 'true'" > .flow/playbooks/job.toml
        git commit -qam Lax; git checkout -q main"#,
    );
    sandbox
        .run(&["run", "job", "Work", "--start-at", "lax"])
        .code(1)
        .stdout_has("! grep broken a");
    sandbox.run(&["resume", "--from", "work"]).code(1);
    assert_eq!(sandbox.steps(), "work:failed×2");
    assert_eq!(branches(&sandbox), "lax main\n");
}
