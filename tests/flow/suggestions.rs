//! An author who slips is told the one thing that was meant.

use crate::support::Sandbox;

/// The playbook still runs, and each command that reads it warns.
#[track_caller]
fn warns(playbook: &str, warning: &str) {
    let sandbox = Sandbox::new().agent("").job(playbook).git();
    sandbox
        .run(&["check", "job"])
        .code(0)
        .stderr_has(warning)
        .stdout_has("is valid, with 1 warning");
    assert_eq!(
        sandbox.run(&["check", "job", "--json"]).code(0).json()["diagnostics"][0]["severity"],
        "warning"
    );
    for command in [
        &["show", "job"][..],
        &["run", "job", "--dry-run"],
        &["run", "job"],
    ] {
        sandbox.run(command).code(0).stderr_has(warning);
    }
}

#[track_caller]
fn is_sound(playbook: &str) {
    Sandbox::new()
        .job(playbook)
        .run(&["check", "job"])
        .code(0)
        .stdout_has("is sound")
        .never_says("warning");
}

#[test]
fn an_edit_list_needs_a_tool_that_edits() {
    warns(
        "steps.a = { role = 'reader', prompt = 'Go', edit = 'src' }",
        "the role `reader` has no tool that edits",
    );
    warns(
        "steps.a = { role = 'worker', tools = 'web', prompt = 'Go', edit = 'src' }",
        "this step has no tool",
    );
    is_sound("steps.a = { role = 'reader', tools = 'shell', prompt = 'Go', edit = 'src' }");
}

#[test]
fn a_model_close_to_a_tier_is_doubted() {
    warns(
        "steps.a = { role = 'reader', prompt = 'Go', model = 'sonet' }",
        "did you mean `sonnet`?",
    );
    warns(
        "roles.r.model = 'Opus'\nsteps.a = { role = 'r', prompt = 'Go' }",
        "did you mean `opus`?",
    );
    is_sound(
        "roles.r.model = 'opusplan'\nsteps.a = { role = 'r', prompt = 'Go', model = 'sonnet[1m]' }",
    );
    is_sound(
        "providers.p = { command = 'p', models.sonet = 'm' }\nsteps.a = { role = 'reader', prompt = 'Go', model = 'sonet' }",
    );
    let sandbox = Sandbox::new().job("steps.a = { role = 'reader', prompt = 'Go' }");
    sandbox
        .run(&["run", "job", "--dry-run", "--model", "hiaku"])
        .code(0)
        .stderr_has("did you mean `haiku`?");
}

#[test]
fn a_diff_that_follows_only_unmeasured_commands_is_doubted() {
    let review = "steps.b = { needs = 'a', role = 'reader', prompt = 'Read {{ run.diff }}' }";
    let warning = "`a` has no `edit`, so what it changes will not be in `run.diff`";
    warns(&format!("steps.a.run = 'touch new'\n{review}"), warning);
    warns(
        "summary = '{{ run.diff }}'\nsteps.a.run = 'touch new'",
        warning,
    );
    is_sound(&format!(
        "steps.a = {{ run = 'touch new', edit = 'new' }}\n{review}"
    ));
    is_sound(&format!(
        "steps.w = {{ role = 'worker', prompt = 'Go' }}\nsteps.a = {{ needs = 'w', run = 'make test' }}\n{review}"
    ));
    Sandbox::new()
        .run(&["check"])
        .code(0)
        .stdout_has("are sound");
}

#[test]
fn a_dry_run_doubts_an_unknown_provider() {
    let meant = "unknown provider `CLAUDE`; did you mean `claude`?";
    let sandbox = Sandbox::new().job("steps.a = { role = 'reader', prompt = 'Go' }");
    sandbox
        .run(&["run", "job", "--dry-run", "--provider", "CLAUDE"])
        .code(0)
        .stderr_has(meant);
    let sandbox = sandbox.config("provider = 'CLAUDE'");
    sandbox
        .run(&["check", "job"])
        .code(0)
        .stderr_has("did you mean `claude`?");
    assert_eq!(
        sandbox
            .run(&["run", "job", "--dry-run"])
            .code(0)
            .stderr
            .matches(meant)
            .count(),
        1
    );
}

#[test]
fn the_words_of_other_tools_lead_to_flows() {
    for (keys, meant) in [
        ("depends_on = []", "needs"),
        ("dependsOn = []", "needs"),
        ("until = 'x'", "accept"),
        ("max_retries = 1", "retries"),
        ("working-directory = 'x'", "dir"),
        ("tools = 'bash'", "shell"),
        ("tools = 'Write'", "edit"),
    ] {
        let sandbox = Sandbox::new().job(&format!(
            "steps.a = {{ role = 'reader', prompt = 'Go', {keys} }}"
        ));
        sandbox
            .run(&["check", "job"])
            .code(2)
            .stderr_has(&format!("did you mean `{meant}`?\n"));
    }
}

#[test]
fn a_pasted_fence_is_the_one_error() {
    for pasted in [
        "```toml\nsteps.a.run = 'true'\n```\n",
        "Here it is:\n\n~~~\nsteps.a.run = 'true'\n~~~\nEnjoy!",
    ] {
        let checked = Sandbox::new()
            .playbook("job", pasted)
            .run(&["check", "job"]);
        checked
            .code(2)
            .stderr_has("is a Markdown fence")
            .stderr_has("\n1 error\n");
    }
    let inside_a_prompt = "steps.a.prompt = \"\"\"\n```\ncode\n```\n\"\"\"\noops";
    Sandbox::new()
        .job(inside_a_prompt)
        .run(&["check", "job"])
        .code(2)
        .never_says("fence");
}

#[test]
fn a_playbook_named_without_its_pack_is_suggested() {
    let sandbox = Sandbox::new()
        .file("../team/playbooks/upgrade.toml", "steps.a.run = 'true'")
        .git();
    sandbox.sh(
        "cd ../team && git init --quiet && git add --all && git commit --quiet --message Start",
    );
    sandbox
        .run(&["add", sandbox.path("../team").to_str().unwrap(), "--yes"])
        .code(0);
    for name in ["upgrade", "upgarde"] {
        sandbox
            .run(&["run", name])
            .code(2)
            .stderr_has("did you mean `team/upgrade`?");
    }
}

#[test]
fn a_playbook_that_cannot_be_reached_is_not_replaced_by_the_built_in_one() {
    let sandbox = Sandbox::new()
        .unprivileged()
        .playbook("solo", "steps.a.run = 'true'");
    sandbox.sh("ln -s gone .flow/playbooks/fix.toml");
    sandbox
        .run(&["show", "fix"])
        .code(2)
        .stderr_has("fix.toml is a link that leads nowhere");
    sandbox.sh("chmod 0 .flow/playbooks");
    let [shown, checked, listed] =
        [&["show", "solo"][..], &["check"], &["list"]].map(|args| sandbox.run(args));
    sandbox.sh("chmod 755 .flow/playbooks");
    shown.code(2).stderr_has("solo.toml: Permission denied");
    checked.code(2).stderr_has("cannot list");
    listed.code(0).stderr_has("cannot list");
}
