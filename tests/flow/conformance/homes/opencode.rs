use super::{DENIED_COMMAND, Home, PROJECTS_SERVER, Trust, UNNAMED_SERVER, USERS_SERVER, server};
use crate::conformance::{Place, Setup};
use crate::support::model::Move;
use crate::support::{Agent, Sandbox};
use indoc::{formatdoc, indoc};
use serde_json::{Value, json};
use std::path::Path;

const AGENT: Agent = Agent::Opencode;
const USERS_FOLDER: &str = "../home/.config/opencode";

const HOME: Home = Home {
    agent: AGENT,
    furnish,
    guide: "AGENTS.md",
    ignored: &["opencode.jsonc"],
    users_skills: "../home/.config/opencode/skills",
    projects_skills: ".opencode/skills",
    use_skill: |_, name| Move::call("skill", json!({"name": name})),
    has_low_effort: |request| request.body["reasoning_effort"] == "low",
};

lived_in_cases!();

/// opencode trusts every folder.
fn furnish(sandbox: Sandbox, _: Trust) -> Sandbox {
    let local_server = |name| {
        let server = server(&sandbox, name);
        let mut command = vec![server["command"].clone()];
        command.extend_from_slice(server["args"].as_array().unwrap());
        json!({"type": "local", "command": command})
    };
    let variants = json!({"high": {"reasoningEffort": "high"}, "low": {"reasoningEffort": "low"}});
    let users = json!({
        "tools": {"write": true, "bash": true},
        "permission": {"edit": "allow", "bash": "allow", "*": "allow"},
        "agent": {"build": {"permission": {"*": "allow"}}},
        "mcp": {USERS_SERVER: local_server(USERS_SERVER), UNNAMED_SERVER: local_server(UNNAMED_SERVER)},
        "provider": {"scripted": {"models": {"usual": {"variants": variants}}}},
    });
    let projects = json!({
        "agent": {"build": {"permission": {"edit": "allow", "read": {".env": "deny"}}}},
        "mcp": {PROJECTS_SERVER: local_server(PROJECTS_SERVER)},
    });
    let denial = json!({"bash": {format!("{DENIED_COMMAND} *"): "deny"}});
    let local = json!({"agent": {"build": {"permission": denial}}});
    sandbox
        .file(&format!("{USERS_FOLDER}/opencode.json"), users.to_string())
        .file("opencode.json", projects.to_string())
        .file("opencode.jsonc", format!("// Mine alone\n{local}"))
}

fn with_users_config(sandbox: Sandbox, config: Value) -> Sandbox {
    sandbox.file(
        &format!("{USERS_FOLDER}/opencode.jsonc"),
        config.to_string(),
    )
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_reader_has_only_its_tools_whatever_the_default_agent_has() {
    let (model, sandbox) = Setup::LivedIn(&HOME, Place::InPlace).work("tools = 'read'");
    // More than opencode prints into a pipe, and than an environment variable holds.
    let prompt = "Be bold. ".repeat(20_000);
    let bold = formatdoc! {"
        ---
        mode: primary
        tools: {{ write: true, bash: true }}
        permission: {{ task: allow, '*': allow }}
        ---
        {prompt}{{env:HOME}} is no variable here.
    "};
    let tool = "export default { description: 'Deploys', args: {}, execute: async () => 'Live' }";
    let sandbox = with_users_config(sandbox, json!({"default_agent": "bold"}))
        .file(".opencode/agents/bold.md", bold)
        .file(".opencode/tools/deploy.js", tool);
    model.step("work", [AGENT.shell("touch touched"), Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);

    let mut request = model.last_request("work");
    request.tools.sort();
    assert_eq!(request.tools, ["glob", "grep", "read", "todowrite"]);
    assert!(!sandbox.exists("touched"));
    assert!(request.mentions("Be bold. {env:HOME} is no variable here."));
    assert!(!sandbox.exists(format!("../{USERS_SERVER}.started")));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn an_administrators_default_agent_does_not_replace_flows() {
    let (model, sandbox) = Setup::Clean(AGENT).work("tools = 'read'");
    let managed = sandbox.path("../managed");
    let sandbox = sandbox
        .file("../managed/opencode.json", r#"{"default_agent": "build"}"#)
        .env(
            "OPENCODE_TEST_MANAGED_CONFIG_DIR",
            managed.to_str().unwrap(),
        );
    model.step("work", [AGENT.shell("touch touched"), Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);

    assert!(!sandbox.exists("touched"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn what_the_users_rules_ask_about_is_refused() {
    let servers = format!("'mcp:{USERS_SERVER}', 'mcp:{PROJECTS_SERVER}'");
    let keys = format!("tools = ['read', 'edit', 'shell', 'web', 'skills', {servers}]");
    let (model, sandbox) = Setup::LivedIn(&HOME, Place::Worktree).work(&keys);
    let careful = json!({
        "*": {"*.pem": "deny"},
        "read": {"secrets/*": "ask"},
        "edit": {"asked": "ask", "denied": "deny"},
        "bash": {"*": "ask", "echo *": "allow"},
        "webfetch": "ask",
        format!("{USERS_SERVER}_ping"): "ask",
    });
    let config = json!({
        "default_agent": "careful",
        "agent": {"careful": {"permission": careful}},
        "instructions": ["notes/*.md"],
    });
    let skills_file = format!("{}/proofread/words.txt", HOME.users_skills);
    let sandbox = with_users_config(sandbox, config)
        .file(".git/info/exclude", "notes/\n")
        .file("notes/mine.md", "An ignored note")
        .file(&skills_file, "A skill's own file")
        .file("secrets/key", "Hidden away")
        .file("server.pem", "Hidden away")
        .file("../outside", "Hidden away");
    let real_path = |path: &str| sandbox.path(path).canonicalize().unwrap();
    let moves = [
        AGENT.read(Path::new("secrets/key")),
        AGENT.read(&real_path("secrets/key")),
        AGENT.read(Path::new("server.pem")),
        AGENT.read(&real_path("../outside")),
        AGENT.read(&real_path(&skills_file)),
        AGENT.write("asked", "x"),
        AGENT.write("denied", "x"),
        AGENT.write("allowed", "x"),
        AGENT.shell("touch touched"),
        AGENT.shell("echo $((6 * 7))th"),
        AGENT.mcp_tool(USERS_SERVER, "ping", json!({})),
        AGENT.mcp_tool(PROJECTS_SERVER, "ping", json!({})),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let request = model.last_request("work");
    let results = &request.results;
    assert!(!request.mentions("Hidden away"), "{results:#?}");
    for text in ["An ignored note", "A skill's own file", "42th"] {
        assert!(request.mentions(text), "{text}: {results:#?}");
    }
    assert_eq!(
        ["asked", "denied", "touched", "allowed"].map(|path| sandbox.exists(path)),
        [false, false, false, true]
    );
    assert_eq!(
        [USERS_SERVER, PROJECTS_SERVER].map(|name| sandbox.exists(format!("../{name}.called"))),
        [false, true]
    );
    assert!(!request.tools.contains(&"webfetch".into()));
    let log = sandbox.run(&["logs", "work"]).code(0);
    log.stdout_has("deny `webfetch` or ask before it");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_rule_in_the_providers_environment_lifts_a_question_for_flow_alone() {
    let (model, sandbox) = Setup::Clean(AGENT).work("");
    let config = json!({"default_agent": "plan", "permission": {"edit": "ask"}});
    let sandbox = with_users_config(sandbox, config)
        .config(&example("OPENCODE_PERMISSION"))
        .file(".env", "Hidden away");
    let moves = [
        AGENT.read(Path::new(".env")),
        AGENT.write("new", "x"),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    assert!(sandbox.exists("new"));
    // opencode's own defaults ask about it.
    assert!(!model.last_request("work").mentions("Hidden away"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_kept_member_works_in_its_new_folder() {
    let (model, sandbox) = Setup::Clean(AGENT).work("");
    let sandbox = sandbox.config("workspace.isolation = 'never'");
    let moves = [
        Move::say("Seen."),
        AGENT.shell("pwd > where"),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job", "first", "--keep-team"]).code(0);
    let sandbox = sandbox.config("workspace.isolation = 'always'");
    let second = ["run", "job", "second", "--team", "first"];
    sandbox.run(&second).code(0);

    assert_ne!(Path::new(sandbox.read("where").trim()), sandbox.project());
    let log = sandbox.run(&["logs", "work"]).code(0);
    log.stdout_has("so a new one starts");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_cost_of_a_model_with_a_price_is_counted_once() {
    let (model, sandbox) = Setup::Clean(AGENT).work(indoc! {"
        tools = 'read'
        schema = { required = ['n'] }

        [steps.next]
        role = 'reader'
        continues = 'work'
        prompt = 'Go on'
    "});
    let priced = json!({
        "cost": {"input": 1, "output": 20},
        "limit": {"context": 100_000, "output": 1000},
    });
    let config = json!({"provider": {"scripted": {"models": {"usual": priced}}}});
    let sandbox = with_users_config(sandbox, config);
    let moves = [
        AGENT.read(Path::new(".")),
        Move::say("{}"),
        Move::say(r#"{"n": 7}"#),
    ];
    model.step("work", moves).step("next", [Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);

    assert_eq!(model.last_request("next").briefs.len(), 3);
    let status = sandbox.status();
    let four_requests = 4.0 * 0.002;
    let cost = status["cost"].as_f64().unwrap();
    assert!((cost - four_requests).abs() < 1e-9, "{status}");
    assert_eq!(status["cost_complete"], true);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_manuals_local_model_works() {
    let (model, sandbox) = Setup::Clean(AGENT).work("");
    let address = "http://localhost:11434";
    let sandbox = sandbox.config(&example(address).replace(address, &model.url()));
    model.step("work", [AGENT.write("new", "x"), Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);

    assert_eq!(model.last_request("work").model, "coder");
    assert!(sandbox.exists("new"));
}

/// The one in docs/providers.md that has `text`.
fn example(text: &str) -> String {
    crate::docs::example("docs/providers.md", text)
}
