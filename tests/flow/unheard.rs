//! What a person says either arrives or is reported, and so is work that was cut short.

use crate::support::{Sandbox, Signal};
use indoc::indoc;

/// The judge has a passing fault until `../mended` exists.
fn with_faulty_judge() -> Sandbox {
    Sandbox::new()
        .agent(r#"[ -z "$FLOW_JUDGE" ] || [ -e $SANDBOX/mended ] || exit 75; echo '{"pass": true}'"#)
        .job("steps.a = { role = 'reader', prompt = 'Go', retries = 0, accept = { judge = 'Good' } }")
}

#[test]
fn a_note_after_a_judges_fault_reaches_the_agent() {
    let sandbox = with_faulty_judge();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("the judge gave no verdict");
    sandbox.write("../mended", "");
    sandbox
        .run(&["resume", "--answer", "a=retry:Mind the tabs"])
        .code(0);
    assert!(sandbox.read("../a.2.brief").contains("Mind the tabs"));
}

#[test]
fn a_journal_in_which_such_a_note_only_had_the_answer_judged_again_still_opens() {
    let sandbox = with_faulty_judge();
    sandbox.run(&["run", "job"]).code(1);
    sandbox.write("../mended", "");
    sandbox.run(&["resume"]).code(0);
    let path = sandbox.run_dir().join("journal.jsonl");
    let journal = sandbox.read(&path);
    assert!(journal.contains(r#""choice":"retry""#));
    sandbox.write(
        &path,
        journal.replace(
            r#""choice":"retry""#,
            r#""choice":"retry","note":"Mind the tabs""#,
        ),
    );
    assert_eq!(sandbox.steps(), "a:done");
}

#[test]
fn a_message_that_comes_too_late_is_reported() {
    let sandbox = Sandbox::new().agent("").job(indoc! {r#"
        steps.a = { role = "reader", prompt = "Go", accept = { run = "touch $SANDBOX/checking; await go" } }
        steps.b = { needs = "a", role = "reader", prompt = "Go" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the check runs", || sandbox.exists("../checking"));
    sandbox.run(&["tell", "a", "Use tabs"]).code(0);
    sandbox.run(&["tell", "b", "Use spaces"]).code(0);
    sandbox.write("../go", "");
    flow.wait()
        .code(0)
        .stdout_has("a ended without reading your message: Use tabs")
        .never_says("b ended without");
}

#[test]
fn an_answer_that_no_question_takes_is_reported() {
    let sandbox = Sandbox::new().job("steps.a.run = 'true'\nsteps.b.gate = 'Go?'");
    sandbox
        .run(&[
            "run",
            "job",
            "--answer",
            "a=retry:Use tabs",
            "--answer",
            "b=approve",
        ])
        .code(0)
        .stdout_has("--answer a=retry:Use tabs")
        .stdout_has("was not used")
        .never_says("--answer b=");
}

#[test]
fn a_step_that_was_stopped_or_crashed_at_work_shows_as_cut_short() {
    for signal in [Signal::INT, Signal::KILL] {
        let sandbox = Sandbox::new().job(indoc! {r#"
            steps.work.run = "touch $SANDBOX/started; await go"
            steps.later = { needs = "work", run = "true" }
        "#});
        let mut flow = sandbox.spawn(&["run", "job"]);
        flow.wait_until("the step is at work", || sandbox.exists("../started"));
        flow.signal(signal);
        flow.wait();
        for view in ["status", "report"] {
            let shown = sandbox.run(&[view]).code(0).stdout;
            let lines: Vec<&str> = shown
                .lines()
                .filter(|line| line.contains("cut short"))
                .collect();
            assert!(
                matches!(lines[..], [line] if line.contains("work")),
                "{shown}"
            );
        }
        assert_eq!(sandbox.steps(), "work:pending later:pending");
    }
}

#[test]
fn a_gate_that_a_reload_has_left_nothing_to_revise_is_not_passed_by_revise() {
    let job = |gate: &str| {
        format!(
            "steps.plan.run = 'true'\nsteps.other.run = 'true'\nsteps.ship = {{ needs = 'review', run = 'touch shipped' }}\nsteps.review = {{ needs = 'plan', gate = 'Good?'{gate} }}"
        )
    };
    let sandbox = Sandbox::new().job(&job(", revise = 'plan'"));
    sandbox.run(&["run", "job"]).code(3);
    let sandbox = sandbox.job(&job(""));
    sandbox.run(&["resume", "--from", "other"]).code(3);
    sandbox.run(&["answer", "review=revise:Not yet"]).code(2);
    sandbox.run(&["resume"]).code(3);
    assert!(!sandbox.exists("shipped"));
}
