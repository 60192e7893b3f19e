use super::word::{Word, stems, words};
use std::collections::HashMap;
use std::ops::Range;

/// How well a playbook fits a task.
#[derive(Debug)]
pub struct Match {
    pub playbook: String,
    pub keywords: Vec<String>,
    pub score: usize,
}

/// Finds keywords in one task.
pub struct Matcher {
    task: Vec<Word>,
    /// The number of words in the task's opening question. Those words say what is asked about, and
    /// not what to do.
    question: usize,
    /// The forms that each word may be an inflection of.
    stems: HashMap<String, [String; 2]>,
}

impl Matcher {
    pub fn new(task: &str) -> Self {
        Self {
            task: words(task),
            question: 0,
            stems: HashMap::new(),
        }
    }

    /// If the task opens with a question, its words will only match at the start.
    pub fn note_question<'a>(
        &mut self,
        task: &str,
        mut keywords: impl Iterator<Item = &'a String>,
    ) {
        if keywords.any(|keyword| opens_question(keyword) && self.find(keyword).is_some()) {
            self.question = words(first_sentence(task)).len();
        }
    }

    pub fn score(&mut self, playbook: String, keywords: Vec<String>) -> Match {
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
