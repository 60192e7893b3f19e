//! `resume --note`, and the keys that shape a step's brief and conversation.

use crate::support::Sandbox;
use indoc::indoc;

/// Stands in for Claude Code. It keeps its arguments, and has one conversation for
/// each attempt that does not resume one.
const CLAUDE: &str = r#"
echo "$@" > $SANDBOX/$FLOW_STEP.$FLOW_ATTEMPT.arguments
id=talk-$FLOW_STEP-$FLOW_ATTEMPT
for argument; do case $argument in --resume=*) id=${argument#*=};; esac; done
echo '{"type":"system","subtype":"init","session_id":"'$id'"}'
echo '{"type":"result","subtype":"success","is_error":false,"result":"Answer '$FLOW_ATTEMPT'","session_id":"'$id'","total_cost_usd":0}'
"#;

fn with_claude(steps: &str) -> Sandbox {
    Sandbox::new().stand_in("claude", CLAUDE).job(steps).git()
}

/// The conversation that an attempt has carried on.
fn resumed(sandbox: &Sandbox, attempt: &str) -> Option<String> {
    let arguments = sandbox.read(format!("../{attempt}.arguments"));
    let mut words = arguments.split_whitespace();
    words.find_map(|word| Some(word.strip_prefix("--resume=")?.into()))
}

fn brief(sandbox: &Sandbox, attempt: &str) -> String {
    sandbox.read(sandbox.run_dir().join(format!("logs/{attempt}.brief.md")))
}

#[track_caller]
fn assert_told(sandbox: &Sandbox, attempt: &str, text: &str) {
    let brief = brief(sandbox, attempt);
    assert!(brief.contains(text), "expected {text:?} in\n{brief}");
}

#[test]
fn a_note_reaches_the_same_conversation_of_a_run_that_has_succeeded() {
    let sandbox = with_claude(indoc! {r#"
        steps.build = { role = "worker", prompt = "Build" }
        steps.review = { role = "reader", needs = "build", prompt = "Review" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    let note = "--use {{ tabs }} and $(spaces)";
    sandbox
        .run(&["resume", "--from", "build", "--note", note])
        .code(0);
    assert_eq!(sandbox.steps(), "build:done×2 review:done×2");
    assert_eq!(resumed(&sandbox, "build.2").unwrap(), "talk-build-1");
    assert_told(
        &sandbox,
        "build.2",
        &format!("Why this comes back to you\n\n{note}"),
    );
    assert_eq!(resumed(&sandbox, "review.2"), None);
    assert_told(&sandbox, "review.2", &format!("The user's note: {note}"));

    sandbox.run(&["resume", "--from", "build"]).code(0);
    assert_eq!(resumed(&sandbox, "build.3"), None);
    assert!(!brief(&sandbox, "build.3").contains("Why this comes back"));
    assert_told(&sandbox, "build.3", "What the user has said");
}

#[test]
fn with_no_conversation_the_note_stands_through_rework_beside_the_earlier_work() {
    let sandbox = Sandbox::new()
        .agent("echo $FLOW_ATTEMPT >> work; echo Answer $FLOW_ATTEMPT")
        .job("steps.build = { role = 'worker', prompt = 'Build', accept = { expr = 'attempt != 2' } }")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["resume", "--from", "build", "--note", "Use tabs"])
        .code(0);
    assert_told(&sandbox, "build.2", "    Answer 1");
    assert_told(&sandbox, "build.2", "Your edits to work are still there");
    assert_told(
        &sandbox,
        "build.3",
        "Use tabs\n\nThe last attempt did not pass",
    );
    assert_eq!(sandbox.read("work"), "1\n2\n3\n");
}

#[test]
fn a_note_reaches_the_agents_of_a_fan_out_and_of_an_inner_playbook() {
    let sandbox = Sandbox::new()
        .agent("echo Done")
        .playbook("inner", "roles.reader = {}\nsteps.a = { role = 'reader', prompt = 'Go' }")
        .job("steps.each = { role = 'reader', for_each = [1], prompt = 'Go' }\nsteps.sub.playbook = 'inner'");
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["resume", "--from", "each,sub", "--note", "Use tabs"])
        .code(0);
    assert_told(&sandbox, "each[1].2", "Use tabs");
    assert_told(&sandbox, "sub.a.2", "Use tabs");
}

#[test]
fn a_note_that_no_agent_would_read_is_refused() {
    let sandbox = Sandbox::new().agent("echo Done").job(indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.never = { role = "reader", prompt = "Plan", when = "false" }
        steps.test = { needs = "plan", run = "true" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    let journal = || sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    let before = journal();
    let refused = |args: &[&str]| sandbox.run(&[&["resume"], args].concat()).code(2);
    refused(&["--note", "Hi"])
        .says("`--note` needs `--from STEP`")
        .says("with an agent: plan\n");
    refused(&["--from", "plan,test", "--note", "Hi"])
        .says("no agent would read the note in `test`");
    refused(&["--from", "never", "--note", "Hi"]).says("no agent would read the note in `never`");
    refused(&["--from", "plan", "--note", " "]).says("the note is empty");
    refused(&["--from", "plan", "--note", &"x".repeat(70_000)]).says("over the limit");
    assert_eq!(journal(), before);
}

#[test]
fn fresh_starts_a_new_conversation_for_each_rework() {
    let sandbox = with_claude(indoc! {r#"
        steps.same = { role = "reader", prompt = "Go", accept = { expr = "attempt > 1" } }
        steps.new = { role = "reader", prompt = "Go", continues = "same", fresh = true, accept = { expr = "attempt > 1" } }
        steps.test = { needs = "new", run = "[ $FLOW_ATTEMPT = 2 ]", revise = "new" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(resumed(&sandbox, "same.2").unwrap(), "talk-same-1");
    assert_eq!(resumed(&sandbox, "new.1").unwrap(), "talk-same-1");
    assert_eq!(resumed(&sandbox, "new.2"), None);
    assert_told(&sandbox, "new.2", "The last attempt did not pass");
    assert_told(&sandbox, "new.2", "    Answer 1");
    assert_eq!(resumed(&sandbox, "new.3"), None);
    assert_told(&sandbox, "new.3", "Step test sent the work back");
}

#[test]
fn raw_asks_for_no_verification_or_risks() {
    let sandbox = Sandbox::new()
        .agent("echo Done")
        .job(indoc! {r#"
        steps.plain = { role = "reader", prompt = "Go" }
        steps.text = { role = "reader", prompt = "Go", raw = true }
        steps.writer = { role = "worker", prompt = "Go", raw = true }
    "#})
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_told(&sandbox, "plain.1", "Remaining risks");
    for attempt in ["text.1", "writer.1"] {
        assert_told(&sandbox, attempt, "It is used as it stands");
        let brief = brief(&sandbox, attempt).to_lowercase();
        assert!(
            !brief.contains("risks") && !brief.contains("verif"),
            "{brief}"
        );
    }
}
