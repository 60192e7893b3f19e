//! Runs that work in a tree of their own, and end as a commit.

mod hooks;
mod identity;
mod locks;
mod messages;
mod refusals;
mod runs;
mod settings;
mod start_facts;
mod steering;

use crate::support::Sandbox;

/// One writer, in place or in a worktree, held to the check that `a` does not say "broken".
fn project(agent: &str, keys: &str) -> Sandbox {
    Sandbox::new()
        .agent(agent)
        .config("project.checks = ['echo checked >> $SANDBOX/checks; ! grep broken a']")
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Do {{{{ task }}}}'\naccept.checks = true\nrework = 0\n{keys}"
        ))
        .file(".gitignore", "ignored*\n")
        .file("a", "old\n")
        .file("b", "old\n")
        .git()
}

/// A project whose one writer works in the repo `api`, which is given by `url`.
fn project_with_clone() -> Sandbox {
    let sandbox = Sandbox::new()
        .agent("echo more >> notes")
        .job("steps.work = { role = 'worker', prompt = 'Go', repo = 'api' }")
        .forge("repos.api.url = '../api.git'");
    sandbox.sh(
        "git init -q --bare ../api.git; git init -q ../seed; cd ../seed
        echo first > notes; git add notes; git commit -qm Start; git push -q ../api.git main",
    );
    sandbox
}

/// All of the checkout that a run on a branch must leave alone.
fn checkout(sandbox: &Sandbox) -> String {
    sandbox.sh(
        "cksum .git/index .git/HEAD; git rev-parse HEAD --symbolic-full-name HEAD; git stash list; git worktree list
        find . -path ./.git -prune -o -path ./.flow/runs -prune -o -type f -exec cksum {} + | sort",
    )
}

fn branches(sandbox: &Sandbox) -> String {
    sandbox.sh("git branch --format='%(refname:short)' | xargs")
}

/// The subject and the changes of each commit that the branch has and `main` has not.
fn log(sandbox: &Sandbox, branch: &str) -> String {
    sandbox.sh(&format!(
        "git log --reverse --format=%s --name-status main..{branch} | xargs"
    ))
}

fn tree(sandbox: &Sandbox) -> String {
    let status = sandbox.status();
    status["branch"]["repos"][0]["tree"]
        .as_str()
        .unwrap()
        .into()
}

fn times_checked(sandbox: &Sandbox) -> usize {
    // The first run is on the base.
    sandbox.read("../checks").lines().count() - 1
}
