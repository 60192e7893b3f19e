//! A comment reaches the agent that wrote its line, and is kept until it has.

use super::{STATUS, Ui, link};
use crate::support::Sandbox;
use crate::support::model::{Hold, Model, Move};
use indoc::indoc;
use serde_json::{Value, json};

const SEND: &str = "Send to the agent";

/// Gives what would happen to a comment on a line of the diff that `query` names.
#[track_caller]
fn proposal(ui: &Ui, query: &str, line: u32, is_removed: bool) -> Value {
    let file = &ui.get(&format!("changes?run=job{query}"))["files"][0];
    let version = if is_removed {
        "former_version"
    } else {
        "version"
    };
    let comment = json!({
        "path": file["path"], "version": file[version], "line": line, "is_removed": is_removed,
        "quote": "same", "text": "--no", "step": query.strip_prefix("&step="),
    });
    let review = json!({"action": "review", "comments": [comment]});
    ui.post("act?run=job", review).unwrap()
}

/// `one` and `two` each add the line `same` and remove a line, and `three` renames the file.
fn three_writers() -> Sandbox {
    let agent = indoc! {"
        [ $FLOW_ATTEMPT = 1 ] || exit 0
        case $FLOW_STEP in
          one) { seq 10; echo same; seq 11 29; } > file ;;
          two) { echo same; seq 2 10; echo two; echo more; echo same; seq 11 29; } > file ;;
          three) mv file moved ;;
        esac
    "};
    let sandbox = Sandbox::new().agent(agent).job(indoc! {"
        steps.one = { role = 'worker', prompt = 'Go' }
        steps.two = { role = 'worker', prompt = 'Go', needs = 'one' }
        steps.three = { role = 'worker', prompt = 'Go', needs = 'two' }
    "});
    sandbox.sh("seq 30 > file");
    let sandbox = sandbox.git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox
}

#[test]
fn the_author_is_found_by_position_and_the_line_is_numbered_as_it_now_stands() {
    let sandbox = three_writers();
    let ui = sandbox.ui(&[]);
    for (query, line, is_removed, heading) in [
        ("", 13, false, "For one, on moved, line 13:"),
        ("", 1, false, "For two, on moved, line 1:"),
        (
            "",
            30,
            true,
            "For one, on moved, line 30 of the old version:",
        ),
        ("", 1, true, "For two, on moved, line 1 of the old version:"),
        ("&step=one", 11, false, "For one, on moved, line 13:"),
        (
            "&step=one",
            1,
            false,
            "For one, on moved, a line that has changed since:",
        ),
    ] {
        let note = proposal(&ui, query, line, is_removed)["notes"][0].take();
        assert!(note.as_str().unwrap().contains(heading), "{heading} {note}");
    }
    let agreed = "The run is redone from three on, with the note.";
    let stale =
        json!({"action": "review", "comments": [comment("moved", Some("one"))], "agreed": agreed});
    assert!(
        ui.post("act?run=job", stale)
            .unwrap_err()
            .contains("has moved on")
    );
    assert!(!sandbox.exists("../one.2.brief"));
}

#[test]
fn a_new_file_under_a_renamed_files_name_has_its_own_author() {
    let sandbox = Sandbox::new()
        .agent("if [ $FLOW_STEP = one ]; then mv file moved; else echo same > file; fi")
        .file("file", "same\nold\n")
        .job(indoc! {"
            steps.one = { role = 'worker', prompt = 'Go' }
            steps.two = { role = 'worker', prompt = 'Go', needs = 'one' }
            steps.format = { run = 'echo more >> file', edit = 'file', needs = 'two' }
        "})
        .git();
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    for query in ["", "&step=format"] {
        let note = proposal(&ui, query, 1, false)["notes"][0].take();
        assert!(
            note.as_str().unwrap().contains("For two, on file, line 1:"),
            "{note}"
        );
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_comment_on_the_first_of_two_like_lines_goes_to_its_author() {
    let sandbox = three_writers();
    let ui = sandbox.ui(&[]);
    ui.browse_latest("&tab=Changes")
        .click(".line.added .number[data-after='13']", "")
        .keys("--no")
        .click("button", SEND)
        .sees("dialog", "The run is redone from one on")
        .click("dialog button", "Send")
        .sees_no("dialog", "");
    assert_eq!(sandbox.detached(&sandbox.latest_run()).wait(), "succeeded");
    let brief = sandbox.read("../one.2.brief");
    assert!(
        brief.contains("For one, on moved, line 13:\n> same\n\n--no"),
        "{brief}"
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_comment_outlives_its_server_and_redoes_one_instance_under_a_fitting_subject() {
    let sandbox = Sandbox::new()
        .agent("file=${FLOW_STEP#*[}; echo $FLOW_ATTEMPT > ${file%]}")
        .job(indoc! {r#"
            steps.each = { role = "worker", prompt = "Go", for_each = [{ id = "a" }, { id = "b" }], edit = "{{ item.id }}" }
            steps.after = { needs = "each", run = "echo after >> $SANDBOX/afters; await go" }
        "#})
        .git();
    let flow = sandbox.spawn(&["run", "job", "Work", "--branch", "--web"]);
    let browser = sandbox.browser();
    browser
        .open(&link(&flow))
        .sees(".row.running", "after")
        .click(".tabs a", "Changes")
        .sees(".summary", "2 files")
        .click(".file + .file .line.added .number", "")
        .keys("Make it two");
    let saved = || sandbox.sh("cat .flow/runs/*/.comments/* || true");
    crate::support::wait_until("it is saved", || saved().contains("Make it two"));
    sandbox.write("../go", "");
    flow.wait().code(0);

    let ui = sandbox.ui(&[]);
    browser
        .open(&ui.address(&format!("run={}", sandbox.latest_run())))
        .click(".banner a", "1 comment to send")
        .wait_until("document.querySelector('.comment textarea')?.value == 'Make it two'")
        .click("button", SEND)
        .sees("dialog", "redone from each[b] on")
        .click("dialog button", "Send")
        .sees_no("dialog", "")
        .sees_no(".unsent", "");
    assert_eq!(sandbox.detached(&sandbox.latest_run()).wait(), "succeeded");
    assert_eq!(
        sandbox.steps(),
        "each:done each[a]:done each[b]:done×2 after:done×2"
    );
    assert_eq!(
        sandbox.sh("git log -1 --format=%s flow/work; git show flow/work:a flow/work:b"),
        "Address review comments on b\n1\n2\n"
    );
    assert_eq!(saved(), "");
}

#[test]
fn a_gate_that_could_revise_a_whole_fan_out_is_not_used_for_one_instance() {
    let sandbox = Sandbox::new()
        .agent("file=${FLOW_STEP#*[}; echo $FLOW_ATTEMPT > ${file%]}")
        .job(indoc! {r#"
            steps.each = { role = "worker", prompt = "Go", for_each = [{ id = "a" }, { id = "b" }], edit = "{{ item.id }}" }
            steps.ship = { gate = "Ship it?", needs = "each", revise = "each" }
        "#})
        .git();
    let run = sandbox.detach(&["run", "job"]);
    run.wait_at("ship");
    let ui = sandbox.ui(&[]);
    let mut review = json!({"action": "review", "comments": [comment("b", None)]});
    review["agreed"] = ui.post("act?run=job", review.clone()).unwrap()["effect"].take();
    ui.post("act?run=job", review).unwrap();
    run.wait_at("ship");
    assert_eq!(sandbox.sh("cat a b"), "1\n2\n");
    assert!(sandbox.read("../each[b].2.brief").contains("Mend b"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_comment_that_a_running_agent_never_reads_can_be_sent_again() {
    let sandbox = Sandbox::new()
        .agent("echo $FLOW_ATTEMPT > file; await go")
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("&step=a&part=Diff");
    browser
        .click(".line.added .number", "")
        .keys("Not one")
        .click("button", SEND)
        .click("dialog button", "Send")
        .sees_no("dialog", "")
        .click(".tabs a", "Changes")
        .sees(".sent", "a has not read it yet")
        .sees("button:disabled", SEND);
    sandbox.write("../go", "");
    assert_eq!(run.wait(), "succeeded");
    browser
        .sees(".sent", "You can send it again")
        .click("button", SEND)
        .sees("dialog", "The run is redone from a on")
        .click("dialog button", "Send")
        .sees_no("dialog", "")
        .click(".tabs a", "Changes")
        .sees(".line.added", "2")
        .sees_no(".comment", "");
    assert!(sandbox.read("../a.2.brief").contains("Not one"));
}

#[test]
#[ignore = "needs Chromium, chromedriver and scripts/install-agents"]
fn claude_codes_log_and_cost_are_shown_and_it_reads_a_comment_while_it_works() {
    let model = Model::start();
    let sandbox = Sandbox::new()
        .claude(&model)
        .job("steps.work = { role = 'worker', prompt = 'Go', swarm = true, for_each = [{ id = 'csv' }], edit = 'export' }")
        .git();
    let (told, seen) = (Hold::default(), Hold::default());
    model.step(
        "work[csv]",
        [
            crate::teams::write("export", "plain"),
            Move::call("mcp__flow__read_messages", json!({})).held(&told),
            Move::say("All is quoted.").held(&seen),
        ],
    );
    let _run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .sees(".log", "export")
        .sees(STATUS, "running")
        .click(".tabs a", "Diff")
        .click(".line.added .number", "")
        .keys("Quote each field")
        .click("button", SEND)
        .sees("dialog", "work[csv] gets the note")
        .click("dialog button", "Send")
        .sees_no("dialog", "")
        .click(".tabs a", "Changes")
        .sees(".sent", "has not read it yet");
    told.release();
    browser
        .sees_no(".comment", "")
        .click(".tabs a", "Steps")
        .sees(".log", "read_messages");
    seen.release();
    browser.sees(STATUS, "succeeded");

    let read = model.last_request("work[csv]").results.pop().unwrap().text;
    assert!(
        read.contains(r"on export, line 1:\n> plain\n\nQuote each field"),
        "{read}"
    );
    let cost = browser.texts(".heading .cost").remove(0);
    assert!(
        sandbox.status()["cost"].as_f64().unwrap() > 0.0 && cost.starts_with('$'),
        "{cost}"
    );
    assert_eq!(browser.texts("a.row .cost"), [cost.clone(), cost]);
}

fn comment(path: &str, step: Option<&str>) -> Value {
    json!({"path": path, "line": 1, "is_removed": false, "quote": "", "text": format!("Mend {path}"), "step": step})
}

#[test]
fn a_comment_for_a_failed_step_survives_the_redo_of_an_earlier_one() {
    let sandbox = Sandbox::new()
        .agent("echo $FLOW_ATTEMPT > $FLOW_STEP; [ $FLOW_STEP.$FLOW_ATTEMPT != b.1 ] || echo 'STATUS: failed'")
        .job("steps.a = { role = 'worker', prompt = 'Go' }\nsteps.b = { role = 'worker', prompt = 'Go', needs = 'a' }")
        .git();
    sandbox.run(&["run", "job"]).code(1);
    let ui = sandbox.ui(&[]);
    let mut review =
        json!({"action": "review", "comments": [comment("a", None), comment("b", Some("b"))]});
    review["agreed"] = ui.post("act?run=job", review.clone()).unwrap()["effect"].take();
    ui.post("act?run=job", review).unwrap();
    assert_eq!(sandbox.detached(&sandbox.latest_run()).wait(), "succeeded");
    assert!(
        sandbox.read("../a.2.brief").contains("Mend a")
            && sandbox.read("../b.2.brief").contains("Mend b")
    );
}

#[test]
fn comments_are_not_sent_to_a_run_that_could_not_work_on_them() {
    let sandbox = Sandbox::new()
        .agent("[ $FLOW_ATTEMPT != 1 ] || await never")
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    sandbox.run(&["run", "job", "--timeout", "5s"]).code(1);
    let ui = sandbox.ui(&[]);
    let mut review = json!({"action": "review", "comments": [comment("a", Some("a"))]});
    let plan = ui.post("act?run=job", review.clone()).unwrap();
    assert_eq!(plan["spent_limit"], "timeout");
    review["agreed"] = plan["effect"].clone();
    for (limits, refusal) in [
        (json!({}), "raise it"),
        (json!({"timeout": "1s"}), "give more than that"),
    ] {
        review["limits"] = limits;
        assert!(
            ui.post("act?run=job", review.clone())
                .unwrap_err()
                .contains(refusal)
        );
    }
    review["limits"] = json!({"timeout": "1h"});
    ui.post("act?run=job", review).unwrap();
    crate::support::wait_until("the agent reads it", || {
        sandbox.sh("cat ../a.*.brief || true").contains("Mend a")
    });
}
