//! Streams of Codex's events, played to flow by a stand-in.

use crate::support::Sandbox;
use indoc::indoc;
use serde_json::{Value, json};

const OVERFLOW: &str = "Codex ran out of room in the model's context window. Start a new thread.";

/// Plays the next stream at each start, and notes in `starts` what it was to resume.
const STAND_IN: &str = indoc! {r#"
    [ "$1" = mcp ] && exec echo '[]'
    cat > /dev/null
    echo "$*" | grep -o ' resume [a-z]*' >> "$SANDBOX/starts" || echo ' fresh' >> "$SANDBOX/starts"
    . "$SANDBOX/stream$(wc -l < "$SANDBOX/starts" | tr -d ' ')"
"#};

/// The step is reworked until its answer is JSON. Each stream is a script.
fn played(keys: &str, streams: &[String]) -> Sandbox {
    let step = "[steps.work]\nrole = 'reader'\nprompt = 'Go'\nschema = { type = 'object' }";
    let sandbox = Sandbox::new()
        .stand_in("codex", STAND_IN)
        .job(&format!("{step}\n{keys}"));
    for (stream, number) in streams.iter().zip(1..) {
        sandbox.write(format!("../stream{number}"), stream);
    }
    sandbox
}

fn stream(thread: &str, events: &[Value]) -> String {
    let began = json!({"type": "thread.started", "thread_id": thread});
    let lines = [&began].into_iter().chain(events);
    let text: String = lines.map(|event| format!("{event}\n")).collect();
    format!("cat <<'END'\n{text}END\n")
}

fn message(text: &str) -> Value {
    json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}})
}

fn failure(text: &str) -> Value {
    json!({"type": "turn.failed", "error": {"message": text}})
}

/// An answer in a conversation that has had this many.
fn answer(thread: &str, text: &str, count: u64) -> String {
    let usage = json!({
        "input_tokens": count * 1_000_000,
        "cached_input_tokens": count * 750_000,
        "output_tokens": count * 100_000,
        "reasoning_output_tokens": count * 60_000,
    });
    let done = json!({"type": "turn.completed", "usage": usage});
    stream(thread, &[message(text), done])
}

fn starts(sandbox: &Sandbox) -> String {
    sandbox.read("../starts").trim().replace('\n', ",")
}

#[test]
fn cached_tokens_have_their_own_price_and_reasoning_is_counted_once() {
    let streams = [answer("a", "No JSON", 1), answer("a", "{}", 2)];
    let sandbox = played("model = 'big'", &streams)
        .config("prices.big = { input = 4, cached = 1, output = 10 }");
    sandbox.run(&["run", "job"]).code(0);
    let status = sandbox.status();
    assert_eq!(status["input_tokens"], 2_000_000);
    assert_eq!(status["output_tokens"], 200_000);
    assert_eq!(status["cost"], 2.0 * (1.0 + 0.75 + 1.0));
}

#[test]
fn a_conversation_that_cannot_go_on_is_followed_by_a_new_one() {
    let dead_ends = [
        stream("a", &[failure(OVERFLOW)]),
        stream(
            "a",
            &[failure("The encrypted content could not be verified")],
        ),
        stream("a", &[]) + "exit 1",
        "echo 'no rollout found' >&2; exit 1".into(),
    ];
    for dead_end in dead_ends {
        let streams = [answer("a", "No JSON", 1), dead_end, answer("b", "{}", 1)];
        let sandbox = played("retries = 0", &streams);
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(starts(&sandbox), "fresh, resume a, fresh");
        assert_eq!(sandbox.status()["input_tokens"], 2_000_000);
    }
}

#[test]
fn a_conversation_is_kept_through_a_fault_that_is_not_its_own() {
    for said in ["Selected model is at capacity.", "401 Unauthorized"] {
        let streams = [answer("a", "No JSON", 1), stream("a", &[failure(said)])];
        let sandbox = played("retries = 0", &streams);
        sandbox.run(&["run", "job"]).code(1);
        assert_eq!(starts(&sandbox), "fresh, resume a");
    }
}

#[test]
fn a_context_window_that_fills_during_the_work_is_retried_and_then_left() {
    let streams = [
        stream("a", &[message("Reading"), failure(OVERFLOW)]),
        stream("a", &[failure(OVERFLOW)]),
        answer("b", "{}", 1),
    ];
    let sandbox = played("retries = 1", &streams);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(starts(&sandbox), "fresh, resume a, fresh");
}

#[test]
fn exit_0_with_no_result_is_retried() {
    let sandbox = played("retries = 1", &[stream("a", &[]), answer("a", "{}", 1)]);
    let outcome = sandbox.run(&["run", "job"]).code(0);
    outcome.says("the agent ended without an answer");
    assert_eq!(starts(&sandbox), "fresh, resume a");
}

#[test]
fn a_rate_limit_that_names_the_key_is_retried() {
    let limited = failure("Rate limit reached for this API key. Please try again in 1.2s.");
    let streams = [stream("a", &[limited]), answer("a", "{}", 1)];
    let outcome = played("retries = 1", &streams).run(&["run", "job"]);
    outcome.code(0).never_says("Log in");
}

#[test]
fn a_wait_of_days_pauses_the_run() {
    let spent = failure("You've hit your usage limit. Try again in 4 days 2 hours 5 minutes.");
    let sandbox = played("retries = 0", &[stream("a", &[spent])]);
    sandbox.run(&["run", "job"]).code(3).says("quota");
}

#[test]
fn what_no_retry_can_mend_fails_at_once() {
    for said in [
        OVERFLOW,
        "Quota exceeded. Check your plan and billing details",
    ] {
        let sandbox = played("", &[stream("a", &[failure(said)])]);
        let outcome = sandbox.run(&["run", "job"]).code(1);
        outcome.says(&said[..20]).never_says("Log in");
        assert_eq!(starts(&sandbox), "fresh");
    }
}

#[test]
fn settings_that_cannot_be_read_are_named_before_codex_starts() {
    let sandbox = played("", &[]).file("../home/.codex/config.toml", "model = ");
    let outcome = sandbox.run(&["run", "job"]).code(1);
    outcome
        .says("cannot read Codex's settings in")
        .says("line 1");
    assert!(!sandbox.exists("../starts"));
}
