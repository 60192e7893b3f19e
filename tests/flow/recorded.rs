//! What each real agent program has printed for one step, played to flow by a stand-in.
//!
//! To record the streams in `recorded/` anew, as after a change to the pinned versions:
//!
//! ```sh
//! scripts/install-agents
//! FLOW_RECORD=1 cargo test --test flow recorded:: -- --ignored
//! ```

use crate::docs::page;
use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox};
use serde_json::Value;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ANSWER: &str = "The note says “héllo”.\n\nNothing else is here.";
/// Stands for the sandbox's folder in a recording.
const SANDBOX: &str = "@SANDBOX@";
/// Codex is asked for its MCP servers before it is given the brief, and opencode for its settings.
const NO_SERVERS: &str = r#"[ "$1" = mcp ] && exec echo '[]'; [ "$1" = debug ] && exec echo {}"#;

fn recording(agent: Agent) -> String {
    format!("tests/flow/recorded/{}.jsonl", agent.name())
}

fn one_step(sandbox: Sandbox) -> Sandbox {
    sandbox
        .job("steps.work = { role = 'worker', prompt = 'Read the note' }")
        .file("note.txt", "héllo\n")
        .git()
}

fn folder(sandbox: &Sandbox) -> String {
    sandbox.project().parent().unwrap().display().to_string()
}

/// Checks the answer and the session, and gives the usage and the activity for a snapshot.
fn play(agent: Agent, stream: &str) -> String {
    let stand_in = format!("{NO_SERVERS}\ncat \"$SANDBOX/stream\"\ncat > /dev/null");
    let sandbox = one_step(Sandbox::new()).script(&format!("../bin/{}", agent.name()), &stand_in);
    sandbox.write("../stream", stream.replace(SANDBOX, &folder(&sandbox)));
    let events = sandbox.run(&["run", "job", "--json"]).code(0).stdout;
    assert_eq!(sandbox.read(sandbox.run_dir().join("work.md")), ANSWER);

    let session = events
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find_map(|event| event["session"]["id"].as_str().map(String::from))
        .expect("the journal has the session");
    let key = match agent {
        Agent::Claude => "session_id",
        Agent::Codex => "thread_id",
        Agent::Gemini | Agent::Opencode => "sessionId",
    };
    assert!(
        stream.contains(&format!(r#""{key}":"{session}""#)),
        "{session}"
    );

    let status = sandbox.status();
    format!(
        "tokens: {} in, {} out; cost: {}\n{}",
        status["input_tokens"],
        status["output_tokens"],
        status["cost"],
        sandbox.run(&["logs", "work"]).code(0).normal_stdout()
    )
}

fn play_recorded(agent: Agent) -> String {
    play(agent, &page(&recording(agent)))
}

#[test]
fn claude_code() {
    insta::assert_snapshot!(play_recorded(Agent::Claude), @r"
    tokens: 3000 in, 150 out; cost: 0.009899999999999999
    ── work, attempt 1 ──
    > Read note.txt
      1	héllo
      2	
    > Bash ls
      note.txt
    The note says “héllo”.

    Nothing else is here.
    ");
}

#[test]
fn codex() {
    insta::assert_snapshot!(play_recorded(Agent::Codex), @r#"
    tokens: 3000 in, 150 out; cost: null
    ── work, attempt 1 ──
    > Run /bin/bash -c "cat '[SANDBOX]/project/note.txt'"
      héllo
    > Run /bin/bash -c ls
      note.txt
    The note says “héllo”.

    Nothing else is here.
    "#);
}

#[test]
fn gemini_over_acp() {
    insta::assert_snapshot!(play_recorded(Agent::Gemini), @r"
    tokens: 3000 in, 150 out; cost: null
    ── work, attempt 1 ──
    > note.txt
    > ls
      note.txt
    The note says “héllo”.

    Nothing else is here.
    ");
}

/// It reports only the tokens of its last request, so after a tool call flow counts none.
#[test]
fn opencode_over_acp() {
    insta::assert_snapshot!(play_recorded(Agent::Opencode), @r"
    tokens: 0 in, 0 out; cost: null
    ── work, attempt 1 ──
    > read note.txt
      héllo
    > ls
      note.txt
    The note says “héllo”.

    Nothing else is here.
    ");
}

/// What the real program prints while it reads a file, runs a command and answers.
fn record(agent: Agent) -> String {
    let name = agent.name();
    let model = Model::start();
    let tap = format!("{NO_SERVERS}\n\"$REAL\" \"$@\" | tee \"$SANDBOX/stream\"");
    let sandbox = one_step(Sandbox::new().real(agent, &model.url()))
        .env("REAL", &format!("{ROOT}/target/agents/bin/{name}"))
        .script(&format!("../bin/{name}"), &tap);
    let moves = [
        agent.read(&sandbox.path("note.txt")),
        agent.shell("ls"),
        Move::say(ANSWER),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    // Some programs also make a name of their own from the path.
    let folder = folder(&sandbox);
    let as_a_name = folder.replace(|c: char| !c.is_alphanumeric(), "-");
    let stream = sandbox.read("../stream");
    stream
        .replace(&folder, SANDBOX)
        .replace(&folder[1..], "sandbox")
        .replace(&as_a_name, "-sandbox")
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_pinned_programs_still_say_what_was_recorded() {
    for agent in [Agent::Claude, Agent::Codex, Agent::Gemini, Agent::Opencode] {
        let stream = record(agent);
        if std::env::var_os("FLOW_RECORD").is_some() {
            std::fs::write(Path::new(ROOT).join(recording(agent)), &stream).unwrap();
        }
        assert_eq!(play(agent, &stream), play_recorded(agent), "{agent:?}");
    }
}
