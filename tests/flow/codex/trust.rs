//! Whether the real program reads a project's `.codex` in a worktree.

use super::{one_step, shell_moves};
use serde_json::json;

const INSTRUCTIONS: &str = "Told by the project";

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_worktree_is_trusted_just_when_its_checkout_is() {
    // The folder that the user has given a level, the checkout, and whether that is then trusted.
    let cases = [
        ("project", "trusted", "linked", true),
        ("project", "untrusted", "project", false),
        ("", "trusted", "project", false),
    ];
    for (folder, level, checkout, is_trusted) in cases {
        for isolation in ["never", "always"] {
            let (model, sandbox) = one_step(isolation, "['read', 'edit']");
            let key = format!("{}/{folder}", sandbox.project().parent().unwrap().display());
            let projects = json!({key.trim_end_matches('/'): {"trust_level": level}});
            let config = format!("developer_instructions = '{INSTRUCTIONS}'");
            let sandbox = sandbox
                .codex_settings(json!({"projects": projects}))
                .file(".codex/config.toml", config);
            let users_settings = sandbox.read("../home/.codex/config.toml");
            sandbox.sh("git add -A; git commit -qm Settings; git worktree add -q ../linked");
            model.step("work", shell_moves(&[]));
            sandbox.sh(&format!("cd ../{checkout} && flow run job"));

            let is_told = model.last_request("work").mentions(INSTRUCTIONS);
            assert_eq!(is_told, is_trusted, "{folder} {level} {isolation}");
            assert_eq!(sandbox.read("../home/.codex/config.toml"), users_settings);
        }
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn only_a_trusted_project_can_add_writable_roots() {
    for (level, may_write) in [("trusted", true), ("untrusted", false)] {
        let (model, sandbox) = one_step("always", "['read', 'edit', 'shell']");
        let projects = json!({sandbox.project().to_str().unwrap(): {"trust_level": level}});
        let config = "sandbox_workspace_write.writable_roots = ['../../shared']";
        let sandbox = sandbox
            .codex_settings(json!({"projects": projects}))
            .file("../shared/kept", "")
            .file(".codex/config.toml", config);
        let cases = [("touch $SANDBOX/shared/new", may_write)];
        super::check_commands(&model, &sandbox, &cases);
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_hook_that_is_trusted_in_the_checkout_runs_in_the_worktree() {
    const COMMAND: &str = "echo Refused by the hook >&2; exit 2";
    /// What Codex saves when the user trusts that hook.
    const HASH: &str = "sha256:53b706df2f032140fcbc5a170c4da92aa5ece1b07ae386cd5ad26bfc6686d176";

    for (command, is_trusted) in [(COMMAND, true), ("echo Changed >&2; exit 2", false)] {
        let (model, sandbox) = one_step("always", "['read', 'edit', 'shell']");
        let project = sandbox.project().display().to_string();
        let key = format!("{project}/.codex/hooks.json:pre_tool_use:0:0");
        let hook = json!({"hooks": [{"type": "command", "command": command}]});
        let hooks = json!({"hooks": {"PreToolUse": [hook]}});
        let sandbox = sandbox
            .codex_settings(json!({"projects": {project: {"trust_level": "trusted"}}}))
            .codex_settings(json!({"hooks": {"state": {key: {"trusted_hash": HASH}}}}))
            .file(".codex/hooks.json", hooks.to_string());
        super::check_commands(&model, &sandbox, &[("true", !is_trusted)]);
    }
}
