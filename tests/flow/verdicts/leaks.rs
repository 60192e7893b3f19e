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
