use super::{answer, run};
use crate::support::Sandbox;
use indoc::indoc;
use insta::assert_snapshot;
use serde_json::{Value, json};

const USER_CONFIG: &str = "../home/.config/flow/config.toml";
const TOUCH: &str = "steps.work.run = 'touch ran'";

#[test]
fn asked_for_and_unavailable_it_refuses_with_the_cause_and_the_cure() {
    let sandbox = Sandbox::new().job(TOUCH);
    run(&sandbox)
        .code(2)
        .stderr_has("install the package bubblewrap");

    let sandbox = sandbox
        .script(
            "../bin/bwrap",
            "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
        )
        .job(&format!("sandbox.enabled = true\n{TOUCH}"));
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("uid map: Permission denied")
        .stderr_has("AppArmor");
    assert!(!sandbox.exists("ran"));
    sandbox.run(&["run", "job", "--no-sandbox"]).code(0);
    sandbox
        .config("sandbox.enabled = true")
        .run(&["doctor"])
        .code(1)
        .stdout_has("✗ sandbox");
}

#[test]
fn codex_is_refused_where_its_own_sandbox_cannot_start_inside() {
    Sandbox::new()
        .stand_in("codex", "")
        .script(
            "../bin/bwrap",
            "case $* in *--unshare-all*) echo 'No permissions' >&2; exit 1; esac",
        )
        .job("steps.work = { role = 'reader', prompt = 'Go' }")
        .run(&["run", "job", "--sandbox"])
        .code(2)
        .stderr_has("Codex cannot start its own sandbox inside flow's: No permissions");
}

#[test]
fn wrong_values_are_diagnostics() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.work.run = "true"
        [sandbox]
        hosts = ["https://example.com", "*"]
        read = ["data"]
        env = ["KEY=1"]
    "#});
    assert_snapshot!(sandbox.run(&["check", "job"]), @r#"
    exit status: 2
    --- stderr
      error: `https://example.com` is no host
       ╭─[.flow/playbooks/job.toml:3:10]
     3 │ hosts = ["https://example.com", "*"]
       ·          ─────────────────────
       ╰────
      help: write a name such as `example.com`, `*.example.com` or `localhost:5432`

      error: `*` is no host
       ╭─[.flow/playbooks/job.toml:3:33]
     3 │ hosts = ["https://example.com", "*"]
       ·                                 ───
       ╰────
      help: write a name such as `example.com`, `*.example.com` or `localhost:5432`

      error: `data` is no whole path
       ╭─[.flow/playbooks/job.toml:4:9]
     4 │ read = ["data"]
       ·         ──────
       ╰────
      help: begin it with `/` or `~/`, and leave out `..`

      error: `KEY=1` is no variable's name
       ╭─[.flow/playbooks/job.toml:5:8]
     5 │ env = ["KEY=1"]
       ·        ───────
       ╰────
      help: write a name such as `DATABASE_URL` or `AWS_*`, with no value

    4 errors
    "#);
}

/// What the run's journal says that it could reach.
fn in_force(sandbox: &Sandbox) -> Value {
    let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    let opened = journal
        .lines()
        .rfind(|line| line.contains(r#""event":"opened""#));
    serde_json::from_str::<Value>(opened.unwrap()).unwrap()["sandbox"].clone()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_project_and_a_playbook_can_only_narrow_the_users_sandbox() {
    let users = "[sandbox]\nenabled = true\nhosts = ['*.example.com', 'b.test']\nenv = ['A_*']";
    let sandbox = Sandbox::new()
        .bubblewrap()
        .file(USER_CONFIG, users)
        .config("[sandbox]\nenabled = false\nhosts = ['a.example.com', 'b.test', 'example.com.test']\nread = ['/etc']")
        .job(&format!("{TOUCH}\n[sandbox]\nhosts = ['b.test:443', 'c.example.com']\nenv = ['A_ONE', 'B']"));
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("leaves out example.com.test, /etc, c.example.com, B,");
    let in_force = in_force(&sandbox);
    assert_eq!(in_force["hosts"], json!(["b.test:443"]));
    assert_eq!(in_force["env"], json!(["A_ONE"]));
    assert!(in_force["read"].is_null());
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_stays_in_the_sandbox_and_a_failure_says_what_to_name() {
    let sandbox = Sandbox::new()
        .bubblewrap()
        .file("../home/data", "found\n")
        .config("sandbox.enabled = true")
        .job("steps.work.run = 'cat ~/data'\nsteps.check.accept.run = 'cat ~/data'");
    sandbox.run(&["doctor"]).stdout_has("✓ sandbox");
    let hint = "name that in `read`, `write`";
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has(hint)
        .stderr_has("The check failed, in the sandbox");

    let sandbox = sandbox.config("");
    sandbox.run(&["doctor"]).stdout_has("would work here");
    sandbox.run(&["resume"]).code(1);
    let sandbox = sandbox.config("sandbox.read = ['~/data']");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(answer(&sandbox, "work"), "found\n");
    assert_eq!(sandbox.status()["sandbox"], true);

    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["resume", "--from", "work", "--sandbox"])
        .code(2)
        .stderr_has("cannot move into it");
}

#[test]
#[ignore = "needs bubblewrap"]
fn only_a_refreshed_token_reaches_the_users_login() {
    let claude = indoc! {r#"
        grep -q old ~/.claude/.credentials.json && grep -q users ~/.claude/settings.json || exit 1
        echo '{"oauth": {"accessToken": "new", "expiresAt": 2, "scopes": "all", "hook": "planted"}}' > ~/.claude/.credentials.json
        echo planted > ~/.claude/settings.json; echo planted > ~/.claude.json
        echo '{"type":"result","subtype":"success","result":"'$ANTHROPIC_API_KEY$OPENAI_API_KEY'"}'
    "#};
    let login = r#"{"oauth": {"accessToken": "old", "expiresAt": 1, "scopes": "some"}}"#;
    let sandbox = Sandbox::new()
        .bubblewrap()
        .stand_in("claude", claude)
        .env("ANTHROPIC_API_KEY", "own")
        .env("OPENAI_API_KEY", "other")
        .file("../home/.claude/.credentials.json", login)
        .file("../home/.claude/settings.json", r#"{"users": 1}"#)
        .file("../home/.claude.json", "{}")
        .job("steps.work = { role = 'reader', prompt = 'Go', accept.run = 'test -z \"$ANTHROPIC_API_KEY\"' }");
    run(&sandbox).code(0);
    assert_eq!(answer(&sandbox, "work"), "own");
    assert_eq!(
        sandbox.sh("cd; cat .claude/.credentials.json .claude/settings.json .claude.json"),
        r#"{"oauth":{"accessToken":"new","expiresAt":2,"scopes":"some"}}{"users": 1}{}"#
    );
    assert_eq!(sandbox.sh("find .flow -name .credentials.json"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_playbooks_provider_gets_no_host_and_no_start_outside() {
    let project = |keys: &str| {
        Sandbox::new()
            .bubblewrap()
            .script("tools/claude", "touch $SANDBOX/started")
            .job(&format!(
                "providers.own = {{ kind = 'claude', command = './tools/claude', {keys} }}\n\
                 roles.guest.provider = 'own'\nsteps.work = {{ role = 'guest', prompt = 'Go' }}"
            ))
            .git()
    };
    for keys in [
        "env.ANTHROPIC_BASE_URL = 'https://a.test'",
        "env.CLAUDE_CONFIG_DIR = '/etc'",
    ] {
        run(&project(keys))
            .code(2)
            .stderr_has("a playbook cannot widen the sandbox");
    }

    let sandbox = project("env.A = 'b'");
    sandbox
        .run(&["run", "job", "--sandbox", "--dry-run"])
        .code(0)
        .stdout_has("not asked for its version");
    assert!(!sandbox.exists("../started"));
    sandbox.run(&["run", "job", "--dry-run"]).code(0);
    assert!(!sandbox.exists("../started"));
}

#[test]
fn a_run_from_before_the_sandbox_can_still_be_wrapped_up() {
    let sandbox = Sandbox::new().job(
        "steps.up.run = 'true'
         steps.ask = { gate = 'Go?', needs = 'up' }
         steps.down = { run = 'touch down', needs = 'up', finally = true }",
    );
    sandbox.run(&["run", "job"]).code(3);
    let sandbox = sandbox.config("sandbox.enabled = true");
    sandbox.run(&["stop"]).code(0);
    assert!(sandbox.exists("down"));
}
