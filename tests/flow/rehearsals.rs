use crate::support::Sandbox;
use indoc::indoc;

#[test]
fn feature_plays_in_an_empty_folder_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["run", "feature.toml", "--rehearse"])
        .code(0)
        .stderr_has("the agents are scripted")
        .stdout_has("the agents were scripted");
    assert_eq!(sandbox.sh("find . ../tmp -mindepth 1"), "");
}

#[test]
fn every_built_in_playbook_passes_its_rehearsal_and_one_with_none_is_called_untested() {
    let sandbox = Sandbox::new();
    let built_in = sandbox.run(&["list"]).code(0).stdout;
    let played = sandbox
        .job("steps.a.run = 'true'")
        .run(&["test"])
        .code(0)
        .never_says("warning")
        .stdout_has("job is untested")
        .stdout_has("0 failed; 1 playbook untested")
        .stdout;
    for line in built_in.lines() {
        let name = line.split(' ').next().unwrap();
        assert!(played.contains(&format!("✓ {name}\n")), "{name}\n{played}");
    }
}

#[test]
fn a_rehearsal_that_ends_otherwise_fails_and_says_how() {
    let rehearsal = indoc! {r#"
        files."old.txt" = "old"
        [[replies.a]]
        write."new.txt" = "new"
        delete = "old.txt"
        [expect]
        attempts.a = 2
        changed = ["new.txt"]
    "#};
    let sandbox = Sandbox::new()
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .file(".flow/playbooks/rehearsals/job.toml", rehearsal);
    let outcome = sandbox
        .run(&["test", "job"])
        .code(1)
        .stdout_has("attempts of a: expected 2, found 1");
    outcome.stdout_has(r#"changed files: expected {"new.txt"}, found {"new.txt", "old.txt"}"#);
}

const REHEARSAL: &str = ".flow/playbooks/rehearsals/job.toml";

#[test]
fn a_failing_command_or_criterion_shows_its_output() {
    for step in [
        "run = 'expr=$((6 * 7)); echo got $expr >&2; false'",
        "accept.run = 'echo got $((6 * 7)); echo; seq 30; false'",
    ] {
        let sandbox = Sandbox::new()
            .job(&format!("steps.a.{step}"))
            .file(REHEARSAL, "");
        sandbox
            .run(&["test", "job"])
            .code(1)
            .stdout_has("│ got 42")
            .never_says("See logs/");
    }
}

#[test]
fn a_reply_scripts_a_command() {
    let playbook = indoc! {r#"
        steps.deploy = { run = "touch $SANDBOX/ran", retries = 1 }
        steps.each = { run = "touch $SANDBOX/ran", for_each = ["x", "y"] }
        steps.see = { needs = "deploy", run = "grep -q {{ steps.deploy.text }} receipt" }
    "#};
    let rehearsal = indoc! {r#"
        replies.deploy = [{ answer = "STATUS: failed" }, { answer = "v2\n", write.receipt = "v2" }]
        replies.each = {}
        replies.deplyo = {}
        expect.attempts.deploy = 2
    "#};
    let sandbox = Sandbox::new().job(playbook).file(REHEARSAL, rehearsal);
    sandbox
        .run(&["test", "job"])
        .code(0)
        .stderr_has("no agent or command `deplyo`")
        .never_says("`each`");
    assert!(!sandbox.exists("../ran"));
}

#[test]
fn a_packs_own_repo_tests_its_playbooks_by_name() {
    for name in ["upgrade", "review"] {
        let sandbox = Sandbox::new()
            .file(&format!("playbooks/{name}.toml"), "steps.own.run = 'true'")
            .file(
                &format!("playbooks/rehearsals/{name}.toml"),
                "expect.steps.own = 'failed'",
            );
        sandbox
            .run(&["test", name])
            .code(1)
            .stdout_has("step own: expected failed, found done");
        sandbox
            .run(&["check", name])
            .code(0)
            .stdout_is(&format!("playbooks/{name}.toml is sound\n"));
    }
}
