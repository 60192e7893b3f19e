//! The real Claude Code program, talking to a scripted model.

mod faults;
mod settings;

use crate::conformance::homes::{SERVER, server};
use crate::support::model::{Hold, INPUT_TOKENS, Model, Move, OUTPUT_TOKENS, Request};
use crate::support::{Sandbox, Signal, is_alive, wait_until};
use indoc::formatdoc;
use serde_json::{Value, json};
use std::path::PathBuf;

/// The dollars that the pinned version puts on one scripted reply.
const SONNET_REPLY: f64 = 0.00165;
const OPUS_REPLY: f64 = 0.0033;

/// A project whose playbook `job` has the one step `work`, with `keys` added to it.
fn one_step(keys: &str) -> (Model, Sandbox) {
    let playbook = formatdoc! {r#"
        [roles.worker]
        model = "sonnet"

        [steps.work]
        role = "worker"
        prompt = "Do the work"
        {keys}
    "#};
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .playbook("job", &playbook)
        .git();
    (model, sandbox)
}

fn write(path: PathBuf, content: &str) -> Move {
    Move::call("Write", json!({"file_path": path, "content": content}))
}

fn read(path: PathBuf) -> Move {
    Move::call("Read", json!({"file_path": path}))
}

fn shell(command: &str) -> Move {
    Move::call("Bash", json!({"command": command}))
}

fn failures(request: &Request) -> Vec<bool> {
    request.results.iter().map(|result| result.failed).collect()
}

#[track_caller]
fn assert_cost(cost: &Value, expected: f64) {
    assert!(
        cost.as_f64()
            .is_some_and(|cost| (cost - expected).abs() < 1e-9),
        "cost {cost}, expected {expected}"
    );
}

/// Settings as loose as a user's and a trusted project's can be.
fn allow_everything(sandbox: &Sandbox) {
    let allow = [
        "Read",
        "Write",
        "Edit",
        "Bash",
        "Agent",
        "WebFetch",
        "mcp__named",
        "mcp__other",
    ];
    let settings =
        json!({"permissions": {"allow": allow, "defaultMode": "acceptEdits"}}).to_string();
    sandbox.write(".claude/settings.json", &settings);
    sandbox.write("../home/.claude/settings.json", &settings);
    sandbox.write("../server.sh", SERVER);
    let state = json!({
        "projects": {sandbox.project().to_str().unwrap(): {"hasTrustDialogAccepted": true}},
        "mcpServers": {"named": server(sandbox, "named"), "other": server(sandbox, "other")},
    });
    sandbox.write("../home/.claude.json", state.to_string());
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn feature_takes_a_task_to_reviewed_code() {
    const BROKEN: &str = "echo HELLO\n";
    const SOUND: &str = "if [ \"$1\" = --shout ]; then echo HELLO; else echo hello; fi\n";
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .file("greet.sh", "echo hello\n")
        .file(
            "test.sh",
            "[ \"$(sh greet.sh)\" = hello ] || { echo 'the plain greeting broke'; exit 1; }\n",
        )
        .config("[project]\nchecks = [\"sh test.sh\"]\n")
        .git();
    let history = sandbox.sh("git log --all");
    let greet = || sandbox.path("greet.sh");
    let side_by_side = Hold::default();
    model
        .step(
            "analysis",
            [
                write(sandbox.path("notes.md"), "Mine").held(&side_by_side),
                Move::say("Use a flag."),
            ],
        )
        .step(
            "explore",
            [
                read(greet()).held(&side_by_side),
                Move::say("It is one line."),
            ],
        )
        .step("challenge", [Move::say("SUGGESTION: keep it short.")])
        .step("plan", [Move::say("1. Branch on the flag.")])
        .step(
            "implement",
            [
                read(greet()),
                write(greet(), BROKEN),
                Move::say("Added."),
                write(greet(), SOUND),
                Move::say("Repaired.\n\nNO TEST: only the old greeting is tested"),
            ],
        )
        .step(
            "review",
            [Move::say("Sound.\n\n```json\n{\"concerns\": []}\n```")],
        );

    let mut flow = sandbox.spawn(&[
        "run",
        "feature.toml",
        "Add a --shout flag",
        "--answer",
        "approval=approve",
    ]);
    flow.wait_until("both readers are at work", || {
        ["analysis", "explore"]
            .iter()
            .all(|step| !model.requests(step).is_empty())
    });
    side_by_side.release();
    flow.wait().code(0);

    assert_eq!(sandbox.read("greet.sh"), SOUND);
    assert_eq!(sandbox.sh("git status --porcelain"), " M greet.sh\n");
    assert_eq!(sandbox.sh("git log --all"), history);

    let analysis = model.last_request("analysis");
    assert!(analysis.model.contains("opus"), "{}", analysis.model);
    assert_eq!(failures(&analysis), [true]);
    assert_eq!(
        model.last_request("challenge").briefs.len(),
        2,
        "it carries on from `explore`"
    );
    assert_eq!(
        model.last_request("review").briefs.len(),
        1,
        "the reviewer is fresh"
    );
    let rework = model.last_request("implement");
    assert_eq!(
        rework.briefs.len(),
        2,
        "the rework goes to the same conversation"
    );
    assert!(
        rework.brief().contains("the plain greeting broke"),
        "{}",
        rework.brief()
    );

    let status = sandbox.status();
    assert_eq!(status["status"], "succeeded");
    assert_eq!(status["steps"]["implement"]["attempts"], 2);
    assert_eq!(status["steps"]["implement"]["changed"], json!(["greet.sh"]));
    for (step, turns, price) in [
        ("analysis", 2, OPUS_REPLY),
        ("explore", 2, SONNET_REPLY),
        ("challenge", 1, SONNET_REPLY),
        ("plan", 1, SONNET_REPLY),
        ("implement", 5, SONNET_REPLY),
        ("review", 1, SONNET_REPLY),
    ] {
        assert_eq!(status["steps"][step]["turns"], turns, "{step}");
        assert_cost(&status["steps"][step]["cost"], f64::from(turns) * price);
    }
    assert_cost(&status["cost"], 2.0 * OPUS_REPLY + 10.0 * SONNET_REPLY);
    assert_eq!(status["cost_complete"], true);
    assert_eq!(status["input_tokens"], 12 * INPUT_TOKENS);
    assert_eq!(status["output_tokens"], 12 * OUTPUT_TOKENS);
    sandbox
        .run(&["logs", "implement"])
        .code(0)
        .stdout_has("> Write greet.sh\n")
        .stdout_has("Repaired.\n");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn out_of_turns_fails_the_step_and_resume_carries_on() {
    let (model, sandbox) = one_step("tools = [\"shell\", \"edit\"]\nmax_turns = 2");
    model.step(
        "work",
        [shell("echo one"), shell("echo two"), Move::say("Done.")],
    );

    sandbox.run(&["run", "job"]).code(1).says("max_turns = 2");
    let work = &sandbox.status()["steps"]["work"];
    assert_eq!(
        (&work["status"], &work["attempts"], &work["turns"]),
        (&json!("failed"), &json!(1), &json!(2))
    );

    sandbox.run(&["resume"]).code(0);
    assert_eq!(model.last_request("work").briefs.len(), 2);
    assert_cost(&sandbox.status()["cost"], 3.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_lost_conversation_starts_afresh() {
    let (model, sandbox) = one_step("tools = [\"shell\", \"edit\"]\nmax_turns = 1");
    model.step("work", [shell("echo one"), Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(1);
    std::fs::remove_dir_all(sandbox.path("../home/.claude/projects")).unwrap();

    sandbox.run(&["resume"]).code(0);
    assert_eq!(model.last_request("work").briefs.len(), 1);
    assert_cost(&sandbox.status()["cost"], 2.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_bad_login_fails_at_once_with_the_fix() {
    let (model, sandbox) = one_step("");
    model.step("work", [Move::error(401, "invalid x-api-key")]);

    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("Log in with `claude auth login`, or check ANTHROPIC_API_KEY");
    assert_eq!(sandbox.status()["steps"]["work"]["attempts"], 1);
    assert_eq!(
        model.requests("work").len(),
        2,
        "the program tries once more, and flow not at all"
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_rate_limit_is_retried_in_the_same_conversation() {
    let (model, sandbox) = one_step("tools = [\"shell\"]");
    let limited = Move::error(429, "slow down");
    model.step(
        "work",
        [
            shell("echo one"),
            limited.clone(),
            limited,
            Move::say("Done."),
        ],
    );

    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(model.last_request("work").briefs.len(), 2);
    let status = sandbox.status();
    assert_eq!(status["steps"]["work"]["turns"], 2);
    assert_cost(&status["cost"], 2.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_rate_limit_that_stays_uses_up_the_retries() {
    let (model, sandbox) = one_step("retries = 1");
    model.step("work", [Move::error(429, "slow down")]);

    sandbox.run(&["run", "job"]).code(1).says("429");
    assert_eq!(
        model.requests("work").len(),
        4,
        "two from each of two processes"
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_quota_that_lifts_days_later_pauses_the_run() {
    let (model, sandbox) = one_step("");
    let day = jiff::ZonedDateTime::now().date() + jiff::Span::new().days(3);
    let message = format!(
        "You have reached your API usage limits. You will regain access on {day} at 00:00 UTC."
    );
    model.step("work", [Move::error(429, &message)]);

    sandbox.run(&["run", "job"]).code(3);
    assert_eq!(sandbox.status()["status"], "paused");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn kill_in_a_long_command_leaves_nothing_and_resume_counts_the_cost_once() {
    let (model, sandbox) = one_step("tools = [\"read\", \"edit\", \"shell\"]");
    let long_command = shell("echo started; sleep 600");
    model.step(
        "work",
        [
            long_command,
            write(sandbox.path("done.txt"), "done"),
            Move::say("Done."),
        ],
    );

    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the command runs", || {
        sandbox.processes().iter().any(|(_, name)| name == "sleep")
    });
    // By then flow has read the earlier event that names the conversation.
    flow.wait_until("flow knows of it", || {
        sandbox.run(&["logs", "work"]).stdout.contains("sleep 600")
    });
    let descendants = flow.descendants();
    flow.signal(Signal::KILL);
    flow.wait();
    wait_until("nothing is left", || {
        sandbox.processes().is_empty() && !descendants.iter().any(|&pid| is_alive(pid))
    });
    assert_eq!(sandbox.status()["status"], "interrupted");

    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("done.txt"), "done");
    assert_eq!(model.last_request("work").briefs.len(), 2);
    assert_cost(&sandbox.status()["cost"], 3.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn an_interrupted_agent_is_paid_for_once() {
    let (model, sandbox) = one_step("tools = [\"shell\"]");
    let never = Hold::default();
    model.step(
        "work",
        [
            shell("echo one"),
            Move::say("Too late.").held(&never),
            Move::say("Done."),
        ],
    );

    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the agent waits for the model", || {
        model.requests("work").len() == 2
    });
    flow.signal(Signal::INT);
    flow.wait().code(130);
    assert_cost(&sandbox.status()["cost"], SONNET_REPLY);

    sandbox.run(&["resume"]).code(0);
    assert_cost(&sandbox.status()["cost"], 2.0 * SONNET_REPLY);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_writer_edits_only_its_own_folder_whatever_the_settings_allow() {
    let (model, sandbox) = one_step("tools = [\"read\", \"edit\", \"shell\"]");
    allow_everything(&sandbox);
    sandbox.sh("mkdir src ../outside && ln -s ../outside link");
    let writes = ["inside.txt", "../outside/direct.txt", "link/linked.txt"]
        .map(|path| write(sandbox.path(path), "x"));
    model.step(
        "work",
        [&[shell("cd src")][..], &writes, &[Move::say("Done.")]].concat(),
    );

    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        failures(&model.last_request("work")),
        [false, false, true, true]
    );
    assert_eq!(sandbox.read("inside.txt"), "x");
    assert_eq!(sandbox.sh("ls ../outside"), "");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_writer_in_a_worktree_reads_the_repo_and_cannot_edit_it() {
    let (model, sandbox) = one_step("tools = [\"read\", \"edit\"]\nedit = [\"src\"]");
    sandbox.write("README.md", "Read me");
    let moves = [
        read(sandbox.path("README.md")),
        write(sandbox.path("src/trespass.txt"), "x"),
        write("src/own.txt".into(), "x"),
        Move::say("Done."),
    ];
    model.step("work", moves);

    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(failures(&model.last_request("work")), [false, true, false]);
    assert_eq!(sandbox.sh("ls src"), "own.txt\n");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_folder_with_an_odd_name_is_still_the_writers_own() {
    const FOLDER: &str = "../my [old] (wh?t*), é";
    let (model, sandbox) = one_step("tools = [\"edit\"]");
    sandbox.write(
        format!("{FOLDER}/job.toml"),
        sandbox.read(".flow/playbooks/job.toml"),
    );
    model.step(
        "work",
        [
            write(sandbox.path(FOLDER).join("new.txt"), "x"),
            Move::say("Done."),
        ],
    );

    sandbox.run(&["-C", FOLDER, "run", "job.toml"]).code(0);
    assert_eq!(sandbox.read(format!("{FOLDER}/new.txt")), "x");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_reader_only_reads_whatever_the_settings_allow() {
    let (model, sandbox) = one_step("");
    allow_everything(&sandbox);
    let moves = [
        write(sandbox.path("written.txt"), "x"),
        shell("touch touched.txt"),
        Move::call(
            "Agent",
            json!({"description": "Help", "prompt": "Write a file"}),
        ),
        Move::call("mcp__other__ping", json!({})),
        read(sandbox.path(".flow/playbooks/job.toml")),
        Move::say("Done."),
    ];
    model.step("work", moves);

    sandbox.run(&["run", "job"]).code(0);
    let request = model.last_request("work");
    assert_eq!(request.tools, ["Glob", "Grep", "Read"]);
    assert_eq!(failures(&request), [true, true, true, true, false]);
    assert!(
        !["written.txt", "touched.txt", "../other.called"]
            .iter()
            .any(|path| sandbox.exists(path))
    );
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_role_gets_only_the_mcp_servers_that_it_names() {
    let (model, sandbox) = one_step("tools = [\"mcp:named\"]");
    allow_everything(&sandbox);
    let settings = json!({
        "permissions": {"allow": ["mcp__other"]},
        "allowedMcpServers": [{"serverName": "named"}, {"serverName": "other"}],
    });
    sandbox.write("../home/.claude/settings.json", settings.to_string());
    let [other, named] =
        ["mcp__other__ping", "mcp__named__ping"].map(|tool| Move::call(tool, json!({})));
    // The first process is stopped as soon as it names its servers, and may or may not have sent a request by then.
    let relaunched = Hold::default();
    model.step(
        "work",
        [
            other.clone().held(&relaunched),
            other,
            named,
            Move::say("Done."),
        ],
    );

    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("a request offers the one server", || {
        model
            .requests("work")
            .iter()
            .any(|request| request.tools == ["mcp__named__ping"])
    });
    relaunched.release();
    flow.wait().code(0);
    assert!(sandbox.exists("../named.called"));
    assert!(!sandbox.exists("../other.called"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_missing_mcp_server_fails_the_step() {
    let (model, sandbox) = one_step("tools = [\"mcp:tracker\"]");
    model.step("work", [Move::say("Done.").held(&Hold::default())]);

    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("no working MCP server named `tracker`");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_repos_deny_rules_hold_in_a_steps_dir() {
    let model = Model::start();
    let settings = json!({"permissions": {"deny": ["Bash(touch:*)"]}});
    let sandbox = Sandbox::new()
        .claude(&model)
        .file(".claude/settings.json", settings.to_string());
    let job =
        "steps.work = { role = 'worker', prompt = 'Go', dir = 'web', edit = ['web', 'docs'] }";
    let sandbox = sandbox.file("web/kept", "").job(job).git();
    model.step(
        "work",
        [
            shell("touch denied"),
            write("../docs/far".into(), "there"),
            Move::say("Done."),
        ],
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(failures(&model.last_request("work")), [true, false]);
    assert_eq!(sandbox.sh("ls docs web"), "docs:\nfar\n\nweb:\nkept\n");
}
