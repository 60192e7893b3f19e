//! The manual's tables have each key and flag where a reader looks for it, and none that flow lacks.

use crate::docs::page;
use crate::support::Sandbox;
use regex::Regex;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// The names that each table of a file, or each command, takes.
type Names = BTreeMap<String, BTreeSet<String>>;

/// Sections of the manual, and the tables of flow's files whose keys each lists. `*` is any name.
const SECTIONS: &[(&str, &str, &[&str])] = &[
    ("language", "Top level", &["playbook"]),
    ("language", "Inputs", &["playbook.inputs.*"]),
    ("language", "Roles", &["playbook.roles.*"]),
    ("language", "Steps", &["playbook.steps.*"]),
    ("language", "Gates", &["playbook.steps.*"]),
    ("language", "Acceptance", &["playbook.steps.*"]),
    ("language", "Criteria", &["playbook.steps.*.accept"]),
    ("language", "Files", &["playbook.steps.*"]),
    ("language", "Fan-out", &["playbook.steps.*"]),
    (
        "language",
        "The judge of a contest",
        &["playbook.steps.*.pick"],
    ),
    ("language", "Inner playbooks", &["playbook.steps.*"]),
    ("language", "Extending", &["playbook.steps.*"]),
    ("language", "Detection", &["playbook.detect"]),
    ("configuration", "Configuration", &["config"]),
    ("configuration", "Project", &["config.project"]),
    ("configuration", "Machine", &["config.machine"]),
    ("configuration", "Prices", &["config.prices.*"]),
    (
        "configuration",
        "Limits",
        &["config.limits", "playbook.limits"],
    ),
    ("configuration", "Repos", &["config.repos.*"]),
    (
        "workspaces",
        "Workspaces",
        &["config.workspace", "playbook.workspace"],
    ),
    (
        "providers",
        "Your own",
        &["config.providers.*", "playbook.providers.*"],
    ),
    (
        "sandbox",
        "Settings",
        &["config.sandbox", "playbook.sandbox"],
    ),
    ("forges", "Settings", &["config.forge"]),
    ("tickets", "Settings", &["config.watch"]),
    ("branches", "The repo's rules", &["config.git"]),
    ("evals", "The case file", &["eval"]),
    ("evals", "A case", &["eval.cases"]),
    ("packs", "Packs", &["config.packs.*"]),
    ("rehearsals", "Rehearsals", &["rehearsal"]),
    (
        "rehearsals",
        "Replies",
        &["rehearsal.replies.*", "rehearsal.judges.*"],
    ),
    ("rehearsals", "Expectations", &["rehearsal.expect"]),
    ("rehearsals", "Repos", &["rehearsal.repos.*"]),
];

/// `key`, `[key]`, `[key.NAME]` or `[[key.NAME]]`
static KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`\[*([a-z_]+)[^`]*`").unwrap());
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`flow ([a-z]+(?: [a-z]+)?)").unwrap());
static FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[`\[ ](--?[a-zA-Z][a-z-]*)").unwrap());
static FLAG_IN_HELP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--?[a-zA-Z][a-z-]*)").unwrap());

fn all(pattern: &Regex, text: &str) -> Vec<String> {
    let found = pattern.captures_iter(text);
    found.map(|found| found[1].to_owned()).collect()
}

/// The rows of the tables whose head starts with `head`, between `heading` and the next one.
fn rows<'a>(page: &'a str, heading: &str, head: &str) -> Vec<&'a str> {
    let is_heading = |line: &&str| line.starts_with('#');
    let mut lines = page
        .lines()
        .skip_while(|line| !is_heading(line) || line.trim_start_matches(['#', ' ']) != heading)
        .skip(1)
        .take_while(|line| !is_heading(line));
    let mut rows = Vec::new();
    while lines.any(|line| line.starts_with(&format!("| {head}"))) {
        let body = lines.by_ref().skip(1);
        rows.extend(body.take_while(|line| line.starts_with('|')));
    }
    rows
}

fn first_cell(row: &str) -> &str {
    row.split(" | ").next().unwrap()
}

fn differences(real: &Names, documented: &Names) -> Vec<String> {
    let pairs = |names: &Names| -> BTreeSet<String> {
        let mut pairs = BTreeSet::new();
        for (owner, names) in names {
            pairs.insert(owner.clone());
            pairs.extend(names.iter().map(|name| format!("{owner} {name}")));
        }
        pairs
    };
    let real = pairs(real);
    let documented = pairs(documented);
    let missing = real.difference(&documented);
    let invented = documented.difference(&real);
    missing
        .map(|name| format!("not in the manual: {name}"))
        .chain(invented.map(|name| format!("not in flow: {name}")))
        .collect()
}

fn real_keys() -> Names {
    fn collect(schema: &Value, path: &str, keys: &mut Names) {
        for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
            keys.entry(path.into()).or_default().insert(key.clone());
            collect(inner, &format!("{path}.{key}"), keys);
        }
        for (word, inner) in schema.as_object().into_iter().flatten() {
            match (word.as_str(), inner) {
                ("additionalProperties", _) => collect(inner, &format!("{path}.*"), keys),
                ("items", _) => collect(inner, path, keys),
                (_, Value::Array(forms)) => forms.iter().for_each(|form| collect(form, path, keys)),
                _ => {}
            }
        }
    }
    let sandbox = Sandbox::new();
    let mut keys = Names::new();
    for file in ["playbook", "config", "rehearsal", "eval"] {
        collect(
            &sandbox.run(&["schema", file]).code(0).json(),
            file,
            &mut keys,
        );
    }
    keys
}

/// `edit` may change each page first.
fn documented_keys(edit: impl Fn(String) -> String) -> Names {
    let mut keys = Names::new();
    for &(name, heading, tables) in SECTIONS {
        let page = edit(page(&format!("docs/{name}.md")));
        for row in rows(&page, heading, "Key") {
            for &table in tables {
                let named = all(&KEY, first_cell(row));
                keys.entry(table.into()).or_default().extend(named);
            }
        }
    }
    keys
}

fn real_flags() -> Names {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).code(0).stdout;
    let everywhere = all(&FLAG_IN_HELP, &help);
    let mut flags = Names::new();
    let listed = Regex::new(r"(?m)^  ([a-z]+) ").unwrap();
    let mut commands = all(&listed, &help);
    while let Some(command) = commands.pop() {
        if command.ends_with("help") {
            continue;
        }
        let words: Vec<&str> = command.split(' ').chain(["--help"]).collect();
        let help = sandbox.run(&words).code(0).stdout;
        let inner = all(&listed, &help);
        commands.extend(inner.iter().map(|name| format!("{command} {name}")));
        if inner.is_empty() {
            let mut own = all(&FLAG_IN_HELP, &help);
            own.retain(|flag| !everywhere.contains(flag));
            flags.insert(command, own.into_iter().collect());
        }
    }
    flags
}

const SHARED_FLAGS: &str = "Flags of `run` and `resume`";

fn documented_flags(page: &str) -> Names {
    let mut flags = Names::new();
    for row in rows(page, "Commands", "Command") {
        let [command] = &all(&COMMAND, first_cell(row))[..] else {
            panic!("a row is for one command: {row}");
        };
        flags.insert(command.clone(), all(&FLAG, row).into_iter().collect());
    }
    for row in rows(page, SHARED_FLAGS, "Flag") {
        for (command, flags) in &mut flags {
            if command == "run" || (command == "resume" && !row.contains("Only for `run`")) {
                flags.extend(all(&FLAG, first_cell(row)));
            }
        }
    }
    flags
}

#[test]
fn each_key_is_in_the_table_of_its_section() {
    let found = differences(&real_keys(), &documented_keys(|page| page));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_flag_is_beside_its_command() {
    let found = differences(&real_flags(), &documented_flags(&page("docs/commands.md")));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn any_row_of_keys_is_missed_and_an_invented_key_is_found() {
    let real = real_keys();
    for &(name, heading, _) in SECTIONS {
        let page = page(&format!("docs/{name}.md"));
        let rows = rows(&page, heading, "Key");
        assert!(!rows.is_empty(), "{name}: {heading}");
        for row in rows {
            let without = documented_keys(|page| page.replace(&format!("{row}\n"), ""));
            assert!(!differences(&real, &without).is_empty(), "{row}");
        }
    }
    let renamed = documented_keys(|page| page.replace("| `hint` |", "| `tip` |"));
    insta::assert_snapshot!(differences(&real, &renamed).join("\n"), @r"
    not in the manual: playbook.steps.* hint
    not in flow: playbook.steps.* tip
    ");
}

#[test]
fn any_row_of_flags_is_missed_and_a_flag_of_another_command_is_found() {
    let real = real_flags();
    let page = page("docs/commands.md");
    let commands = rows(&page, "Commands", "Command");
    for row in [commands, rows(&page, SHARED_FLAGS, "Flag")].concat() {
        let without = documented_flags(&page.replace(&format!("{row}\n"), ""));
        assert!(!differences(&real, &without).is_empty(), "{row}");
    }
    let swapped = documented_flags(&page.replace("`--follow`", "`--json`"));
    insta::assert_snapshot!(differences(&real, &swapped).join("\n"), @r"
    not in the manual: logs --follow
    not in flow: logs --json
    ");
}
