//! A landing is all or nothing, whatever the user does meanwhile.

use crate::crashes::cut_after;
use crate::files::writer;
use crate::support::{Background, Sandbox};

/// The agent does its work, and then waits for `../go`.
fn at_work(agent: &str) -> (Sandbox, Background) {
    let sandbox = writer(
        "edit = '**'",
        &format!("echo x >> $SANDBOX/asked; {agent}; touch $SANDBOX/done; await go"),
    )
    .file("text", "1\n2\n3\n4\n5\n6\n7\n")
    .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the work is done", || sandbox.exists("../done"));
    (sandbox, flow)
}

#[test]
fn the_users_edit_elsewhere_in_a_file_is_merged_and_survives_undo() {
    let (sandbox, flow) = at_work("echo agent >> text");
    sandbox.sh("{ echo user; cat text; } > ../new; cp ../new text; touch ../go");
    flow.wait().code(0);
    assert_eq!(sandbox.read("text"), "user\n1\n2\n3\n4\n5\n6\n7\nagent\n");
    sandbox
        .run(&["diff"])
        .stdout_has("+agent")
        .never_says("+user");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.read("text"), "user\n1\n2\n3\n4\n5\n6\n7\n");
}

#[test]
fn flow_asks_before_it_lands_on_another_branch() {
    let (sandbox, flow) = at_work("touch a");
    sandbox.sh("git switch -qc other; touch ../go");
    flow.wait()
        .code(3)
        .stdout_has("work began on the branch main, and the checkout is now on the branch other");
    sandbox.run(&["resume", "--answer", "work=stop"]).code(4);
    sandbox.run(&["resume"]).code(3);
    assert!(!sandbox.exists("a"));
    sandbox.run(&["resume", "--answer", "work=land"]).code(0);
    assert_eq!(sandbox.sh("ls a; cat ../asked"), "a\nx\n");
}

#[test]
fn a_file_that_is_saved_while_others_land_is_never_overwritten() {
    let (sandbox, mut flow) =
        at_work("for n in $(seq 1000 2000); do echo agent > $n; done; echo agent > text");
    sandbox.write("../go", "");
    while !sandbox.exists("1000") && flow.is_running() {
        std::hint::spin_loop();
    }
    sandbox.write("text", "user\n");
    let outcome = flow.wait();
    assert_eq!(sandbox.read("text"), "user\n");
    // On a busy machine the save may come after the landing.
    let landed = sandbox.sh("ls | grep -c 0$ || true");
    assert_eq!(
        landed,
        if outcome.status.success() {
            "101\n"
        } else {
            "0\n"
        },
        "{outcome:?}"
    );
}

#[test]
fn half_a_landing_is_taken_back_if_the_user_has_edited_the_other_half() {
    let sandbox = writer(
        "edit = '**'",
        "rm gone; mkdir new; echo agent | tee a new/b z",
    )
    .file("a", "old\n")
    .file("gone", "")
    .file("z", "old\n")
    .git();
    sandbox.run(&["run", "job"]).code(0);
    cut_after(&sandbox, "landing");
    sandbox.sh("echo user > z; touch .flow-landing");
    sandbox
        .run(&["resume", "--answer", "work=skip"])
        .code(0)
        .says("z changed meanwhile, so nothing landed");
    assert_eq!(
        sandbox.sh("git status --porcelain --untracked-files; cat z"),
        " M z\nuser\n"
    );
}

#[test]
fn a_read_only_folder_lets_nothing_land_and_a_retry_needs_no_agent() {
    let sandbox = writer(
        "edit = '**'",
        "echo x >> $SANDBOX/asked; echo new | tee a locked/b z",
    )
    .file("a", "old\n")
    .file("locked/b", "old\n")
    .git();
    sandbox.sh("chmod a-w locked");
    let sandbox = sandbox.unprivileged();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("nothing landed: cannot write")
        .stdout_has("locked/b");
    assert_eq!(sandbox.sh("git status --porcelain; chmod u+w locked"), "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        sandbox.sh("cat a locked/b z ../asked"),
        "new\nnew\nnew\nx\n"
    );
}
