//! Renders a person's or an agent's Markdown so that nothing of it is lost, and nothing of it acts.

use crate::text::{with_unix_line_ends, without_colours};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use std::ops::Range;

const CODE_BLOCK: Tag = Tag::CodeBlock(CodeBlockKind::Indented);
/// flow itself puts a backslash before these characters, to keep them from being markup.
const ESCAPED_BY_FLOW: [char; 3] = ['<', '`', '|'];

/// Markdown's own HTML stays text, an image is never loaded, and a link only leads to a web page.
pub fn html(markdown: &str) -> String {
    let markdown = &without_colours(markdown);
    // This holds the closing event of each open link or image.
    let mut endings = Vec::new();
    let events = parse(markdown)
        .into_iter()
        .filter_map(|(event, range)| match event {
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            Event::SoftBreak => Some(Event::HardBreak),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(CODE_BLOCK)),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                Some(emphasis(event, markdown, range.start, 1))
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => {
                Some(emphasis(event, markdown, range.start, 2))
            }
            Event::Start(Tag::Link { ref dest_url, .. }) if is_web_page(dest_url) => {
                endings.push(Some(Event::End(TagEnd::Link)));
                Some(event)
            }
            Event::Start(
                Tag::Link {
                    link_type,
                    dest_url,
                    ..
                }
                | Tag::Image {
                    link_type,
                    dest_url,
                    ..
                },
            ) => {
                let is_shown = matches!(link_type, LinkType::Autolink | LinkType::Email);
                endings.push((!is_shown).then(|| Event::Text(format!(" ({dest_url})").into())));
                None
            }
            Event::End(TagEnd::Link | TagEnd::Image) => endings.pop().flatten(),
            event => Some(event),
        });
    // Text never has a bare `<`, so only the renderer's own tags fit. The page forbids inline styles.
    render(events)
        .replace("<a href=", r#"<a target="_blank" rel="noreferrer" href="#)
        .replace(r#"<th style="text-align: "#, r#"<th class="align-"#)
        .replace(r#"<td style="text-align: "#, r#"<td class="align-"#)
}

/// Parses Markdown, and puts back what the parser drops: backslashes, lines that look like a link's
/// definition, and the cells beyond a table's head. The last two become blocks of code.
fn parse(markdown: &str) -> Vec<(Event<'_>, Range<usize>)> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let source = |range: Range<usize>| markdown.get(range).unwrap_or_default();
    let as_code = |text: &str| {
        let text = text.trim();
        let block = (!text.is_empty()).then(|| code_block(text.into()));
        block.into_iter().flatten().map(|event| (event, 0..0))
    };
    let definitions = |skipped: &str| {
        let start = skipped.find('[').filter(|_| skipped.contains("]:"));
        as_code(&skipped[start.unwrap_or(skipped.len())..])
    };
    let mut events = Vec::new();
    // The events so far account for the text up to here.
    let mut read_until = 0;
    let (mut table_start, mut cell_end, mut has_lost_cell) = (0, 0, false);
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        let skipped = match event {
            Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => source(read_until..range.end),
            _ => source(read_until..range.start),
        };
        if !matches!(events.last(), Some((Event::Start(Tag::CodeBlock(_)), _))) {
            events.extend(definitions(skipped));
        }
        read_until = read_until.max(match event {
            Event::Start(_) => range.start,
            _ => range.end,
        });
        let has_lost_backslash = match &event {
            Event::Text(text) => skipped.ends_with('\\') && !text.starts_with(ESCAPED_BY_FLOW),
            Event::HardBreak => source(range.clone()).starts_with('\\'),
            _ => false,
        };
        if has_lost_backslash {
            events.push((Event::Text("\\".into()), range.clone()));
        }
        match event {
            Event::Start(Tag::Table(_)) => (table_start, has_lost_cell) = (events.len(), false),
            Event::End(TagEnd::TableCell) => cell_end = range.end,
            Event::End(TagEnd::TableRow) => {
                let rest = source(cell_end..range.end);
                has_lost_cell |= rest.contains(|c: char| c != '|' && !c.is_whitespace());
            }
            Event::End(TagEnd::Table) if has_lost_cell => {
                events.truncate(table_start);
                events.extend(as_code(source(range)));
                continue;
            }
            _ => {}
        }
        events.push((event, range));
    }
    events.extend(definitions(source(read_until..markdown.len())));
    events
}

/// Renders a program's output or an agent's data as it is, in a code block.
pub fn verbatim(text: &str) -> String {
    render(code_block(plain(text)).into_iter())
}

/// Makes what was written for a terminal readable without one.
pub fn plain(output: &str) -> String {
    with_unix_line_ends(&console::strip_ansi_codes(output))
}

fn code_block(text: String) -> [Event<'static>; 3] {
    [
        Event::Start(CODE_BLOCK),
        Event::Text(text.into()),
        Event::End(TagEnd::CodeBlock),
    ]
}

fn render<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn is_web_page(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

/// Keeps the signs where they are more likely a part of a name, a pattern or a sum, as in
/// `__init__.py`, `src/*.rs` and `2*3*4`.
fn emphasis<'a>(event: Event<'a>, markdown: &'a str, start: usize, width: usize) -> Event<'a> {
    let (before, from_signs) = markdown.split_at(start);
    let Some((signs, after)) = from_signs.split_at_checked(width) else {
        return event;
    };
    let is_literal = signs.starts_with('_')
        || before.ends_with(|last: char| last == '/' || last.is_ascii_alphanumeric())
        || (width == 1 && after.starts_with(['.', '/']));
    if is_literal {
        Event::Text(signs.into())
    } else {
        event
    }
}
