//! What a turn is, how many an agent gets, and what becomes of a reader that runs out.

use crate::docs::example;
use crate::support::model::{Hold, Model, Move};
use crate::support::{Agent, Sandbox};
use indoc::indoc;

const MARK: &str = "CUT SHORT: ";

/// Speaks as Claude Code does, and notes the limit that each step is given.
const NOTES_LIMIT: &str = indoc! {r#"
    echo "$FLOW_STEP$FLOW_JUDGE $(echo "$*" | grep -o 'max-turns=[0-9]*')" >> $SANDBOX/limits
    echo '{"type":"result","subtype":"success","result":"{\"pass\":true}"}'
"#};

#[test]
fn a_reader_gets_60_turns_and_a_writer_200_unless_they_set_a_limit() {
    let sandbox = Sandbox::new()
        .stand_in("claude", NOTES_LIMIT)
        .job(indoc! {r#"
        roles.tight = { max_turns = 7, tools = ["edit"] }
        steps.a = { role = "reader", prompt = "Go" }
        steps.b = { role = "worker", prompt = "Go", accept.judge = "Good" }
        steps.c = { role = "reader", prompt = "Go", tools = ["shell"], edit = "out" }
        steps.d = { role = "worker", prompt = "Go", tools = ["read"] }
        steps.e = { role = "tight", prompt = "Go" }
        steps.f = { role = "tight", prompt = "Go", max_turns = 9 }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.sh("sort ../limits | sed s/max-turns=// | tr '\\n' ,"),
        "a 60,b 200,b1 60,c 200,d 60,e 7,f 9,"
    );
    let brief = sandbox.read(sandbox.run_dir().join("logs/e.1.brief.md"));
    assert!(brief.contains("Give it by turn 7,"), "{brief}");
}

#[test]
fn the_built_in_playbooks_keep_the_defaults_and_the_recipe_tightens_them() {
    let recipe = &example("docs/playbooks.md", "max_turns");
    let sandbox = Sandbox::new().agent("").playbook("tight", recipe);
    let limits = |playbook| {
        let shown = sandbox.run(&["show", playbook]).code(0).normal_stdout();
        let limits = shown.lines().filter_map(|it| it.strip_suffix(" turns"));
        let numbers = limits.filter_map(|line| line.rsplit(' ').next()?.parse().ok());
        numbers.collect::<Vec<u32>>()
    };
    assert_eq!(limits("feature"), [60, 60, 60, 200]);
    assert_eq!(limits("solo"), [200]);
    assert_eq!(limits("verify"), [60]);
    assert_eq!(limits("tight"), [15, 15, 15, 30]);
}

#[test]
fn an_answer_that_is_cut_short_is_handed_on_and_passes_nothing() {
    let claude = indoc! {r#"
        echo '{"type":"system","subtype":"init","session_id":"s"}'
        echo '{"type":"assistant","message":{"id":"m","content":[]}}'
        echo $FLOW_STEP >> $SANDBOX/starts
        case "$*" in
          *--resume=s*) printf '%s\n' '{"type":"result","subtype":"success","result":"So far:\n```json\n{\"good\":true}\n```"}' ;;
          *) echo '{"type":"result","subtype":"error_max_turns","is_error":true}' ;;
        esac
    "#};
    let sandbox = Sandbox::new().stand_in("claude", claude).job(indoc! {r#"
        steps.review = { role = "reader", prompt = "Go", schema.type = "object", on_failure = "continue" }
        steps.write = { role = "worker", prompt = "Go", needs = "review", on_failure = "continue" }
        steps.verdict = { needs = "write", accept.expr = "steps.review.data.good | default(false)" }
    "#});
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("Its answer so far is in review.md");
    assert_eq!(sandbox.steps(), "review:failed write:failed verdict:failed");
    assert_eq!(sandbox.read("../starts"), "review\nreview\nwrite\n");
    let answer = sandbox.read(sandbox.run_dir().join("review.md"));
    assert!(
        answer.starts_with(MARK) && answer.contains("\n{\"good\":true}\n"),
        "{answer}"
    );
    let brief = sandbox.read(sandbox.run_dir().join("logs/write.1.brief.md"));
    assert!(
        brief.contains("review (failed)") && brief.contains(MARK),
        "{brief}"
    );
}

/// Each of the model's replies makes four calls. opencode does not show where a reply ends, so its
/// calls wait for each other, as slow ones would.
fn four_calls(agent: Agent, sandbox: &Sandbox, reply: usize) -> Move {
    Move::together((0..4).map(|call| {
        let file = format!("files/{reply}-{call}");
        sandbox.write(&file, "text");
        match agent {
            Agent::Opencode => agent.shell(&format!("meet {reply} {call}")),
            _ => agent.read(&sandbox.path(file)),
        }
    }))
}

/// The step `whole` needs all of its three turns, and `cut` would go on for longer.
fn counts_replies_and_cuts_a_reader_short(agent: Agent, sandbox: Sandbox) {
    let model = Model::start();
    let meet = "touch $SANDBOX/met$1-$2; for call in 0 1 2 3; do await met$1-$call; done";
    let sandbox = sandbox
        .real(agent, &model.url())
        .script("../bin/meet", meet)
        .job(indoc! {r#"
        roles.looker = { model = "sonnet", tools = ["read", "shell"] }
        steps.whole = { role = "looker", prompt = "Go", max_turns = 3 }
        steps.cut = { role = "looker", prompt = "Go", max_turns = 1, needs = "whole" }
    "#});
    let reply = |number| four_calls(agent, &sandbox, number);
    let never = Hold::default();
    model
        .once_cut_short([Move::say("Half of it is fine.")])
        .step("whole", [reply(0), reply(1), Move::say("Done.")])
        .step(
            "cut",
            [reply(2), reply(3), Move::say("Too late.").held(&never)],
        );
    let sandbox = sandbox.git();

    let outcome = sandbox.run(&["run", "job"]);
    never.release();
    outcome.code(1).says("ran out of turns (max_turns = 1)");
    assert_eq!(sandbox.steps(), "whole:done cut:failed");
    assert_eq!(model.last_request("whole").results.len(), 8);
    assert_eq!(sandbox.status()["steps"]["whole"]["turns"], 3);
    let answer = sandbox.read(sandbox.run_dir().join("cut.md"));
    assert!(
        answer.starts_with(MARK) && answer.ends_with("Half of it is fine."),
        "{answer}"
    );
    let last = model.last_request("cut");
    assert!(last.mentions("You have no turns left") && last.mentions("Give it by turn 1,"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn claude_counts_replies() {
    counts_replies_and_cuts_a_reader_short(Agent::Claude, Sandbox::new());
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn codex_counts_replies() {
    counts_replies_and_cuts_a_reader_short(Agent::Codex, Sandbox::new());
}

#[test]
#[ignore = "needs scripts/install-agents and bubblewrap"]
fn codex_counts_replies_in_the_sandbox() {
    let sandbox = Sandbox::new()
        .bubblewrap()
        .config("sandbox = { enabled = true, hosts = [] }");
    counts_replies_and_cuts_a_reader_short(Agent::Codex, sandbox);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn gemini_counts_replies() {
    counts_replies_and_cuts_a_reader_short(Agent::Gemini, Sandbox::new());
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn opencode_counts_replies() {
    counts_replies_and_cuts_a_reader_short(Agent::Opencode, Sandbox::new());
}
