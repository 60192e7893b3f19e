//! `flow eval`, on a history in which commit N mends part N and adds its test.

mod case_files;
mod crashes;
mod mining;
mod scores;
mod spending;

use crate::support::{Outcome, Sandbox};
use indoc::indoc;
use serde_json::Value;

const CASES: &str = ".flow/evals/history.toml";
const RESULTS: &str = ".flow/evals/results/history";

const JOB: &str = indoc! {r#"
    inputs.skill.default = "right"
    [steps.work]
    role = "worker"
    prompt = "{{ task }}"
    env = { SKILL = "{{ inputs.skill }}", TASK = "{{ task }}" }
    retries = 0
"#};

/// `mend` does the task. `$SANDBOX/calls` has a line for each call of an agent.
const PRELUDE: &str = indoc! {r#"
    part=${TASK##* }
    mend() { echo "answer-$part" > "lib/$part"; }
    echo "$SKILL $part" >> "$SANDBOX/calls"
"#};

fn unmined(parts: usize) -> Sandbox {
    let sandbox = Sandbox::new()
        .config("project.checks = ['sh check.sh']\n")
        .job(JOB)
        .file(
            "check.sh",
            "for test in tests/*.sh; do sh \"$test\" || exit 1; done\n",
        )
        .file("tests/old.sh", "grep -q sound lib/old\n")
        .file("lib/old", "sound\n")
        .git();
    for part in 1..=parts {
        sandbox.write(format!("lib/{part}"), format!("answer-{part}\n"));
        sandbox.write(
            format!("tests/{part}.sh"),
            format!("grep -qx answer-{part} lib/{part}\n"),
        );
        sandbox.sh(&format!("git add -A; git commit -qm 'Mend part {part}'"));
    }
    sandbox
}

/// With a case for each part, and this script as the agent.
fn mined(parts: usize, agent: &str) -> Sandbox {
    let sandbox = unmined(parts).agent(&format!("{PRELUDE}{agent}\necho Done"));
    sandbox.run(&["eval", "mine"]).code(0);
    sandbox
}

fn arguments<'a>(contenders: &[&'a str], flags: &[&'a str]) -> Vec<&'a str> {
    let mut words = vec!["eval", "run", "--yes"];
    words.extend(
        contenders
            .iter()
            .flat_map(|contender| ["--against", contender]),
    );
    words.extend(flags);
    words
}

fn eval(sandbox: &Sandbox, contenders: &[&str], flags: &[&str]) -> Outcome {
    sandbox.run(&arguments(contenders, flags))
}

#[track_caller]
fn scores(sandbox: &Sandbox, contenders: &[&str], flags: &[&str]) -> Value {
    eval(sandbox, contenders, &[flags, &["--json"]].concat())
        .code(0)
        .json()
}

/// One field of each contender's score.
fn column(scores: &Value, field: &str) -> Value {
    let contenders = scores["contenders"].as_array().unwrap();
    contenders
        .iter()
        .map(|score| score[field].clone())
        .collect()
}

fn calls(sandbox: &Sandbox) -> usize {
    let calls = std::fs::read_to_string(sandbox.path("../calls"));
    calls.unwrap_or_default().lines().count()
}

/// The files of trials' repos and worktrees.
fn leftovers(sandbox: &Sandbox) -> String {
    sandbox.sh("find ../home/.cache ../tmp -type f")
}
