//! What is particular to Codex. The conformance suite has what all programs share.

mod caches;
mod conversations;
#[cfg(target_os = "linux")]
mod namespaces;
mod played;
mod sandbox;
mod trust;

use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox};

/// A repo whose playbook `job` has the step `work`, for the real program.
fn one_step(isolation: &str, tools: &str) -> (Model, Sandbox) {
    let model = Model::start();
    let step = format!("steps.work = {{ role = 'worker', prompt = 'Go', tools = {tools} }}");
    let sandbox = Sandbox::new()
        .real(Agent::Codex, &model.url())
        .config(&format!("workspace.isolation = '{isolation}'"))
        .job(&step)
        .file(".gitignore", "target\n")
        .git();
    (model, sandbox)
}

fn shell_moves(commands: &[&str]) -> Vec<Move> {
    let calls = commands.iter().map(|command| Agent::Codex.shell(command));
    calls.chain([Move::say("Done.")]).collect()
}

/// Runs `job`, whose agent gives these commands, and checks which of them succeed.
#[track_caller]
fn check_commands(model: &Model, sandbox: &Sandbox, cases: &[(&str, bool)]) {
    let commands: Vec<_> = cases.iter().map(|(command, _)| *command).collect();
    model.step("work", shell_moves(&commands));
    sandbox.run(&["run", "job"]).code(0);
    let results = model.last_request("work").results;
    let succeeded = results
        .iter()
        .map(|result| result.text.contains("exited with code 0"));
    let outcomes: Vec<_> = commands.into_iter().zip(succeeded).collect();
    assert_eq!(outcomes, cases, "{results:#?}");
}
