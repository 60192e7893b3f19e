//! `flow skill`, and runs that start in an agent's chat.

use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox};
use serde_json::json;

/// A part of the skill's description, which a program lists when it offers the skill.
pub const OFFER: &str = "Hands a task to a team of coding agents";
/// A part of the skill's body, which the model sees once the skill is loaded.
pub const INSTRUCTION: &str = "Never choose for them";
const FILES: [&str; 2] = [
    ".claude/skills/flow/SKILL.md",
    ".agents/skills/flow/SKILL.md",
];

#[test]
fn the_skill_replaces_an_earlier_version_but_no_edit() {
    let sandbox = Sandbox::new().git();
    sandbox.run(&["skill"]).code(0);
    let skill = sandbox.read(FILES[0]);
    assert_eq!(sandbox.read(FILES[1]), skill);
    sandbox.run(&["skill"]).code(0).stdout_has("up to date");

    let edited = skill.replace("90s", "5m");
    let earlier = "abc\n<!-- `flow skill` updates this file until you edit it. a9993e36 -->\n";
    sandbox.write(FILES[0], &edited);
    sandbox.write(FILES[1], earlier);
    sandbox.run(&["skill"]).code(1).stderr_has("is kept");
    assert_eq!(FILES.map(|file| sandbox.read(file)), [edited, skill]);
}

#[test]
fn the_skill_follows_no_link_out_of_the_project() {
    let sandbox = Sandbox::new().git();
    sandbox.sh("mkdir ../outside; ln -s ../outside .agents");
    sandbox.run(&["skill"]).code(2).stderr_has("--user");
    assert!(!sandbox.exists("../outside/skills"));
    sandbox.sh("rm .agents; mkdir .claude; ln -s .claude .agents");
    sandbox.run(&["skill"]).code(0);
}

#[test]
fn a_run_keeps_the_login_but_not_the_session_and_does_not_detach_in_a_sandbox() {
    let sandbox = Sandbox::new()
        .job(
            "steps.a.run = 'echo $CLAUDECODE$CLAUDE_CODE_SESSION_ID$CLAUDE_CODE_USE_VERTEX > seen'",
        )
        .env("CLAUDECODE", "1")
        .env("CLAUDE_CODE_SESSION_ID", "chat")
        .env("CLAUDE_CODE_USE_VERTEX", "kept")
        .env("SANDBOX_RUNTIME", "1");
    sandbox
        .run(&["run", "job", "--detach"])
        .code(2)
        .stderr_has("outside its sandbox");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("seen"), "kept\n");
}

/// Starts the agent program as its user would, for one message.
fn chat(sandbox: &Sandbox, agent: Agent, args: &[&str]) {
    let mut command = sandbox.command(&agent.name());
    sandbox.start(command.args(args), b"").wait().code(0);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn claude_code_starts_a_run_shows_its_gate_and_passes_on_the_answer() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .job(
            r#"
        detect.keywords = ["greeting"]
        summary = "Built {{ task | trim }}"
        steps.plan.run = "await go; env > $SANDBOX/env; echo Print a word"
        steps.approval = { needs = "plan", gate = "Build it?" }
    "#,
        )
        .git();
    sandbox.run(&["skill"]).code(0);
    let shell = |command| Agent::Claude.shell(command);
    model.when(
        "",
        [
            shell("flow run --detach --task-file - <<'END_OF_TASK'\na greeting\nEND_OF_TASK"),
            shell("touch ../go; flow wait --json --timeout 90s"),
            Move::say("Build it?"),
            shell("flow answer 'approval=approve'"),
            shell("flow wait --json --timeout 90s"),
            Move::say("Done."),
        ],
    );
    let settings = json!({"permissions": {"allow": ["Bash"]}}).to_string();
    let flags = [
        "--model=sonnet",
        "--permission-mode=default",
        "--settings",
        &settings,
        "-p",
    ];
    chat(
        &sandbox,
        Agent::Claude,
        &[&flags[..], &["/flow a greeting"]].concat(),
    );
    let run = sandbox.detached(sandbox.status()["id"].as_str().unwrap());
    assert!(model.has_heard(INSTRUCTION) && model.has_heard("Print a word"));
    run.wait_at("approval");
    let variables = sandbox.read("../env");
    let is_sessions = |line: &&str| line.starts_with("CLAUDE") && !line.contains("_DISABLE_");
    assert_eq!(variables.lines().find(is_sessions), None, "{variables}");

    chat(
        &sandbox,
        Agent::Claude,
        &[&flags[..], &["--continue", "Yes"]].concat(),
    );
    assert_eq!(run.wait(), "succeeded");
    assert!(model.has_heard("Built a greeting"));
}

fn offers_the_skill(agent: Agent, args: &[&str]) {
    let model = Model::start();
    model.when("", [Move::say("Hello.")]);
    let sandbox = Sandbox::new().real(agent, &model.url()).git();
    sandbox.run(&["skill"]).code(0);
    chat(&sandbox, agent, args);
    // With its default model, Codex lists skills without their descriptions.
    assert!(model.has_heard(OFFER) || model.has_heard("- flow: (file: "));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn codex_offers_the_skill() {
    offers_the_skill(Agent::Codex, &["exec", "Hello"]);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn gemini_offers_the_skill() {
    offers_the_skill(Agent::Gemini, &["--model=gemini-2.5-pro", "-p", "Hello"]);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn opencode_offers_the_skill() {
    offers_the_skill(Agent::Opencode, &["run", "Hello"]);
}
