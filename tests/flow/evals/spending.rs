//! What an eval asks and refuses before it spends, and how it keeps to a budget.

use super::*;
use serde_json::json;

/// What the recorded stream of Claude Code reports.
const CALL: f64 = 0.0099;

#[test]
fn it_asks_first_and_refuses_with_nobody_to_ask() {
    let sandbox = mined(2, "mend");
    let words = [
        "eval",
        "run",
        "history",
        "--against",
        "job",
        "--repeat",
        "2",
    ];
    sandbox
        .run(&words)
        .code(2)
        .stderr_has("4 trials, 4 of them to run")
        .stderr_has("--yes");
    let mut declined = sandbox.in_terminal(&words);
    assert_eq!(
        declined.expect("Start them?").press("no\n").wait().code(),
        Some(1)
    );
    assert_eq!(calls(&sandbox), 0);
    let mut agreed = sandbox.in_terminal(&words);
    assert!(
        agreed
            .expect("Start them?")
            .press("yes\n")
            .expect("4 of 4")
            .wait()
            .success()
    );
    assert_eq!(calls(&sandbox), 4);
}

#[test]
fn a_contender_that_could_not_get_far_is_refused_before_any_trial() {
    let sandbox = mined(1, "mend").playbook("broken", "steps.a.rn = 'true'");
    let refusals = [
        ("job --pr", "leave out --pr"),
        ("job --detach", "leave out --detach"),
        ("job --branch-name=x", "leave out --branch-name"),
        ("job --web", "leave out --web"),
        ("job --modle x", "'--modle'"),
        ("job --provider nobody", "nobody"),
        ("job 'x", "quote"),
        ("", "must begin with a playbook"),
        ("jbo", "did you mean `job`"),
        ("broken", "broken.toml:1"),
        ("job", "given twice"),
        ("cross-repo", "other repos"),
        ("feature", "would stop at the gate `approval`"),
    ];
    for (contender, words) in refusals {
        eval(&sandbox, &["job", contender], &[])
            .code(2)
            .stderr_has(words);
    }
    eval(&sandbox, &["job"], &["--answer", "aproval=approve"])
        .code(2)
        .stderr_has("no contender can take");
    assert_eq!(calls(&sandbox), 0);
}

#[test]
fn an_answer_goes_to_the_contenders_that_have_its_gate() {
    let gated = "extends = 'job'\nsteps.ask.gate = 'Go?'\nsteps.work.needs = ['ask']";
    let sandbox = mined(1, "mend").playbook("gated", gated);
    let scores = scores(&sandbox, &["job", "gated"], &["--answer", "ask=approve"]);
    assert_eq!(column(&scores, "resolved"), json!([1, 1]));
}

#[test]
fn a_spent_budget_leaves_the_contenders_with_the_same_cases_and_a_larger_one_goes_on() {
    let claude =
        format!("read -r brief\n{PRELUDE}[ $SKILL = never ] || mend\ncat \"$SANDBOX/stream\"");
    let sandbox = mined(3, "")
        .stand_in("claude", &claude)
        .file("../stream", include_str!("../recorded/claude.jsonl"));
    let contenders = [
        "job --provider claude",
        "job --provider claude --set skill=never",
    ];
    let short = eval(
        &sandbox,
        &contenders,
        &["--budget", "0.025", "-j", "1", "--json"],
    )
    .code(1)
    .json();
    assert_eq!(calls(&sandbox), 3);
    assert_eq!(column(&short, "tried"), json!([1, 1]));
    assert!((short["cost"].as_f64().unwrap() - 3.0 * CALL).abs() < 1e-9);
    eval(&sandbox, &contenders, &["--budget", "0.025"])
        .code(1)
        .stdout_has("budget of $0.03 is spent");
    assert_eq!(calls(&sandbox), 3);

    let whole = scores(&sandbox, &contenders, &["--budget", "1"]);
    assert_eq!(calls(&sandbox), 6);
    let prices = column(&whole, "cost_per_resolved");
    assert!((prices[0].as_f64().unwrap() - CALL).abs() < 1e-9 && prices[1].is_null());
}

#[test]
fn an_edited_case_playbook_or_configuration_gets_new_trials() {
    let sandbox = mined(2, "mend");
    let run = |left: usize| {
        eval(&sandbox, &["job"], &[])
            .code(0)
            .stderr_has(&format!("{left} of them to run"))
    };
    run(2);
    sandbox.sh("echo '# A remark' >> .flow/config.toml; echo 'steps.a.run = \"true\"' > .flow/playbooks/other.toml");
    run(0);
    sandbox.write(
        CASES,
        sandbox
            .read(CASES)
            .replace("Mend part 1", "Please mend part 1"),
    );
    run(1).stderr_has("1 earlier result will not be used");
    sandbox.sh("echo 'max_turns = 3' >> .flow/playbooks/job.toml");
    run(2).stderr_has("2 earlier results will not be used");
    sandbox.sh("echo 'limits.parallel = 1' >> .flow/config.toml");
    run(2);
}

#[test]
fn trials_run_side_by_side() {
    let sandbox = mined(2, r#"touch "$SANDBOX/$part"; await 1; await 2; mend"#);
    let scores = scores(&sandbox, &["job"], &["-j", "2"]);
    assert_eq!(column(&scores, "resolved"), json!([2]));
}
