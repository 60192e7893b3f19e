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

/// A project with installed dependencies, whose files are not committed yet.
fn project() -> Bench {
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
    bench
}

pub fn dependencies() {
    let bench = project();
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

/// Compares a run whose check does nothing with the same run without that check.
pub fn check_tree() {
    let bench = project();
    for file in 0..10_000 {
        bench.write(&format!("src/{}/{file}.js", file / 100), "// Code.\n");
    }
    let config = std::fs::read_to_string(bench.path(".flow/config.toml")).unwrap();
    let check = "test -f node_modules/p1999/lib/19.js";
    bench.write(
        ".flow/config.toml",
        &format!("{config}[project]\nchecks = '{check}'\n"),
    );
    let step = "[steps.write]\nrun = 'echo // >> index.js'\nedit = 'index.js'\n";
    bench.write("plain.toml", step);
    bench.write("checked.toml", &format!("{step}accept.checks = true"));
    bench.commit();

    let time = |before: &str, words: &[&str]| {
        bench.sh(&format!("{before}; sync"));
        bench.time(words)
    };
    let checked = || time("true", &[flow(), "run", "checked.toml"]);
    let plain = || time("true", &[flow(), "run", "plain.toml"]);
    let status = || time("true", &["git", "status"]);
    let copy = || time("rm -rf ../copy", &["cp", "-a", "node_modules", "../copy"]);
    let [checked, plain, status, copy] = compare(5, [&checked, &plain, &status, &copy]);
    ratio_row(
        "What a warm check tree adds to a run, with 10,000 files and 40,000 dependency files",
        checked - plain,
        "8 × `git status` and a fifth of `cp -a`",
        8.0 * status + copy / 5.0,
        1.0,
    );
}
