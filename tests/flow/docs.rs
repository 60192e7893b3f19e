//! The manual says what the program does.

use crate::support::Sandbox;
use regex::Regex;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

pub fn pages() -> Vec<PathBuf> {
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

/// The first fenced block of that page that has `text`.
pub fn example(name: &str, text: &str) -> String {
    let mut examples = blocks(&page(name)).into_iter();
    let (_, example) = examples.find(|(_, block)| block.contains(text)).unwrap();
    example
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

/// The names that GitHub gives a page's headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = page.lines().filter_map(|line| line.strip_prefix('#'));
    headings.map(|heading| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words.replace(' ', "-").replace(
            |sign: char| !sign.is_alphanumeric() && !"-_".contains(sign),
            "",
        )
    })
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
                assert!(
                    anchors(&std::fs::read_to_string(&target).unwrap())
                        .any(|heading| heading == anchor.as_str()),
                    "{}: {}",
                    path.display(),
                    &link[0]
                );
            }
        }
    }
}
