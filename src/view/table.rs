//! Lines up cells that may hold colours and wide characters.

use console::{Alignment, measure_text_width, pad_str, truncate_str};

const GAP: &str = "  ";

pub fn widths(rows: &[Vec<String>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell| measure_text_width(cell))
            .max()
    };
    (0..columns)
        .map(|column| width(column).unwrap_or(0))
        .collect()
}

pub fn pad(cell: &str, width: usize) -> String {
    pad_str(cell, width, Alignment::Left, None).into_owned()
}

/// Empty columns take no room. With a `width`, each line is cut to it.
pub fn align(rows: &[Vec<String>], width: Option<usize>) -> String {
    let widths = widths(rows);
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row
            .iter()
            .zip(&widths)
            .filter(|(_, width)| **width > 0)
            .map(|(cell, &width)| pad(cell, width))
            .collect();
        let line = cells.join(GAP);
        format!(
            "{}\n",
            truncate_str(line.trim_end(), width.unwrap_or(usize::MAX), "…")
        )
    };
    rows.iter().map(line).collect()
}

/// Lines up the rows as `align` does, but wraps the last column.
pub fn wrap_last(rows: &[Vec<String>], width: Option<usize>) -> String {
    const NARROWEST: usize = 24;
    let widths = widths(rows);
    let used: usize = widths
        .iter()
        .rev()
        .skip(1)
        .filter(|&&width| width > 0)
        .map(|width| width + GAP.len())
        .sum();
    let room = width.map_or(usize::MAX, |width| {
        width.saturating_sub(used).max(NARROWEST)
    });
    let mut wrapped = Vec::new();
    for (last, before) in rows.iter().filter_map(|row| row.split_last()) {
        for (position, piece) in wrap(last, room).into_iter().enumerate() {
            let before = before.iter().map(|cell| {
                if position == 0 {
                    cell.clone()
                } else {
                    String::new()
                }
            });
            wrapped.push(before.chain([piece]).collect());
        }
    }
    align(&wrapped, None)
}

/// A long word, such as a path, stays whole so that it can be copied.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
        .into_iter()
        .map(Into::into)
        .collect()
}
