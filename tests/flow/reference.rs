//! The manual has each key where a reader looks for it, and each command. It has nothing that flow lacks.

use crate::docs::{page, pages};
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
    ("language", "Contests", &["playbook.steps.*.pick"]),
    ("language", "Inner playbooks", &["playbook.steps.*"]),
    ("language", "Extending", &["playbook.steps.*"]),
    ("language", "Detection", &["playbook.detect"]),
    ("configuration", "Configuration", &["config"]),
    ("configuration", "Project", &["config.project"]),
    ("configuration", "Machine", &["config.machine"]),
    ("providers", "Models and prices", &["config.prices.*"]),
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
    ("playbooks", "Packs", &["config.packs.*"]),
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
/// An item of a list of keys, such as "- `edit`, `protect`: …". It captures the keys.
static ITEM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^- ((?:`[^`]+`(?:, | or )?)+): ").unwrap());
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"`flow ([a-z]+(?: [a-z]+)?)`").unwrap());
/// A flag by itself in backticks.
static LONE_FLAG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`(--[a-z][a-z-]*)").unwrap());
/// A use of flow, up to the end of its line, its backticks or its shell command.
static USE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?:^ *|`|run: |&& )flow ([a-z][^`\n&#]*)").unwrap());
static FLAG_IN_HELP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--?[a-zA-Z][a-z-]*)").unwrap());

/// The flags of other programs that the manual names by themselves.
const FOREIGN_FLAGS: &[&str] = &[
    "--bail",
    "--continue",
    "--continue-on-collection-errors",
    "--fail-at-end",
    "--features",
    "--max-budget-usd",
    "--no-fail-fast",
    "--target-dir",
    "--verbose",
];

fn all(pattern: &Regex, text: &str) -> Vec<String> {
    let found = pattern.captures_iter(text);
    found.map(|found| found[1].to_owned()).collect()
}

/// The items that list keys, between `heading` and the next one.
fn items<'a>(page: &'a str, heading: &str) -> Vec<&'a str> {
    let is_heading = |line: &&str| line.starts_with('#');
    page.lines()
        .skip_while(|line| !is_heading(line) || line.trim_start_matches(['#', ' ']) != heading)
        .skip(1)
        .take_while(|line| !is_heading(line))
        .filter(|line| ITEM.is_match(line))
        .collect()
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
        for item in items(&page, heading) {
            for &table in tables {
                let named = all(&KEY, &all(&ITEM, item)[0]);
                keys.entry(table.into()).or_default().extend(named);
            }
        }
    }
    keys
}

/// The help of each command that has no commands inside it.
fn helps() -> BTreeMap<String, String> {
    let sandbox = Sandbox::new();
    let listed = Regex::new(r"(?m)^  ([a-z]+) ").unwrap();
    let mut commands = all(&listed, &sandbox.run(&["--help"]).code(0).stdout);
    let mut helps = BTreeMap::new();
    while let Some(command) = commands.pop() {
        if command.ends_with("help") {
            continue;
        }
        let words: Vec<&str> = command.split(' ').chain(["--help"]).collect();
        let help = sandbox.run(&words).code(0).stdout;
        let inner = all(&listed, &help);
        commands.extend(inner.iter().map(|name| format!("{command} {name}")));
        if inner.is_empty() {
            helps.insert(command, help);
        }
    }
    helps
}

/// The flags in `text` that the command before them lacks, or that stand alone and no command has.
fn invented_flags(helps: &BTreeMap<String, String>, text: &str) -> Vec<String> {
    let has = |help: &str, flag: &str| all(&FLAG_IN_HELP, help).iter().any(|own| own == flag);
    let mut invented = all(&LONE_FLAG, text);
    invented.retain(|flag| {
        !FOREIGN_FLAGS.contains(&flag.as_str()) && !helps.values().any(|help| has(help, flag))
    });
    let quoted = Regex::new(r#""[^"]*""#).unwrap();
    for line in all(&USE, text) {
        let line = quoted.replace_all(&line, "");
        for (command, help) in helps {
            let rest = line
                .strip_prefix(&format!("{command} "))
                .unwrap_or_default();
            let flags = rest.split(' ').filter(|word| word.starts_with("--"));
            let lacking = flags.filter(|flag| !has(help, flag));
            invented.extend(lacking.map(|flag| format!("{command} {flag}")));
        }
    }
    invented
}

#[test]
fn each_key_is_in_the_list_of_its_section() {
    let found = differences(&real_keys(), &documented_keys(|page| page));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn any_item_of_keys_is_missed_and_an_invented_key_is_found() {
    let real = real_keys();
    for &(name, heading, _) in SECTIONS {
        let page = page(&format!("docs/{name}.md"));
        let items = items(&page, heading);
        assert!(!items.is_empty(), "{name}: {heading}");
        for item in items {
            let without = documented_keys(|page| page.replace(&format!("{item}\n"), ""));
            assert!(!differences(&real, &without).is_empty(), "{item}");
        }
    }
    let renamed = documented_keys(|page| page.replace("- `hint`:", "- `tip`:"));
    insta::assert_snapshot!(differences(&real, &renamed).join("\n"), @r"
    not in the manual: playbook.steps.* hint
    not in flow: playbook.steps.* tip
    ");
}

#[test]
fn each_command_is_named() {
    let named = BTreeSet::from_iter(all(&COMMAND, &page("docs/commands.md")));
    assert_eq!(named, helps().into_keys().collect());
}

#[test]
fn each_flag_has_help_text() {
    // The text follows the flag after a gap, or else on the next line.
    let flag = Regex::new(r"^ {2,6}(?:-\w, )?--?[a-zA-Z]\S*(?: [<\[]\S+)?(.*)").unwrap();
    let mut checked = 0;
    for (command, help) in helps() {
        let lines: Vec<&str> = help.lines().chain([""]).collect();
        for pair in lines.windows(2) {
            let Some(found) = flag.captures(pair[0]) else {
                continue;
            };
            let below = pair[1].strip_prefix("        ").unwrap_or_default();
            let text = format!("{}{below}", &found[1]);
            assert!(
                text.trim_start().starts_with(|first| first != '['),
                "{command}: {}",
                pair[0]
            );
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} flags were found");
}

#[test]
fn each_flag_that_the_manual_names_exists() {
    let helps = helps();
    for path in pages() {
        // The benchmarks name the flags of the programs that they time.
        if !path.ends_with("benchmarks.md") {
            let invented = invented_flags(&helps, &std::fs::read_to_string(&path).unwrap());
            assert!(invented.is_empty(), "{}: {invented:?}", path.display());
        }
    }
    assert_eq!(
        invented_flags(&helps, "`--fast`, `--pr` and `flow logs --follow --json`"),
        ["--fast", "logs --json"]
    );
}
