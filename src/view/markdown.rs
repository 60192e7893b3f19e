//! Writes Markdown that reads well as it is, and lays Markdown out for a terminal.

use super::table::{align, pad, widths, wrap};
use crate::text::printable;
use console::{Style, measure_text_width};
use regex::Regex;
use std::sync::LazyLock;

/// A `<` that may begin HTML, or a backtick that may pair with one on another line, after any backslashes.
static ACTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\*)(<[A-Za-z/!?]|`)").expect("it is valid"));

/// Keeps a user's or an agent's text from becoming HTML: `Vec<T>` becomes `Vec\<T>`, and `a < b` stays.
pub fn escape(text: &str) -> String {
    outside_code(&printable(text), |prose| {
        ACTIVE.replace_all(prose, r"${1}${1}\${2}").into()
    })
}

fn unescape(markdown: &str) -> String {
    let halve =
        |found: &regex::Captures| format!("{}{}", &found[1][..found[1].len() / 2], &found[2]);
    outside_code(markdown, |prose| ACTIVE.replace_all(prose, halve).into())
}

/// Changes all but the backticks of a fence, and the spans that are code wherever their line may stand.
fn outside_code(text: &str, change: impl Fn(&str) -> String) -> String {
    let change_line = |line: &str| {
        let after_fence = line
            .trim_start()
            .strip_prefix("```")
            .map(|rest| rest.trim_start_matches('`'));
        if let Some(language) = after_fence.filter(|language| !language.contains('`')) {
            return format!(
                "{}{}",
                &line[..line.len() - language.len()],
                change(language)
            );
        }
        if !has_whole_spans(line) {
            return change(line);
        }
        let pieces = line.split('`').enumerate();
        let pieces = pieces.map(|(at, piece)| {
            if at % 2 == 1 {
                piece.into()
            } else {
                change(piece)
            }
        });
        pieces.collect::<Vec<_>>().join("`")
    };
    text.split_inclusive('\n').map(change_line).collect()
}

fn has_whole_spans(line: &str) -> bool {
    // A link's target may swallow a backtick.
    let has_link_and_tag = line.contains("](") && line.contains('<');
    line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`")
        && !has_link_and_tag
}

/// The first row is the head. Columns with nothing under it are left out.
pub fn table(rows: &[Vec<String>]) -> String {
    let rows: Vec<Vec<String>> = rows
        .iter()
        .map(|row| {
            row.iter()
                .map(|cell| escape(cell).replace('|', "\\|").replace('\n', " "))
                .collect()
        })
        .collect();
    let (all, used) = (widths(&rows), widths(&rows[1..]));
    let line = |cells: Vec<String>| {
        let cells = cells
            .iter()
            .zip(&all)
            .zip(&used)
            .filter(|(_, used)| **used > 0)
            .map(|((cell, &width), _)| pad(cell, width));
        format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let rule = all.iter().map(|&width| "-".repeat(width)).collect();
    [rows[0].clone(), rule]
        .into_iter()
        .chain(rows[1..].iter().cloned())
        .map(line)
        .collect()
}

/// `base` says which stream the styles are for.
pub fn for_terminal(markdown: &str, width: usize, base: &Style) -> String {
    let markdown = unescape(&printable(markdown));
    let mut lines = markdown.lines().peekable();
    let (mut shown, mut in_code) = (String::new(), false);
    while let Some(line) = lines.next() {
        let bare = line.trim_start();
        if bare.starts_with("```") {
            in_code = !in_code;
            shown += &format!("{}\n", base.clone().dim().apply_to(line));
        } else if in_code || line.starts_with("    ") {
            shown += &format!("{line}\n");
        } else if let Some(heading) = bare
            .strip_prefix('#')
            .and_then(|rest| rest.trim_start_matches('#').strip_prefix(' '))
        {
            shown.extend(
                wrap(heading, width)
                    .iter()
                    .map(|piece| format!("{}\n", base.clone().bold().apply_to(piece))),
            );
        } else if bare.starts_with('|') && lines.peek().is_some_and(|rule| is_rule(rule)) {
            let body =
                std::iter::from_fn(|| lines.next_if(|line| line.trim_start().starts_with('|')))
                    .skip(1);
            shown += &lay_out_table(
                &std::iter::once(line)
                    .chain(body)
                    .map(cells)
                    .collect::<Vec<_>>(),
                width,
                base,
            );
        } else {
            let text = bare
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .strip_prefix(['-', '*', '.'])
                .and_then(|rest| rest.strip_prefix(' '));
            let (lead, text) = line.split_at(line.len() - text.unwrap_or(bare).len());
            shown += &hang(lead, text, width);
        }
    }
    shown
}

/// Wraps `text` under its own first word.
fn hang(lead: &str, text: &str, width: usize) -> String {
    let indent = " ".repeat(measure_text_width(lead));
    let pieces = wrap(text, width.saturating_sub(indent.len()).max(20));
    pieces
        .iter()
        .enumerate()
        .map(|(at, piece)| format!("{}{piece}\n", if at == 0 { lead } else { &indent }))
        .collect()
}

fn is_rule(line: &str) -> bool {
    line.contains('-') && line.chars().all(|c| "|-: ".contains(c))
}

fn cells(line: &str) -> Vec<String> {
    let line = line.trim().replace("\\|", "\0");
    let line = line.strip_prefix('|').unwrap_or(&line);
    line.strip_suffix('|')
        .unwrap_or(line)
        .split('|')
        .map(|cell| cell.trim().replace('\0', "|"))
        .collect()
}

/// One that is too wide becomes a block for each row.
fn lay_out_table(rows: &[Vec<String>], width: usize, base: &Style) -> String {
    let dim = |cell: &String| base.clone().dim().apply_to(cell).to_string();
    if widths(rows).iter().map(|width| width + 2).sum::<usize>() <= width.saturating_add(2) {
        return align(
            &[&[rows[0].iter().map(dim).collect()], &rows[1..]].concat(),
            None,
        );
    }
    let label_width = rows[0]
        .iter()
        .skip(1)
        .map(|cell| measure_text_width(cell))
        .max()
        .unwrap_or(0);
    let block = |row: &Vec<String>| {
        let fields = rows[0]
            .iter()
            .zip(row)
            .skip(1)
            .filter(|(_, cell)| !cell.is_empty());
        let fields: String = fields
            .map(|(label, cell)| {
                hang(
                    &format!("  {}  ", dim(&pad(label, label_width))),
                    cell,
                    width,
                )
            })
            .collect();
        format!("{}\n{fields}", base.clone().bold().apply_to(&row[0]))
    };
    rows[1..].iter().map(block).collect()
}
