//! A person edits what a gate shows.

use crate::support::Sandbox;
use indoc::indoc;

const RED: &str = r#"{"colour": "red"}"#;
const BLUE: &str = r#"{"colour": "blue"}"#;

/// The editor, whose name holds a space, saves what is in `../typed`.
fn planned() -> Sandbox {
    Sandbox::new()
        .agent(&format!("echo '{RED}'"))
        .script("../bin/my editor", r#"cp "$2" $SANDBOX/opened; cp $SANDBOX/typed "$2""#)
        .env("EDITOR", "'my editor' --wait")
        .job(indoc! {r#"
            steps.plan = { role = "reader", prompt = "Plan", schema = { required = ["colour"] } }
            steps.approval = { gate = "Build {{ steps.plan.data.colour }}?", needs = "plan", revise = "plan", optional = true }
            steps.build = { needs = "approval", run = "echo {{ steps.plan.data.colour }} > built" }
        "#})
}

fn edits(sandbox: &Sandbox) -> usize {
    let journal = sandbox.read(sandbox.run_dir().join("journal.jsonl"));
    journal.matches(r#""event":"edited""#).count()
}

fn edit_by_hand(sandbox: &Sandbox, content: impl AsRef<[u8]>) {
    sandbox.write(sandbox.run_dir().join("plan.md"), content);
}

#[test]
fn edit_opens_the_answer_and_later_steps_get_it_also_after_a_crash() {
    let sandbox = planned().file("../typed", format!("\u{feff}{BLUE}\r\n"));
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("`edit` opens ")
        .expect("/plan.md")
        .expect("stop ›");
    terminal.press("edit\n").expect("blue").expect("stop ›");
    assert_eq!(sandbox.read("../opened").trim(), RED);
    drop(terminal);
    assert_eq!(edits(&sandbox), 1);
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(sandbox.read("built"), "blue\n");
    assert_eq!(
        sandbox.read(sandbox.run_dir().join("plan.md")),
        format!("{BLUE}\n")
    );
    assert_eq!(edits(&sandbox), 1);
}

#[test]
fn a_draft_that_does_not_fit_is_refused_and_offered_again() {
    let sandbox = planned().file("../typed", "{}");
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("stop ›")
        .press("e\n")
        .expect("does not fit its schema");
    terminal.expect("stays as it was").expect("stop ›");
    assert_eq!(edits(&sandbox), 0);
    sandbox.write("../typed", BLUE);
    terminal
        .press("edit\n")
        .expect("blue")
        .expect("stop ›")
        .press("a\n");
    assert!(terminal.wait().success());
    assert_eq!(sandbox.read("../opened"), "{}");
    assert_eq!(sandbox.read("built"), "blue\n");
}

#[test]
fn an_editor_that_fails_or_is_not_set_changes_nothing() {
    let failing = planned().file("../typed", BLUE).env("VISUAL", "false");
    let unset = planned().without_env("EDITOR");
    for (sandbox, complaint) in [
        (failing, "`false` ended with"),
        (unset, "neither VISUAL nor EDITOR"),
    ] {
        let mut terminal = sandbox.in_terminal(&["run", "job"]);
        terminal.expect("stop ›").press("edit\n").expect(complaint);
        terminal.expect("stop ›").press("approve\n");
        assert!(terminal.wait().success());
        assert_eq!(sandbox.read("built"), "red\n");
    }
}

#[test]
fn a_choice_of_the_playbook_named_edit_wins() {
    let sandbox = planned().job(indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.pick = { gate = "Which?", needs = "plan", choices = ["edit", "ship"] }
        steps.build = { needs = "pick", run = "echo {{ steps.pick.text }} > built" }
    "#});
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("you may edit")
        .expect("stop ›")
        .press("edit\n");
    assert!(terminal.wait().success());
    assert_eq!(sandbox.read("built"), "edit\n");
    assert!(!sandbox.exists("../opened"));
}

#[test]
fn an_edit_by_hand_is_checked_when_a_live_run_is_answered() {
    let sandbox = planned();
    let mut run = sandbox.spawn(&["run", "job", "--wait"]);
    run.wait_for_stderr("Waiting for");
    let bad: [(&[u8], &str); 3] = [
        (b"{}", "does not fit"),
        (b" \n", "is empty"),
        (b"\xff", "not UTF-8"),
    ];
    for (content, complaint) in bad {
        edit_by_hand(&sandbox, content);
        sandbox
            .run(&["answer", "approval=approve"])
            .code(2)
            .says(complaint)
            .says("plan.md");
    }
    edit_by_hand(&sandbox, BLUE);
    sandbox.run(&["answer", "approval=approve"]).code(0);
    run.wait().code(0);
    assert_eq!(sandbox.read("built"), "blue\n");
    assert_eq!(edits(&sandbox), 1);
}

#[test]
fn an_edit_by_hand_is_checked_when_a_paused_run_is_answered() {
    let sandbox = planned();
    sandbox
        .run(&["run", "job"])
        .code(3)
        .stderr_has("you may edit")
        .stderr_has("/plan.md");
    edit_by_hand(&sandbox, "{}");
    sandbox
        .run(&["answer", "approval=approve"])
        .code(2)
        .says("does not fit");
    sandbox
        .run(&["resume", "--yes", "--answer", "approval=approve"])
        .code(3)
        .says("does not fit");
    edit_by_hand(&sandbox, BLUE);
    sandbox.run(&["answer", "approval=approve"]).code(0);
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("built"), "blue\n");
    assert_eq!(edits(&sandbox), 1);
}

#[test]
fn an_edit_by_hand_is_noticed_after_a_stop() {
    let sandbox = planned();
    sandbox
        .run(&["run", "job", "--answer", "approval=stop"])
        .code(4);
    edit_by_hand(&sandbox, BLUE);
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(sandbox.read("built"), "blue\n");
    assert_eq!(edits(&sandbox), 1);
}

#[test]
fn a_revision_builds_on_an_edit_by_hand_even_one_that_does_not_fit() {
    let sandbox = planned();
    sandbox.run(&["run", "job"]).code(3);
    edit_by_hand(&sandbox, "Paint it green");
    sandbox
        .run(&["answer", "approval=revise:As I wrote"])
        .code(0);
    sandbox.run(&["resume"]).code(3);
    let brief = sandbox.read("../plan.2.brief");
    assert!(brief.contains("as the user has edited it"), "{brief}");
    assert!(brief.contains("Paint it green"), "{brief}");
}

#[test]
fn a_table_stands_for_the_answer_that_it_lays_out() {
    let sandbox = planned()
        .agent(r#"echo '{"tasks": [{"id": "a"}]}'"#)
        .file("../typed", r#"{"tasks": [{"id": "b", "needs": ["b"]}]}"#)
        .job(indoc! {r#"
            steps.plan = { role = "reader", prompt = "Plan", schema = { required = ["tasks"] } }
            steps.table = { needs = "plan", prompt = "Owners:\n\n{{ steps.plan.data.tasks | map(attribute='id') | join('+') }}" }
            steps.approval = { gate = "Start?", needs = "table", revise = "plan" }
            steps.work = { needs = "approval", for_each = "steps.plan.data.tasks", run = "echo {{ item.id }} >> built" }
        "#});
    let mut terminal = sandbox.in_terminal(&["run", "job", "-j", "1"]);
    terminal.expect("/plan.md").expect("stop ›").press("edit\n");
    terminal.expect("no sound list of tasks").expect("stop ›");
    sandbox.write("../typed", r#"{"tasks": [{"id": "b"}, {"id": "c"}]}"#);
    terminal
        .press("edit\n")
        .expect("b+c")
        .expect("stop ›")
        .press("approve\n");
    assert!(terminal.wait().success());
    assert_eq!(sandbox.read("built"), "b\nc\n");
}
