//! What the commands of the real program may do.

use super::{check_commands, one_step};
use crate::support::model::Model;
use crate::support::{Agent, Sandbox};
use serde_json::json;

const WRITER: &str = "['read', 'edit', 'shell']";
const REVIEWER: &str = "['read', 'shell']";
const SERVE_ON_LOOPBACK: &str = r#"node -e "const net = require('net');
    const server = net.createServer().listen(0, '127.0.0.1', () =>
        net.connect(server.address().port, '127.0.0.1', () => process.exit(0)))""#;

/// The model's server stands for whatever is outside the sandbox.
fn connect_to(model: &Model) -> String {
    let url = model.url();
    let (_, port) = url.rsplit_once(':').unwrap();
    format!(r#"node -e "require('net').connect({port}, '127.0.0.1', () => process.exit(0))""#)
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_rule_that_allows_a_command_does_not_lift_the_sandbox() {
    let (model, sandbox) = one_step("never", "['read']");
    let rules = "prefix_rule(pattern = ['touch'])
prefix_rule(pattern = ['ls'], decision = 'forbidden')";
    sandbox.write("../home/.codex/rules/default.rules", rules);
    let cases = [
        ("touch written", false),
        ("touch ../outside", false),
        ("ls", false),
        ("cat .gitignore", true),
    ];
    check_commands(&model, &sandbox, &cases);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_role_with_a_shell_has_what_tests_need_and_no_more() {
    for (isolation, tools) in [("never", REVIEWER), ("always", WRITER)] {
        let (model, sandbox) = one_step(isolation, tools);
        let target = sandbox.path("../build");
        let sandbox = sandbox.env("CARGO_TARGET_DIR", target.to_str().unwrap());
        let cases = [
            ("mkdir target && touch target/built", true),
            ("touch $CARGO_TARGET_DIR/built", true),
            ("mktemp -d", true),
            ("mkdir -p ~/.cache/tool", true),
            (SERVE_ON_LOOPBACK, true),
            (&connect_to(&model), cfg!(target_os = "macos")),
            ("touch ~/.profile", false),
            ("touch ~/.cache/flow/stray", false),
            ("touch $FLOW_RUN_DIR/stray", false),
            ("touch .git/stray", false),
        ];
        check_commands(&model, &sandbox, &cases);
        assert_eq!(sandbox.sh("git status --porcelain"), "");
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn what_a_reviewer_changes_is_measured() {
    let (model, sandbox) = one_step("never", REVIEWER);
    check_commands(&model, &sandbox, &[("touch stray", true)]);
    assert!(sandbox.exists("stray"));
    sandbox.run(&["undo"]).code(0);
    assert!(!sandbox.exists("stray"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_users_writable_roots_and_network_are_kept_but_do_not_open_the_checkout() {
    let (model, sandbox) = one_step("always", WRITER);
    sandbox.sh("mkdir ../shared target; ln -s project/target ../link");
    let around = sandbox.project().parent().unwrap().to_owned();
    let roots = json!([around, sandbox.project(), around.join("link")]);
    let users = json!({"writable_roots": roots, "network_access": true});
    let sandbox = sandbox.codex_settings(json!({"sandbox_workspace_write": users}));
    let cases = [
        ("touch $SANDBOX/shared/file", true),
        ("touch $SANDBOX/project/stray", false),
        ("touch $SANDBOX/link/stray", false),
        ("touch mine", true),
        (&connect_to(&model), true),
    ];
    check_commands(&model, &sandbox, &cases);
    assert!(sandbox.exists("mine"));
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn writable_roots_may_come_from_the_providers_command() {
    let (model, sandbox) = one_step("never", WRITER);
    sandbox.sh("mkdir ~/tools");
    let setting = r#"sandbox_workspace_write.writable_roots=["~/tools"]"#;
    let sandbox = sandbox.config(&format!(
        "providers.codex.command = ['codex', '-c', '{setting}']"
    ));
    check_commands(&model, &sandbox, &[("touch ~/tools/file", true)]);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn the_users_own_profile_holds_in_the_worktree_and_the_checkout() {
    let (model, sandbox) = one_step("always", WRITER);
    sandbox.sh("mkdir ~/keys ~/tools docs; touch ~/keys/id docs/a.pem notes open");
    let base = json!({"~/keys": "deny", sandbox.path("notes").to_str().unwrap(): "deny"});
    let in_workspace = json!({"**/*.pem": "deny", "docs": "read", "missing": "deny"});
    let mine = json!({"~/tools": "write", ":workspace_roots": in_workspace});
    let sandbox = sandbox.codex_settings(json!({
        "default_permissions": "mine",
        "permissions": {
            "base": {"extends": ":workspace", "filesystem": base},
            "mine": {"extends": "base", "filesystem": mine},
        },
    }));
    let cases = [
        ("cat open $SANDBOX/project/open", true),
        ("touch ~/tools/file", true),
        ("touch docs/new", false),
        ("cat ~/keys/id", false),
        ("cat notes", false),
        ("cat $SANDBOX/project/notes", false),
        ("cat docs/a.pem", false),
        ("cat $SANDBOX/project/docs/a.pem", false),
    ];
    check_commands(&model, &sandbox, &cases);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_checkout_may_have_brackets_in_its_name() {
    for isolation in ["never", "always"] {
        let model = Model::start();
        let sandbox = Sandbox::new().real(Agent::Codex, &model.url());
        let around = sandbox.project().parent().unwrap().to_owned();
        let roots = json!({"sandbox_workspace_write": {"writable_roots": [around]}});
        let sandbox = sandbox
            .codex_settings(roots)
            .config(&format!("workspace.isolation = '{isolation}'"))
            .job("steps.work = { role = 'worker', prompt = 'Go' }")
            .git();
        sandbox.sh("cp -a . '../app [old]'");
        let commands = ["touch mine", r#"touch "$SANDBOX/app [old]/direct""#];
        model.step("work", super::shell_moves(&commands));
        sandbox.sh("cd '../app [old]' && flow run job");
        assert!(sandbox.exists("../app [old]/mine"));
        assert_eq!(sandbox.exists("../app [old]/direct"), isolation == "never");
    }
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_sandbox_in_the_providers_command_wins_and_the_blueprint_says_so() {
    let (model, sandbox) = one_step("never", "['read']");
    let sandbox = sandbox.config("providers.codex.command = ['codex', '-s', 'workspace-write']");
    model.step("work", super::shell_moves(&["touch written"]));
    let outcome = sandbox.run(&["run", "job"]);
    outcome.stderr_has("`codex` has `-s` in its `command`");
    assert!(sandbox.exists("written"));
}
