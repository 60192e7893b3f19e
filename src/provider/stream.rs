//! Reads a program's output in bounded memory.

use std::time::Duration;

/// The longest that a program which streams events may print nothing. This is above the ten minutes
/// that agents let a shell command run.
pub const SILENCE: Duration = Duration::from_secs(15 * 60);

/// A line longer than this is dropped. The limit has room for the longest answer, escaped.
const MAX_LINE: usize = 8 * crate::model::MAX_ANSWER;

const REPLACEMENT: &[u8] = br"\ufffd";

/// Cuts a stream into lines, in bounded memory.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    overlong: bool,
}

impl Lines {
    /// Adds `bytes`, and returns the lines that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.overlong |= self.partial.len() + piece.len() > MAX_LINE;
            if !self.overlong {
                self.partial.extend(piece);
            }
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.partial);
                if !std::mem::take(&mut self.overlong) {
                    lines.push(with_whole_characters(line));
                }
            }
        }
        lines
    }
}

/// JavaScript may cut a text in the middle of a surrogate pair, and writes the half as an escape
/// that serde refuses. Each such half becomes the replacement character.
fn with_whole_characters(mut line: Vec<u8>) -> Vec<u8> {
    let mut at = 0;
    while let Some(gap) = line.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += gap;
        let next = at + REPLACEMENT.len();
        match (escaped_unit(&line, at), escaped_unit(&line, next)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at = next,
            (Some(0xD800..0xE000), _) => line[at..next].copy_from_slice(REPLACEMENT),
            _ => {}
        }
        // This skips the escaped letter too, which may be another backslash.
        at += 2;
    }
    line
}

fn escaped_unit(line: &[u8], at: usize) -> Option<u16> {
    let digits = line.get(at..at + REPLACEMENT.len())?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

const TAIL_BYTES: usize = 2048;

/// The end of a program's output, which may explain a crash.
#[derive(Default)]
pub struct OutputTail(Vec<u8>);

impl OutputTail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn half_a_surrogate_pair_is_replaced_and_all_else_is_kept() {
        for (written, meant) in [
            (r"a\ud83d", "a\u{fffd}"),
            (r"\uDE00b", "\u{fffd}b"),
            (r"\ud83d\ude00", "😀"),
            (r"\ud83d\ud83d\ude00\ude00", "\u{fffd}😀\u{fffd}"),
            (r"\ud83d\u00e9\n", "\u{fffd}é\n"),
            (r"\\ud83d\\\ud83d", "\\ud83d\\\u{fffd}"),
        ] {
            let lines = Lines::default().push(format!("\"{written}\"\n").as_bytes());
            let read: String = serde_json::from_slice(&lines[0]).unwrap();
            assert_eq!(read, meant, "{written}");
        }
    }
}
