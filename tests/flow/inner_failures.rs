//! A failure inside a `playbook` step with `on_failure = "continue"`.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

const OUTER: &str = indoc! {r#"
    steps.part = { playbook = "inner", on_failure = "continue" }
    steps.ship = { needs = "part", run = "ls > $SANDBOX/shipped" }
"#};

fn around(inner: &str) -> Sandbox {
    Sandbox::new().job(OUTER).playbook("inner", inner)
}

#[test]
fn a_gate_after_the_failure_still_asks() {
    let sandbox = around(indoc! {r#"
        steps.build.run = "false"
        steps.pack = { needs = "build", run = "touch packed" }
        steps.check = { needs = "pack", gate = "Ship?", revise = "pack" }
        steps.tag = { needs = "check", run = "touch tagged" }
    "#});
    sandbox
        .run(&["run", "job"])
        .code(3)
        .stdout_has("as part/build failed")
        .stdout_has("The choices are approve, stop.");
    sandbox
        .run(&["resume", "--answer", "part/check=stop"])
        .code(4);
    assert!(!sandbox.exists("../shipped"));
    sandbox
        .run(&["resume", "--answer", "part/check=approve"])
        .code(0);
    assert_eq!(
        sandbox.steps(),
        "part:failed part/build:failed part/pack:skipped part/check:done part/tag:skipped ship:done"
    );
}

#[test]
fn so_does_one_that_is_nested_or_for_each_item_or_cannot_be_worded() {
    let gates = [
        ("playbook = 'deep'", "part/check/ask"),
        ("playbook = 'careful'", "part/check/start"),
        ("gate = 'Ship?', for_each = ['a']", "part/check[1]"),
        ("gate = 'Ship {{ steps.build.data.name }}?'", "part/check"),
    ];
    for (keys, gate) in gates {
        let build = "steps.build = { run = 'false', schema = { type = 'object' } }";
        let sandbox = around(&format!(
            "{build}\nsteps.check = {{ needs = 'build', {keys} }}"
        ))
        .playbook(
            "deep",
            "steps.work.run = 'touch worked'\nsteps.ask = { needs = 'work', gate = 'Ship?' }",
        )
        .playbook("careful", "confirm = true\nsteps.work.run = 'touch worked'");
        sandbox.run(&["run", "job"]).code(3);
        assert_eq!(sandbox.status()["waiting"], json!([gate]));
        assert!(!sandbox.exists("../shipped"));
        sandbox
            .run(&["resume", "--answer", &format!("{gate}=approve")])
            .code(0);
        assert_eq!(sandbox.read("../shipped"), "");
    }
}

#[test]
fn a_step_that_fails_before_its_gates_exist_is_put_to_a_person() {
    let sandbox = around("steps.check.gate = 'Ship {{ task }}?'").job(indoc! {r#"
        steps.name = { run = "echo {}", schema = { type = "object" } }
        steps.part = { needs = "name", playbook = "inner", with.task = "{{ steps.name.data.x.y }}", on_failure = "continue" }
        steps.ship = { needs = "part", run = "true" }
    "#});
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "name:done part:failed ship:pending");
    sandbox.run(&["resume", "--answer", "part=skip"]).code(0);
}

#[test]
fn dependents_never_see_what_an_inner_writer_was_refused() {
    let writer = indoc! {r#"
        roles.worker.tools = ["edit"]
        steps.good = { role = "worker", prompt = "Go" }
        steps.bad = { needs = "good", role = "worker", prompt = "Go", rework = 0, accept = { run = "false" } }
    "#};
    for inner in [writer, "steps.deep.playbook = 'deep'"] {
        let sandbox = around(inner)
            .playbook("deep", writer)
            .agent("touch ${FLOW_STEP##*/}")
            .git();
        sandbox
            .run(&["run", "job"])
            .code(0)
            .stdout_has("Work that has not landed");
        assert_eq!(sandbox.read("../shipped"), "good\n");
    }
}
