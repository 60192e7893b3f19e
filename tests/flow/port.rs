//! The playbook `port`, and the manual that its agent reads.

use crate::support::Sandbox;

/// Its first try has a key that does not exist.
const PORTER: &str = r#"
    "$FLOW_PROGRAM" manual language | grep -q '^# The playbook language' || exit 1
    mkdir -p .flow/playbooks/rehearsals
    key=run; [ "$FLOW_ATTEMPT" = 1 ] && key=runs
    echo "steps.greet = { description = 'Greet', $key = 'echo hello there' }" > .flow/playbooks/greet.toml
    mkdir -p .flow/templates/greet; echo 'steps.a.run = "echo inner"' > .flow/templates/greet/inner.toml
    [ "$FLOW_ATTEMPT" != 3 ] || { echo 'STATUS: failed'; exit; }
    echo 'expect.steps.greet = "done"' > .flow/playbooks/rehearsals/greet.toml
    echo '{"name": "greet", "rules": [{"rule": "Say hello", "fate": "enforced", "how": "greet"}]}'
"#;

#[test]
fn a_port_lands_once_it_passes_and_is_approved() {
    let sandbox = Sandbox::new()
        .agent(PORTER)
        .file(".gitignore", "private/\n")
        .file("private/SKILL.md", "Always say {{ hello }}.")
        .git();
    sandbox.run(&["run", "port", "private"]).code(3);
    assert!(!sandbox.exists(".flow/playbooks"));
    let status = sandbox.status();
    assert_eq!(status["steps"]["draft/write"]["attempts"], 2);
    let shown = status["questions"][0]["shown"].as_str().unwrap();
    for text in [
        "Steps",
        "echo hello there",
        "echo inner",
        "| Say hello | flow enforces it | greet |",
    ] {
        assert!(shown.contains(text), "{text}: {shown}");
    }
    let brief = sandbox.sh("cat .flow/runs/*/logs/draft.write.1.brief.md");
    assert!(brief.contains("Always say {{ hello }}."), "{brief}");

    sandbox
        .run(&["resume", "--answer", "draft/approval=approve"])
        .code(0);
    sandbox.run(&["test", "greet"]).code(0);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn a_port_works_in_the_sandbox() {
    crate::support::confined(a_port_lands_once_it_passes_and_is_approved);
}

#[test]
fn the_gate_says_so_if_a_draft_that_was_sent_back_would_land() {
    let sandbox = Sandbox::new().agent(PORTER).git();
    let revise = "--answer=draft/approval=revise:Shorter";
    sandbox.run(&["run", "port", "Say hello", revise]).code(1);
    let outcome = sandbox.run(&["resume", "--answer=draft/write=skip"]);
    outcome.code(3).says("The writing was skipped");
}

#[test]
fn a_missing_file_is_not_taken_for_a_procedure() {
    let sandbox = Sandbox::new().agent(PORTER).git();
    sandbox
        .run(&["run", "port", "skills/none.md"])
        .code(1)
        .says("There is no file skills/none.md");
}

#[test]
fn the_manual_has_every_page() {
    let sandbox = Sandbox::new();
    let listed = sandbox.run(&["manual"]).code(0).stdout;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        if let Some(name) = file.strip_suffix(".md") {
            assert!(
                listed
                    .lines()
                    .any(|line| line.starts_with(&format!("{name} "))),
                "{name}"
            );
        }
    }
    let page = sandbox.run(&["manual", "language.md#gates"]).code(0).stdout;
    assert_eq!(page, include_str!("../../docs/language.md"));
    sandbox
        .run(&["manual", "langage"])
        .code(2)
        .stderr_has("language");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn in_the_sandbox_a_computed_scope_does_not_open_the_playbooks() {
    crate::support::confined(|| {
        let sandbox = Sandbox::new()
            .agent("echo 'steps.a.run = \"true\"' > .flow/playbooks/new.toml; echo Done")
            .job("steps.a = { role = 'worker', prompt = 'Go', edit = ['{{ task }}'], rework = 0 }")
            .git();
        let outcome = sandbox.run(&["run", "job", ".flow/playbooks"]);
        outcome.code(1).says("out of scope");
        assert!(!sandbox.exists(".flow/playbooks/new.toml"));
    });
}
