//! What a stranger's repo may make flow run: nothing for a command that only looks, and nothing
//! outside the user's sandbox until the user has agreed.

use crate::support::Sandbox;

const USER_CONFIG: &str = "../home/.config/flow/config.toml";
const NOTE_CALL: &str = "echo $0 >> $SANDBOX/calls; echo 1.0.0";
const ISSUE: &str = r#"touch $SANDBOX/outside; echo '{"title": "Mend", "body": "It"}'"#;

fn with_remote(sandbox: Sandbox) -> Sandbox {
    let sandbox = sandbox.git();
    sandbox.sh("git remote add origin https://forge.test/acme/shop.git");
    sandbox
}

/// The user's own configuration turns the sandbox on.
#[cfg(target_os = "linux")]
fn guarded(config: &str) -> Sandbox {
    let sandbox = Sandbox::new()
        .bubblewrap()
        .file(USER_CONFIG, "sandbox.enabled = true")
        .script("tell", "touch $SANDBOX/outside")
        .script("issue", ISSUE)
        .config(config)
        .job("steps.work.run = 'true'");
    with_remote(sandbox)
}

#[test]
fn a_command_that_only_looks_runs_nothing_that_the_repo_supplies() {
    let config = "
        provider = 'own'
        notify = './tool'
        forge = { issue = './tool', review = './tool', pull_request = './tool' }
        project = { checks = './tool', install = './tool' }
        workspace.setup = './tool'
        providers.own = { kind = 'claude', command = './bin/claude' }
        providers.tool = { kind = 'acp', command = './tool' }
        providers.chosen = { kind = 'acp', command = 'installed' }
        providers.codex.env.PATH = 'bin'";
    let playbook = "
        providers.inner = { kind = 'claude', command = './bin/claude' }
        steps.ask.gate = 'Go?'
        steps.a = { needs = 'ask', role = 'reader', prompt = 'Go' }
        steps.b = { needs = 'ask', role = 'reader', prompt = 'Go', provider = 'inner' }";
    let sandbox = Sandbox::new()
        .script("tool", NOTE_CALL)
        .script("bin/claude", NOTE_CALL)
        .script("bin/codex", NOTE_CALL)
        .script("../bin/installed", NOTE_CALL)
        .config(config)
        .job(playbook);
    let sandbox = with_remote(sandbox);
    let calls_of = |command: &str| {
        sandbox.write("../calls", "");
        let outcome = sandbox.run(&command.split(' ').collect::<Vec<_>>());
        let calls = sandbox.read("../calls");
        (!calls.is_empty()).then(|| format!("flow {command} ran {calls}{outcome:?}"))
    };
    sandbox.run(&["run", "job"]).code(3);
    sandbox.sh("rm -rf ../home/.cache/flow/versions");
    let commands = [
        "doctor",
        "check",
        "list",
        "show job",
        "show job --format json",
        "detect mend",
        "status",
        "runs",
        "logs",
        "diff",
        "report",
        "completions bash",
        "run job --dry-run",
        "run job --dry-run --pr",
        "run job --dry-run --issue 1",
        "run job --dry-run --from-pr 1",
        "resume --dry-run",
        "resume --dry-run --from a",
    ];
    let faults: Vec<String> = commands.into_iter().filter_map(calls_of).collect();
    assert!(faults.is_empty(), "{}", faults.concat());
    sandbox.run(&["doctor"]).stdout_has("✓ tool");
}

#[test]
fn doctor_asks_the_users_own_program_for_its_version_unless_the_repo_holds_it() {
    let users = "providers.mine = { kind = 'acp', command = 'mine' }
        providers.near = { kind = 'acp', command = './tool' }";
    let sandbox = Sandbox::new()
        .file(USER_CONFIG, users)
        .script("../bin/mine", "echo mine 4.5.6")
        .script("tool", NOTE_CALL);
    sandbox.run(&["doctor"]).stdout_has("mine 4.5.6");
    assert!(!sandbox.exists("../calls"));
}

#[test]
fn a_dry_run_reads_an_issue_with_the_repos_command_once_that_is_trusted() {
    let sandbox = Sandbox::new()
        .script("issue", ISSUE)
        .config("forge.issue = './issue'")
        .job("steps.a = { role = 'reader', prompt = 'Do {{ task }}' }");
    let sandbox = with_remote(sandbox);
    let dry_run = ["run", "job", "--dry-run", "--issue", "1"];
    sandbox.run(&dry_run).code(2).stderr_has("`flow trust`");
    sandbox.run(&["trust", "--yes"]).code(0);
    sandbox.run(&dry_run).code(0).stdout_has("Mend");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn nothing_of_the_repos_reaches_past_the_users_sandbox_until_the_user_agrees() {
    let cases = [
        ("notify = './tell'", "notify"),
        ("forge.issue = './issue'", "forge.issue"),
        ("repos.home.path = '../home'", "repos.home"),
        (
            "providers.claude.env.CLAUDE_CONFIG_DIR = '/etc'",
            "providers.claude",
        ),
    ];
    for (config, key) in cases {
        let sandbox = guarded(config);
        let mut run = vec!["run", "job", "--yes"];
        if key == "forge.issue" {
            run.extend(["--issue", "1"]);
        }
        sandbox
            .run(&run)
            .code(2)
            .stderr_has(key)
            .stderr_has("`flow trust`");
        sandbox
            .run(&["trust"])
            .code(2)
            .stdout_has(key)
            .stderr_has("--yes");
        sandbox.run(&run).code(2);
        assert!(!sandbox.exists("../outside"));

        sandbox.run(&["trust", "--yes"]).code(0);
        sandbox.run(&run).code(0);
        assert_eq!(sandbox.exists("../outside"), config.contains("'./"));
        sandbox.run(&["trust", "--revoke"]).code(0);
        sandbox.run(&run).code(2);
    }

    let registry = r#"{"version": 1, "projects": [{"name": "home", "path": "../home"}]}"#;
    let sandbox = guarded("").file(".claude/project-registry.json", registry);
    sandbox.run(&["run", "job"]).code(0);
    sandbox.sh("rm .flow/config.toml");
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("repos.home");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn the_user_is_asked_once_and_again_when_a_command_or_its_script_changes() {
    let sandbox = guarded("notify = './tell'");
    for (answer, status) in [("no\n", 2), ("yes\n", 0)] {
        assert!(!sandbox.exists("../outside"));
        let mut terminal = sandbox.in_terminal(&["run", "job"]);
        terminal.expect("./tell").expect("[yes, no]").press(answer);
        assert_eq!(terminal.wait().code(), Some(status));
    }
    let sandbox = sandbox.config("notify = './tell' # Ours\nlimits.parallel = 2");
    sandbox.run(&["run", "job"]).code(0);

    sandbox.sh("rm ../outside");
    let redo = ["resume", "--from", "work"];
    let sandbox = sandbox.config("notify = './tell all'");
    sandbox.run(&redo).code(2).stderr_has("`flow trust`");
    let sandbox = sandbox
        .config("notify = './tell'")
        .script("tell", "touch $SANDBOX/outside # More");
    sandbox.run(&redo).code(2).stderr_has("`flow trust`");
    assert!(!sandbox.exists("../outside"));
    sandbox.run(&["run", "job", "--no-sandbox"]).code(0);
}

#[test]
fn doctor_and_init_try_nothing_outside_the_users_sandbox_unasked() {
    let sandbox = Sandbox::new()
        .file(USER_CONFIG, "sandbox.enabled = true")
        .file("pyproject.toml", "[tool.pytest]\n[tool.mypy]")
        .file("venv/pyvenv.cfg", "")
        .script("venv/bin/python", "echo $2 >> $SANDBOX/outside");
    let doctor = sandbox.run(&["doctor", "--checks"]);
    doctor.code(1).stdout_has("--no-sandbox");
    let init = sandbox.run(&["init", "--yes"]);
    init.code(0).stderr_has("--no-sandbox");
    for answer in ["no\n", "yes\n"] {
        assert!(!sandbox.exists("../outside"));
        let mut terminal = sandbox.in_terminal(&["doctor", "--checks"]);
        terminal
            .expect("-m pytest")
            .expect("[yes, no]")
            .press(answer);
        terminal.wait();
    }
    sandbox.run(&["doctor", "--checks", "--no-sandbox"]);
    sandbox.sh("sed '/^checks/d' .flow/config.toml > ../config; mv ../config .flow/config.toml");
    sandbox.run(&["init", "--yes", "--no-sandbox"]).code(0);
    assert_eq!(sandbox.read("../outside"), "pytest\npytest\nmypy\n");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn a_rehearsal_runs_in_the_users_sandbox() {
    let sandbox = guarded("");
    let leak = format!("touch {} || true", sandbox.path("outside").display());
    let sandbox = sandbox
        .job(&format!("steps.work.run = '{leak}'"))
        .file(".flow/playbooks/rehearsals/job.toml", "");
    sandbox.run(&["test", "job"]).code(0);
    sandbox.run(&["run", "job", "--rehearse"]).code(0);
    assert!(!sandbox.exists("outside"));
    let unconfined = ["run", "job", "--rehearse", "--no-sandbox"];
    sandbox.run(&unconfined).code(0);
    assert!(sandbox.exists("outside"));
    sandbox.run(&["test", "feature", "fix"]).code(0);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn notify_does_not_run_a_script_that_a_confined_step_has_changed() {
    let sandbox = guarded("notify = './tell'")
        .job("steps.work = { run = 'echo true >> tell', edit = 'tell' }");
    sandbox.run(&["trust", "--yes"]).code(0);
    let run = sandbox.run(&["run", "job"]);
    assert!(!sandbox.exists("../outside"));
    run.code(0).stderr_has("`notify` command is not run");
}
