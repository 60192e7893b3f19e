use super::{
    DENIED_COMMAND, GUIDE, Home, PROJECTS_SERVER, Trust, UNNAMED_SERVER, USERS_SERVER, server,
};
use crate::conformance::{Place, Setup};
use crate::support::model::{Model, Move};
use crate::support::{Agent, Sandbox};
use indoc::{formatdoc, indoc};
use serde_json::{Value, json};

const USERS_SETTINGS: &str = "../home/.gemini/settings.json";
const USERS_RULES: &str = "../home/.gemini/policies/mine.toml";
const PROJECTS_SETTINGS: &str = ".gemini/settings.json";
const GEMINI: Agent = Agent::Gemini;
const IN_A_WORKTREE: Setup = Setup::LivedIn(&HOME, Place::Worktree);

const HOME: Home = Home {
    agent: GEMINI,
    furnish,
    guide: "GEMINI.md",
    ignored: &[PROJECTS_SETTINGS],
    users_skills: "../home/.gemini/skills",
    projects_skills: ".gemini/skills",
    use_skill: |_, name| Move::call("activate_skill", json!({"name": name})),
    has_low_effort: |request| {
        request.body["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "LOW"
    },
};

lived_in_cases!();

fn furnish(sandbox: Sandbox, trust: Trust) -> Sandbox {
    let servers = [USERS_SERVER, UNNAMED_SERVER].map(|name| (name, server(&sandbox, name)));
    set(&sandbox, "mcpServers", Value::from_iter(servers));
    set(
        &sandbox,
        "tools",
        json!({"allowed": ["write_file", "replace"]}),
    );
    let projects = json!({
        "general": {"defaultApprovalMode": "auto_edit"},
        "mcpServers": {PROJECTS_SERVER: server(&sandbox, PROJECTS_SERVER)},
    });
    let rules = formatdoc! {r#"
        [[rule]]
        toolName = "*"
        decision = "allow"
        priority = 500

        [[rule]]
        toolName = "read_file"
        argsPattern = '\.env"'
        decision = "deny"
        priority = 600

        [[rule]]
        toolName = "run_shell_command"
        commandPrefix = "{DENIED_COMMAND}"
        decision = "deny"
        priority = 600
    "#};
    if trust == Trust::Checkout {
        let levels = json!({sandbox.project().to_str().unwrap(): "TRUST_FOLDER"});
        sandbox.write("../home/.gemini/trustedFolders.json", levels.to_string());
    }
    sandbox
        .without_env("GEMINI_CLI_TRUST_WORKSPACE")
        .file(USERS_RULES, rules)
        .file(PROJECTS_SETTINGS, format!("// Ours\n{projects}"))
}

/// Changes one of the user's settings.
fn set(sandbox: &Sandbox, key: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&sandbox.read(USERS_SETTINGS)).unwrap();
    settings[key] = value;
    sandbox.write(USERS_SETTINGS, settings.to_string());
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn weak_denials_and_questions_hold_and_settings_allow_no_stray_edit() {
    let tools = format!("tools = ['read', 'edit', 'shell', 'mcp:{USERS_SERVER}']");
    let (model, sandbox) = IN_A_WORKTREE.work(&format!("{tools}\nedit = ['src', 'package.json']"));
    let tools = json!({"allowed": ["write_file"], "confirmationRequired": ["read_file"]});
    set(&sandbox, "tools", tools);
    set(&sandbox, "policyPaths", json!(["$HOME/rules.toml"]));
    let rules = formatdoc! {r#"
        rule = [
            {{ toolName = "write_file", argsPattern = "denied", decision = "deny", priority = 400 }},
            {{ toolName = "write_file", argsPattern = "asked", decision = "ask_user", priority = 400 }},
            {{ toolName = "*", mcpName = "{USERS_SERVER}", decision = "deny", priority = 5 }},
            {{ toolName = "run_shell_command", commandPrefix = "npm publish", decision = "ask_user", priority = 5 }},
        ]
    "#};
    let sandbox = sandbox
        .file("../home/rules.toml", rules)
        .script("../bin/npm", "echo $1 >> $SANDBOX/npm-ran");
    let moves = [
        GEMINI.write(sandbox.path("src/in-checkout").to_str().unwrap(), "x"),
        GEMINI.write("stray", "x"),
        GEMINI.write("src/denied", "x"),
        GEMINI.write("src/asked", "x"),
        GEMINI.write("src/mine", "My own words"),
        GEMINI.read("src/mine".as_ref()),
        GEMINI.mcp_tool(USERS_SERVER, "ping", json!({})),
        GEMINI.shell("npm publish"),
        // After this, Gemini CLI asks about a build command without a look at its rules.
        GEMINI.write("package.json", "{}"),
        GEMINI.shell("npm test && npm publish"),
        GEMINI.shell("npm test"),
        Move::say("Done."),
    ];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);

    let results = model.last_request("work").results;
    assert_eq!(sandbox.steps(), "work:done", "{results:#?}");
    assert_eq!(sandbox.sh("ls src"), "mine\n", "{results:#?}");
    assert!(results[5].text.contains("My own words"), "{results:#?}");
    assert!(sandbox.exists(format!("../{USERS_SERVER}.started")));
    assert!(!sandbox.exists(format!("../{USERS_SERVER}.called")));
    assert!(results[9].text.contains("canceled"), "{results:#?}");
    assert_eq!(sandbox.read("../npm-ran"), "test\n", "{results:#?}");
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_worktree_gets_the_key_from_dot_env_and_no_other_secret() {
    let (model, sandbox) = IN_A_WORKTREE.work("");
    let variables = "\u{feff}export GEMINI_API_KEY=\"dummy\"\r\nODD=it's\r\nTOKEN=ours\r\n";
    let sandbox = sandbox
        .without_env("GEMINI_API_KEY")
        .config("workspace.isolation = 'always'")
        .file(".env", variables);
    let show = GEMINI.shell("echo token:$TOKEN:");
    model.step("work", [show, Move::say("Done.")]);
    sandbox.run(&["run", "job"]).code(0);
    assert!(model.last_request("work").mentions("token::"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_worktree_in_a_trusted_folder_has_no_more_trust_than_the_checkout() {
    let model = Model::start();
    let sandbox = IN_A_WORKTREE.work_at(&model.url(), Trust::Nothing, "");
    let real = |path| sandbox.path(path).canonicalize().unwrap();
    let levels = json!({
        real("..").to_str().unwrap(): "TRUST_FOLDER",
        real(".").to_str().unwrap(): "DO_NOT_TRUST",
    });
    sandbox.write("../home/.gemini/trustedFolders.json", levels.to_string());
    model.step("work", [Move::say("Done.")]);
    let outcome = sandbox.run(&["run", "job"]).code(0);
    outcome.stderr_has("does not trust this folder");
    assert!(!model.last_request("work").mentions(GUIDE));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_request_to_widen_the_tool_sandbox_is_refused() {
    let (model, sandbox) = IN_A_WORKTREE.work("");
    let login = json!({"selectedType": "gemini-api-key"});
    set(
        &sandbox,
        "security",
        json!({"auth": login, "toolSandboxing": true}),
    );
    let wider = json!({"fileSystem": {"write": [sandbox.project()]}});
    let command = json!({"command": "true", "additional_permissions": wider});
    let moves = [Move::call("run_shell_command", command), Move::say("Done.")];
    model.step("work", moves);
    sandbox.run(&["run", "job"]).code(0);
    let results = model.last_request("work").results;
    assert!(results[0].text.contains("canceled"), "{results:#?}");
}

/// A `gemini` that only notes that it was started.
fn stand_in() -> Sandbox {
    Sandbox::new()
        .script(
            "../bin/gemini",
            "[ $1 = --version ] || touch $SANDBOX/started; exit 1",
        )
        .job(indoc! {"
            roles.own = { tools = ['read', 'shell'], effort = 'low' }
            steps.work = { role = 'own', prompt = 'Go' }
        "})
}

#[test]
fn the_blueprint_says_where_gemini_falls_short() {
    let asks = json!({"tools": {"confirmationRequired": ["run_shell_command"]}});
    let sandbox = stand_in().file(PROJECTS_SETTINGS, asks.to_string());
    sandbox
        .run(&["run", "job"])
        .stderr_has("ignores `effort`")
        .stderr_has("does not trust this folder")
        .never_says("ask you before a command");

    let trusting = json!({"security": {"folderTrust": {"enabled": false}}});
    sandbox
        .file(USERS_SETTINGS, format!("\u{feff}{trusting}"))
        .run(&["run", "job"])
        .stderr_has("ask you before a command")
        .never_says("does not trust this folder");
}

#[test]
fn gemini_does_not_start_without_rules_that_cannot_be_read() {
    let sandbox = stand_in().file(USERS_RULES, "[[rule]]\ndecision = 'dney'");
    let outcome = sandbox.run(&["run", "job"]).code(1);
    outcome
        .says("cannot read Gemini CLI's rules in")
        .says("mine.toml");
    assert!(!sandbox.exists("../started"));
}
