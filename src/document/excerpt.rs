//! The lines of a file that a diagnostic shows.

use crate::model::Span;
use crate::text::printable;
use miette::{MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};
use std::ops::Range;

/// The most characters that are shown before the marked text, of it, and after it.
const MAX_CHARACTERS: usize = 100;
const MAX_LINES: usize = 6;

/// The lines around a span, cut short and safe to print. Given the whole file, miette would print a
/// line of any length with its control characters, and would count columns in bytes.
#[derive(Debug)]
pub struct Excerpt {
    file: String,
    line: usize,
    column: usize,
    text: String,
    /// The part of `text` that the diagnostic is about.
    pub marked: Range<usize>,
}

impl Excerpt {
    /// `text` is shown in place of the span's own source, and has the same offsets.
    pub fn new(span: &Span, text: &str) -> Self {
        let start = span.range.start;
        let whole = text[span.range.clone()].trim_end_matches('\n');
        let marked = beginning(whole);
        let before = text[..start].rsplit('\n').next().unwrap_or_default();
        let after = text[start + marked.len()..]
            .lines()
            .next()
            .unwrap_or_default();

        let mut shown = String::new();
        if ending(before).len() < before.len() {
            shown.push('…');
        }
        shown += &printable(ending(before));
        let marked_from = shown.len();
        shown += &printable(marked);
        let marked_to = shown.len();
        if marked.len() < whole.len() {
            shown.push('…');
        } else {
            shown += &printable(beginning(after));
            if beginning(after).len() < after.len() {
                shown.push('…');
            }
        }
        // Without a line end, miette leaves out an empty line and a mark at the very end.
        shown.push('\n');

        let (line, column) = span.position();
        Self {
            file: printable(&span.source.name),
            line,
            column,
            text: shown,
            marked: marked_from..marked_to,
        }
    }
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        Ok(Box::new(MietteSpanContents::new_named(
            self.file.clone(),
            self.text.as_bytes(),
            (0..self.text.len()).into(),
            self.line - 1,
            self.column - 1,
            self.text.lines().count(),
        )))
    }
}

fn beginning(text: &str) -> &str {
    let text = match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => &text[..end],
        None => text,
    };
    match text.match_indices('\n').nth(MAX_LINES - 1) {
        Some((end, _)) => &text[..end],
        None => text,
    }
}

fn ending(line: &str) -> &str {
    match line.char_indices().nth_back(MAX_CHARACTERS - 1) {
        Some((start, _)) => &line[start..],
        None => line,
    }
}
