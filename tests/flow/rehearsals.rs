use crate::support::Sandbox;
use indoc::indoc;

#[test]
fn feature_plays_in_an_empty_folder_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["run", "feature.toml", "--rehearse"])
        .code(0)
        .stderr_has("the agents are scripted")
        .stdout_has("the agents were scripted");
    assert_eq!(sandbox.sh("find . ../tmp -mindepth 1"), "");
}

#[test]
fn every_built_in_playbook_has_a_rehearsal_that_passes() {
    let sandbox = Sandbox::new();
    let played = sandbox.run(&["test"]).code(0).stdout;
    for line in sandbox.run(&["list"]).code(0).stdout.lines() {
        let name = line.split(' ').next().unwrap();
        assert!(played.contains(&format!("✓ {name}\n")), "{name}\n{played}");
    }
}

#[test]
fn a_rehearsal_that_ends_otherwise_fails_and_says_how() {
    let rehearsal = indoc! {r#"
        files."old.txt" = "old"
        [[replies.a]]
        write."new.txt" = "new"
        delete = "old.txt"
        [expect]
        attempts.a = 2
        changed = ["new.txt"]
    "#};
    let sandbox = Sandbox::new()
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .file(".flow/playbooks/rehearsals/job.toml", rehearsal);
    let outcome = sandbox.run(&["test", "job"]).code(1).stdout_has("attempts of a: expected 2, found 1");
    outcome.stdout_has(r#"changed files: expected {"new.txt"}, found {"new.txt", "old.txt"}"#);
}
