//! How a mistake is shown: its place is right and its line is safe to print, whatever the file holds.

use crate::support::Sandbox;

/// What `flow check` prints, whose places must be those of `--json`.
#[track_caller]
fn shown(playbook: &str) -> String {
    let sandbox = Sandbox::new().file("job.toml", playbook);
    let checked = sandbox.run(&["check", "job.toml"]).code(2);
    let json = sandbox.run(&["check", "job.toml", "--json"]).code(2).json();
    for found in json["diagnostics"].as_array().unwrap() {
        let place = format!("[job.toml:{}:{}]", found["line"], found["column"]);
        assert!(checked.stderr.contains(&place), "{place}\n{checked:?}");
    }
    checked.normal_stderr()
}

#[test]
fn a_column_counts_characters_and_the_mark_stands_under_them() {
    let playbook = "\n\tsteps.a = { run = '日本語 é',\tnedds = [] }\n";
    let clean = shown(playbook);
    insta::assert_snapshot!(clean, @r"
      error: unknown key `nedds`
       ╭─[job.toml:2:29]
     2 │     steps.a = { run = '日本語 é',   nedds = [] }
       ·                                     ─────
       ╰────
      help: did you mean `needs`?

    1 error
    ");
    let saved = format!("\u{feff}{}", playbook.replace('\n', "\r\n"));
    assert_eq!(shown(&saved), clean);
}

#[test]
fn something_missing_is_marked_where_it_should_be() {
    insta::assert_snapshot!(shown("steps.a.run ="), @r#"
      error: string values must be quoted, expected literal string
       ╭─[job.toml:1:14]
     1 │ steps.a.run =
       ·              ▲
       ╰────
      help: write `key = "text"`, `key = ["a", "b"]` or `[table]`; text of several lines goes between """

    1 error
    "#);
    insta::assert_snapshot!(shown("steps.a.run = '''\ntrue\n"), @r#"
      error: invalid multi-line literal string, expected `'`
       ╭─[job.toml:3:1]
     3 │
       · ▲
       ╰────
      help: write `key = "text"`, `key = ["a", "b"]` or `[table]`; text of several lines goes between """

    1 error
    "#);
    insta::assert_snapshot!(shown(""), @r#"
      error: the playbook has no steps
       ╭─[job.toml:1:1]
     1 │
       · ▲
       ╰────
      help: add one, such as `[steps.test]` with `run = "cargo test"`

    1 error
    "#);
}

#[test]
fn a_long_line_is_cut_around_the_mistake() {
    let long = "é".repeat(100_000);
    let playbook = format!("steps.a = {{ run = '{long}', nedds = [], hint = '{long}' }}");
    insta::assert_snapshot!(shown(&playbook), @r"
      error: unknown key `nedds`
       ╭─[job.toml:1:100023]
     1 │ …ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé', nedds = [], hint = 'ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé…
       ·                                                                                                      ─────
       ╰────
      help: did you mean `needs`?

    1 error
    ");
}

#[test]
fn a_value_of_many_lines_is_cut() {
    let playbook = format!(
        "steps.a.run = 'true'\ndescription = [\n{}]",
        "1,\n".repeat(50)
    );
    insta::assert_snapshot!(shown(&playbook), @r"
      error: expected a string, found a list
       ╭─[job.toml:2:15]
     2 │ ╭─▶ description = [
     3 │ │   1,
     4 │ │   1,
     5 │ │   1,
     6 │ │   1,
     7 │ ╰─▶ 1,…
       ╰────
      help: write one text in quotes

    1 error
    ");
}

#[test]
fn control_characters_become_signs() {
    insta::assert_snapshot!(shown("steps.a = { run = '\u{202e}', \"\\u001b[2J\" = 1 }"), @r#"
      error: unknown key `␛[2J`
       ╭─[job.toml:1:24]
     1 │ steps.a = { run = '�', "\u001b[2J" = 1 }
       ·                        ───────────
       ╰────
      help: expected one of `role`, `run`, `gate`, `playbook`, `with`, `prompt`, `template`, `provider`, `model`, `tools`, `max_turns`, `description`, `needs`, `when`, `output`, `schema`, `accept`, `rework`, `revise`, `edit`, `protect`, `for_each`, `pick`, `roles`, `reuse`, `continues`, `raw`, `fresh`, `finally`, `swarm`, `repo`, `dir`, `env`, `timeout`, `retries`, `on_failure`, `hint`, `show`, `choices`, `optional`, …

    1 error
    "#);
    insta::assert_snapshot!(shown("steps.a.run = 'true' # \x1b[2J"), @r#"
      error: invalid comment character, expected printable characters
       ╭─[job.toml:1:24]
     1 │ steps.a.run = 'true' # ␛[2J
       ·                        ▲
       ╰────
      help: write `key = "text"`, `key = ["a", "b"]` or `[table]`; text of several lines goes between """

    1 error
    "#);
}

#[test]
fn colour_is_used_where_it_is_wanted() {
    Sandbox::new()
        .file("job.toml", "steps.a.rnu = 'true'")
        .env("CLICOLOR_FORCE", "1")
        .run(&["check", "job.toml"])
        .stderr_has("\x1b[31merror:");
}
