//! A verdict belongs to content, so the checks run only on files that they have not seen.

use super::{PLACES, Place, take_runs};

fn work_that_is_right(place: Place) {
    let review = "[steps.review]\nneeds = 'work'\nrole = 'reader'\nprompt = 'Look'\n\
        [steps.verify]\nneeds = 'review'\naccept = { checks = true }\n\
        [steps.after]\nneeds = 'verify'\nrun = 'true'";
    let agent = "[ $FLOW_STEP = review ] || echo $FLOW_RUN > a";
    let sandbox = place.project(review, agent, "true");
    let sandbox = sandbox
        .file(".gitignore", "node_modules\n.env\n")
        .file("node_modules/a/index.js", "")
        .file(".env", "")
        .git()
        .file("untracked", "dirty");
    place.run(&sandbox).code(0);
    assert_eq!(take_runs(&sandbox), 2, "{place:?}: the base and the work");
    // The first run's work is the base of the second.
    place.run(&sandbox).code(0);
    assert_eq!(take_runs(&sandbox), 1, "{place:?}: the base is known");
}

#[test]
fn right_work_is_checked_twice_and_once_when_its_base_is_known() {
    PLACES.into_iter().for_each(work_that_is_right);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn the_sandbox_adds_no_run_of_the_checks() {
    crate::support::confined(right_work_is_checked_twice_and_once_when_its_base_is_known);
}

#[test]
fn a_verdict_outlives_a_pause_but_not_an_edit_during_it() {
    for place in PLACES {
        for is_edited in [false, true] {
            let gate = "[steps.ship]\nneeds = 'work'\ngate = 'Ship it?'";
            let sandbox = place.project(gate, "touch a", "test ! -e draft").git();
            place.run(&sandbox).code(3);
            take_runs(&sandbox);
            let tree = match place {
                Place::Branch => "../home/.local/state/flow/trees/*/*/project",
                _ => ".",
            };
            if is_edited {
                sandbox.sh(&format!("cd {tree} && touch draft"));
            }
            let resumed = sandbox.run(&["resume", "--answer", "ship=approve"]);
            resumed.code(is_edited.into());
            assert_eq!(take_runs(&sandbox) > 0, is_edited, "{place:?}");
        }
    }
}

#[test]
fn a_later_formatter_that_breaks_the_checks_delivers_nothing() {
    for place in PLACES {
        for edit in ["", "edit = 'a'"] {
            let format = format!("[steps.format]\nneeds = 'work'\nrun = 'echo bad > a'\n{edit}");
            let sandbox = place.project(&format, "echo good > a", "! grep bad a || exit 1");
            let sandbox = sandbox.file("a", "").git();
            place
                .run(&sandbox)
                .code(1)
                .stdout_has("last check: not met")
                .stdout_has("Changed since it passed: a");
            assert_eq!(sandbox.sh("git branch --list work"), "");
        }
    }
}

#[test]
fn a_gate_between_two_steps_with_checks_may_show_a_failing_test() {
    let more = "[steps.test]\nneeds = 'work'\nrun = 'touch test'\nedit = 'test'\n\
        [steps.look]\nneeds = 'test'\ngate = 'Go on?'\n\
        [steps.fix]\nneeds = 'look'\nrole = 'worker'\nprompt = 'Go'\naccept = { checks = true }";
    let check = "test ! -e test || test -e fix";
    let sandbox = Place::Checkout
        .project(more, "touch $FLOW_STEP", check)
        .git();
    sandbox.run(&["run", "job"]).code(3).says("Go on?");
    sandbox.run(&["resume", "--answer", "look=approve"]).code(0);
}

#[test]
fn a_command_inside_a_playbook_step_waits_for_the_checks() {
    let inner = "roles.worker.tools = ['edit']\n\
        [steps.each]\nrole = 'worker'\nprompt = 'Go'\naccept = { checks = true }\n\
        for_each = [{ id = 'a', edit = 'a' }, { id = 'b', edit = 'b' }]\n\
        [steps.deploy]\nneeds = 'each'\nrun = 'touch $SANDBOX/deployed'";
    let agent = "name=$(echo $FLOW_STEP | tr -d ']' | sed 's/.*\\[//'); touch $name $SANDBOX/$name; await a; await b";
    for (check, code) in [("! ls a b || exit 1", 1), ("true", 0)] {
        let sandbox = Place::Checkout.project("", agent, check);
        let sandbox = sandbox
            .playbook("inner", inner)
            .job("steps.outer = { playbook = 'inner', edit = ['a', 'b'] }")
            .git();
        sandbox.run(&["run", "job"]).code(code);
        assert_eq!(sandbox.exists("../deployed"), code == 0);
    }
}

#[test]
fn a_formatter_among_the_checks_changes_the_work_and_is_not_run_again() {
    for place in PLACES {
        let check = "if [ -e a ]; then echo tidy > a; fi; touch coverage.out";
        let sandbox = place.project("", "echo messy > a", check).git();
        place.run(&sandbox).code(0);
        assert_eq!(take_runs(&sandbox), 2, "{place:?}");
        let show = if place == Place::Branch {
            "git show work:a"
        } else {
            "cat a"
        };
        assert_eq!(sandbox.sh(show), "tidy\n");
        assert!(!sandbox.exists("coverage.out"));
    }
}
