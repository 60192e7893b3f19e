//! Picks a playbook for a task by its keywords.

use super::Library;
use crate::document::{self, Diagnostics, Value};
use crate::text::without_accents;
use anyhow::Result;
use rust_stemmers::{Algorithm, Stemmer};
use std::collections::HashMap;

/// Keywords further into a task than this say little about its kind.
const MAX_TASK: usize = 20_000;

#[derive(Debug)]
pub struct Match {
    pub playbook: String,
    pub keywords: Vec<String>,
    pub score: usize,
}

/// Each playbook that has keywords, the best match first.
pub fn rank(library: &Library, task: &str) -> Result<Vec<Match>> {
    library.check_fetched(None)?;
    let mut matcher = Matcher::new(&task[..task.floor_char_boundary(MAX_TASK)]);
    let mut matches = Vec::new();
    for (playbook, path) in library.playbooks() {
        // Keywords are not inherited. A file that does not parse may be the one meant, so it stops the guess.
        let mut diagnostics = Diagnostics::default();
        let file = library.read(&path)?.and_then(|source| document::parse(&source, &mut diagnostics));
        let file = diagnostics.into_result(file)?;
        if let Some(keywords) = file.get("detect").and_then(|detect| detect.get("keywords")) {
            matches.push(matcher.score(playbook, keywords.items().iter().filter_map(Value::as_str)));
        }
    }
    matches.sort_by_key(|found| std::cmp::Reverse(found.score));
    Ok(matches)
}

/// The matches that share the best score. With none above zero, that is all of them.
pub fn leaders(ranked: &[Match]) -> &[Match] {
    &ranked[..ranked.iter().take_while(|found| found.score == ranked[0].score).count()]
}

struct Word {
    written: String,
    folded: String,
}

struct Matcher {
    task: Vec<Word>,
    /// The forms that each word may be an inflection of.
    stems: HashMap<String, [String; 2]>,
}

pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{1100}'..='\u{11ff}' | '\u{3040}'..='\u{30ff}' | '\u{3130}'..='\u{318f}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{0e00}'..='\u{0e7f}' | '\u{20000}'..='\u{3ffff}')
}

/// Each character of a script without spaces is a word, so that a phrase of them is a substring.
fn words(text: &str) -> Vec<Word> {
    let spaced: String =
        without_accents(text).chars().flat_map(|c| if is_unspaced(c) { vec![' ', c, ' '] } else { vec![c] }).collect();
    let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| Word { written: word.into(), folded: word.to_lowercase() }).collect()
}

/// French verbs, without their accents: `creer`, `cree`, `creez` and `creons` are one.
fn french_stem(word: &str) -> &str {
    let endings = ["eons", "ons", "ees", "ez", "er", "ee", "es", "e", "aux", "s"];
    endings.iter().filter_map(|ending| word.strip_suffix(ending)).find(|stem| stem.len() >= 3).unwrap_or(word)
}

impl Matcher {
    fn new(task: &str) -> Self {
        Self { task: words(task), stems: HashMap::new() }
    }

    fn score<'a>(&mut self, playbook: String, keywords: impl Iterator<Item = &'a str>) -> Match {
        let mut places = Vec::new();
        let mut found = Match { playbook, keywords: Vec::new(), score: 0 };
        for keyword in keywords {
            let phrase = words(keyword);
            let in_capitals = keyword.chars().any(char::is_uppercase) && !keyword.chars().any(char::is_lowercase);
            let starts = 0..(self.task.len() + 1).saturating_sub(phrase.len());
            let start = starts
                .into_iter()
                .find(|&start| phrase.iter().zip(start..).all(|(word, at)| self.is_at(word, at, in_capitals)));
            // Keywords that are forms of one word count once.
            if let Some(start) = start.filter(|&start| !phrase.is_empty() && !places.contains(&(start, phrase.len()))) {
                places.push((start, phrase.len()));
                found.keywords.push(keyword.into());
                found.score += if start == 0 { 2 } else { 1 };
            }
        }
        found
    }

    fn is_at(&mut self, keyword: &Word, at: usize, in_capitals: bool) -> bool {
        let word = &self.task[at];
        if in_capitals {
            return word.written.strip_suffix('s').unwrap_or(&word.written) == keyword.written;
        }
        if word.folded == keyword.folded {
            return true;
        }
        if word.folded.len() < 3 || word.folded.as_bytes().get(..2) != keyword.folded.as_bytes().get(..2) {
            return false;
        }
        let mut stems = |word: &String| self.stems.entry(word.clone()).or_insert_with(|| stems(word)).clone();
        let (ours, theirs) = (stems(&word.folded), stems(&keyword.folded));
        ours[0] == theirs[0]
            || ours[1] == theirs[1]
            || ["s", "ed", "ing"].iter().any(|ending| word.folded.strip_suffix(ending) == Some(&keyword.folded))
    }
}

fn stems(word: &str) -> [String; 2] {
    [Stemmer::create(Algorithm::English).stem(word).into_owned(), french_stem(word).into()]
}
