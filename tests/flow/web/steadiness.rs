//! A person clicks, types, selects and scrolls while events pour in, and loses nothing.

use super::CHOICE;
use crate::support::Sandbox;
use crate::support::browser::Browser;
use indoc::indoc;
use serde_json::json;

/// `talk` prints without end, and `flood` starts and ends steps, until the test lets them go.
/// The last steps are slow, so that they do not run out on a busy machine.
fn flooded() -> Sandbox {
    Sandbox::new().agent("echo Alpha beta gamma delta.").job(indoc! {r#"
        limits = { max_tasks = 5000, parallel = 4 }
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
        steps.talk.run = "seq -f 'line %g' 300; n=0; until [ -e $SANDBOX/enough ]; do n=$((n+1)); echo more $n; sleep 0.02; done"
        steps.flood = { needs = "plan", for_each = "range(1000) | list", run = "[ -e $SANDBOX/enough ] || sleep {{ 0.5 if item < 800 else 10 }}" }
    "#})
}

/// Returns once the page has shown that more steps have ended.
fn let_events_pour(browser: &Browser) {
    for _ in 0..2 {
        let progress = "document.querySelector('.fold').textContent";
        let before = browser.evaluate(progress);
        browser.wait_until(&format!("{progress} != {before}"));
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn no_click_no_letter_and_no_selection_is_lost() {
    let sandbox = flooded();
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse(&format!("run={}", run.id));
    browser.sees(".fold", "done");

    let journal = sandbox.run_dir().join("journal.jsonl");
    for step in ["plan", "talk", "flood", "approval"].repeat(3) {
        browser.point_at("a.row", step).mouse(&["pointerDown"]);
        let events = journal.metadata().unwrap().len();
        crate::support::wait_until("an event comes during the click", || {
            journal.metadata().unwrap().len() > events
        });
        browser.mouse(&["pointerUp"]).sees(".detail h2", step);
    }

    browser.click(".reply textarea", "");
    let words = ["Make ", "it ", "blue, ", "and ", "round."];
    for word in words {
        browser.keys(word);
        let_events_pour(&browser);
    }
    assert_eq!(
        browser.evaluate("document.activeElement.value"),
        words.concat()
    );

    browser.select(".grounds p", "Alpha", 300);
    let selected = browser.evaluate("getSelection().toString()");
    assert!(
        selected.as_str().unwrap().ends_with("gamma delta."),
        "{selected}"
    );
    browser.evaluate(indoc! {"(() => {
        window.touched = [];
        const all = { subtree: true, childList: true, attributes: true, characterData: true };
        const observer = new MutationObserver((changes) => touched.push(...changes.map(({ type }) => type)));
        for (const node of document.querySelectorAll('.detail, a.row.waiting')) observer.observe(node, all);
    })()"});
    let_events_pour(&browser);
    assert_eq!(
        browser.evaluate("[getSelection().toString(), touched]"),
        json!([selected, []])
    );

    browser
        .reload()
        .sees(".grounds", "Alpha")
        .click(CHOICE, "revise");
    crate::support::wait_until("the note reaches the agent", || {
        sandbox.exists("../plan.2.brief")
            && sandbox.read("../plan.2.brief").contains(&words.concat())
    });
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_log_follows_its_end_until_it_is_scrolled_and_the_list_stays_too() {
    let sandbox = flooded();
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse(&format!("run={}&step=talk", run.id));
    let log = "document.querySelector('.log')";
    let list = "document.querySelector('.list .scroll')";
    let is_at_end = format!("{log}.scrollHeight - {log}.scrollTop - {log}.clientHeight < 5");
    browser
        .sees(".log", "more 20")
        .sees(".fold", "done")
        .wait_until(&is_at_end);

    browser
        .scroll(".log", -100_000)
        .wait_until(&format!("{log}.scrollTop == 0"))
        .scroll(".log", 500)
        .wait_until(&format!("{log}.scrollTop == 500"));
    browser
        .click(".fold", "")
        .scroll(".list .scroll", 3000)
        .wait_until(&format!("{list}.scrollTop == 3000"));
    let length = browser.evaluate(&format!("{log}.textContent.length"));
    browser.wait_until(&format!("{log}.textContent.length > {length} + 200"));
    let_events_pour(&browser);
    assert_eq!(
        browser.evaluate(&format!("[{log}.scrollTop, {list}.scrollTop]")),
        json!([500, 3000])
    );

    sandbox.write("../enough", "");
    browser.sees(".detail .pill", "done");
    assert_eq!(browser.evaluate(&format!("{log}.scrollTop")), 500);
    let printed = sandbox.read(sandbox.run_dir().join("logs/talk.1.log"));
    browser.wait_until(&format!("{log}.textContent == {}", json!(printed)));
}
