//! A killed eval leaves no process, and goes on without repeating a trial.

use super::*;
use crate::support::{Background, Signal, is_alive, wait_until};
use serde_json::json;

/// `hold POINT` waits there if `$SANDBOX/hold.POINT` exists, but only in the second trial.
const HOLD: &str = indoc! {r#"
    [ -e "$SANDBOX/hold.$1" ] && [ -e lib/1 ] && [ ! -e tests/3.sh ] && grep -q . "$SANDBOX"/project/.flow/evals/results/*/results.jsonl || exit 0
    rm "$SANDBOX/hold.$1"; touch "$SANDBOX/held"; await never
"#};

/// Three trials, one at a time, of which the second is held at `point`.
fn held_at(point: &str) -> (Sandbox, Background) {
    let steps = "steps.after = { run = 'hold after', needs = ['ask'] }\nsteps.ask = { gate = 'Go?', needs = ['work'] }";
    let sandbox = mined(3, "hold agent; mend")
        .script("../bin/hold", HOLD)
        .config("project = { install = ['hold install'], checks = ['hold check; sh check.sh'] }")
        .playbook("longer", &format!("extends = 'job'\n{steps}"))
        .file(&format!("../hold.{point}"), "");
    let mut eval = sandbox.spawn(&arguments(&["longer"], &FLAGS));
    eval.wait_until("the trial is held", || sandbox.exists("../held"));
    (sandbox, eval)
}

const FLAGS: [&str; 4] = ["-j", "1", "--answer", "ask=approve"];

#[track_caller]
fn assert_goes_on(sandbox: &Sandbox, agent_calls: usize) {
    let scores = scores(sandbox, &["longer"], &FLAGS);
    assert_eq!(column(&scores, "resolved"), json!([3]));
    assert_eq!(calls(sandbox), agent_calls);
    assert_eq!(
        sandbox
            .read(format!("{RESULTS}/results.jsonl"))
            .lines()
            .count(),
        3
    );
    assert_eq!(leftovers(sandbox), "");
}

#[test]
fn after_a_kill_at_any_stage_only_an_agent_that_was_cut_short_is_asked_again() {
    for (point, agent_calls) in [("install", 3), ("agent", 4), ("after", 3), ("check", 3)] {
        let (sandbox, eval) = held_at(point);
        kill(eval);
        assert_eq!(sandbox.processes(), []);
        assert_goes_on(&sandbox, agent_calls);
    }
}

#[test]
fn it_can_be_started_again_at_once_after_a_kill_but_not_while_it_lives() {
    let (sandbox, mut first) = held_at("after");
    eval(&sandbox, &["job"], &[])
        .code(2)
        .stderr_has("another flow is at work");
    assert!(first.kill());
    assert_goes_on(&sandbox, 3);
}

fn kill(mut eval: Background) {
    let processes = eval.descendants();
    assert!(eval.kill());
    wait_until("its processes end", || {
        !processes.iter().any(|&pid| is_alive(pid))
    });
}

fn trial_count(sandbox: &Sandbox) -> usize {
    let list = "find ../home/.cache/flow/trials -mindepth 2 -maxdepth 2";
    sandbox.sh(list).lines().count()
}

#[test]
fn clean_removes_a_trial_that_has_no_run_but_not_while_its_eval_lives() {
    let (sandbox, eval) = held_at("install");
    sandbox.run(&["clean", "--yes"]).code(0).never_says("trial");
    assert_eq!(trial_count(&sandbox), 1);
    kill(eval);
    sandbox.run(&["clean"]).code(0).says("1 trial");
    assert_eq!(trial_count(&sandbox), 0);
    assert_goes_on(&sandbox, 3);
}

#[test]
fn clean_leaves_the_trials_of_another_project() {
    let (sandbox, eval) = held_at("install");
    kill(eval);
    sandbox.write("../other/file", "");
    sandbox.run(&["-C", "../other", "clean", "--yes"]).code(0);
    assert_eq!(trial_count(&sandbox), 1);
    sandbox.sh("touch -t 202001010000 ../home/.cache/flow/trials/*/*");
    let expired = sandbox.run(&["-C", "../other", "clean"]);
    expired.code(0).says("1 trial");
}

#[test]
fn clean_keeps_a_trial_that_can_be_resumed() {
    let (sandbox, eval) = held_at("after");
    kill(eval);
    sandbox.run(&["clean", "--yes"]).code(0).never_says("trial");
    assert_goes_on(&sandbox, 3);
}

#[test]
fn clean_removes_a_trial_that_was_done_anew_or_whose_eval_is_gone() {
    for is_done_anew in [true, false] {
        let (sandbox, eval) = held_at("after");
        kill(eval);
        if is_done_anew {
            sandbox.sh(
                "sed -i.old 's/Go?/Go on?/' .flow/playbooks/longer.toml; rm .flow/playbooks/*.old",
            );
            scores(&sandbox, &["longer"], &FLAGS);
        } else {
            sandbox.sh("rm -r .flow/evals");
        }
        assert_eq!(trial_count(&sandbox), 1);
        sandbox.run(&["clean"]).code(0).says("1 trial");
        assert_eq!(leftovers(&sandbox), "");
    }
}

#[test]
fn an_interrupted_check_is_no_result() {
    let (sandbox, mut eval) = held_at("check");
    eval.signal(Signal::INT);
    eval.wait().code(130).stderr_has("The same command goes on");
    assert_eq!(sandbox.processes(), []);
    assert_goes_on(&sandbox, 3);
}

#[test]
fn a_run_that_has_paused_for_a_quota_is_no_result_and_is_resumed() {
    let limited = r#"[ -e "$SANDBOX/lifted" ] || { echo 'Usage limit reached. Try again in 20 hours'; exit 1; }"#;
    let sandbox = mined(1, &format!("{limited}; mend"));
    eval(&sandbox, &["job"], &[])
        .code(1)
        .stdout_has("Some runs have not ended");
    sandbox.write("../lifted", "");
    let scores = scores(&sandbox, &["job"], &[]);
    assert_eq!(column(&scores, "resolved"), json!([1]));
    let evidence = scores["trials"][0]["evidence"].as_str().unwrap();
    assert!(
        sandbox
            .read(format!("{RESULTS}/{evidence}/flow.log"))
            .contains("`flow resume ")
    );
}

#[test]
fn a_torn_result_is_passed_over_and_a_newer_one_is_refused() {
    let sandbox = mined(2, "mend");
    scores(&sandbox, &["job"], &[]);
    let path = format!("{RESULTS}/results.jsonl");
    let whole = sandbox.read(&path);
    sandbox.write(&path, &whole[..whole.len() - 20]);
    eval(&sandbox, &["job"], &[])
        .code(0)
        .stderr_has("results.jsonl:2 is damaged");
    eval(&sandbox, &["job"], &[]).code(0).stdout_has("2 of 2");
    assert_eq!(calls(&sandbox), 3);
    sandbox.write(&path, whole.replace("\"format\":1", "\"format\":2"));
    eval(&sandbox, &["job"], &[])
        .code(2)
        .stderr_has("upgrade flow");
}
