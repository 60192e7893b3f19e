//! `flow check`, and the other commands that only look.

use crate::support::Sandbox;
use indoc::indoc;

/// The messages of a playbook that must be refused, each as `LINE: MESSAGE; HELP`.
#[track_caller]
fn mistakes(sandbox: &Sandbox) -> String {
    let found = sandbox.run(&["check", "job", "--json"]).code(2).json();
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let line = |found: &serde_json::Value| {
        format!(
            "{}: {}; {}\n",
            found["line"],
            text(&found["message"]),
            text(&found["help"])
        )
    };
    found["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[track_caller]
fn refusal(playbook: &str) -> String {
    mistakes(&Sandbox::new().job(playbook))
}

#[track_caller]
fn refuses(playbook: &str, message: &str) {
    let found = refusal(playbook);
    assert!(found.contains(message), "expected {message:?} in:\n{found}");
}

#[test]
fn all_mistakes_come_in_one_pass_with_their_places() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        [steps.plan]
        role = "reeder"
        prompt = "Plan {{ taks }}"
        retrys = 1

        [steps.build]
        role = "worker"
        needs = ["plann"]
        prompt = "{{ steps.plan.text | uper }}"
    "#});
    insta::assert_snapshot!(sandbox.run(&["check", "job"]), @r#"
    exit status: 2
    --- stderr
      error: unknown role `reeder`
       ╭─[.flow/playbooks/job.toml:2:8]
     2 │ role = "reeder"
       ·        ────────
       ╰────
      help: did you mean `reader`?

      error: unknown variable `taks`
       ╭─[.flow/playbooks/job.toml:3:19]
     3 │ prompt = "Plan {{ taks }}"
       ·                   ────
       ╰────
      help: did you mean `task`?

      error: unknown key `retrys`
       ╭─[.flow/playbooks/job.toml:4:1]
     4 │ retrys = 1
       · ──────
       ╰────
      help: did you mean `retries`?

      error: unknown step `plann`
       ╭─[.flow/playbooks/job.toml:8:10]
     8 │ needs = ["plann"]
       ·          ───────
       ╰────
      help: did you mean `plan`?

      error: step `build` uses `plan` but does not need it
       ╭─[.flow/playbooks/job.toml:9:20]
     9 │ prompt = "{{ steps.plan.text | uper }}"
       ·                    ────
       ╰────
      help: add "plan" to the `needs` of `build`

      error: unknown filter `uper`
       ╭─[.flow/playbooks/job.toml:9:32]
     9 │ prompt = "{{ steps.plan.text | uper }}"
       ·                                ────
       ╰────
      help: did you mean `upper`?

    6 errors
    "#);
}

#[test]
fn the_order_of_steps_is_checked() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.a = { run = "true", needs = "c" }
        steps.b = { run = "true", needs = "a" }
        steps.c = { run = "true", needs = "b" }
        steps.d = { gate = "Go?", revise = "a" }
        steps.start = { run = "true" }
        steps.e = { run = "true", gate = "Both?" }
        steps.f = { accept = ["cargo test"] }
        steps.g = { gate = "Go?", on_failure = "continue" }
    "#});
    insta::assert_snapshot!(mistakes(&sandbox), @r#"
    1: steps need each other in a cycle: a → c → b → a; remove one of these needs; `revise` sends work back to an earlier step
    4: `revise` names `a`, which is not upstream of this step; add "a" to `needs`, or name a step that this one needs
    5: `start` is reserved, and cannot name a step; pick another name
    6: step `e` has both `run` and `gate`; a step does one thing: split it in two
    7: a criterion must say what kind it is; write `{ run = "cargo test" }` for a command, or `{ judge = "cargo test" }` for prose
    8: `on_failure` means nothing on this gate step; a gate waits for a person, and cannot fail: remove it
    "#);
}

#[test]
fn a_mistake_in_a_template_file_points_into_that_file() {
    Sandbox::new()
        .job(r#"steps.a = { role = "reader", template = "a.md" }"#)
        .file(".flow/templates/a.md", "Hello\n{% include 'b.md' %}")
        .file(".flow/templates/b.md", "\n\n{{ project.nmae }}")
        .run(&["check"])
        .code(2)
        .stderr_has(".flow/templates/b.md:3:12")
        .stderr_has("did you mean `name`?");
}

#[test]
fn an_unknown_name_gets_the_likeliest_one_or_else_a_way_on() {
    insta::assert_snapshot!(refusal("roles.a.tools = 'shel'"), @r#"
    1: the playbook has no steps; add one, such as `[steps.test]` with `run = "cargo test"`
    1: unknown tool `shel`; did you mean `shell`?
    "#);
    insta::assert_snapshot!(refusal("roles.a.tools = 'paint'"), @r#"
    1: the playbook has no steps; add one, such as `[steps.test]` with `run = "cargo test"`
    1: unknown tool `paint`; expected one of `read`, `edit`, `shell`, `web`, `skills`, `mcp:NAME`
    "#);
    insta::assert_snapshot!(refusal("steps.a = { run = 'true', on_failure = 'shrug' }"), @"1: unknown `on_failure` value `shrug`; expected one of `ask`, `continue`, `abort`");
    insta::assert_snapshot!(refusal("roles.a.template = 'zzz.md'"), @r#"
    1: the playbook has no steps; add one, such as `[steps.test]` with `run = "cargo test"`
    1: unknown template `zzz.md`; create `templates/zzz.md` beside the playbook, or `.flow/templates/zzz.md`
    "#);
    let slip = Sandbox::new()
        .job("roles.a.template = 'greting.md'")
        .file(".flow/templates/greeting.md", "Hello");
    insta::assert_snapshot!(mistakes(&slip), @r#"
    1: the playbook has no steps; add one, such as `[steps.test]` with `run = "cargo test"`
    1: unknown template `greting.md`; did you mean `greeting.md`?
    "#);
}

#[test]
fn a_value_that_cannot_be_quoted_is_refused() {
    for command in [
        "cat <<EOF\\n{{ task }}\\nEOF",
        "echo `echo {{ task }}`",
        "echo $(( {{ task }} ))",
        "echo ${x:-{{ task }}}",
        "{{ task }} now",
    ] {
        refuses(
            &format!("steps.a.run = \"{command}\""),
            "a value cannot be passed safely",
        );
    }
}

#[test]
fn an_agents_words_never_become_code() {
    let agent = r#"steps.a = { role = "reader", prompt = "Go" }"#;
    for command in [
        r#""{{ steps.a.text | safe }}""#,
        r#""{% set x = steps.a.text %}{{ x | safe }}""#,
        r#"["{{ steps.a.text }}"]"#,
    ] {
        refuses(
            &format!("{agent}\nsteps.b = {{ needs = \"a\", run = {command} }}"),
            "cannot become a command",
        );
    }
}

#[test]
fn slips_of_the_keyboard_get_a_hint() {
    insta::assert_snapshot!(refusal("steps.a.run = “true”"), @r#"1: string values must be quoted, expected literal string; TOML needs straight quotes: " or '"#);
    insta::assert_snapshot!(refusal(r#"steps.a.run = "C:\Users""#), @r"1: too few unicode value digits, expected unicode hexadecimal value; a backslash starts an escape between double quotes; use single quotes, as in 'C:\Users'");
    insta::assert_snapshot!(refusal(r#"steps.a = { run = "true", timeout = 90 }"#), @r#"1: expected a duration, found a number; write a time with its unit, such as "90s" or "1h 30m""#);
    insta::assert_snapshot!(refusal(r#"steps.a = { run = "true", when = "{{ true }}" }"#), @"1: invalid template: unexpected `}`, expected `:`; this is a bare expression: leave out `{{` and `}}`");
    insta::assert_snapshot!(refusal("format = 2"), @"1: format 2 is newer than this flow knows; upgrade flow");
}

#[test]
fn a_template_cannot_leave_its_folder() {
    insta::assert_snapshot!(refusal(r#"steps.a.template = "../config.toml""#), @"1: `../config.toml` leaves the templates folder; keep the file under `templates/`, and name it from there");
    let sandbox = Sandbox::new()
        .job(r#"steps.a.template = "link.md""#)
        .file("../secret", "x")
        .file(".flow/templates/own.md", "");
    sandbox.sh("ln -s $SANDBOX/secret .flow/templates/link.md");
    insta::assert_snapshot!(mistakes(&sandbox), @"1: `link.md` leaves the templates folder; keep the file under `templates/`, and name it from there");
}

#[test]
fn writers_that_only_look_parallel_are_noted() {
    let playbook = indoc! {r#"
        steps.a = { role = "worker", prompt = "A", edit = "src" }
        steps.b = { role = "worker", prompt = "B", edit = "src/b/**" }
    "#};
    Sandbox::new()
        .job(playbook)
        .run(&["check", "job"])
        .code(0)
        .stderr_has("`a` and `b` look parallel but will take turns");
}

#[test]
fn a_diagnostic_shows_no_environment_value() {
    let playbook = r#"steps.a = { run = "true", env = { KEY = "hunter2" }, nedds = [] }"#;
    Sandbox::new()
        .job(playbook)
        .run(&["check", "job"])
        .code(2)
        .says("nedds")
        .never_says("hunter2");
}

#[test]
fn run_checks_first() {
    let sandbox = Sandbox::new().job("steps.a.run = 'touch ran'\nsteps.b.run = 'echo {{ nope }}'");
    sandbox
        .run(&["run", "job"])
        .code(2)
        .stderr_has("unknown variable `nope`");
    assert!(!sandbox.exists("ran") && !sandbox.exists(".flow/runs"));
}

#[test]
fn looking_executes_and_writes_nothing() {
    let sandbox = Sandbox::new().agent("touch ran").job(indoc! {r#"
        detect.keywords = ["sweep"]
        workspace.setup = "touch ran"
        steps.a.run = "touch ran"
        steps.b = { role = "worker", needs = "a", prompt = "Use {{ steps.a.text }} for {{ task }}", accept = { run = "touch ran" } }
    "#});
    let before = sandbox.sh("find . | sort");
    for args in [
        &["check"][..],
        &["list"],
        &["show", "job"],
        &["detect", "sweep up"],
    ] {
        sandbox.run(args).code(0);
    }
    sandbox
        .run(&["run", "job", "tidy", "--dry-run"])
        .code(0)
        .stdout_has("Use ‹the answer of a› for tidy");
    assert_eq!(sandbox.sh("find . | sort"), before);
}

#[test]
fn a_playbook_as_people_save_it_behaves_as_a_clean_one() {
    let clean = "# Très bien\n[steps.a]\nrun = \"\"\"\nprintf '%s|' \\\n  café\n\"\"\"\n[steps.b]\nneeds = 'a'\ntemplate = 'b.md'\n";
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let sandbox = Sandbox::new()
        .file("mes règles/job.toml", saved(clean))
        .file("mes règles/templates/b.md", saved("{{ steps.a.text }}\n"));
    sandbox.run(&["run", "mes règles/job.toml"]).code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("b.md")), "café|\n");
}

#[test]
fn a_file_in_another_encoding_is_refused_with_its_line() {
    let sandbox = Sandbox::new().file("job.toml", b"steps.a.run = 'true'\n# caf\xe9\n");
    sandbox
        .run(&["check", "job.toml"])
        .code(2)
        .stderr_has("job.toml:2 is not UTF-8");
}

#[test]
fn show_draws_the_blueprint_in_each_format() {
    let sandbox = Sandbox::new().agent("");
    insta::assert_snapshot!(sandbox.run(&["show", "fix"]), @r#"
    exit status: 0
    --- stdout
    fix: Find a bug's cause, fix it, prove it with a test

    Team
      challenger   script sonnet  Raises concerns, and later reviews the change
                                  read, shell; 60 turns
      lead         script sonnet  Turns the team's findings into one plan
                                  read; 60 turns
      implementer  script sonnet  Writes the code and its tests
                                  read, edit, shell, skills; 200 turns

    Steps
      analysis   analyst      skipped: not on the team
      explore    challenger   Read the code independently
                              may fail
                              only when run.mode != 'safe'
      challenge  challenger   Raise and rate concerns
                              after analysis, explore; may fail
      plan       lead         Write the plan
                              after analysis, challenge
      approval   gate         Build this plan?
                              after plan; may send plan back
      implement  implementer  Write the code and tests
                              after approval
                              edits any file
                              done when: the project's checks pass
                              done when: the earlier tests hold, and a new one fails without the change
      review     challenger   Review the change
                              after implement; may send implement back
                              only when 'implementer' in run.agents
                              done when: No BLOCKING concern is open

    Notes
       `script` cannot enforce tool limits or turn limits.
    "#);
    sandbox
        .run(&["show", "feature", "--format", "mermaid"])
        .code(0)
        .stdout_has("s4 -. revise .-> s3");
    sandbox
        .run(&["show", "feature", "--format", "dot"])
        .code(0)
        .stdout_has("\"plan\" -> \"approval\";");
    assert_eq!(
        sandbox.run(&["show", "api", "--format", "json"]).json()["steps"]["analysis"]["model"],
        "opus"
    );
}

#[test]
fn cr_line_ends_are_named_in_toml_and_are_lines_in_a_template() {
    for text in [
        "[steps.a]\rrun = 'true'\r",
        "# Ours\rsteps.a.run = 'true'\r",
    ] {
        Sandbox::new()
            .file("job.toml", text)
            .run(&["check", "job.toml"])
            .code(2)
            .stderr_has("line ends")
            .stderr_has("1 error");
    }
    let sandbox = Sandbox::new()
        .job("steps.a.template = 'a.md'")
        .file(".flow/templates/a.md", "one\rtwo\r");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read(sandbox.run_dir().join("a.md")), "one\ntwo\n");
}
