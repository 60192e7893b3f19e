//! Waiting out a provider's faults, and the providers that take over from it.

use crate::support::{Sandbox, Signal};
use indoc::{formatdoc, indoc};
use insta::assert_snapshot;
use serde_json::json;

const OVERLOADED: &str = "exit 75";

fn quota_until(year: u32) -> String {
    format!("echo 'Usage limit hit, try again at Sep 18th, {year} 12:04 AM'; exit 1")
}

/// Has the providers `first`, `second` and `third`, each of which notes its call and runs its script.
fn with_providers(scripts: [&str; 3], playbook: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let mut config = "provider = 'first'\n".to_owned();
    for (name, script) in ["first", "second", "third"].into_iter().zip(scripts) {
        let note = format!("echo {name} $FLOW_MODEL ${{FLOW_JUDGE:+judge}} >> $SANDBOX/calls");
        sandbox = sandbox.script(&format!("../bin/{name}"), &format!("{note}\n{script}"));
        config += &format!("providers.{name}.command = '{name}'\n");
    }
    sandbox.config(&config).playbook("job", playbook).git()
}

fn writer(fallback: &str, keys: &str) -> String {
    formatdoc! {"
        roles.writer = {{ tools = 'edit', model = 'opus', fallback = {fallback} }}
        [steps.work]
        role = 'writer'
        prompt = 'Go'
        edit = 'src'
        {keys}
    "}
}

#[test]
fn a_fallback_takes_over_with_the_files_so_far_and_keeps_the_step_through_rework() {
    let first = format!("mkdir src; echo begun > src/a; {}", quota_until(2127));
    let third = "echo $FLOW_ATTEMPT >> src/a";
    let keys = "retries = 0\naccept.expr = 'attempt == 4'";
    let playbook = writer("['second', 'third:local:7b']", keys);
    let sandbox = with_providers([&first, OVERLOADED, third], &playbook);
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("second:opus takes over.")
        .stdout_has("work: second:opus took the work over from first:opus (")
        .stdout_has("work: third:local:7b took the work over from second:opus (");

    assert_eq!(sandbox.read("src/a"), "begun\n3\n4\n");
    assert_eq!(
        sandbox.read("../calls"),
        "first opus\nsecond opus\nthird local:7b\nthird local:7b\n"
    );
    let work = &sandbox.status()["steps"]["work"];
    assert_eq!(work["provider"], "third");
    assert_eq!(work["model"], "local:7b");
}

#[test]
fn retries_come_before_a_fallback_and_count_down() {
    let playbook = writer("'second'", "retries = 1");
    let sandbox = with_providers([OVERLOADED, "true", "true"], &playbook);
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("It tries again in 2s.");
    assert_eq!(
        sandbox.read("../calls"),
        "first opus\nfirst opus\nsecond opus\n"
    );
}

#[test]
fn by_default_an_overload_is_waited_out_for_minutes() {
    let sandbox = with_providers([OVERLOADED; 3], &writer("[]", ""));
    // Resuming ends a wait at once, so the test need not sit through them.
    let mut command = "run job";
    for wait in ["2s", "6s", "18s", "54s", "2m 00s"] {
        let mut flow = sandbox.spawn(&command.split(' ').collect::<Vec<_>>());
        flow.wait_for_stderr(&format!("It tries again in {wait}."));
        if wait == "54s" {
            let reason = sandbox.status()["steps"]["work"]["reason"].to_string();
            assert!(reason.contains("tries again in "), "{reason}");
        }
        flow.signal(Signal::INT);
        flow.wait().code(130);
        command = "resume";
    }
    sandbox.run(&["resume"]).code(1);
}

#[test]
fn a_lasting_fault_is_not_handed_over() {
    let sandbox = with_providers(["exit 1", "true", "true"], &writer("'second'", ""));
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.read("../calls"), "first opus\n");
}

#[test]
fn a_balance_that_is_used_up_is_handed_over_at_once() {
    let spent = r#"[ "$1" = mcp ] && exec echo '[]'
        echo '{"type":"turn.failed","error":{"message":"Your workspace is out of credits."}}'; exit 1"#;
    let playbook = writer("'second'", "");
    let sandbox = with_providers(["true"; 3], &playbook).stand_in("codex", spent);
    sandbox
        .run(&["run", "job", "--provider", "codex"])
        .code(0)
        .stdout_has("second:opus took the work over from codex");
    assert_eq!(sandbox.steps(), "work:done×2");
}

#[test]
fn a_retry_by_a_person_starts_from_the_roles_own_provider() {
    let first = "[ -e $SANDBOX/up ] || exit 75";
    let playbook = writer("'second'", "retries = 0");
    let sandbox = with_providers([first, OVERLOADED, "true"], &playbook);
    sandbox.run(&["run", "job"]).code(1);
    sandbox.write("../up", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        sandbox.read("../calls"),
        "first opus\nsecond opus\nfirst opus\n"
    );
    assert_eq!(sandbox.status()["steps"]["work"]["provider"], "first");
}

#[test]
fn with_every_quota_spent_the_run_waits_for_the_first_to_lift() {
    let scripts = [2128, 2127, 2129].map(quota_until);
    let playbook = writer("['second', 'third']", "");
    with_providers(scripts.each_ref().map(String::as_str), &playbook)
        .run(&["run", "job"])
        .code(3)
        .stdout_has("until 2127-09-18");
}

#[test]
fn a_judge_falls_back_and_the_work_is_not_done_again() {
    let playbook = indoc! {"
        roles.reader = {}
        roles.critic = { provider = 'second', fallback = 'third' }
        steps.work = { role = 'reader', prompt = 'Go', accept = { judge = 'Good', role = 'critic' } }
    "};
    let scripts = ["echo Done", &quota_until(2127), r#"echo '{"pass": true}'"#];
    let sandbox = with_providers(scripts, playbook);
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("work: third took the judging over from second");
    assert_eq!(
        sandbox.read("../calls"),
        "first\nsecond judge\nthird judge\n"
    );
    assert_eq!(
        sandbox.status()["steps"]["work"]["provider"],
        json!("first")
    );
}

#[test]
fn a_fallback_that_is_not_installed_is_left_out_with_a_note() {
    let playbook = writer("['codex', 'third']", "retries = 0");
    let sandbox = with_providers([OVERLOADED, "true", "true"], &playbook);
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stderr_has("`codex` is not installed, so it is no fallback.")
        .stderr_has("`third` cannot enforce tool limits");
    assert_eq!(sandbox.read("../calls"), "first opus\nthird opus\n");
}

#[test]
fn wrong_values_are_diagnostics() {
    let sandbox = Sandbox::new().playbook(
        "job",
        indoc! {r#"
            [roles.a]
            effort = "hihg"
            fallback = ["codx", "codex:", "claude, codex"]
            tools = ["skill"]

            [steps.a]
            role = "a"
            prompt = "Go"
        "#},
    );
    assert_snapshot!(sandbox.run(&["check", "job"]), @r#"
    exit status: 2
    --- stderr
      error: unknown effort `hihg`
       ╭─[.flow/playbooks/job.toml:2:10]
     2 │ effort = "hihg"
       ·          ──────
       ╰────
      help: did you mean `high`?

      error: unknown provider `codx`
       ╭─[.flow/playbooks/job.toml:3:13]
     3 │ fallback = ["codx", "codex:", "claude, codex"]
       ·             ──────
       ╰────
      help: did you mean `codex`?

      error: `codex:` is no fallback
       ╭─[.flow/playbooks/job.toml:3:21]
     3 │ fallback = ["codx", "codex:", "claude, codex"]
       ·                     ────────
       ╰────
      help: write a list of `PROVIDER` or `PROVIDER:MODEL`

      error: `claude, codex` is no fallback
       ╭─[.flow/playbooks/job.toml:3:31]
     3 │ fallback = ["codx", "codex:", "claude, codex"]
       ·                               ───────────────
       ╰────
      help: write a list of `PROVIDER` or `PROVIDER:MODEL`

      error: unknown tool `skill`
       ╭─[.flow/playbooks/job.toml:4:10]
     4 │ tools = ["skill"]
       ·          ───────
       ╰────
      help: did you mean `skills`?

    5 errors
    "#);
}

#[test]
fn the_blueprint_names_the_tools_of_a_subagent_that_flow_leaves_out() {
    let subagent = "---\nname: helper\ntools: Read, Skill, TodoWrite, Bash(git diff:*)\n---\nHelp.";
    Sandbox::new()
        .agent("")
        .file(".claude/agents/helper.md", subagent)
        .playbook(
            "job",
            "roles.a = { agent = 'helper', effort = 'max' }\nsteps.a = { role = 'a', prompt = 'Go' }",
        )
        .run(&["show", "job"])
        .code(0)
        .stdout_has("read, skills; 60 turns; max effort")
        .stdout_has("flow has no tool for TodoWrite, Bash(git diff:*), so a goes without.");
}

#[test]
fn a_provider_that_the_user_names_replaces_the_one_that_a_step_fell_back_to() {
    for note in [&[][..], &["--note", "Shorter"]] {
        let playbook = writer("'second'", "retries = 0");
        let sandbox = with_providers([OVERLOADED, "true", "true"], &playbook);
        sandbox.run(&["run", "job"]).code(0);
        let sandbox = sandbox.playbook("job", &writer("[]", "provider = 'third'"));
        sandbox
            .run(&[&["resume", "--from", "work"], note].concat())
            .code(0);
        let calls = sandbox.read("../calls");
        assert_eq!(calls, "first opus\nsecond opus\nthird opus\n");
        assert_eq!(sandbox.status()["steps"]["work"]["provider"], "third");
    }

    let playbook = writer("'second'", "retries = 0");
    let second = "[ -e $SANDBOX/started ] || { touch $SANDBOX/started; await never; }";
    let sandbox = with_providers([OVERLOADED, second, "true"], &playbook);
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it has fallen back", || sandbox.exists("../started"));
    flow.signal(Signal::INT);
    flow.wait();
    sandbox.run(&["resume", "--provider", "third"]).code(0);
    let calls = sandbox.read("../calls");
    assert_eq!(calls, "first opus\nsecond opus\nthird opus\n");
}
