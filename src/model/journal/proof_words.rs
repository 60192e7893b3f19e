//! How people, agents and scripts are told of a proof.
//!
//! An agent chooses the names of tests and the reasons. The Markdown holds those only as plain words
//! or as code, which no forge turns into a link, a mention or HTML.

use crate::model::{ChangedTest, Proof};
use crate::text::{count, excerpt, printable};
use serde_json::{Value as Json, json};

const MOST_SHOWN: usize = 30;
const MAX_LENGTH: usize = 2000;

impl Proof {
    /// What `flow status --json` and templates see.
    pub fn json(&self) -> Json {
        json!({
            "result": self.result,
            "finding": self.finding,
            "tests": self.tests,
            "changed_tests": self.changed_tests.iter().map(ChangedTest::json).collect::<Json>(),
            "reason": self.reason.as_ref().or(self.cause.as_ref()),
        })
    }

    /// Goes beside the verdict, since "passed" alone would say too much of work with an exception.
    pub fn remark(&self) -> String {
        let exception = match (self.needs_person, self.has_declarations()) {
            (true, _) => ", which only a person can allow",
            (false, true) => ", with a declared exception",
            (false, false) => "",
        };
        format!("{}{exception}", self.result.name())
    }

    pub fn has_declarations(&self) -> bool {
        self.reason.is_some() || self.changed_tests.iter().any(|it| it.reason.is_some())
    }
}

impl ChangedTest {
    fn json(&self) -> Json {
        json!({ "test": self.test, "reason": self.reason })
    }
}

/// Gives a line of Markdown each for the result, the changed tests and the edited test files. `mask`
/// gets each text before it is quoted, so that it cannot undo the quoting.
pub fn proof_lines(
    proof: Option<&Proof>,
    edited_files: &[String],
    mask: &dyn Fn(&str) -> String,
) -> Vec<String> {
    let words = Words { mask };
    let result = proof.map(|proof| words.result(proof));
    let changed = proof.and_then(|proof| words.changed_tests(&proof.changed_tests));
    let lines = [result, changed, words.edited_files(edited_files)];
    lines.into_iter().flatten().collect()
}

struct Words<'a> {
    mask: &'a dyn Fn(&str) -> String,
}

impl Words<'_> {
    fn result(&self, proof: &Proof) -> String {
        let finding = self.sentences(&proof.finding);
        match &proof.reason {
            Some(reason) => format!("{finding} The agent says: {}.", self.quotation(reason)),
            None => finding,
        }
    }

    fn changed_tests(&self, tests: &[ChangedTest]) -> Option<String> {
        let describe = |group: &[ChangedTest]| {
            let names: Vec<String> = group.iter().map(|it| self.name(&it.test)).collect();
            let reason = match &group[0].reason {
                Some(reason) => self.quotation(reason),
                None => "no reason was given".into(),
            };
            format!("{} ({reason})", names.join(", "))
        };
        let groups = tests[..tests.len().min(MOST_SHOWN)].chunk_by(|a, b| a.reason == b.reason);
        let shown = groups.map(describe).collect::<Vec<_>>().join("; ");
        (!tests.is_empty()).then(|| format!("Changed tests: {shown}{}.", rest(tests.len(), "test")))
    }

    fn edited_files(&self, files: &[String]) -> Option<String> {
        let names = files.iter().take(MOST_SHOWN).map(|file| self.name(file));
        let shown = names.collect::<Vec<_>>().join(", ");
        let rest = rest(files.len(), "file");
        (!files.is_empty()).then(|| {
            format!("Test files and settings that were changed or removed: {shown}{rest}.")
        })
    }

    fn line(&self, text: &str) -> String {
        printable(&excerpt(&(self.mask)(text), MAX_LENGTH))
    }

    fn name(&self, name: &str) -> String {
        code(&self.line(name))
    }

    /// A reason with a quotation mark is code too, so that it cannot seem to end early.
    fn quotation(&self, reason: &str) -> String {
        match self.line(reason) {
            reason if is_plain(&reason) => format!("\"{reason}\""),
            reason => format!("\"{}\"", code(&reason)),
        }
    }

    /// Keeps the names in flow's own sentences as code. A cause may also quote a path or an error, so
    /// any other word that is not plain becomes code too.
    fn sentences(&self, text: &str) -> String {
        let word = |word: &str| match is_plain(word.trim_end_matches(':')) {
            true => word.to_owned(),
            false => code(word),
        };
        let piece = |(at, piece): (usize, &str)| match at % 2 {
            1 => code(piece),
            _ => piece.split(' ').map(word).collect::<Vec<_>>().join(" "),
        };
        self.line(text).split('`').enumerate().map(piece).collect()
    }
}

fn is_plain(text: &str) -> bool {
    let is_harmless = |c: char| c.is_alphanumeric() || " ,.;'’()-?/=+…".contains(c);
    text.chars().all(is_harmless) && !text.contains("www.")
}

fn code(text: &str) -> String {
    match text.replace('`', "") {
        text if text.is_empty() => text,
        text => format!("`{text}`"),
    }
}

fn rest(total: usize, noun: &str) -> String {
    match total.saturating_sub(MOST_SHOWN) {
        0 => String::new(),
        more => format!(" and {}", count(more, &format!("more {noun}"))),
    }
}
