//! Every view of a run on a branch shows its commits.

use super::{RUN, assert_diff_is_the_commit, committed, listed, project};
use serde_json::json;

const COMMAND: &str =
    "[steps.generate]\nneeds = 'work'\nrun = 'echo $FLOW_ATTEMPT >> generated; rm -f b'\n";

#[test]
fn what_a_command_a_hook_and_a_person_change_is_shown_also_after_a_follow_up() {
    let gate = "[steps.look]\nneeds = 'generate'\ngate = 'Good?'\n";
    let sandbox = project("echo more >> a", &format!("{COMMAND}{gate}"))
        .git()
        .script(
            ".git/hooks/pre-commit",
            "echo hook >> a; echo hook > hooked; git add a hooked",
        );
    sandbox.run(&RUN).says("waits at look");
    let tree = sandbox.status()["branch"]["repos"][0]["tree"].clone();
    sandbox.write(format!("{}/by-hand", tree.as_str().unwrap()), "mine\n");
    sandbox
        .run(&["resume", "--answer", "look=approve"])
        .code(0)
        .stdout_has("changed a (work)")
        .stdout_has("added generated (a command, a hook or a person)");
    let all = "changed a, deleted b, added by-hand, added generated, added hooked";
    assert_eq!(listed(&sandbox), all);
    assert_diff_is_the_commit(&sandbox);

    sandbox
        .run(&["resume", "--from", "work", "--answer", "look=approve"])
        .code(0);
    assert_eq!(sandbox.sh("git rev-list --count main..flow/work"), "2\n");
    assert_diff_is_the_commit(&sandbox);
    let diff = sandbox.run(&["diff"]).stdout;
    assert_eq!(sandbox.read(sandbox.run_dir().join("run.diff")), diff);

    sandbox.sh(
        "git branch -D flow/work; git reflog expire --expire=now --all; git gc -q --prune=now
        rm -rf ~/.cache ~/.local/state/flow/trees",
    );
    sandbox.run(&["diff"]).code(0).stdout_is(&diff);
    assert_eq!(listed(&sandbox), all);
    sandbox
        .run(&["report", "--format", "html"])
        .stdout_has("by-hand")
        .stdout_has("+mine");
}

#[test]
fn each_repos_commit_is_shown() {
    let other = "[steps.other]\nneeds = 'work'\nrepo = 'api'\nrun = 'echo new > made'\n";
    let sandbox = project("echo new > a", other)
        .config("repos.api.path = '../api'")
        .git();
    sandbox.sh("git init -q ../api; cd ../api; git commit -qm Start --allow-empty");
    sandbox.run(&RUN).code(0).stdout_has("added made, in api");
    sandbox.run(&["diff"]).stdout_has("+++ b/api/made");
    let files = &sandbox.status()["files"];
    assert_eq!(
        [&files[0]["repo"], &files[1]["repo"]],
        [&json!(null), &json!("api")]
    );
}

#[test]
fn work_that_a_command_takes_back_is_not_shown() {
    let revert = "[steps.revert]\nneeds = 'work'\nrun = 'echo old > a'\n";
    for (agent, left) in [("echo new > a", ""), ("echo new | tee a > b", "changed b")] {
        let sandbox = project(agent, revert).git();
        sandbox.run(&RUN).code(0).never_says("changed a");
        assert_eq!(listed(&sandbox), left);
        sandbox.run(&["diff"]).never_says("a/a");
    }
}

#[test]
fn a_restored_file_is_not_listed_and_the_others_are_listed_as_what_they_are() {
    let agent = "if [ $FLOW_ATTEMPT = 1 ]; then echo new > a; echo x > scratch
        else echo old > a; rm scratch b; mv long moved; echo fresh > added; fi";
    for run in [&RUN[..], &RUN[..3]] {
        let sandbox = project(
            agent,
            "accept.expr = \"'added' in changed and 'a' not in changed\"",
        )
        .file("long", "a line that is long enough\n".repeat(20))
        .git();
        sandbox
            .run(run)
            .code(0)
            .stdout_has(
                "- added added (work)\n- deleted b (work)\n- renamed long to moved (work)\n",
            )
            .says("4 files changed")
            .never_says("scratch");
        assert_eq!(listed(&sandbox), "added added, deleted b, renamed moved");
        let changed = &sandbox.status()["steps"]["work"]["changed"];
        assert_eq!(*changed, json!(["added", "b", "long", "moved"]));
    }
}

#[test]
fn a_commit_that_an_earlier_release_recorded_shows_the_steps_work() {
    let sandbox = project("echo new > a", "").git();
    sandbox.run(&RUN).code(0);
    let journal = sandbox.run_dir().join("journal.jsonl");
    let mut older = String::new();
    let mut removed = 0;
    for line in sandbox.read(&journal).lines() {
        let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
        if record.get("fingerprint").is_some() {
            removed += record
                .as_object_mut()
                .unwrap()
                .shift_remove("changes")
                .iter()
                .count();
        }
        older += &format!("{record}\n");
    }
    assert_eq!(removed, 1);
    sandbox.write(journal, older);
    assert_eq!(committed(&sandbox), "M a");
    assert_eq!(listed(&sandbox), "changed a");
    assert_diff_is_the_commit(&sandbox);
}
