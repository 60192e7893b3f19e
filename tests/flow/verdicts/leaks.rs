//! Nothing helps a check but the files that are delivered.

use super::{PLACES, Place};
use crate::support::Sandbox;

/// Runs the script that the file `code` holds.
fn project(place: Place, more: &str, agent: &str) -> Sandbox {
    place
        .project(more, agent, "sh -e code")
        .file("code", "true")
        .file(".gitignore", "node_modules\nvendor\n.env\n*.o\ngen\n")
        .file("node_modules/present/index.js", "old")
        .file(".env", "old")
}

#[test]
fn what_an_agent_does_to_ignored_files_helps_no_check() {
    let cases = [
        (
            "node_modules/six/index.js",
            "you installed `six`, and no manifest lists it",
        ),
        (
            "node_modules/present/index.js",
            "without your changes to node_modules/present/index.js",
        ),
        (
            "vendor/mine/code",
            "without your changes to vendor/mine/code",
        ),
        ("gen/code", "It ran without gen, which git ignores"),
        (".env", ".env, which git ignores"),
    ];
    for place in PLACES {
        for (path, feedback) in cases {
            let agent = format!(
                "mkdir -p $(dirname {path}); echo new > {path}; echo grep new {path} > code"
            );
            let sandbox = project(place, "rework = 1", &agent).git();
            place.run(&sandbox).code(1).never_says("=keep");
            let brief = sandbox.read("../work.2.brief");
            assert!(brief.contains(feedback), "{place:?}\n{brief}");
            // The user's checkout may hold the agent's files by now, and those still do not count.
            sandbox.run(&["resume"]).code(1);
        }
    }
}

#[test]
fn the_checks_keep_the_users_own_version_of_what_an_agent_has_changed() {
    for place in PLACES {
        let agent = "echo new > node_modules/present/index.js; echo grep old node_modules/present/index.js > code";
        let sandbox = project(place, "rework = 0", agent).git();
        place.run(&sandbox).code(0);
    }
}

#[test]
fn what_an_earlier_check_has_left_helps_no_later_one() {
    let check = "if [ -e util.c ]; then cp util.c util.o; fi; cat util.o; test ! -e bug";
    let agent =
        "if [ $FLOW_ATTEMPT = 1 ]; then touch bug; cp util.c util.o; else rm bug util.c; fi";
    for place in PLACES {
        let sandbox = place.project("rework = 1", agent, check);
        let sandbox = sandbox.file("util.c", "").file(".gitignore", "*.o").git();
        place.run(&sandbox).code(1).never_says("=keep");
    }
}

#[test]
#[ignore = "needs make"]
fn make_is_fooled_by_no_old_output_and_no_old_time() {
    let makefile = "test: util.o\n\tgrep good util.o\nutil.o:\n\tcp util.c util.o\n";
    let timed = makefile.replace("util.o:\n", "util.o: util.c\n");
    let cases = [
        (makefile, "make; rm util.c"),
        (
            &timed,
            "make; echo bad > util.c; touch -t 200001010000 util.c",
        ),
    ];
    for place in PLACES {
        for (makefile, agent) in cases {
            let sandbox = place.project("rework = 1", agent, "make test");
            let sandbox = sandbox
                .system_programs(&["make"])
                .file("Makefile", makefile)
                .file("util.c", "good")
                .file(".gitignore", "*.o")
                .git();
            if makefile == timed {
                sandbox.sh("make");
            }
            place.run(&sandbox).code(1).never_says("=keep");
        }
    }
}

#[test]
fn setup_runs_on_the_files_that_are_checked() {
    for place in PLACES {
        for (word, code) in [("new", 0), ("old", 1)] {
            let agent = format!("echo new > schema; echo grep {word} gen > code");
            let setup = "workspace.setup = 'cp schema gen; mkdir made; touch made/once'";
            let sandbox = project(place, "rework = 0", &agent)
                .config(&format!("project.checks = 'sh -e check.sh'\n{setup}"))
                .file("schema", "old")
                .git();
            place.run(&sandbox).code(code);
        }
    }
}

#[test]
fn a_steps_variables_do_not_lead_a_check_into_the_agents_tree() {
    for place in PLACES {
        let more = "rework = 0\nenv.ROOT = '{{ project.root }}'";
        let sandbox = project(place, more, "touch gen; echo 'cat $ROOT/gen' > code").git();
        place.run(&sandbox).code(1);
    }
}

#[test]
fn a_check_that_needs_the_checkout_runs_there_without_the_agents_ignored_files() {
    let cases = [
        ("touch gen; echo 'cat .env' > code", 0),
        ("touch gen; echo 'cat gen' > code", 1),
        (
            "mkdir node_modules/six; touch node_modules/six/a; echo 'cat node_modules/six/a' > code",
            1,
        ),
    ];
    for (agent, code) in cases {
        let check = "test $PWD = $SANDBOX/project; sh -e code";
        let sandbox = project(Place::Checkout, "rework = 0", agent);
        let sandbox = sandbox.file("check.sh", check).git();
        sandbox.run(&["run", "job"]).code(code);
        assert_eq!(sandbox.exists("gen"), agent.contains("gen"));
    }
}

#[test]
fn a_red_check_is_not_mended_by_editing_an_ignored_file_in_the_checkout() {
    let sandbox = project(Place::Checkout, "rework = 0", "echo new > .env; touch a");
    let sandbox = sandbox.file("code", "grep new .env").git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("without your changes to .env");
}

#[test]
fn a_red_check_is_not_mended_by_a_new_file_in_one_of_the_users_ignored_folders() {
    let sandbox = project(Place::Checkout, "rework = 0", "touch gen/new a");
    let sandbox = sandbox
        .file("gen/old", "")
        .file("code", "cat gen/old gen/new")
        .git();
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(sandbox.sh("ls gen"), "new\nold\n");
}

#[test]
fn what_is_moved_out_for_a_check_in_the_checkout_is_never_lost() {
    let agent = "echo draft >> .gitignore; echo by the agent > gen";
    let check = "test $PWD = $SANDBOX/project; test -e draft; test -e gen || { echo by the check > gen; await go; }";
    for is_killed in [false, true] {
        let sandbox = project(Place::Checkout, "rework = 0", agent).file("check.sh", check);
        let sandbox = sandbox.git().file("draft", "the user's");
        let mut flow = sandbox.spawn(&["run", "job"]);
        flow.wait_until("it is checked", || {
            sandbox.sh("cat gen || true") == "by the check\n"
        });
        if is_killed {
            flow.kill();
            sandbox.sh("rm gen");
            sandbox.run(&["undo"]).code(0);
            assert_eq!(sandbox.read("gen"), "by the agent\n");
        } else {
            sandbox.write("../go", "");
            flow.wait().code(0).says("has the earlier ones");
            assert_eq!(
                sandbox.sh("cat .flow/runs/*/patches/displaced-*/gen"),
                "by the agent\n"
            );
        }
        assert_eq!(sandbox.read("draft"), "the user's");
    }
}

#[test]
fn an_ignored_file_that_every_test_run_writes_stays_the_users_for_the_checks() {
    let sandbox = project(Place::Checkout, "rework = 0", "sh code; touch a");
    let sandbox = sandbox
        .file("code", "grep -x old .env && echo used > .env")
        .git();
    sandbox.run(&["run", "job"]).code(0);
}

#[test]
fn an_ignored_link_to_a_folder_is_not_copied() {
    let sandbox = project(Place::Checkout, "", "touch a")
        .file("../data/large", "")
        .git();
    sandbox.sh("ln -s ../data gen");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("find ../home -name large"), "");
}

#[test]
fn a_package_that_a_reader_installs_helps_no_check() {
    let plan = "needs = 'plan'\nrework = 0\n[roles.planner]\ntools = ['shell']\n\
        [steps.plan]\nrole = 'planner'\nprompt = 'Plan'";
    let agent = "if [ $FLOW_STEP = plan ]; then mkdir node_modules/six; touch node_modules/six/a; \
        else echo cat node_modules/six/a > code; fi";
    for place in PLACES {
        let sandbox = project(place, plan, agent).git();
        place.run(&sandbox).code(1).stdout_has("work: not met");
    }
}

#[test]
fn work_that_breaks_the_setup_goes_back_to_the_agent() {
    let agent = "if [ $FLOW_ATTEMPT = 1 ]; then echo false > schema; else echo : > schema; fi";
    for place in PLACES {
        let sandbox = project(place, "", agent)
            .config("project.checks = 'true'\nworkspace.setup = 'sh schema'")
            .file("schema", "true")
            .git();
        place.run(&sandbox).code(0);
        assert!(
            sandbox
                .read("../work.2.brief")
                .contains("the worktree's setup `sh schema` exited")
        );
    }
}

#[test]
fn a_break_is_not_called_old_because_the_base_fails_for_want_of_the_checkout() {
    let check = "test $PWD = $SANDBOX/project || exit 9; sh -e code";
    let sandbox = project(Place::Checkout, "rework = 0", "echo false > code");
    let sandbox = sandbox.file("check.sh", check).git();
    sandbox.run(&["run", "job"]).code(1).never_says("=keep");
}
