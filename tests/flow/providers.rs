//! Choosing a provider, `flow doctor`, and an ACP agent that flow has never heard of.

use crate::support::{Sandbox, pinned_version};
use indoc::indoc;
use serde_json::json;

#[test]
fn the_provider_is_the_flags_then_the_roles_then_the_configured_one() {
    let declare = |name: &str| {
        format!(
            "providers.{name} = {{ command = ['sh', '-c', 'echo {name} $FLOW_MODEL $WORD'], env.WORD = 'hi', models.opus = 'big' }}\n"
        )
    };
    let sandbox = Sandbox::new()
        .config(&format!(
            "provider = 'usual'\n{}",
            ["usual", "own", "flag"].map(declare).concat()
        ))
        .job(indoc! {r#"
        roles.special = { provider = "own", model = "opus" }
        steps.a = { role = "special", prompt = "Go" }
        steps.b = { role = "reader", model = "custom", prompt = "Go" }
    "#});
    let answers = |flags: &[&str]| {
        sandbox.run(&[&["run", "job"], flags].concat()).code(0);
        ["a.md", "b.md"]
            .map(|file| sandbox.read(sandbox.run_dir().join(file)))
            .concat()
    };
    assert_eq!(answers(&[]), "own big hi\nusual custom hi\n");
    assert_eq!(
        answers(&["--provider", "flag", "--model", "opus"]),
        "flag big hi\nflag big hi\n"
    );
    sandbox
        .playbook("sly", &(declare("own") + "steps.a.run = 'true'"))
        .run(&["check", "sly"])
        .code(2)
        .stderr_has("cannot redefine");
}

#[test]
fn permission_requests_are_answered_from_the_roles_tools_and_the_steps_scope() {
    let cases = [
        ("edit", "src/new/file", "yes"),
        ("edit", "docs/file", "no"),
        ("delete", "src/../docs/file", "no"),
        ("edit", "src/link/file", "no"),
        ("edit", "", "yes"),
        ("read", "docs/file", "yes"),
        ("read", "../agent.sh", "no"),
        ("execute", "", "no"),
        ("fetch", "", "no"),
        ("switch_mode", "", "no"),
    ];
    let ask = |((kind, path, _), id): (&(&str, &str, &str), usize)| {
        let options = [
            ("always", "allow_always"),
            ("no", "reject_once"),
            ("yes", "allow_once"),
        ]
        .map(|(id, kind)| json!({"optionId": id, "name": "", "kind": kind}));
        let locations = Vec::from_iter((!path.is_empty()).then(|| json!({"path": path})));
        let params = json!({"sessionId": "s", "toolCall": {"toolCallId": id.to_string(), "kind": kind, "locations": locations}, "options": options});
        format!(
            "echo '{}'; read -r line; echo \"$line\" >> $SANDBOX/decisions\n",
            json!({"id": id, "method": "session/request_permission", "params": params})
        )
    };
    let opening = indoc! {r#"
        read -r line; echo '{"id":1,"result":{"protocolVersion":1}}'
        read -r line; echo '{"id":2,"result":{"sessionId":"s"}}'
        read -r line
    "#};
    let closing = indoc! {r#"
        echo '{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Done"}}}}'
        echo '{"id":3,"result":{"stopReason":"end_turn"}}'
    "#};
    let sandbox = Sandbox::new()
        .script("../bin/stranger", &[opening, &cases.iter().zip(0..).map(ask).collect::<String>(), closing].concat())
        .config(
            "provider = 'new'\nproviders.new = { kind = 'acp', command = 'stranger' }\nworkspace.isolation = 'never'",
        )
        .job("steps.a = { role = 'worker', tools = ['read', 'edit'], edit = 'src', prompt = 'Go' }");
    sandbox.sh("mkdir src docs; ln -s ../docs src/link");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("only held to the role's tools where it asks");
    let decision = |line: &str| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["result"]["outcome"]["optionId"]
            .clone()
    };
    assert_eq!(
        sandbox
            .read("../decisions")
            .lines()
            .map(decision)
            .collect::<Vec<_>>(),
        cases.map(|(.., decision)| json!(decision))
    );
}

#[test]
fn doctor_says_what_is_missing_and_how_to_mend_it() {
    let sandbox = Sandbox::new();
    let outcome = sandbox
        .run(&["doctor"])
        .code(1)
        .stdout_has("✓ git")
        .stdout_has("npm install -g @openai/codex")
        .stdout_has("install it for --tmux");
    outcome.stdout_has("✗ provider").stdout_has("✓ memory");

    let sandbox = sandbox
        .script("../bin/codex", "echo $1 >> $SANDBOX/calls; echo codex 1.2")
        .script("../bin/mine", "touch $SANDBOX/paid");
    let sandbox = sandbox.config("providers.mine.command = 'mine'\nrepos.api.path = '../api'");
    sandbox
        .run(&["doctor"])
        .code(0)
        .stdout_has("codex 1.2 (tested with 0.177.3, so a role's limits may not hold), the default provider")
        .stdout_has("✓ mine")
        .stdout_has("not at ../api");
    assert_eq!(
        (sandbox.read("../calls").as_str(), sandbox.exists("../paid")),
        ("--version\nsandbox\n", false)
    );

    sandbox
        .config("limits.paralel = 2")
        .run(&["doctor"])
        .code(1)
        .stdout_has("✗ configuration")
        .stderr_has("did you mean `parallel`?");
}

#[test]
fn the_blueprint_doubts_an_older_version_and_another_major_one() {
    let cases = [
        ("1.19.5", None),
        ("opencode v1.20.0-beta", None),
        ("1.9.9", Some("is version 1.9.9")),
        ("2.0.1", Some("is version 2.0.1")),
        ("local", Some("does not say its version")),
    ];
    for (said, doubt) in cases {
        let sandbox = Sandbox::new()
            .script(
                "../bin/opencode",
                &format!("echo $1 >> $SANDBOX/calls; echo {said}"),
            )
            .job("steps.a = { role = 'reader', prompt = 'Go' }");
        let shown = sandbox.run(&["show", "job"]).code(0).stdout;
        let expected = format!(
            "`opencode` {}, and flow was tested",
            doubt.unwrap_or_default()
        );
        assert_eq!(shown.contains("was tested"), doubt.is_some(), "{shown}");
        assert_eq!(shown.contains(&expected), doubt.is_some(), "{shown}");

        sandbox.run(&["show", "job"]).code(0);
        let calls = if said == "local" { 2 } else { 1 };
        assert_eq!(sandbox.read("../calls"), "--version\n".repeat(calls));
    }
}

#[test]
fn doctor_shows_the_pinned_versions_as_the_tested_ones() {
    let mut sandbox = Sandbox::new();
    let mut expected = Vec::new();
    for name in ["claude", "codex", "gemini", "opencode"] {
        let version = pinned_version(name);
        sandbox = sandbox.stand_in(name, "");
        expected.push(format!("{version} (tested with {version})"));
    }
    let shown = sandbox.run(&["doctor"]).code(0).stdout;
    assert!(expected.iter().all(|line| shown.contains(line)), "{shown}");
    assert!(!shown.contains("ANTHROPIC_API_KEY"), "{shown}");

    sandbox
        .env("ANTHROPIC_API_KEY", "dummy")
        .run(&["doctor"])
        .code(0)
        .stdout_has("Claude Code bills that key");
}

#[test]
fn each_effort_reaches_claude_code_and_codex() {
    let keep_arguments =
        r#"[ "$1" = mcp ] && exec echo '[]'; echo "$@" > $SANDBOX/arguments; exit 1"#;
    for effort in ["low", "medium", "high", "max"] {
        let settings = [
            ("claude", format!("--effort={effort}")),
            ("codex", format!("model_reasoning_effort=\"{effort}\"")),
        ];
        for (program, setting) in settings {
            let sandbox = Sandbox::new().stand_in(program, keep_arguments).job(&format!(
                "roles.keen.effort = '{effort}'\nsteps.a = {{ role = 'keen', prompt = 'Go', retries = 0 }}"
            ));
            sandbox.run(&["run", "job"]).code(1);
            let arguments = sandbox.read("../arguments");
            assert!(arguments.contains(&setting), "{arguments}");
        }
    }
}
