//! For programs that print one JSON event a line.

use std::time::Duration;

/// The longest that such a program may print nothing. It is above the ten minutes that agents let
/// a shell command run.
pub const SILENCE: Duration = Duration::from_secs(15 * 60);

/// A longer line is dropped. It has room for the longest answer, escaped.
const MAX_LINE: usize = 8 * crate::model::MAX_ANSWER;

/// Cuts a stream into lines, in bounded memory.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    overlong: bool,
}

impl Lines {
    /// The lines that `bytes` completes.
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
                    lines.push(line);
                }
            }
        }
        lines
    }
}
