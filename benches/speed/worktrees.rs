//! What a worktree costs beside 40,000 installed files, the first time and once it is warm.

use crate::bench::{Bench, compare, flow, ratio_row};

const PACKAGES: usize = 2_000;
const FILES_IN_PACKAGE: usize = 20;
/// The writer fails unless its worktree has the dependencies, as files of its own.
const JOB: &str = r#"
roles.writer.tools = "edit"
[steps.write]
role = "writer"
prompt = "Go"
edit = "index.js"
env.WORK = """test ! -L node_modules && test -f node_modules/p1999/lib/19.js \
  && echo // >> index.js && pwd > ~/place"""
"#;
/// Fails if the last writer's worktree is still there.
const FORGET_WORKTREES: &str = r#"rm -rf ~/.cache .flow/runs; test ! -e "$(cat ~/place)""#;

pub fn dependencies() {
    let bench = Bench::new();
    bench.write("job.toml", JOB);
    bench.write(".gitignore", "node_modules\n");
    bench.write("package.json", "{}\n");
    bench.write("index.js", "");
    for package in 0..PACKAGES {
        for file in 0..FILES_IN_PACKAGE {
            bench.write(
                &format!("node_modules/p{package}/lib/{file}.js"),
                &"// A line of code.\n".repeat(100),
            );
        }
    }
    bench.commit();

    // Each starts with nothing left to write from the one before.
    let time = |before: &str, words: &[&str]| {
        bench.sh(&format!("{before}; sync"));
        bench.time(words)
    };
    let run = [flow(), "run", "job.toml"];
    let copy = [
        "sh",
        "-ec",
        "git worktree add --detach ../copy; cp -a node_modules ../copy/",
    ];
    let first = || time(FORGET_WORKTREES, &run);
    let warm = || time("true", &run);
    let by_hand = || time("rm -rf ../copy; git worktree prune", &copy);
    let [first, warm, by_hand] = compare(5, [&first, &warm, &by_hand]);
    let peer = "`git worktree add` and `cp -a`";
    ratio_row(
        "A whole run in a first worktree, with 40,000 dependency files",
        first,
        peer,
        by_hand,
        1.5,
    );
    ratio_row(
        "The same in a warm worktree",
        warm,
        "the same",
        by_hand,
        0.2,
    );
}
