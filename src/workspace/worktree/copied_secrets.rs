//! Reads the secrets in the ignored files that a worktree gets a copy of.

use super::dependencies::is_dependency;
use super::inventory::INCLUDE_FILE;
use crate::git::{self, Git};
use crate::model::{FOLDER, Patterns};
use crate::secrets::Secrets;
use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// A larger file holds data, and not settings.
const MAX_SIZE: u64 = 256 << 10;
/// The most entries of copied folders that are looked at.
const MAX_ENTRIES: usize = 1000;

/// Adds the secrets in the files that `copy` or `.worktreeinclude` names in the checkout at `root`.
pub fn add_copied_secrets(secrets: &mut Secrets, root: &Path, copy: &[String]) {
    let mut pending: VecDeque<PathBuf> = copied(root, copy).into_iter().map(Into::into).collect();
    let mut room = MAX_ENTRIES;
    while let Some(path) = pending.pop_front() {
        let place = root.join(&path);
        // A file that flow cannot read is not copied either.
        let Ok(found) = place.metadata() else {
            continue;
        };
        if found.is_dir() && !is_dependency(root, path.as_os_str()) {
            for entry in fs::read_dir(place)
                .into_iter()
                .flatten()
                .flatten()
                .take(room)
            {
                pending.push_back(path.join(entry.file_name()));
                room -= 1;
            }
        } else if found.is_file() && found.len() <= MAX_SIZE {
            let text = fs::read_to_string(place).unwrap_or_default();
            secrets.add_file(&path.to_string_lossy(), &text);
        }
    }
}

fn copied(root: &Path, copy: &[String]) -> BTreeSet<String> {
    let ignored = |rules: &[&str]| {
        let list = ["ls-files", "-z", "--others", "--ignored", "--directory"];
        // A folder that is no repo has only the files that `copy` names in full.
        let listing = Git::at(root).bytes(&[&list, rules].concat());
        let listing = listing.unwrap_or_default();
        let paths = git::fields(&listing).map(String::from_utf8_lossy);
        let paths = paths.map(|path| path.trim_end_matches('/').to_owned());
        paths.collect::<Vec<_>>()
    };
    let mut paths: BTreeSet<String> = copy.iter().cloned().collect();
    if copy.iter().any(|pattern| !root.join(pattern).exists()) {
        let patterns = Patterns::new(copy);
        let all = ignored(&["--exclude-standard"]).into_iter();
        paths.extend(all.filter(|path| patterns.cover(path)));
    }
    if root.join(INCLUDE_FILE).is_file() {
        paths.extend(ignored(&["--exclude-from", INCLUDE_FILE]));
    }
    paths.retain(|path| !Path::new(path).starts_with(FOLDER));
    paths
}
