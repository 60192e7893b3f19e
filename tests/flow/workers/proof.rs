//! The criterion `tests` on a worker.

use super::fleet::{Fleet, RUN};
use crate::proof::languages::shell_with_names;
use crate::proof::{ADDED, AGENT, Run, work_step};
use serde_json::json;

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_judges_the_work_and_the_declarations_of_an_earlier_step() {
    let shell = shell_with_names();
    let job = work_step(ADDED)
        + "needs = 'first'\nedit = '**'\n\
        [steps.first]\nrole = 'worker'\nprompt = 'Go'\nedit = '**'";
    let fleet = Fleet::new(shell.sandbox().job(&job), AGENT);
    let project = &fleet.project;
    let _worker = fleet.worker("one");
    project.write("../work.sh", "echo Words > README.md");

    project.write("../first.sh", shell.fix_that_changes_a_test());
    Run::of(project, RUN).is_refused("`cart.count` fails as it was written before.");

    project.sh("git reset -q --hard");
    project.sh("echo 'echo TEST CHANGED: cart.count: it counts more' >> ../first.sh");
    Run::of(project, RUN).is("proven").says("`cart.tax`").has(
        "changed_tests",
        json!([{"test": "cart.count", "reason": "it counts more"}]),
    );
    assert!(!project.exists("../ran-at-home"));
}
