//! A kill at any instant leaves one commit, one push and one pull request.

use super::follow_ups::{FOLLOW_UP, reviewed, said};
use super::{project, published};
use crate::support::{Sandbox, wait_until};
use serde_json::json;
use std::time::Duration;

/// Each notes that it was reached, and then waits if the test is about to kill there.
const HOOKS: [&str; 8] = [
    ".git/hooks/pre-commit",
    ".git/hooks/post-commit",
    ".git/hooks/pre-push",
    "../origin.git/hooks/pre-receive",
    "../origin.git/hooks/post-receive",
    "../forge/after-find",
    "../forge/before-open",
    "../forge/after-open",
];

fn hooked() -> Sandbox {
    let hook = |sandbox: Sandbox, (place, path): (usize, &&str)| {
        let script = format!(
            "[ ! -e $SANDBOX/starts ] || echo {place} >> $SANDBOX/reached
            [ ! -e $SANDBOX/starts ] || [ ! -e $SANDBOX/hold-{place} ] || await never"
        );
        sandbox.script(path, &script)
    };
    let sandbox = HOOKS.iter().enumerate().fold(project().forge(""), hook);
    sandbox.sh("git -C ../origin.git config core.logAllRefUpdates true");
    sandbox
}

/// Whether the kill came before the run's end.
fn kill_at(sandbox: &Sandbox, args: &[&str], place: usize, delay: Option<Duration>) -> bool {
    sandbox.write("../reached", "");
    if delay.is_none() {
        sandbox.write(format!("../hold-{place}"), "");
    }
    let mut flow = sandbox.spawn(args);
    wait_until("the place is reached", || {
        sandbox.read("../reached").contains(&place.to_string()) || !flow.is_running()
    });
    std::thread::sleep(delay.unwrap_or_default());
    let was_killed = flow.kill();
    wait_until("no process is left", || sandbox.processes().is_empty());
    sandbox.sh("rm -f ../hold-*");
    was_killed
}

#[test]
fn kills_around_commit_push_and_pull_request_leave_one_of_each() {
    for seed in 0..HOOKS.len() + 3 {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let sandbox = hooked();
        let mut delay = || Some(Duration::from_micros(rng.u64(..30_000)));
        let first = delay().filter(|_| seed >= HOOKS.len());
        let second = delay();
        let run = ["run", "job", "Add a note", "--pr"];
        let was_killed = kill_at(&sandbox, &run, seed * 3 % HOOKS.len(), first);
        assert!(was_killed || first.is_some(), "seed {seed}");
        kill_at(&sandbox, &["resume"], rng.usize(..HOOKS.len()), second);
        sandbox.run(&["resume"]).code(0);

        assert_eq!(published(&sandbox), "flow/add-a-note 1\n", "seed {seed}");
        let pushes = sandbox.sh("git -C ../origin.git reflog --format=%H flow/add-a-note");
        assert_eq!(
            pushes,
            sandbox.sh("git rev-parse flow/add-a-note"),
            "seed {seed}"
        );
        assert_eq!(sandbox.pull_requests("project").len(), 1, "seed {seed}");
        assert_eq!(sandbox.read("../starts").lines().count(), 1, "seed {seed}");
        assert_eq!(
            sandbox.status()["pull_requests"][0]["number"],
            71,
            "seed {seed}"
        );
    }
}

#[test]
fn undo_refuses_a_commit_whose_push_was_not_heard_to_end() {
    let sandbox = hooked();
    let after_receiving = 4;
    kill_at(
        &sandbox,
        &["run", "job", "Add a note", "--pr"],
        after_receiving,
        None,
    );
    assert_eq!(published(&sandbox), "flow/add-a-note 1\n");
    sandbox.run(&["undo"]).code(1).stderr_has("pushed");
}

#[test]
fn kills_around_the_replies_leave_one_in_each_thread() {
    for seed in 0..3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let comments = [
            said(1, Some("a"), "One"),
            said(2, Some("b"), "Two"),
            said(3, None, "Three"),
        ];
        let mut sandbox = reviewed(project().forge(""), json!({ "comments": comments }));
        for (place, path) in ["../forge/before-comment", "../forge/after-comment"]
            .iter()
            .enumerate()
        {
            let hook = format!(
                "echo {place} >> $SANDBOX/reached; [ ! -e $SANDBOX/hold-{place} ] || await never"
            );
            sandbox = sandbox.script(path, &hook);
        }
        assert!(kill_at(&sandbox, &FOLLOW_UP, usize::from(seed > 0), None));
        let delay = Duration::from_micros(rng.u64(..30_000));
        kill_at(&sandbox, &["resume"], rng.usize(..2), Some(delay));
        sandbox.run(&["resume"]).code(0);
        let posted = sandbox.posted_comments();
        let threads: Vec<_> = posted.iter().map(|it| it["thread"].as_str()).collect();
        assert_eq!(threads, [Some("a"), Some("b"), None], "seed {seed}");
        assert_eq!(published(&sandbox), "topic 2\n", "seed {seed}");
    }
}
