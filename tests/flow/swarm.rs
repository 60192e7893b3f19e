//! Messages and added tasks.

use crate::support::model::{Hold, Model, Move};
use crate::support::{Sandbox, Signal};
use crate::teams::{PASS, write};
use indoc::indoc;
use serde_json::{Value, json};

fn team_tool(name: &str, input: Value) -> Move {
    Move::call(&format!("mcp__flow__{name}"), input)
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_message_and_an_added_task_survive_a_crash_and_the_task_runs_once() {
    let model = Model::start();
    let sandbox = Sandbox::new().claude(&model).git();
    let task = |id: &str, needs: &[&str]| json!({"id": id, "goal": "Go", "edit": [id], "needs": needs, "accept": ["Done"]});
    let plan = json!({"strategy": "swarm", "design": "Three.", "tasks": [task("api", &[]), task("web", &[]), task("late", &["api"])]});
    let add = team_tool(
        "add_task",
        json!({"id": "docs", "prompt": "Document the field", "edit": ["api/docs"]}),
    );
    let send = |to: &str| {
        team_tool(
            "send_message",
            json!({"to": to, "text": "The field is `total`"}),
        )
    };
    let (sent, never) = (Hold::default(), Hold::default());
    model
        .step("split", [Move::say(&plan.to_string())])
        .when("# You are the judge", [Move::say(PASS)])
        // After the crash it adds the task again, as a model that has lost the result would.
        .step(
            "work[api]",
            [
                send("web"),
                send("late"),
                add.clone(),
                Move::say("Lost.").held(&never),
                add,
                Move::say("Done."),
            ],
        )
        .step(
            "work[web]",
            [
                team_tool("read_messages", json!({})).held(&sent),
                Move::say("Done."),
            ],
        )
        .step(
            "work[docs]",
            [write("api/docs", "total"), Move::say("Done.")],
        )
        .when("in step ", [Move::say("Done.")]);

    let mut flow = sandbox.spawn(&["run", "team", "Add a total", "--answer", "approval=approve"]);
    flow.wait_until("the task is added", || {
        model.requests("work[api]").len() == 4
    });
    sent.release();
    flow.wait_for_stderr("✓ work[web]");
    flow.signal(Signal::KILL);
    flow.wait();
    assert!(
        model.requests("work[web]")[1].results[0]
            .text
            .contains("The field is `total`")
    );
    assert!(
        model.requests("work[docs]").is_empty(),
        "it overlaps its adder, so it waits"
    );

    sandbox.run(&["resume"]).code(0);
    assert!(
        sandbox
            .steps()
            .contains("work[api]:done×2 work[web]:done work[late]:done work[docs]:done checks"),
        "{}",
        sandbox.steps()
    );
    assert_eq!(
        (
            model.requests("work[docs]").len(),
            sandbox.read("api/docs").as_str()
        ),
        (2, "total")
    );
    assert!(
        model.requests("work[late]")[0]
            .brief()
            .contains("From work[api]: The field is `total`")
    );
    sandbox
        .run(&["logs"])
        .code(0)
        .stdout_has("✉ work[api] to work[web]")
        .stdout_has("+ work[api] added the task work[docs]");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn in_feature_the_readers_talk_the_user_joins_in_and_neither_can_add_a_writer() {
    let model = Model::start();
    let sandbox = Sandbox::new().claude(&model).git();
    let sent = Hold::default();
    let analyst = [
        team_tool(
            "send_message",
            json!({"to": "explore", "text": "Look at the parser"}),
        ),
        team_tool(
            "add_task",
            json!({"prompt": "Change it now", "edit": ["src"]}),
        ),
        team_tool(
            "add_task",
            json!({"prompt": "Change it now", "role": "implementer"}),
        ),
        Move::say("Done."),
    ];
    model
        .step("analysis", analyst)
        .step(
            "explore",
            [
                team_tool("read_messages", json!({})).held(&sent),
                Move::say("Done."),
            ],
        )
        .when("in step ", [Move::say("Done.")]);

    let mut flow = sandbox.spawn(&["run", "feature", "Add a flag"]);
    flow.wait_for_stderr("✓ analysis");
    flow.wait_until("the challenger has its brief", || {
        !model.requests("explore").is_empty()
    });
    sandbox.run(&["tell", "explore", "Mind the tests"]).code(0);
    sent.release();
    flow.wait().code(3);
    let heard = model
        .requests("explore")
        .pop()
        .unwrap()
        .results
        .remove(0)
        .text;
    assert!(
        heard.contains("Look at the parser") && heard.contains("Mind the tests"),
        "{heard}"
    );
    let results = model.requests("analysis").pop().unwrap().results;
    assert_eq!(
        results
            .iter()
            .map(|result| result.failed)
            .collect::<Vec<_>>(),
        [false, true, true]
    );
}

#[test]
fn without_team_tools_the_run_says_so_and_a_message_comes_with_the_next_attempt() {
    let sandbox = Sandbox::new().agent("").job(indoc! {r#"
        steps.gate.gate = "Go?"
        steps.a = { role = "reader", needs = "gate", prompt = "Go", swarm = true }
    "#});
    sandbox
        .run(&["run", "job"])
        .code(3)
        .stderr_has("has no team tools");
    sandbox.run(&["tell", "a", "--be brief"]).code(0);
    sandbox
        .run(&["tell", "gate", "Hello"])
        .code(2)
        .stderr_has("nobody would read it");
    sandbox.run(&["resume", "--answer", "gate=approve"]).code(0);
    assert!(
        sandbox
            .read("../a.1.brief")
            .contains("From the user: --be brief")
    );
}
