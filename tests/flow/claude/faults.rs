//! Conversations and streams that end badly.

use super::{SONNET_REPLY, assert_cost, one_step, shell};
use crate::support::Sandbox;
use crate::support::model::Move;
use serde_json::{Value, json};

const INIT: &str = r#"{"type":"system","subtype":"init","session_id":"first"}"#;

fn says(id: &str, text: &str) -> String {
    let message = json!({"id": id, "content": [{"type": "text", "text": text}]});
    json!({"type": "assistant", "message": message}).to_string()
}

fn result(text: &str) -> String {
    json!({"type": "result", "subtype": "success", "result": text}).to_string()
}

/// A stand-in that prints the next of `streams` each time, and keeps its arguments as `../N.args`.
fn playing(streams: &[&[&str]], keys: &str) -> Sandbox {
    let stand_in = r#"cd "$SANDBOX"; echo >> starts; n=$(grep -c '' starts); echo "$@" > $n.args; cat $n.stream"#;
    let sandbox = Sandbox::new().stand_in("claude", stand_in).job(&format!(
        "[steps.work]\nrole = 'reader'\nprompt = 'Go'\n{keys}"
    ));
    for (stream, number) in streams.iter().zip(1..) {
        sandbox.write(format!("../{number}.stream"), stream.join("\n") + "\n");
    }
    sandbox
}

fn answer(sandbox: &Sandbox) -> String {
    sandbox.read(sandbox.run_dir().join("work.md"))
}

#[test]
fn after_an_empty_result_the_last_message_is_the_answer() {
    let stream = [
        INIT,
        &says("a", "Let me look."),
        &says("b", "There is no key."),
        &says("b", "STATUS: blocked"),
        &says("c", " "),
        &result(""),
    ];
    let sandbox = playing(&[&stream], "");
    sandbox.run(&["run", "job"]).code(1).says("work asks");
    assert_eq!(answer(&sandbox), "There is no key.\nSTATUS: blocked");
}

#[test]
fn an_answer_and_a_request_after_silence_continue_the_conversation() {
    let asks = [INIT, &result("Which key? STATUS: blocked")];
    let sandbox = playing(&[&asks, &[INIT, &result("")], &[INIT, &result("Done")]], "");
    let answer = ["run", "job", "--answer", "work=answer:The blue one"];
    sandbox.run(&answer).code(0);
    assert_eq!(sandbox.steps(), "work:done×2");
    for call in [2, 3] {
        assert!(
            sandbox
                .read(format!("../{call}.args"))
                .contains("--resume=first")
        );
    }
}

#[test]
fn an_exit_with_no_result_is_retried_in_the_same_conversation() {
    let sandbox = playing(&[&[INIT, &says("a", "Hm")], &[INIT, &result("Done")]], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "work:done×2");
    assert!(sandbox.read("../2.args").contains("--resume=first"));
}

#[test]
fn half_a_surrogate_pair_does_not_lose_the_result() {
    let cut = result("Cut HALF").replace("HALF", r"\ud83d");
    let sandbox = playing(&[&[INIT, &cut]], "");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(answer(&sandbox), "Cut \u{fffd}");
}

#[test]
fn a_resume_that_dies_after_it_has_begun_starts_afresh() {
    let streams: [&[&str]; 3] = [&[INIT, &result("Once")], &[INIT], &[INIT, &result("Twice")]];
    let sandbox = playing(&streams, "accept = [{ expr = 'attempt == 2' }]");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(answer(&sandbox), "Twice");
    assert_eq!(
        ["../2.args", "../3.args"].map(|path| sandbox.read(path).contains("--resume")),
        [true, false]
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_conversation_that_is_too_long_or_broken_starts_afresh_and_is_paid_for() {
    const TOO_LONG: &str = "prompt is too long: 250000 tokens > 200000 maximum";
    for (error, replies_before_it) in [
        (TOO_LONG, 0),
        (TOO_LONG, 1),
        ("messages.1: no such block", 0),
    ] {
        let (model, sandbox) = one_step("tools = 'shell'\naccept = [{ expr = 'attempt == 2' }]");
        let mut carried_on = vec![shell("echo one"); replies_before_it];
        carried_on.push(Move::error(400, error));
        model.after_saying("Once", carried_on);
        model.step("work", [Move::say("Once"), Move::say("Twice")]);

        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(answer(&sandbox), "Twice");
        assert_eq!(sandbox.steps(), "work:done×2");
        assert_cost(
            &sandbox.status()["cost"],
            (2 + replies_before_it) as f64 * SONNET_REPLY,
        );
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_conversation_is_kept_through_a_fault_that_a_new_one_has_too() {
    let (model, sandbox) = one_step("accept = [{ expr = 'attempt > 1' }]");
    let no_credit = Move::error(400, "Your credit balance is too low");
    model.step(
        "work",
        [
            Move::say("Once"),
            no_credit.clone(),
            no_credit,
            Move::say("Twice"),
        ],
    );

    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("balance is too low");
    sandbox.run(&["resume"]).code(0);
    assert!(model.last_request("work").mentions(r#""text":"Once""#));
    assert_cost(&sandbox.status()["cost"], 2.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_journal_says_how_much_came_from_the_cache() {
    let (model, sandbox) = one_step("");
    model.step("work", [Move::say("Done.")]);
    let events = sandbox.run(&["run", "job", "--json"]).code(0).stdout;
    let usage = events
        .lines()
        .find_map(|line| {
            serde_json::from_str::<Value>(line)
                .unwrap()
                .get("usage")
                .cloned()
        })
        .unwrap();
    assert_eq!(
        [&usage["input_tokens"], &usage["cached_tokens"]],
        [1000, 500]
    );
}
