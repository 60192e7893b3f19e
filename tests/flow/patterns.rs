//! A pattern either holds or is refused.

use crate::support::Sandbox;
use serde_json::json;

const INVALID: &str = "`b/*.{txt,md` is not a valid pattern";

#[test]
fn an_invalid_pattern_is_an_error_at_the_pattern() {
    for playbook in [
        "steps.a = { run = 'true', edit = '**', protect = ['ok', 'b/*.{txt,md'] }",
        "steps.a = { run = 'true', edit = 'b/*.{txt,md' }",
        "workspace.copy = 'b/*.{txt,md'\nsteps.a.run = 'true'",
        "workspace.link = 'b/*.{txt,md'\nsteps.a.run = 'true'",
    ] {
        let column = playbook.find("'b/").unwrap() + 1;
        let checked = Sandbox::new().job(playbook).run(&["check", "job"]);
        checked
            .code(2)
            .stderr_has(INVALID)
            .stderr_has(&format!("job.toml:1:{column}"));
    }
    let item = "steps.a = { run = 'true', edit = '**', for_each = [{ protect = 'b/*.{txt,md' }] }";
    Sandbox::new()
        .job(item)
        .run(&["check", "job"])
        .code(2)
        .stderr_has(INVALID);
    Sandbox::new()
        .config("workspace.copy = 'b/*.{txt,md'")
        .run(&["check"])
        .code(2)
        .stderr_has(INVALID);
    let nested = format!("a{}{}", "{a,b".repeat(300), "}".repeat(300));
    for pattern in ["[a", "[z-a]", "*}", "*\\", &nested] {
        let playbook = format!("steps.a = {{ run = 'true', edit = '**', protect = '{pattern}' }}");
        Sandbox::new()
            .job(&playbook)
            .run(&["check", "job"])
            .code(2)
            .stderr_has("is not a valid pattern");
    }
}

#[test]
fn an_invalid_pattern_from_a_template_keeps_the_step_from_running() {
    let playbook = "inputs.keep = {}\nsteps.a = { run = 'touch ran', edit = '**', protect = '{{ inputs.keep }}' }";
    let sandbox = Sandbox::new().job(playbook).git();
    sandbox
        .run(&["run", "job", "--set", "keep=b/*.{txt,md"])
        .code(1)
        .says(INVALID);
    assert!(!sandbox.exists("ran"));
}

#[test]
fn an_invalid_pattern_in_a_list_of_tasks_goes_back_to_its_agent() {
    let sandbox = Sandbox::new().agent(r#"echo '{"tasks": [{"protect": "b/*.{txt,md"}]}'"#).job(
        "steps.split = { role = 'reader', prompt = 'Go', schema = {}, rework = 1 }
         steps.work = { needs = 'split', for_each = 'steps.split.data.tasks', run = 'true', edit = '**' }",
    );
    sandbox.run(&["run", "job"]).code(1);
    assert!(sandbox.read("../split.2.brief").contains(INVALID));
}

#[test]
fn a_file_criterion_is_no_pattern() {
    let playbook = "steps.a = { run = 'touch a[b', edit = 'a[[]b', accept = { file = 'a[b' } }";
    let sandbox = Sandbox::new().job(playbook).git();
    sandbox.run(&["run", "job"]).code(0);
    assert!(sandbox.exists("a[b"));
}

#[test]
fn ten_thousand_patterns_all_hold() {
    let patterns: Vec<String> = (0..10_000)
        .map(|n| format!("folder{n}/**/secret-*.{{txt,md}}"))
        .collect();
    let run = "for n in 0 5000 9999 10000; do mkdir folder$n; touch folder$n/secret-a.md; done";
    let playbook = format!(
        "steps.a = {{ run = '{run}', rework = 0, edit = '**', protect = {} }}",
        json!(patterns)
    );
    let outcome = Sandbox::new()
        .job(&playbook)
        .git()
        .run(&["run", "job"])
        .code(1);
    outcome.says("again: folder0/secret-a.md, folder5000/secret-a.md, folder9999/secret-a.md");
}
