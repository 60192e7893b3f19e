use crate::support::Sandbox;
use indoc::indoc;

fn worker(keys: &str, agent: &str) -> Sandbox {
    Sandbox::new()
        .agent(agent)
        .job(&format!(
            "[steps.work]\nrole = 'worker'\nprompt = 'Go'\n{keys}"
        ))
        .git()
}

fn verdicts(sandbox: &Sandbox, step: &str) -> Vec<String> {
    let verdicts = sandbox.status()["steps"][step]["verdicts"]
        .as_array()
        .unwrap()
        .clone();
    verdicts
        .iter()
        .map(|verdict| verdict["result"].as_str().unwrap().into())
        .collect()
}

#[test]
fn each_kind_of_criterion_can_pass_and_fail() {
    let sandbox = Sandbox::new()
        .file("notes", "version 2\n")
        .config("project.checks = ['true', 'false']")
        .job(indoc! {r#"
        steps.check.accept = [
          { run = "echo 3 passed", contains = '\d+ passed' },
          { run = "echo 3 failed", contains = '\d+ passed' },
          { file = "notes", contains = "^version 2$" },
          { file = "notes", contains = "version 3" },
          { expr = "1 < 2" },
          { expr = "changed" },
          { checks = true },
          { file = "missing" },
        ]
    "#});
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(
        verdicts(&sandbox, "check").join(" "),
        "passed failed passed failed passed failed passed failed failed"
    );
    assert_eq!(sandbox.steps(), "check:failed");
}

#[test]
fn unknown_checks_are_unverified_and_do_not_block() {
    let sandbox = worker("accept = { checks = true }", "");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("work, unverified");
    assert_eq!(verdicts(&sandbox, "work"), ["unverified"]);
}

#[test]
fn a_miss_goes_back_with_its_output_and_the_last_allowed_attempt_may_pass() {
    let sandbox = worker(
        "accept = { run = 'echo \"found $(cat n)\"; grep -q 3 n' }",
        "echo $FLOW_ATTEMPT > n",
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "work:done×3");
    assert!(sandbox.read("../work.3.brief").contains("found 2"));
}

#[test]
fn rework_is_bounded() {
    let sandbox = worker("accept = { run = 'false' }\nrework = 1", "");
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.steps(), "work:failed×2");
}

#[test]
fn revise_redoes_the_named_step_with_the_senders_answer() {
    let sandbox = Sandbox::new()
        .agent("echo $FLOW_ATTEMPT > n")
        .job(indoc! {r#"
        steps.work = { role = "worker", prompt = "Go" }
        steps.test = { needs = "work", revise = "work", run = "echo 'want two'; grep -q 2 n" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.steps(), "work:done×2 test:done×2");
    assert!(sandbox.read("../work.2.brief").contains("want two"));
}

#[test]
fn an_answer_must_fit_its_schema() {
    let sandbox = Sandbox::new()
        .agent(r#"case $FLOW_ATTEMPT in 1) echo Prose;; 2) echo '{"n": "x"}';; 3) printf 'So:\n```json\n{"n": 4}\n```\n';; esac"#)
        .job(indoc! {r#"
            steps.a = { role = "reader", prompt = "Go", schema = { required = ["n"], properties.n.type = "integer" } }
            steps.b = { needs = "a", prompt = "{{ steps.a.data.n + 1 }}" }
        "#});
    sandbox.run(&["run", "job"]).code(0);
    assert!(sandbox.read("../a.3.brief").contains("at /n:"));
    assert_eq!(sandbox.read(sandbox.run_dir().join("b.md")), "5");
}

#[test]
fn a_judge_sees_the_change_and_is_only_asked_once_the_free_criteria_hold() {
    let agent = indoc! {r#"
        [ -n "$FLOW_JUDGE" ] || { echo "try $FLOW_ATTEMPT" > n; exit; }
        diff=$(sed -n 's/^The change is in \(.*\), and the files.*/\1/p' $SANDBOX/work.$FLOW_ATTEMPT.judge.brief)
        grep -q '+try 3' $diff && echo '{"pass": true, "reason": "Third time"}' || echo '{"pass": false, "reason": "Once more"}'
    "#};
    let sandbox = worker(
        "accept = [{ judge = 'It is good' }, { run = '! grep 1 n' }]",
        agent,
    );
    sandbox
        .run(&["run", "job"])
        .code(0)
        .stdout_has("work, passed: It is good (Third time)");
    assert!(!sandbox.exists("../work.1.judge.brief"));
    assert!(sandbox.read("../work.3.brief").contains("Once more"));
}

#[test]
fn the_report_shows_a_judges_reason_however_it_begins() {
    let sandbox = worker(
        "accept = [{ judge = 'It is good' }, { run = 'true', description = 'It runs' }]",
        r#"echo '{"pass": true, "reason": "it holds, but only for ASCII input"}'"#,
    );
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["report"])
        .stdout_has("work, passed: It is good (it holds, but only for ASCII input)")
        .stdout_has("work, passed: It runs\n");
}

#[test]
fn a_judge_that_rambles_or_crashes_gives_no_pass() {
    for (judge, asked) in [
        ("echo I would say it passes", "x\nx\n"),
        (r#"echo '{"pass": "true"}'"#, "x\nx\n"),
        ("exit 1", "x\n"),
    ] {
        let sandbox = worker(
            "accept = { judge = 'Good' }",
            &format!("[ -z \"$FLOW_JUDGE\" ] || {{ echo x >> $SANDBOX/asked; {judge}; }}"),
        );
        sandbox.run(&["run", "job"]).code(1).says("the judge");
        assert_eq!(sandbox.read("../asked"), asked);
    }
}

#[test]
fn an_agent_that_says_it_is_blocked_fails_whatever_its_schema() {
    let sandbox = worker(
        "schema = {}",
        r"printf 'I need the key.\n```json\n{}\n```\n**STATUS: blocked**\n'",
    );
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("asks: I need the key.");
    assert_eq!(sandbox.steps(), "work:failed");
}

#[test]
fn editing_the_playbook_or_the_checks_changes_no_criterion_of_the_run() {
    let agent = "sed -i.old s/false/true/ .flow/playbooks/job.toml .flow/config.toml";
    let sandbox = Sandbox::new()
        .agent(agent)
        .config("project.checks = ['false']")
        .job(indoc! {r#"
        steps.work = { role = "worker", prompt = "Go", edit = ".flow" }
        steps.verdict = { needs = "work", accept = [{ run = "false" }, { checks = true }] }
    "#});
    sandbox.run(&["run", "job"]).code(1);
    sandbox
        .run(&["resume"])
        .code(1)
        .stderr_has("has been edited")
        .stderr_has("--from verdict");
    assert_eq!(verdicts(&sandbox, "verdict"), ["failed", "failed"]);
    sandbox.run(&["resume", "--from", "verdict"]).code(0);
    assert_eq!(sandbox.steps(), "work:done verdict:done×3");
}
