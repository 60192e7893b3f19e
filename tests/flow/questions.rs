//! An agent asks, and what a person says reaches every later agent.

use crate::support::Sandbox;
use indoc::indoc;

/// It asks until its brief has an answer, if there is a file `../asks-STEP`.
const AGENT: &str = r#"
    [ $FLOW_STEP != build ] || echo $FLOW_ATTEMPT >> built
    if [ -e $SANDBOX/asks-$FLOW_STEP ] && ! grep -q 'user answers' $SANDBOX/$FLOW_STEP.$FLOW_ATTEMPT.brief
    then printf 'I have looked.\nWhich separator?\nSTATUS: blocked\n'
    elif [ -n "$FLOW_JUDGE" ]; then echo '{"pass": true, "reason": "Fine"}'
    else echo "Done by $FLOW_STEP"; fi"#;

const PLAYBOOK: &str = indoc! {r#"
    steps.explore = { role = "reader", prompt = "Explore", on_failure = "continue" }
    steps.plan = { role = "reader", prompt = "Plan", needs = "explore" }
    steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
    steps.build = { role = "worker", prompt = "Build", needs = "approval", rework = 0 }
    steps.review = { role = "reader", prompt = "Review", needs = "build", accept.judge = "It is sound" }
"#};

fn asking(step: &str) -> Sandbox {
    let sandbox = Sandbox::new().agent(AGENT).job(PLAYBOOK);
    sandbox.file(&format!("../asks-{step}"), "")
}

#[test]
fn at_a_terminal_the_question_is_the_agents_own_and_the_answer_reaches_later_agents() {
    let sandbox = asking("explore");
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("? explore asks: I have looked.")
        .expect("Which separator?")
        .expect("answer / retry / skip / abort ›")
        .press("answer\n")
        .expect("Your answer ›")
        .press("A semicolon\n");
    terminal
        .expect("stop ›")
        .press("approve\n")
        .expect("job: succeeded");
    assert!(terminal.wait().success());
    let brief = sandbox.read("../explore.2.brief");
    assert!(
        brief.contains("> Which separator?\n\nThe user answers:\n\nA semicolon"),
        "{brief}"
    );
    assert_eq!(brief.matches("A semicolon").count(), 1);
    for later in ["plan.1", "build.1", "review.1", "review.1.judge"] {
        let brief = sandbox.read(format!("../{later}.brief"));
        assert!(
            brief.contains("Which separator?\n  The user said: A semicolon"),
            "{brief}"
        );
    }
}

#[test]
fn with_nobody_to_ask_the_run_goes_on_and_the_gate_and_the_report_show_the_question() {
    let sandbox = asking("explore");
    let outcome = sandbox.run(&["run", "job"]).code(3);
    outcome
        .stderr_has("Open questions")
        .stdout_has("> Which separator?");
    assert!(
        sandbox
            .steps()
            .starts_with("explore:failed plan:done approval:waiting")
    );

    let aborting = sandbox.job(&PLAYBOOK.replace("continue", "abort"));
    aborting.run(&["run", "job"]).code(1);
    assert!(aborting.steps().starts_with("explore:failed plan:pending"));
}

#[test]
fn the_advice_after_an_unanswered_question_works_and_an_answer_needs_a_text() {
    let sandbox = asking("build");
    let outcome = sandbox.run(&["run", "job", "--answer", "approval=approve"]);
    outcome
        .code(1)
        .stdout_has("--answer 'build=answer:YOUR ANSWER'");
    sandbox
        .run(&["wait"])
        .code(1)
        .stdout_has("Which separator?");
    assert_eq!(sandbox.status()["questions"][0]["choices"][0], "answer");
    for args in [
        &["resume", "--answer", "build=answer"][..],
        &["answer", "build=answer: "],
    ] {
        sandbox
            .run(args)
            .code(2)
            .stderr_has("the answer has no text");
    }
    sandbox
        .run(&["resume", "--answer", "build=answer:A tab"])
        .code(0);
    assert_eq!(sandbox.read("built"), "1\n2\n");
}

#[test]
fn an_implementer_sends_the_plan_back() {
    let sandbox = asking("build");
    let run = sandbox.detach(&["run", "job", "--answer", "approval=approve"]);
    sandbox.run(&["wait"]).code(3).stdout_has("build asks");
    sandbox.sh("rm ../asks-build");
    sandbox.run(&["answer", "build=revise:Use tabs"]).code(0);
    run.wait_at("approval");
    let brief = sandbox.read("../plan.2.brief");
    assert!(brief.contains("Step build sent the work back") && brief.contains("Which separator?"));
    sandbox.run(&["answer", "approval=approve"]).code(0);
    assert_eq!(run.wait(), "succeeded");
    let brief = sandbox.read("../build.2.brief");
    assert!(
        brief.contains("Your edits to built are still there. Keep what"),
        "{brief}"
    );
    assert!(
        brief.contains("chose revise, and said: Use tabs"),
        "{brief}"
    );
}

#[test]
fn two_answers_with_the_same_text_are_both_kept_and_a_secret_is_not_reported() {
    let agent = r#"printf 'Question %s, on %s?\nSTATUS: blocked\n' $FLOW_ATTEMPT $API_TOKEN"#;
    let sandbox = Sandbox::new()
        .env("API_TOKEN", "q8Zk31mXv7Lp0Ty2")
        .agent(agent)
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    let yes = "--answer=a=answer:yes";
    sandbox.run(&["run", "job", yes, yes]).code(1);
    let brief = sandbox.read("../a.3.brief");
    assert!(
        brief.contains("a asked: Question 1") && brief.contains("> Question 2"),
        "{brief}"
    );
    sandbox
        .run(&["report"])
        .stdout_has("Question 3")
        .never_says("q8Zk31mXv7Lp0Ty2");
}

#[test]
fn a_note_on_a_failed_command_goes_to_the_step_that_it_revises() {
    let playbook = "steps.build = { role = 'worker', prompt = 'Build' }\n\
        steps.test = { run = 'grep 2 built', needs = 'build', revise = 'build', rework = 0 }";
    let sandbox = Sandbox::new().agent(AGENT).job(playbook);
    sandbox.run(&["run", "job"]).code(1);
    sandbox.run(&["resume"]).code(1);
    sandbox
        .run(&["resume", "--answer", "test=retry:Count to two"])
        .code(0);
    let brief = sandbox.read("../build.2.brief");
    assert!(
        brief.contains("Count to two") && brief.contains("Step test sent"),
        "{brief}"
    );
}

#[test]
fn a_note_that_no_agent_reads_is_named() {
    let sandbox = Sandbox::new().job("steps.test.run = 'test -e ready'");
    sandbox.run(&["run", "job"]).code(1);
    sandbox.write("ready", "");
    let outcome = sandbox.run(&["resume", "--answer", "test=retry:Be quick"]);
    outcome
        .code(0)
        .says("no agent has read your note on test: Be quick");
}

#[test]
fn remarks_that_do_not_fit_in_a_brief_are_in_a_file() {
    let sandbox = asking("explore");
    let long = format!("explore=answer:{} The end", "long ".repeat(2000));
    sandbox.run(&["run", "job", "--answer", &long]).code(3);
    let brief = sandbox.read("../plan.1.brief");
    assert!(
        brief.len() < 8000 && brief.contains("logs/remarks.json"),
        "{brief}"
    );
    assert!(
        sandbox
            .read(sandbox.run_dir().join("logs/remarks.json"))
            .contains("The end")
    );
}

#[test]
fn an_empty_answer_is_asked_for_once_more() {
    let agent = "echo $FLOW_STEP >> $SANDBOX/starts
        [ $FLOW_STEP = mute ] || ! grep -q 'was empty' $SANDBOX/shy.1.brief || echo Here";
    let playbook = "steps.shy = { role = 'reader', prompt = 'Go' }\n\
        steps.mute = { role = 'reader', prompt = 'Go', needs = 'shy' }";
    let sandbox = Sandbox::new().agent(agent).job(playbook);
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../starts"), "shy\nshy\nmute\nmute\n");
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("shy.md")).trim(),
        "Here"
    );
}
