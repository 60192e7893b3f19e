//! Splits a text into words, and finds their stems.

use crate::text::without_accents;
use rust_stemmers::{Algorithm, Stemmer};

pub struct Word {
    pub written: String,
    /// The word in lower case.
    pub folded: String,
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
pub fn words(text: &str) -> Vec<Word> {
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

pub fn stems(word: &str) -> [String; 2] {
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
