//! A check of a pull request that has failed, and the telling part of its log.

use super::markdown::visible;
use super::quote;
use regex::bytes::Regex;
use serde::Deserialize;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

const MAX_LINE: u64 = 400;
const FIRST_ERRORS: usize = 20;
const LAST_ERRORS: usize = 40;
const LINES_AFTER_ERROR: usize = 3;
const LAST_LINES: usize = 60;
/// GitHub and Gitea end a failed step with this, and only cleaning up follows.
const END_OF_STEP: &[u8] = b"##[error]Process completed";

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i-u)(?:error|fail(?:ed|ure)?|fatal|panic(?:ked)?|exception|traceback|not ok)\b";
    Regex::new(words).expect("the expression is valid")
});
/// Matches a line's timestamp, a colour, and GitLab's mark of a section.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let noise =
        r"^\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[0-9;?]*[A-Za-z]|section_(?:start|end):\S+|[\r\n]";
    Regex::new(noise).expect("the expression is valid")
});

#[derive(Debug, Default, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub url: Option<String>,
    pub summary: Option<String>,
    #[serde(default)]
    pub annotations: Vec<String>,
    /// What the forge needs to give the check's log.
    pub log: Option<String>,
    /// Why no agent could mend it, such as `was cancelled`.
    pub obstacle: Option<String>,
    #[serde(skip)]
    pub excerpt: Option<Excerpt>,
}

impl FailedCheck {
    /// Quotes the check in at most `room` bytes, though its name is always given.
    pub fn quoted(&self, room: usize) -> String {
        let name = quote::quoted(&format!("The check {} failed.", quote::line(&self.name)));
        let summary = self.summary.as_deref().map(visible);
        let told = self.url.iter().chain(&self.annotations).chain(&summary);
        let room = room.saturating_sub(name.len());
        let share = if self.excerpt.is_some() {
            room / 3
        } else {
            room
        };
        let mut lines = vec![name];
        lines.extend(fitting(told.flat_map(|text| text.lines()), share));
        if let Some(Excerpt { errors, end }) = &self.excerpt {
            let errors = errors.iter().map(String::as_str);
            if errors.len() > 0 {
                lines.extend(fitting(
                    ["Errors in its log:"].into_iter().chain(errors),
                    share,
                ));
            }
            let heading = fitting(["The end of its log:"].into_iter(), share);
            let share = share.saturating_sub(heading.concat().len() + 1);
            let end = fitting(end.iter().rev().map(String::as_str), share);
            lines.extend(heading.into_iter().chain(end.into_iter().rev()));
        }
        lines.join("\n")
    }
}

/// Quotes as many of the lines as fit in `room` bytes.
fn fitting<'a>(lines: impl Iterator<Item = &'a str>, room: usize) -> Vec<String> {
    let lines =
        lines.map(|line| quote::quoted(&line[..line.floor_char_boundary(MAX_LINE as usize)]));
    let mut size = 0;
    let fits = |line: &String| {
        size += line.len() + 1;
        size <= room
    };
    lines.take_while(fits).collect()
}

#[derive(Debug)]
pub struct Excerpt {
    /// The first and the last lines that speak of an error before `end`, each with a few after it.
    errors: Vec<String>,
    end: Vec<String>,
}

impl Excerpt {
    /// Reads a log of any size, and with lines of any length, in little memory.
    pub fn of(log: &Path) -> io::Result<Self> {
        let mut log = BufReader::new(File::open(log)?);
        let mut errors = VecDeque::new();
        let mut end = VecDeque::new();
        let mut wanted = 0;
        loop {
            let mut line = Vec::new();
            if log.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if !line.ends_with(b"\n") {
                log.skip_until(b'\n')?;
            }
            let is_last = memchr::memmem::find(&line, END_OF_STEP).is_some();
            end.push_back(line);
            if end.len() > LAST_LINES
                && let Some(earlier) = end.pop_front()
            {
                if ERROR.is_match(&earlier) {
                    wanted = 1 + LINES_AFTER_ERROR;
                }
                if wanted > 0 {
                    wanted -= 1;
                    errors.push_back(earlier);
                }
                if errors.len() > FIRST_ERRORS + LAST_ERRORS {
                    errors.remove(FIRST_ERRORS);
                }
            }
            if is_last {
                break;
            }
        }
        let plain = |line: &Vec<u8>| {
            String::from_utf8_lossy(&NOISE.replace_all(line, &b""[..])).into_owned()
        };
        Ok(Self {
            errors: errors.iter().map(plain).collect(),
            end: end.iter().map(plain).collect(),
        })
    }
}
