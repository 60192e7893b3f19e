//! What a run on a branch costs in a large repo, beside doing the same by hand.

use crate::agent_steps::{STATUS, git_status};
use crate::bench::{compare, flow, ratio_row};
use crate::proof::repo_with_a_check;

const EDIT: &str = "echo 31 > src/tax";
/// With the edit, it makes both trials of a proof run.
const TEST: &str = "echo grep -q 31 src/tax >> tests/cart.sh";

pub fn whole_runs() {
    for (files, among, rounds) in [(10_000, "10,000", 11), (100_000, "100,000", 5)] {
        let bench = repo_with_a_check(files);
        let writer = "roles.writer.tools = 'edit'\n[steps.write]\nrole = 'writer'\nprompt = 'Go'";
        bench.write("plain.toml", &format!("{writer}\nenv.WORK = '{EDIT}'"));
        let criteria = "accept = [{ checks = true }, { tests = 'added' }]";
        bench.write(
            "proven.toml",
            &format!("{writer}\nenv.WORK = '{EDIT}; {TEST}'\n{criteria}"),
        );
        bench.commit();
        // git would otherwise pack the objects in the background, after the first commit by hand.
        bench.sh("git config user.name b; git config user.email b@localhost
            git config maintenance.auto false; git config gc.auto 0");

        // Each starts with nothing left to write from the one before.
        let time = |words: &[&str]| {
            bench.sh("sync");
            bench.time(words)
        };
        let plain = || time(&[flow(), "run", "plain.toml", "--branch"]);
        let proven = || time(&[flow(), "run", "proven.toml", "--branch"]);
        let by_hand = || {
            let script = format!(
                "git worktree add -b by-hand ../copy; cd ../copy; {EDIT}; git commit -am Tax"
            );
            let taken = time(&["sh", "-ec", &script]);
            bench.sh("git worktree remove ../copy; git branch -D by-hand");
            taken
        };
        // It fills the run's tree and the check tree, and the next one finds all of them settled.
        proven();
        proven();
        let status = || git_status(&bench);
        let [status, plain, proven, by_hand] =
            compare(rounds, [&status, &plain, &proven, &by_hand]);

        let work = format!("A whole run on a branch, among {among} files");
        ratio_row(&work, plain, STATUS, status, 15.0);
        let peer = "`git worktree add`, the edit and `git commit`";
        ratio_row("The same", plain, peer, by_hand, 0.75);
        let work = "The same with a check and proof";
        ratio_row(work, proven, STATUS, status, 25.0);
    }
}
