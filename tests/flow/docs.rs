//! The manual says what the program does.

use crate::support::Sandbox;
use regex::Regex;
use serde_json::Value;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let docs = root()
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.is_file())
        .chain([root().join("README.md")])
        .collect()
}

/// Each fenced block: what follows its opening fence, and its text.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let fenced = Regex::new(r"(?ms)^```([^\n]+)\n(.*?)^```$").unwrap();
    fenced
        .captures_iter(page)
        .map(|block| (block[1].into(), block[2].into()))
        .collect()
}

#[test]
fn every_toml_example_passes_check() {
    let mut checked = 0;
    for path in pages() {
        for (kind, text) in blocks(&std::fs::read_to_string(&path).unwrap()) {
            let sandbox = match kind.as_str() {
                "toml" => Sandbox::new().playbook("example", &text),
                "toml config" => Sandbox::new().config(&text),
                "toml rehearsal" => Sandbox::new()
                    .job("steps.a.run = 'true'")
                    .file(".flow/playbooks/rehearsals/job.toml", &text),
                _ => continue,
            };
            sandbox.run(&["check"]).code(0);
            checked += 1;
        }
    }
    assert!(checked >= 7, "only {checked} examples were found");
}

#[test]
fn every_command_and_flag_is_in_the_reference() {
    let (sandbox, reference) = (Sandbox::new(), page("docs/commands.md"));
    let help = sandbox.run(&["--help"]).code(0).stdout;
    let commands: Vec<_> = Regex::new(r"(?m)^  ([a-z]+) ")
        .unwrap()
        .captures_iter(&help)
        .map(|found| found[1].to_owned())
        .collect();
    assert!(commands.len() > 15, "{help}");
    let flags = Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
    for command in commands.iter().filter(|&command| command != "help") {
        assert!(reference.contains(&format!("`flow {command}")), "{command}");
        for flag in flags.captures_iter(&sandbox.run(&[command, "--help"]).stdout) {
            assert!(
                &flag[1] == "--help" || reference.contains(&format!("`{}", &flag[1])),
                "{command} {}",
                &flag[1]
            );
        }
    }
}

fn keys(schema: &Value) -> Vec<String> {
    let own = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|keys| keys.keys().cloned());
    let inside = schema
        .as_object()
        .into_iter()
        .flat_map(|table| table.values())
        .chain(schema.as_array().into_iter().flatten());
    own.chain(inside.flat_map(keys)).collect()
}

#[test]
fn every_key_is_in_the_manual() {
    let manual: String = pages()
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect();
    for file in ["playbook", "config", "rehearsal"] {
        for key in keys(&Sandbox::new().run(&["schema", file]).code(0).json()) {
            let forms = [format!("`{key}`"), format!("[{key}"), format!("{key} =")];
            assert!(
                forms.iter().any(|form| manual.contains(form)),
                "{file}: {key}"
            );
        }
    }
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let links = Regex::new(r"\]\(([^:)#]*)(?:#([^)]+))?\)").unwrap();
    for path in pages() {
        for link in links.captures_iter(&std::fs::read_to_string(&path).unwrap()) {
            let target = if link[1].is_empty() {
                path.clone()
            } else {
                path.with_file_name(&link[1])
            };
            assert!(target.exists(), "{}: {}", path.display(), &link[0]);
            if let Some(anchor) = link.get(2) {
                let heading = format!("# {}\n", anchor.as_str().replace('-', " "));
                assert!(
                    std::fs::read_to_string(&target)
                        .unwrap()
                        .to_lowercase()
                        .contains(&heading),
                    "{}: {}",
                    path.display(),
                    &link[0]
                );
            }
        }
    }
}
