//! Finds the files of a run's folder that a brief or a command names.

use crate::model::{JOURNAL, LOCK, SCRATCH, STATE, is_reserved};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// These stay hidden even when they are named, since an agent's answer may stand in a later brief.
const PRIVATE: [&str; 4] = [JOURNAL, LOCK, SCRATCH, STATE];
const MAX_NAME: usize = 512;
/// A brief with many needs names only a file with this ending, which lists the needs' files.
const LIST_ENDING: &str = "needs.json";

/// Finds the run's files that `text` names. Naming the run's folder names all the steps' answers.
pub fn named_files(run: &Path, text: &str) -> BTreeSet<PathBuf> {
    let mut files = named_directly(run, text);
    for list in files.clone() {
        if list.to_string_lossy().ends_with(LIST_ENDING)
            && let Ok(text) = fs::read_to_string(list)
        {
            files.extend(named_directly(run, &text));
        }
    }
    files
}

fn named_directly(run: &Path, text: &str) -> BTreeSet<PathBuf> {
    let folder = run.to_string_lossy();
    let mut files = BTreeSet::new();
    let mentions = text.split(&*folder).skip(1);
    let mentions = mentions.map(|rest| &rest[..rest.floor_char_boundary(MAX_NAME)]);
    for rest in mentions.collect::<BTreeSet<_>>() {
        match rest.strip_prefix('/') {
            Some(rest) => files.extend(file_at_start(run, rest)),
            None => files.extend(answers(run)),
        }
    }
    files
}

/// Finds the file whose name starts `text`. Punctuation or more words may follow the name.
fn file_at_start(run: &Path, text: &str) -> Option<PathBuf> {
    let line = text.lines().next()?;
    let breaks = line.match_indices(|letter: char| !letter.is_alphanumeric());
    let ends = breaks.map(|(end, _)| end).chain([line.len()]);
    ends.rev().map(|end| &line[..end]).find_map(|name| {
        let mut parts = name.split('/');
        let is_public = !PRIVATE.contains(&parts.clone().next()?)
            && parts.all(|part| !part.is_empty() && !part.starts_with('.'));
        let path = run.join(name);
        (is_public && path.symlink_metadata().ok()?.is_file()).then_some(path)
    })
}

fn answers(run: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(run).into_iter().flatten().flatten();
    entries
        .filter(|entry| !is_reserved(&entry.file_name().to_string_lossy()))
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()))
        .map(|entry| entry.path())
}
