use super::matcher::{Match, Matcher};
use crate::document::{self, Diagnostics, Value};
use crate::playbook::Library;
use anyhow::Result;

/// Keywords further into a task than this say little about its kind.
const MAX_TASK: usize = 20_000;

/// Each playbook that has keywords, the best match first.
pub fn rank(library: &Library, task: &str) -> Result<Vec<Match>> {
    library.check_fetched(None)?;
    let task = &task[..task.floor_char_boundary(MAX_TASK)];
    let mut matcher = Matcher::new(task);
    let mut lists: Vec<(String, Vec<String>)> = Vec::new();
    for (playbook, path) in library.playbooks() {
        // Keywords are not inherited. A file that does not parse may be the one meant, so it stops
        // the guess.
        let mut diagnostics = Diagnostics::default();
        let file = library
            .read(&path)?
            .and_then(|source| document::parse(&source, &mut diagnostics));
        let file = diagnostics.into_result(file)?;
        if let Some(keywords) = file.get("detect").and_then(|detect| detect.get("keywords")) {
            lists.push((
                playbook,
                keywords
                    .items()
                    .iter()
                    .filter_map(Value::as_str)
                    .map(String::from)
                    .collect(),
            ));
        }
    }
    matcher.note_question(task, lists.iter().flat_map(|(_, keywords)| keywords));
    let mut matches: Vec<Match> = lists
        .into_iter()
        .map(|(playbook, keywords)| matcher.score(playbook, keywords))
        .collect();
    matches.sort_by_key(|found| std::cmp::Reverse(found.score));
    Ok(matches)
}

/// The matches that share the best score. With none above zero, that is all of them.
pub fn leaders(ranked: &[Match]) -> &[Match] {
    let leaders = ranked
        .iter()
        .take_while(|found| found.score == ranked[0].score);
    &ranked[..leaders.count()]
}
