//! `flow watch`, from a label to a mergeable pull request.

mod gitea;
mod programs;

use crate::support::{Outcome, Sandbox};
use serde_json::Value;

const CONFIG: &str = "[watch]\nlabels.flow = 'job'\nfollow_up = 'mend'\n";
const WORK: &str = "[steps.work]\nrole = 'worker'\nprompt = '{{ task }}'\n";
const MEND: &str = "roles.worker.tools = ['read', 'edit', 'shell']\n\
    steps.mend = { role = 'worker', prompt = '{{ task }}' }";

/// Stops the runs that are left waiting when a test ends.
struct Watched<'a> {
    sandbox: &'a Sandbox,
    flags: &'a [&'a str],
}

impl Watched<'_> {
    /// Takes one look, and waits until each run asks, succeeds or is stopped.
    #[track_caller]
    fn look(&self) -> Outcome {
        let outcome = self
            .sandbox
            .run(&[&["watch", "--once"], self.flags].concat());
        let outcome = outcome.code(0).never_says("refused");
        for run in self.runs().iter().filter(|it| it["status"] != "succeeded") {
            let waited = self.sandbox.run(&["wait", run["id"].as_str().unwrap()]);
            assert!(
                matches!(waited.status.code(), Some(0 | 3 | 4)),
                "{waited:?}"
            );
        }
        outcome
    }

    fn runs(&self) -> Vec<Value> {
        serde_json::from_str(&self.sandbox.run(&["runs", "--json"]).stdout).unwrap_or_default()
    }
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        for run in self.runs().iter().filter(|it| it["status"] == "running") {
            self.sandbox
                .run(&["stop", run["id"].as_str().unwrap_or_default()]);
        }
    }
}

#[test]
fn a_wrong_table_is_reported_at_its_place() {
    let sandbox = Sandbox::new()
        .config("[watch]\nlabels = { flow = 'featur', 'a,b' = 'fix' }\n")
        .origin();
    for command in ["check", "watch"] {
        let outcome = sandbox.run(&[command]).code(2).stderr_has("config.toml:2");
        outcome.stderr_has("`feature`").stderr_has("has a comma");
    }
    let sandbox = sandbox.config("[watch]\nevery = 5\nround = 1\n");
    sandbox
        .run(&["watch"])
        .code(2)
        .stderr_has("expected a duration")
        .stderr_has("`rounds`");
}

#[test]
fn it_refuses_to_work_without_the_sandbox_or_a_known_forge() {
    let sandbox = Sandbox::new().forge("");
    sandbox.run(&["watch"]).code(2).stderr_has("--no-sandbox");
    sandbox
        .run(&["watch", "--no-sandbox"])
        .code(2)
        .stderr_has("cannot work through the commands");
}
