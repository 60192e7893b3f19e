//! Idle trees give up their copies of large dependencies, and get them back when they are used.

use crate::support::Sandbox;

/// The agent fails unless its tree has a copy of its own, and the last step until `mended` exists.
fn project(agent: &str) -> Sandbox {
    let sandbox = Sandbox::new()
        .agent(&format!(
            "test -s node_modules/p/big -a ! node_modules/p/big -ef $SANDBOX/project/node_modules/p/big || exit 1
            echo new > a; {agent}"
        ))
        .config("project.install = 'echo installed >> $SANDBOX/installs'")
        .job(
            "steps.work = { role = 'worker', prompt = 'Go' }
            [steps.last]
            needs = 'work'
            run = 'cat node_modules/p/index.js node_modules/.bin/p > $SANDBOX/seen; test -e $SANDBOX/mended'",
        )
        .file(".gitignore", "node_modules\n")
        .file("a", "old\n")
        .file("node_modules/p/index.js", "first\n")
        .file("node_modules/p/big", vec![0; 33 << 20])
        .git();
    // flow only vouches for the copy of a file that is older than a tick of the clock.
    sandbox.sh("mkdir node_modules/.bin; echo $PWD/a > node_modules/.bin/p; sleep 0.02");
    sandbox
}

fn copies(sandbox: &Sandbox) -> usize {
    let found = sandbox.sh("find .. -name big -path '*/flow/trees/*'");
    found.lines().count()
}

/// Gives the failed run's id and its tree.
fn fail(sandbox: &Sandbox) -> (String, String) {
    sandbox.run(&["run", "job", "--branch"]).code(1);
    let status = sandbox.status();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let id = sandbox.run_dir().file_name().unwrap().display().to_string();
    (id, text(&status["branch"]["repos"][0]["tree"]))
}

#[test]
fn runs_that_have_worked_at_once_leave_one_copy() {
    let sandbox = project("touch $SANDBOX/at-work-$FLOW_RUN; await go").file("../mended", "");
    // The second round is in the trees that the first has left.
    for _ in 0..2 {
        sandbox.sh("rm -f ../go ../at-work-*");
        let start = |_| sandbox.spawn(&["run", "job", "--branch"]);
        let mut runs: Vec<_> = (0..3).map(start).collect();
        runs[0].wait_until("all three agents work", || {
            sandbox.sh("ls .. | grep -c at-work || true") == "3\n"
        });
        assert_eq!(copies(&sandbox), 3);
        sandbox.write("../go", "");
        for run in runs {
            run.wait().code(0);
        }
        // Runs that end at the same moment may each leave a tree to the other.
        sandbox.run(&["run", "job", "--branch"]).code(0);
        assert_eq!(copies(&sandbox), 1);
    }
}

#[test]
fn only_the_last_failed_run_keeps_its_copy_and_the_others_resume_with_a_new_one() {
    let sandbox = project("");
    let [(first, tree), (second, _), (_, last)] = [(); 3].map(|()| fail(&sandbox));
    assert_eq!(copies(&sandbox), 1);
    assert!(sandbox.exists(format!("{last}/node_modules/p/big")));
    assert_eq!(sandbox.read(format!("{tree}/a")), "new\n");

    // A copy that has come back can be given up again.
    sandbox.run(&["resume", &second]).code(1);
    assert_eq!(copies(&sandbox), 1);
    fail(&sandbox);
    assert_eq!(copies(&sandbox), 1);

    sandbox.write("../mended", "");
    let resumed = sandbox.run(&["resume", &first]).code(0);
    resumed.never_says("have changed since");
    assert_eq!(sandbox.read("../seen"), format!("first\n{tree}/a\n"));
    assert!(!sandbox.exists("../installs"));
    assert_eq!(sandbox.sh("git diff --name-only main flow/job"), "a\n");

    sandbox.write("node_modules/p/index.js", "upgraded\n");
    let resumed = sandbox.run(&["resume", &second]).code(0);
    resumed.says("yours have changed since");
    assert_eq!(sandbox.read("../installs"), "installed\n");
}

#[test]
fn dependencies_that_are_the_only_ones_of_their_kind_stay() {
    let sandbox = project("");
    let index = |tree: &str| format!("{tree}/node_modules/p/index.js");
    let (_, edited) = fail(&sandbox);
    sandbox.write(index(&edited), "mine!\n");
    let (_, extended) = fail(&sandbox);
    sandbox.write(format!("{extended}/node_modules/q/index.js"), "added\n");
    let (id, reinstalled) = fail(&sandbox);
    let (_, outdated) = fail(&sandbox);
    sandbox.write(index(&reinstalled), "installed by hand\n");
    sandbox.write("node_modules/p/index.js", "upgraded\n");
    fail(&sandbox);

    assert_eq!(copies(&sandbox), 4);
    assert_eq!(sandbox.read(index(&edited)), "mine!\n");
    assert_eq!(sandbox.read(index(&outdated)), "first\n");
    sandbox.run(&["resume", &id]).code(1);
    assert_eq!(sandbox.read("../seen"), "installed by hand\n");
}
