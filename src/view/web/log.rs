//! A log in pieces, so that the page only ever adds to what a person is reading.

use super::html::plain;
use crate::store::Run;
use serde::Deserialize;
use serde_json::{Value as Json, json};

const PIECE: u64 = 128 * 1024;

/// A range of a log's bytes. With neither bound, it stands for the end of the log.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Range {
    from: Option<u64>,
    until: Option<u64>,
}

/// Returns whole lines from byte `start` to `end`, and in `rest` a last line that is unfinished.
pub fn piece(run: &Run, name: &str, range: Range) -> Json {
    let size = run.size(name);
    let until = range.until.unwrap_or(size).min(size);
    let mut start = range.from.unwrap_or(until.saturating_sub(PIECE)).min(until);
    let bytes = run.piece(name, start, PIECE.min(until - start));
    let mut bytes = &bytes.unwrap_or_default()[..];
    let reached = start + bytes.len() as u64;

    if range.from.is_none() && start > 0 {
        // A line that is longer than a piece is cut between two characters.
        let first_line = line_ends(bytes).next().filter(|&end| end < bytes.len());
        let skipped = first_line.or_else(|| bytes.iter().position(begins_character));
        bytes = &bytes[skipped.unwrap_or(0)..];
        start += skipped.unwrap_or(0) as u64;
    }
    let length = match line_ends(bytes).next_back() {
        _ if range.until.is_some() => bytes.len(),
        Some(end) => end,
        None if reached < size => {
            let last_character = bytes.iter().rposition(begins_character);
            last_character.filter(|&at| at > 0).unwrap_or(bytes.len())
        }
        None => 0,
    };
    let (lines, rest) = bytes.split_at(length);
    let plain = |bytes| plain(&String::from_utf8_lossy(bytes));
    json!({
        "start": start,
        "end": start + length as u64,
        "text": plain(lines),
        "rest": if reached == size { plain(rest) } else { String::new() },
        "has_more": reached < size,
        "size": size,
    })
}

/// Gives the place after each line. A line of progress ends in a CR that no LF follows.
fn line_ends(bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    let ends_line =
        |&at: &usize| bytes[at] == b'\n' || bytes.get(at + 1).is_some_and(|&next| next != b'\n');
    let signs = memchr::memchr2_iter(b'\n', b'\r', bytes);
    signs.filter(ends_line).map(|at| at + 1)
}

fn begins_character(byte: &u8) -> bool {
    !(0x80..0xc0).contains(byte)
}
