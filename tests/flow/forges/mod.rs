//! From an issue or a review to a pull request.

mod crashes;
mod descriptions;
pub mod follow_ups;
mod gitea;
mod issues;
mod merges;
mod programs;
mod publishing;
pub mod reviews;
mod rules;

use crate::support::Sandbox;

const PLAYBOOK: &str = "[steps.work]\nrole = 'worker'\nprompt = '{{ task }}'\n";
/// Notes each start, and adds a line to `notes`.
const AGENT: &str = "echo $FLOW_RUN >> $SANDBOX/starts; echo more >> notes; echo Added a note.";

fn project() -> Sandbox {
    Sandbox::new()
        .agent(AGENT)
        .job(PLAYBOOK)
        .file("notes", "first\n")
}

/// The branches that flow has put on the remote, each with its number of commits beyond `main`.
fn published(sandbox: &Sandbox) -> String {
    sandbox.sh("cd ../origin.git
        for branch in $(git for-each-ref --format='%(refname:short)' refs/heads); do
          [ $branch = main ] || echo $branch $(git rev-list --count main..$branch)
        done")
}

/// Leaves a commit on the remote under `target`, and no trace of it in the checkout.
fn push_as_another(sandbox: &Sandbox, start: &str, script: &str, target: &str) {
    sandbox.sh(&format!(
        "cd $(mktemp -d); git clone -q -b {start} $SANDBOX/origin.git .
        {script}
        git add -Af; git commit -qm 'By another'; git push -q origin HEAD:{target}"
    ));
}
