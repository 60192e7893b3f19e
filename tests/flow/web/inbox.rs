//! What needs a person comes first, and no run is out of reach.

use super::{CHOICE, STATUS};
use crate::support::Sandbox;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn waiting_runs_come_first_however_many_others_there_are() {
    let sandbox = Sandbox::new()
        .job("steps.a.gate = 'Shall we {{ task }}?'")
        .playbook("quick", "steps.a.run = 'test {{ task }} != number-13'");
    sandbox.run(&["run", "job", "pause"]).code(3);
    for number in 0..101 {
        sandbox.run(&["run", "quick", &format!("number-{number}")]);
    }
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser
        .sees(".needs", "Shall we pause?")
        .sees(".total", "102 runs");
    let _waiting = sandbox.detach(&["run", "job", "wait"]);
    browser
        .sees(".needs", "Shall we wait?")
        .wait_until("document.title == '(2) flow'");
    assert_eq!(browser.texts(".needs .pill"), ["paused", "waits for you"]);

    browser
        .click("a", "Older")
        .sees(".paging", "Page 2 of 3")
        .click("a", "Older")
        .sees(".runs", "pause");
    browser
        .click("option", "failed")
        .sees(".total", "1 run")
        .sees(".runs", "number-13");
    browser
        .click("option", "Any status")
        .press("[type=search]", "", "QUICK ber-9")
        .sees(".total", "11 runs");
    browser
        .click(".runs a", "number-95")
        .sees("h1", "number-95")
        .back()
        .sees(".total", "11 runs");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn with_all_another_projects_run_appears_and_is_answered() {
    let playbook = "steps.a.gate = 'Over there?'\nsteps.b = { needs = 'a', run = 'pwd > done' }";
    let sandbox = Sandbox::new().file("../other/.flow/playbooks/job.toml", playbook);
    let (own, all) = (sandbox.ui(&[]), sandbox.ui(&["--all"]));
    let browser = all.browse("");
    browser.sees("main", "There is no run here yet");
    sandbox.run(&["-C", "../other", "run", "job"]).code(3);
    assert_eq!(own.get("inbox")["is_empty"], true);
    browser
        .sees(".needs .project", "other")
        .click(".needs a", "job")
        .click(CHOICE, "approve")
        .sees(STATUS, "succeeded");
    assert!(sandbox.read("../other/done").ends_with("/other\n"));
}
