//! Finds a repo's template for the description of a pull request.

use crate::git::{Git, fields};
use crate::text::{printable, with_unix_line_ends};
use anyhow::Result;
use std::path::Path;

/// The folders that the forges look in, the first of which wins.
const FOLDERS: [&str; 6] = [
    ".forgejo/",
    ".gitea/",
    ".github/",
    ".gitlab/merge_request_templates/",
    "./",
    "docs/",
];
const MAX_LENGTH: usize = 16 << 10;

/// Reads the template as `commit` has it. Its comments stay, since they say how to fill it in.
pub fn pull_request_template(root: &Path, commit: &str) -> Result<Option<String>> {
    let git = Git::at(root);
    let listed = git.bytes(&[&["ls-tree", "-z", commit, "--"], &FOLDERS[..]].concat())?;
    let entries: Vec<_> = fields(&listed).map(String::from_utf8_lossy).collect();
    let find = |folder: &str| {
        let names: &[&str] = match folder.starts_with(".gitlab") {
            true => &["default.md"],
            false => &[
                "pull_request_template.md",
                "pull_request_template.txt",
                "pull_request_template",
            ],
        };
        entries.iter().find_map(|entry| {
            let (facts, path) = entry.split_once('\t')?;
            let name = path.strip_prefix(folder.trim_start_matches("./"))?;
            let is_plain_file = facts.starts_with("100");
            (is_plain_file && names.contains(&&*name.to_lowercase()))
                .then(|| facts.rsplit(' ').next())?
        })
    };
    let Some(blob) = FOLDERS.into_iter().find_map(find) else {
        return Ok(None);
    };
    let bytes = git.bytes(&["cat-file", "blob", blob])?;
    let text = with_unix_line_ends(&String::from_utf8_lossy(&bytes));
    let text = printable(text.trim_start_matches('\u{feff}'));
    let text = text[..text.floor_char_boundary(MAX_LENGTH)].trim();
    Ok((!text.is_empty()).then(|| text.into()))
}
