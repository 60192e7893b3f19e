//! Finds the line with which an agent says that it is blocked or has failed, in any formatting.

use crate::model::Failure;
use crate::text::excerpt;
use regex::Regex;
use std::sync::LazyLock;

/// A model may put its reason after the status, in up to this many lines.
const LINES_AFTER: usize = 5;
/// In bytes.
const MAX_QUESTION: usize = 2000;

/// Matches a line with no emphasis. Group 1 is the label, 2 the status and 3 the rest.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    let opening = r"^[^\p{Alphabetic}\x22]*(?i:final |task )?";
    let after_a_sentence = r"[.!?] +";
    let status = r"(?i:(status))\s*[:：=–—-][^\p{Alphabetic}\d]*([A-Za-z]+)(.*)";
    Regex::new(&format!("(?:{opening}|{after_a_sentence}){status}"))
        .expect("the expression is valid")
});

/// The words that lead from a status to its reason. Any other word makes the line prose, as in
/// "Status: failed tests now pass".
const LINKS: [&str; 12] = [
    "on", "by", "because", "until", "pending", "waiting", "due", "since", "as", "to", "i", "need",
];

/// The failure, if the answer ends by saying that the agent is blocked or has failed.
pub fn declared_failure(answer: &str) -> Option<Failure> {
    let lines: Vec<&str> = answer.lines().collect();
    let mut is_fenced = false;
    let mut lines_after = 0;
    for (position, line) in lines.iter().enumerate().rev() {
        if line.trim_start().starts_with("```") && line.matches("```").count() == 1 {
            is_fenced = !is_fenced;
            continue;
        }
        if !line.contains(char::is_alphanumeric) {
            continue;
        }
        let is_last = lines_after == 0;
        if let Some(status) = Status::read(line) {
            // Elsewhere than on the last line of prose, `status: failed` is as likely to be quoted
            // output.
            let counts = match is_fenced {
                true => is_last && status.is_in_capitals && status.opens_line,
                false if status.opens_line => {
                    is_last || (status.is_in_capitals && !line.starts_with('>'))
                }
                false => is_last && status.is_in_capitals,
            };
            if counts {
                return status.failure(&lines[..position], &lines[position + 1..]);
            }
        }
        lines_after += 1;
        if lines_after > LINES_AFTER {
            break;
        }
    }
    None
}

struct Status {
    word: String,
    /// The rest of the status line.
    remark: String,
    is_in_capitals: bool,
    opens_line: bool,
}

impl Status {
    fn read(line: &str) -> Option<Self> {
        // Most answers have no status, and are spared compiling the expression.
        if !line.to_lowercase().contains("status") {
            return None;
        }
        let plain = line
            .replace(['*', '`'], "")
            .replace("<b>", "")
            .replace("</b>", "");
        let found = STATUS.captures(&plain)?;
        let before = &plain[..found.get_match().start()];
        let is_in_capitals = &found[1] == "STATUS";
        let rest = found[3].trim_start_matches('_');
        let next_word = rest.split_whitespace().next().unwrap_or("").to_lowercase();
        let is_prose =
            next_word.starts_with(char::is_alphanumeric) && !LINKS.contains(&next_word.as_str());
        if is_prose && !is_in_capitals {
            return None;
        }
        let rest = rest.trim_matches(|c: char| !c.is_alphanumeric());
        Some(Self {
            word: found[2].to_lowercase(),
            remark: format!("{before} {rest}"),
            is_in_capitals,
            opens_line: before.is_empty(),
        })
    }

    fn failure(&self, before: &[&str], after: &[&str]) -> Option<Failure> {
        let state = match self.word.as_str() {
            "blocked" => "is blocked",
            "failed" | "failure" | "fail" => "failed",
            _ => return None,
        };
        let words = |lines: &[&str]| {
            let prose = lines
                .iter()
                .filter(|line| !line.starts_with("```") && line.contains(char::is_alphanumeric));
            prose.copied().collect::<Vec<_>>().join(" ")
        };
        // The nearest words come first, since a long reason is cut.
        let reason = excerpt(
            &format!("{} {} {}", self.remark, words(after), words(before)),
            1000,
        );
        let failure = Failure::new(match reason.as_str() {
            "" => format!("the agent says that it {state}, and gives no reason"),
            reason => format!("the agent says that it {state}: {reason}"),
        });
        let question = (self.word == "blocked").then(|| self.question(before, after).into());
        Some(Failure {
            question,
            ..failure
        })
    }

    /// Gives the end of the answer without its status, since an agent asks last.
    fn question(&self, before: &[&str], after: &[&str]) -> String {
        let lines = [before, &[self.remark.trim()], after].concat();
        let text = lines.join("\n");
        let text = text.trim();
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_QUESTION));
        match text[start..].split_once('\n') {
            _ if text.is_empty() => "It is blocked, and does not say by what.".into(),
            _ if start == 0 => text.into(),
            Some((_, whole_lines)) => format!("…\n{whole_lines}"),
            None => format!("…{}", &text[start..]),
        }
    }
}
