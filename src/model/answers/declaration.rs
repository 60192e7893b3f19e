//! The lines with which an agent declares an exception to the criterion `tests`.

use crate::text::excerpt;
use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 1000;
const MOST_DECLARATIONS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Declaration {
    /// A name, a colon and the reason. Both may hold colons, so only a known name can part them.
    TestChanged(String),
    NoTest(String),
    NoChange(String),
}

impl Declaration {
    /// Reads an answer's declarations, with any list marks and emphasis. One needs a reason to count.
    pub fn all_in(answer: &str) -> Vec<Self> {
        let found = answer.lines().filter_map(Self::read);
        found.take(MOST_DECLARATIONS).collect()
    }

    fn read(line: &str) -> Option<Self> {
        let is_mark = |c: char| c.is_whitespace() || c.is_ascii_digit() || "-+*_`#.)•".contains(c);
        let (label, rest) = line.trim_start_matches(is_mark).split_once(':')?;
        let kind = match label.trim_end_matches(['*', '_', '`']) {
            "TEST CHANGED" => Self::TestChanged,
            "NO TEST" => Self::NoTest,
            "NO CHANGE" => Self::NoChange,
            _ => return None,
        };
        let rest = rest.replace("**", "").replace('`', "");
        let has_words = rest.contains(char::is_alphanumeric);
        has_words.then(|| kind(excerpt(&rest, MAX_LENGTH)))
    }

    /// Each way to read a `TEST CHANGED` as a name and a reason, the longest name first.
    pub fn names_and_reasons(&self) -> Vec<(&str, &str)> {
        let Self::TestChanged(text) = self else {
            return Vec::new();
        };
        let splits = [": ", " - ", " — ", " – "]
            .into_iter()
            .flat_map(|mark| text.match_indices(mark));
        let mut readings: Vec<_> = splits
            .map(|(at, mark)| {
                (
                    text[..at].trim_matches([' ', '"']),
                    text[at + mark.len()..].trim(),
                )
            })
            .filter(|(name, reason)| !name.is_empty() && reason.contains(char::is_alphanumeric))
            .collect();
        readings.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        readings
    }
}
