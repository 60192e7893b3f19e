//! A log in pieces, so that the page only ever adds to what a person is reading.

use crate::store::Run;
use serde::Deserialize;
use serde_json::{Value as Json, json};

pub const PIECE: u64 = 128 * 1024;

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

    // A line that is longer than a piece is cut.
    if let Some(newline) = memchr::memchr(b'\n', bytes)
        && range.from.is_none()
        && start > 0
        && newline + 1 < bytes.len()
    {
        bytes = &bytes[newline + 1..];
        start += newline as u64 + 1;
    }
    let length = match memchr::memrchr(b'\n', bytes) {
        _ if range.until.is_some() => bytes.len(),
        Some(newline) => newline + 1,
        None if bytes.len() as u64 == PIECE => bytes.len(),
        None => 0,
    };
    let (lines, rest) = bytes.split_at(length);
    let plain = |bytes| console::strip_ansi_codes(&String::from_utf8_lossy(bytes)).into_owned();
    json!({
        "start": start,
        "end": start + length as u64,
        "text": plain(lines),
        "rest": if reached == size { plain(rest) } else { String::new() },
        "has_more": reached < size,
        "size": size,
    })
}
