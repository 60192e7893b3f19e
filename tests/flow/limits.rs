//! Money, time, quotas and memory.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::json;

/// Speaks as Claude Code does. Each reply costs a dollar, and is a judge's pass.
pub const PRICED: &str = indoc! {r#"
    echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"$$\"}"
    echo '{"type":"result","subtype":"success","result":"{\"pass\":true}","total_cost_usd":1,"model_usage_since_last_result":{"m":{"costUSD":1}}}'
"#};

#[test]
fn one_budget_spans_rework_judges_inner_playbooks_and_resume() {
    let sandbox = Sandbox::new()
        .stand_in("claude", PRICED)
        .config("limits.budget = 3")
        .playbook("inner", "roles.reader = {}\nsteps.c = { role = 'reader', prompt = 'Go' }\nsteps.d = { role = 'reader', needs = 'c', prompt = 'Go' }")
        .job(indoc! {r#"
            limits.budget = 100
            steps.a = { role = "reader", prompt = "Go", accept = [{ expr = "attempt == 2" }, { judge = "Good" }] }
            steps.b = { needs = "a", playbook = "inner" }
        "#});
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("The budget of $3.00 is spent");
    assert_eq!(
        sandbox.steps(),
        "a:done×2 b:pending b/c:pending b/d:pending"
    );
    sandbox.run(&["resume"]).code(1);
    sandbox.run(&["resume", "--budget", "4"]).code(1);
    assert_eq!(sandbox.steps(), "a:done×2 b:pending b/c:done b/d:pending");
    sandbox.run(&["resume", "--budget", "10"]).code(0);
    assert_eq!(sandbox.status()["cost"], 5.0);
}

#[test]
fn a_total_with_an_unknown_part_reads_at_least() {
    let sandbox = Sandbox::new()
        .stand_in("claude", PRICED)
        .agent("")
        .job(indoc! {r#"
        roles.priced.provider = "claude"
        steps.a = { role = "priced", prompt = "Go" }
        steps.b = { role = "reader", prompt = "Go" }
    "#});
    sandbox
        .run(&["run", "job", "--budget", "5"])
        .code(0)
        .stdout_has("at least $1.00")
        .stderr_has("or the budget");
    assert_eq!(sandbox.status()["cost_complete"], false);
}

#[test]
fn a_run_out_of_time_resumes_with_more() {
    let sandbox = Sandbox::new().job("limits.timeout = '200ms'\nsteps.a.run = 'await go'");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("out of time");
    sandbox.write("../go", "");
    sandbox.run(&["resume", "--timeout", "1h"]).code(0);
}

#[test]
fn a_quota_that_lifts_soon_is_waited_for_with_no_retry_while_other_providers_go_on() {
    let reset = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2))
        .strftime("%-I:%M%P")
        .to_string();
    let sandbox = Sandbox::new()
        .agent(&format!("[ -e $SANDBOX/lifted ] || {{ echo 'Limit reached, resets {reset} (UTC)' >&2; exit 1; }}"))
        .job(indoc! {r#"
            providers.free.command = ["true"]
            roles.other.provider = "free"
            steps.a = { role = "reader", prompt = "Go", retries = 0 }
            steps.b = { role = "reader", prompt = "Go" }
            steps.c = { role = "other", prompt = "Go" }
        "#});
    let mut flow = sandbox.spawn(&["run", "job", "-j", "1"]);
    flow.wait_for_stderr("waits for its provider's quota, until ");
    flow.wait_for_stderr("✓ c");
    assert_eq!(sandbox.status()["steps"]["b"]["attempts"], 0);
    sandbox.run(&["stop"]).code(0);
    sandbox.write("../lifted", "");
    sandbox.run(&["resume"]).code(0);
}

#[test]
fn a_quota_that_lifts_much_later_pauses_the_run() {
    let sandbox = Sandbox::new()
        .agent("echo 'Usage limit hit, try again at Sep 18th, 2127 12:04 AM'; exit 1");
    sandbox
        .job("steps.a = { role = 'reader', prompt = 'Go' }")
        .run(&["run", "job"])
        .code(3)
        .stdout_has("until 2127-09-18 00:04");
}

const TWO_AGENTS: &str =
    "steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { role = 'reader', prompt = 'Go' }";

#[test]
fn little_memory_or_the_flag_means_one_agent_at_a_time() {
    for (config, flags) in [
        ("limits.safe_below = '900 TiB'", &[][..]),
        ("", &["--safe"]),
    ] {
        let sandbox = Sandbox::new()
            .agent("await go")
            .config(config)
            .job(TWO_AGENTS);
        let mut flow = sandbox.spawn(&[&["run", "job"], flags].concat());
        flow.wait_for_stderr("▶ a");
        flow.wait_until("b waits", || {
            sandbox.status()["steps"]["b"]["reason"] == "waits: safe mode runs one agent at a time"
        });
        sandbox.write("../go", "");
        flow.wait().code(0);
        assert_eq!(sandbox.status()["mode"], json!("safe"));
    }
}

#[test]
fn too_little_memory_keeps_only_a_run_with_agents_from_starting() {
    let sandbox = Sandbox::new()
        .agent("")
        .config("limits.abort_below = '900 TiB'")
        .job(TWO_AGENTS)
        .playbook("plain", "steps.a.run = 'true'");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stderr_has("of memory is free, and agents need 900.0 TiB")
        .stderr_has("`abort_below`");
    sandbox.run(&["run", "plain"]).code(0);
}
