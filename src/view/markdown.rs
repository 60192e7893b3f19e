//! Writes Markdown that reads well as it is, and lays Markdown out for a terminal.

use super::table::{align, pad, widths, wrap};
use crate::text::{printable, without_colours};
use console::{Style, measure_text_width};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// Matches a `<` that may begin HTML, or a backtick that may pair up across lines, with the
/// backslashes before it.
static ACTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\\*)(<[A-Za-z/!?]|`)").expect("it is valid"));

/// Keeps a user's or an agent's text from becoming HTML: `Vec<T>` becomes `Vec\<T>`, and `a < b` stays.
pub fn escape(text: &str) -> String {
    outside_code(&printable(&without_colours(text)), |prose| {
        ACTIVE.replace_all(prose, r"${1}${1}\${2}").into()
    })
}

fn unescape(markdown: &str) -> String {
    let halve =
        |found: &regex::Captures| format!("{}{}", &found[1][..found[1].len() / 2], &found[2]);
    outside_code(markdown, |prose| ACTIVE.replace_all(prose, halve).into())
}

/// Applies `change` to all but a fence's backticks and the spans that are certain to be code.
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

/// Writes a table whose first row is the head. A column with an empty body is left out.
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

/// What the parser has found a line to be.
#[derive(Clone)]
enum Line {
    Prose,
    /// The first line of a list's item, with the length of its indent and marker.
    Item(usize),
    Fence,
    Code,
    Heading(String),
    Table(Vec<Vec<String>>),
    /// A further line of a heading or a table, which is shown with the first.
    Continued,
}

/// Only blocks are laid out. The text in them stays as it was written, since an agent's
/// `__init__` or `2*3*4` is no emphasis. `base` says which stream the styles are for.
pub fn for_terminal(markdown: &str, width: usize, base: &Style) -> String {
    let markdown = printable(&without_colours(markdown));
    let mut shown = String::new();
    for (line, kind) in markdown.lines().zip(classify(&markdown)) {
        let line = unescape(line);
        match kind {
            // An indented line may be a command, which must stay on one line to be copied.
            Line::Prose if line.starts_with("    ") => shown += &format!("{line}\n"),
            Line::Prose => {
                let text = line.trim_start();
                shown += &hang(&line[..line.len() - text.len()], text, width);
            }
            Line::Item(lead) => {
                let (lead, text) = line.split_at_checked(lead).unwrap_or(("", &line));
                shown += &hang(lead, text, width);
            }
            Line::Fence => shown += &format!("{}\n", base.clone().dim().apply_to(line)),
            Line::Code => shown += &format!("{line}\n"),
            Line::Heading(text) => {
                for piece in wrap(&text, width) {
                    shown += &format!("{}\n", base.clone().bold().apply_to(piece));
                }
            }
            Line::Table(rows) => shown += &lay_out_table(&rows, width, base),
            Line::Continued => {}
        }
    }
    shown
}

/// Classifies each line. A line that the parser gives no event for stays prose, so none is lost.
fn classify(markdown: &str) -> Vec<Line> {
    let line_ends = markdown.match_indices('\n').map(|(at, _)| at + 1);
    let starts: Vec<usize> = std::iter::once(0).chain(line_ends).collect();
    let line_at = |offset: usize| starts.partition_point(|&start| start <= offset) - 1;
    let lines_of = |range: &Range<usize>| {
        line_at(range.start)..=line_at(range.end.saturating_sub(1).max(range.start))
    };

    let mut lines = vec![Line::Prose; starts.len()];
    let mut events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let first = line_at(range.start);
        // A heading or a table behind a list's marker or a `>` stays prose, and keeps that sign.
        let opens_line = || markdown[starts[first]..range.start].trim_end().is_empty();
        match event {
            Event::Start(Tag::Item) => {
                let marker = markdown[range.start..].trim_start();
                let text = marker
                    .trim_start_matches(|c: char| !c.is_whitespace())
                    .trim_start_matches(' ');
                let line = line_at(markdown.len() - marker.len());
                lines[line] = Line::Item(markdown.len() - text.len() - starts[line]);
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                lines[lines_of(&range)].fill(match kind {
                    CodeBlockKind::Fenced(_) => Line::Fence,
                    CodeBlockKind::Indented => Line::Code,
                });
                for (_, code) in until(&mut events, TagEnd::CodeBlock) {
                    lines[lines_of(&code)].fill(Line::Code);
                }
            }
            Event::Start(Tag::Heading { level, .. }) if opens_line() => {
                let parts = until(&mut events, TagEnd::Heading(level));
                let end = parts.map(|(_, part)| part.end).max();
                let written = &markdown[range.start..end.unwrap_or(range.start)];
                let text = written.trim_start_matches('#').strip_prefix([' ', '\t']);
                lines[lines_of(&range)].fill(Line::Continued);
                lines[first] = Line::Heading(unescape(text.unwrap_or(written).trim()));
            }
            Event::Start(Tag::Table(_)) if opens_line() => {
                let rows = rows(markdown, until(&mut events, TagEnd::Table));
                lines[lines_of(&range)].fill(Line::Continued);
                lines[first] = Line::Table(rows);
            }
            _ => {}
        }
    }
    lines
}

/// Returns the events inside the block that has just begun.
fn until<'a>(
    events: impl Iterator<Item = (Event<'a>, Range<usize>)>,
    end: TagEnd,
) -> impl Iterator<Item = (Event<'a>, Range<usize>)> {
    events.take_while(move |(event, _)| *event != Event::End(end))
}

/// Returns the cells of a table, as they were written.
fn rows<'a>(
    markdown: &str,
    events: impl Iterator<Item = (Event<'a>, Range<usize>)>,
) -> Vec<Vec<String>> {
    let text = |cell: &str| unescape(&cell.trim().replace("\\|", "|"));
    let mut rows = Vec::new();
    let mut cells: Vec<Range<usize>> = Vec::new();
    for (event, range) in events {
        match event {
            Event::Start(Tag::TableCell) => cells.push(range),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                // The parser drops a row's surplus cells, so the last cell is widened to hold them.
                let row = markdown[range.clone()].trim_end();
                let end = range.start + row.strip_suffix('|').unwrap_or(row).len();
                if let Some(last) = cells.last_mut() {
                    last.end = last.end.max(end);
                }
                rows.push(cells.drain(..).map(|cell| text(&markdown[cell])).collect());
            }
            _ => {}
        }
    }
    rows
}

/// Wraps `text` after `lead`, with a hanging indent as wide as `lead`.
fn hang(lead: &str, text: &str, width: usize) -> String {
    let indent = " ".repeat(measure_text_width(lead));
    let pieces = wrap(text, width.saturating_sub(indent.len()).max(20));
    pieces
        .iter()
        .enumerate()
        .map(|(at, piece)| format!("{}{piece}\n", if at == 0 { lead } else { &indent }))
        .collect()
}

/// A table that is too wide becomes a block for each row.
fn lay_out_table(rows: &[Vec<String>], width: usize, base: &Style) -> String {
    let dim = |cell: &String| base.clone().dim().apply_to(cell).to_string();
    let needed: usize = widths(rows).iter().map(|width| width + 2).sum();
    if rows.len() == 1 || needed <= width.saturating_add(2) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use indoc::indoc;

    fn shown(text: &str, width: usize) -> String {
        for_terminal(&escape(text), width, &Style::new().force_styling(false))
    }

    #[test]
    fn blocks_are_laid_out_and_their_text_stays_as_written() {
        let text = indoc! {r"
            ## Vec<T> in __init__ ##
            Keep 2*3*4, &lt;, \<w and [a link](to/a/long-path/that/stays-whole).

            [unused]: /a/definition

            1) An item that is too long for one line
                + and one inside it that is long too

            ~~~
            # no heading, and too long for one line <b>
            ~~~

            a | b
            --|--
            1 \| 2 | 3 | 4
            | 5 |

            > # Quoted
        "};
        insta::assert_snapshot!(shown(text, 30), @r"
        Vec<T> in __init__
        Keep 2*3*4, &lt;, \<w and [a
        link](to/a/long-path/that/stays-whole).

        [unused]: /a/definition

        1) An item that is too long
           for one line
            + and one inside it that
              is long too

        ~~~
        # no heading, and too long for one line <b>
        ~~~

        a      b
        1 | 2  3 | 4
        5

        > # Quoted
        ");
    }

    #[test]
    fn no_word_is_lost_whatever_surrounds_it() {
        let pieces = [
            "word", "word", "\n", "\n", "\n\n", " ", "    ", "\t", "# ", "- ", "1. ", "> ", "|",
            "\n-|-\n", "\n===\n", "```", "~~~", "`", "\\", "<b>", "[", "]: ", "*", "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..20)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let kept = shown(&text, 200).matches("word").count();
            assert_eq!(kept, text.matches("word").count(), "{text:?}");
        }
    }
}
