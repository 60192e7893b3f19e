//! Agents stop near the budget, and those that run at once share it.

use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox};
use indoc::indoc;

/// Speaks as Claude Code does. It notes its budget, waits until `a` and `b` have both begun, and
/// reports a cost of a dollar.
pub const NOTES_SHARE: &str = indoc! {r#"
    echo "$FLOW_STEP $(echo "$*" | grep -o 'max-budget-usd=[0-9.]*' | cut -d= -f2)" >> $SANDBOX/shares
    touch $SANDBOX/began-$FLOW_STEP; await began-a; await began-b
    echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$$\"}"
    echo '{"type":"result","subtype":"success","result":"Done","total_cost_usd":1}'
"#};

pub const TWO_THEN_ONE: &str = indoc! {r#"
    steps.a = { role = "reader", prompt = "Go" }
    steps.b = { role = "reader", prompt = "Go" }
    steps.c = { role = "reader", prompt = "Go", needs = ["a", "b"] }
"#};

#[test]
fn agents_at_once_share_what_is_left_and_hand_back_the_rest() {
    let sandbox = Sandbox::new()
        .stand_in("claude", NOTES_SHARE)
        .job(TWO_THEN_ONE);
    sandbox.run(&["run", "job", "--budget", "10"]).code(0);
    assert_eq!(sandbox.sh("sort ../shares"), "a 5\nb 5\nc 8\n");
}

#[test]
fn an_agent_that_has_spent_its_share_waits_for_what_another_leaves() {
    let claude = indoc! {r#"
        echo "$FLOW_STEP $(echo "$*" | grep -oE 'max-budget-usd=[0-9.]*|resume=.' | tr '\n' ' ')" >> $SANDBOX/shares
        echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$FLOW_STEP\"}"
        case $FLOW_STEP.$FLOW_ATTEMPT in
          a.1) echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":5}' ;;
          a.2) echo '{"type":"result","subtype":"success","result":"Done","total_cost_usd":6}' ;;
          b.1) await go; echo '{"type":"result","subtype":"success","result":"Done","total_cost_usd":1}' ;;
        esac
    "#};
    let sandbox = Sandbox::new().stand_in("claude", claude).job(indoc! {r#"
        steps.a = { role = "reader", prompt = "Go" }
        steps.b = { role = "reader", prompt = "Go" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job", "--budget", "10"]);
    flow.wait_until("a has started again", || {
        sandbox.status_so_far()["steps"]["a"]["attempts"] == 2
    });
    sandbox.write("../go", "");
    flow.wait().code(0);
    assert_eq!(
        sandbox.sh("sort ../shares"),
        "a max-budget-usd=5 \na resume=a max-budget-usd=4 \nb max-budget-usd=5 \n"
    );
    assert_eq!(sandbox.status()["cost"], 7.0);
}

#[test]
fn a_budget_in_the_providers_own_command_fails_the_step() {
    let claude = indoc! {r#"
        echo "$*" | grep -o 'max-budget-usd=[0-9.]*' >> $SANDBOX/shares
        echo '{"type":"system","subtype":"init","session_id":"s"}'
        echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"errors":["Reached maximum budget"],"total_cost_usd":1}'
    "#};
    let sandbox = Sandbox::new()
        .stand_in("claude", claude)
        .config("provider = 'own'\nproviders.own = { kind = 'claude', command = ['claude', '--max-budget-usd=1'] }")
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    let outcome = sandbox.run(&["run", "job", "--budget", "10"]);
    outcome.code(1).says("Reached maximum budget");
    assert_eq!(sandbox.read("../shares"), "max-budget-usd=1\n");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn claude_stops_near_the_budget_and_carries_on_with_more() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .file("file", "text")
        .job("steps.a = { role = 'reader', model = 'sonnet', prompt = 'Go' }")
        .git();
    let reads = std::iter::repeat_n(Agent::Claude.read(&sandbox.path("file")), 8);
    model.step("a", reads.chain([Move::say("Done.")]));

    // A reply costs $0.00165, so the seventh crosses the budget.
    sandbox
        .run(&["run", "job", "--budget", "0.01"])
        .code(1)
        .stdout_has("The budget of $0.01 is spent");
    assert_eq!(model.requests("a").len(), 7);

    // The ninth reply crosses this one, and is the answer.
    sandbox.run(&["resume", "--budget", "0.014"]).code(0);
    assert_eq!(model.last_request("a").briefs.len(), 2);
    assert_eq!(sandbox.read(sandbox.run_dir().join("a.md")), "Done.");
    let cost = sandbox.status()["cost"].as_f64().unwrap();
    assert!((cost - 9.0 * 0.00165).abs() < 1e-9, "{cost}");
}
