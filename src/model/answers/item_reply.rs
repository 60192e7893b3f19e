//! Finds what an agent says of each item of a review, in lines such as `REPLY 1: fixed: why`.

use regex::Regex;
use std::sync::LazyLock;

static REPLY: LazyLock<Regex> = LazyLock::new(|| {
    let reply =
        r"(?mi)^[ \t*_`-]*REPLY (\d+)[ *_`:-]+(not fixed|fixed|answered)\b[ *_`:.,–—-]*(.*)$";
    Regex::new(reply).expect("the expression is valid")
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ItemResult {
    Fixed,
    /// The item needs no change.
    Answered,
    NotFixed,
}

#[derive(Clone, Debug)]
pub struct ItemReply {
    pub result: ItemResult,
    pub text: String,
}

impl ItemReply {
    /// Gives each reply with its item's number, which counts from 1.
    pub fn all_in(answer: &str) -> impl Iterator<Item = (usize, Self)> {
        REPLY.captures_iter(answer).filter_map(|found| {
            let result = match found[2].to_lowercase().as_str() {
                "fixed" => ItemResult::Fixed,
                "answered" => ItemResult::Answered,
                _ => ItemResult::NotFixed,
            };
            // The marks after the result may have taken the backtick that opens the text.
            let mut text = found[3].trim().to_owned();
            if text.matches('`').count() % 2 == 1 {
                match found[0].trim_start().starts_with('`') {
                    true => text = text.trim_end_matches('`').into(),
                    false => text.insert(0, '`'),
                }
            }
            Some((found[1].parse().ok()?, Self { result, text }))
        })
    }

    pub fn sentence(&self) -> String {
        let opening = match self.result {
            ItemResult::Fixed => "Fixed",
            ItemResult::Answered => "No change",
            ItemResult::NotFixed => "Not fixed",
        };
        match self.text.as_str() {
            "" => format!("{opening}."),
            text => format!("{opening}: {text}"),
        }
    }
}
