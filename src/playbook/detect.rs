//! Picks a playbook for a task by its keywords.

use crate::document::{self, Diagnostics, Value};
use crate::playbook::Library;
use crate::text::without_accents;
use anyhow::Result;
use rust_stemmers::{Algorithm, Stemmer};
use std::collections::HashMap;
use std::ops::Range;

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

/// How well a playbook fits a task.
#[derive(Debug)]
pub struct Match {
    pub playbook: String,
    pub keywords: Vec<String>,
    pub score: usize,
}

/// Finds keywords in one task.
struct Matcher {
    task: Vec<Word>,
    /// The number of words in the task's opening question. Those words say what is asked about, and
    /// not what to do.
    question: usize,
    /// The forms that each word may be an inflection of.
    stems: HashMap<String, [String; 2]>,
}

impl Matcher {
    fn new(task: &str) -> Self {
        Self {
            task: words(task),
            question: 0,
            stems: HashMap::new(),
        }
    }

    /// If the task opens with a question, its words will only match at the start.
    fn note_question<'a>(&mut self, task: &str, mut keywords: impl Iterator<Item = &'a String>) {
        if keywords.any(|keyword| opens_question(keyword) && self.find(keyword).is_some()) {
            self.question = words(first_sentence(task)).len();
        }
    }

    fn score(&mut self, playbook: String, keywords: Vec<String>) -> Match {
        let mut places = Vec::new();
        let mut found = Match {
            playbook,
            keywords: Vec::new(),
            score: 0,
        };
        for keyword in keywords {
            // Keywords that are forms of one word count once.
            if let Some(place) = self.find(&keyword).filter(|place| !places.contains(place)) {
                // An order that follows a question weighs as much as the question.
                found.score += if place.start == 0 && !opens_question(&keyword) {
                    2
                } else {
                    1
                };
                found.keywords.push(keyword);
                places.push(place);
            }
        }
        found
    }

    /// The positions of the first words in the task that match `keyword`.
    fn find(&mut self, keyword: &str) -> Option<Range<usize>> {
        let phrase = words(keyword);
        if phrase.is_empty() {
            return None;
        }
        let in_capitals =
            keyword.chars().any(char::is_uppercase) && !keyword.chars().any(char::is_lowercase);
        let later = if opens_question(keyword) {
            usize::MAX
        } else {
            self.question
        };
        let starts = 0..(self.task.len() + 1).saturating_sub(phrase.len());
        let start = starts
            .filter(|&start| start == 0 || start >= later)
            .find(|&start| {
                phrase
                    .iter()
                    .zip(start..)
                    .all(|(word, at)| self.is_at(word, at, in_capitals))
            })?;
        Some(start..start + phrase.len())
    }

    fn is_at(&mut self, keyword: &Word, at: usize, in_capitals: bool) -> bool {
        let word = &self.task[at];
        if in_capitals {
            return word.written.strip_suffix('s').unwrap_or(&word.written) == keyword.written;
        }
        if word.folded == keyword.folded {
            return true;
        }
        if word.folded.len() < 3
            || word.folded.as_bytes().get(..2) != keyword.folded.as_bytes().get(..2)
        {
            return false;
        }
        let mut stems = |word: &String| {
            self.stems
                .entry(word.clone())
                .or_insert_with(|| stems(word))
                .clone()
        };
        let ours = stems(&word.folded);
        let theirs = stems(&keyword.folded);
        ours[0] == theirs[0]
            || ours[1] == theirs[1]
            || ["s", "ed", "ing"]
                .iter()
                .any(|ending| word.folded.strip_suffix(ending) == Some(&keyword.folded))
    }
}

/// Whether the keyword ends in a question mark. Such a keyword only matches at the start of a task.
fn opens_question(keyword: &str) -> bool {
    keyword.ends_with(['?', '？'])
}

fn first_sentence(task: &str) -> &str {
    let task = task.trim_start();
    let ends = ["?", "？", "!", ". ", "。", "\n"]
        .into_iter()
        .filter_map(|mark| task.find(mark));
    &task[..ends.min().unwrap_or(task.len())]
}

struct Word {
    written: String,
    /// The word in lower case.
    folded: String,
}

/// Whether the character is of a script that puts no spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(
        c,
        '\u{0e00}'..='\u{0e7f}' // Thai
        | '\u{3040}'..='\u{30ff}' // kana
        | '\u{1100}'..='\u{11ff}' | '\u{3130}'..='\u{318f}' | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' // Han
    )
}

/// Each character of a script without spaces is a word, so that a phrase of them is a substring.
fn words(text: &str) -> Vec<Word> {
    let spaced: String = without_accents(text)
        .chars()
        .flat_map(|c| {
            if is_unspaced(c) {
                vec![' ', c, ' ']
            } else {
                vec![c]
            }
        })
        .collect();
    let words = spaced
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words
        .map(|word| Word {
            written: word.into(),
            folded: word.to_lowercase(),
        })
        .collect()
}

fn stems(word: &str) -> [String; 2] {
    [
        Stemmer::create(Algorithm::English).stem(word).into_owned(),
        french_stem(word).into(),
    ]
}

/// Stems a French word that has lost its accents, so that `creer`, `creez` and `creons` are one.
fn french_stem(word: &str) -> &str {
    let endings = [
        "eons", "ons", "ees", "ez", "er", "ee", "es", "e", "aux", "s",
    ];
    endings
        .iter()
        .filter_map(|ending| word.strip_suffix(ending))
        .find(|stem| stem.len() >= 3)
        .unwrap_or(word)
}
