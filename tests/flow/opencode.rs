//! What flow does before it starts opencode, with a stand-in for the program.

use crate::support::Sandbox;

/// `debug_config` is what the stand-in does when it is asked for its configuration.
fn with_opencode(debug_config: &str, keys: &str) -> Sandbox {
    let program = format!("[ \"$*\" = 'debug config' ] || touch $SANDBOX/started\n{debug_config}");
    Sandbox::new().stand_in("opencode", &program).job(&format!(
        "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}"
    ))
}

#[track_caller]
fn is_refused(sandbox: Sandbox, reason: &str) {
    sandbox.run(&["run", "job"]).code(1).says(reason);
    assert_eq!(sandbox.steps(), "work:failed");
    assert!(!sandbox.exists("../started"));
}

#[test]
fn a_version_whose_settings_flow_cannot_read_is_not_started() {
    let list = r#"printf '[\n  {\n    "type": "document"\n  }\n]\n'"#;
    for debug_config in [list, "echo Usage: opencode", "true"] {
        is_refused(with_opencode(debug_config, ""), "opencode-ai@1");
    }
}

#[test]
fn a_broken_configuration_fails_the_step_in_opencodes_words() {
    let broken = "echo 'Invalid opencode.json' >&2; exit 1";
    is_refused(with_opencode(broken, ""), "Invalid opencode.json");
}

#[test]
fn a_server_that_is_missing_or_disabled_fails_the_step() {
    let printed = r#"printf 'A plugin talks\n{\n"mcp": {"off": {"enabled": false}}\n}\nBye\n'"#;
    for name in ["off", "missing"] {
        let sandbox = with_opencode(printed, &format!("tools = 'mcp:{name}'"));
        is_refused(sandbox, &format!("no MCP server named `{name}`"));
    }
}

#[test]
fn inline_configuration_that_flow_cannot_add_to_fails_the_step() {
    for inline in ["{", "[]", r#"{"agent": 1}"#, r#"{"mcp": {"a": 1}}"#] {
        let sandbox = with_opencode("echo {}", "").env("OPENCODE_CONFIG_CONTENT", inline);
        is_refused(sandbox, "OPENCODE_CONFIG_CONTENT");
    }
}

#[test]
fn inline_configuration_may_have_comments() {
    let keep = r#"printf %s "$OPENCODE_CONFIG_CONTENT" > $SANDBOX/inline; echo {}"#;
    let inline = "{ // Mine\n\"model\": \"a/b\", }";
    let sandbox = with_opencode(keep, "retries = 0").env("OPENCODE_CONFIG_CONTENT", inline);
    sandbox.run(&["run", "job", "--json"]);
    let given: serde_json::Value = serde_json::from_str(&sandbox.read("../inline")).unwrap();
    assert_eq!(given["model"], "a/b");
    assert_eq!(given["default_agent"], "flow-step");
}

#[test]
fn the_blueprint_says_that_a_conversation_cannot_be_reused_in_another_worktree() {
    let keys = "for_each = ['a', 'b']\nreuse = true";
    let blueprint = |isolation: &str| {
        with_opencode("echo {}", keys)
            .config(&format!("workspace.isolation = '{isolation}'"))
            .git()
            .run(&["run", "job", "--dry-run"])
            .code(0)
    };
    blueprint("always").says("cannot move a conversation");
    blueprint("never").never_says("cannot move a conversation");
}
