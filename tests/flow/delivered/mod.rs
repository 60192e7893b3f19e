//! A commit holds exactly what the report shows, and no secret or stray file.

mod left_out;
mod masked;
mod screened;
mod shown;

use crate::support::Sandbox;

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];
const WRITER: &str = "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n";
/// The two places in which a writer may work on a branch: the run's tree, and a worktree of its own.
const ISOLATIONS: [&str; 2] = ["never", "always"];

/// Random characters that belong to nobody. The tests put the prefixes before them, so that no
/// scanner takes this file for a leak.
const RANDOM: &str = "Zq8Lw3Vn0RkT5bYh2MdC7xGp4JsF9uEa6NiK";
const PASSWORD: &str = "plum-Orbit-7341-velvet";

fn token() -> String {
    format!("ghp_{RANDOM}")
}

/// A project that is not yet a repo. `keys` go on from those of its one writer.
fn project(agent: &str, keys: &str) -> Sandbox {
    Sandbox::new()
        .agent(agent)
        .job(&format!("{WRITER}{keys}"))
        .file(".gitignore", "ignored*\n")
        .file("a", "old\n")
        .file("b", "old\n")
}

fn isolated(isolation: &str, agent: &str, keys: &str) -> Sandbox {
    project(agent, keys).config(&format!("workspace.isolation = '{isolation}'"))
}

/// What the branch changes, as in `M a A new`.
fn committed(sandbox: &Sandbox) -> String {
    let changes = sandbox.sh("git diff --name-status main flow/work | xargs");
    changes.trim().into()
}

fn has_branch(sandbox: &Sandbox) -> bool {
    !sandbox.sh("git branch --list 'flow/*'").is_empty()
}

/// The files of `flow status --json`, as in `changed a, added new`.
fn listed(sandbox: &Sandbox) -> String {
    let status = sandbox.status();
    let files = status["files"].as_array().unwrap().iter().map(|file| {
        let text = |key: &str| file[key].as_str().unwrap();
        format!("{} {}", text("status"), text("path"))
    });
    files.collect::<Vec<_>>().join(", ")
}

/// Applying `flow diff` to `main` must give the files of the branch.
#[track_caller]
fn assert_diff_is_the_commit(sandbox: &Sandbox) {
    sandbox.write("../run.patch", sandbox.run(&["diff"]).code(0).stdout);
    let patched = sandbox.sh("export GIT_INDEX_FILE=$SANDBOX/index
        git read-tree main; git apply --cached ../run.patch; git write-tree");
    assert_eq!(patched, sandbox.sh("git rev-parse 'flow/work^{tree}'"));
}
