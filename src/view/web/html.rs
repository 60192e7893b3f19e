//! Renders a person's or an agent's Markdown so that nothing of it is lost, and nothing of it acts.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

/// Markdown's own HTML stays text, an image is never loaded, and a link only leads to a web page.
pub fn html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    // This holds the closing event of each open link or image.
    let mut endings = Vec::new();
    let events = Parser::new_ext(markdown, options)
        .into_offset_iter()
        .filter_map(|(event, range)| match event {
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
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

/// Renders a program's output or an agent's data as it is, in a code block.
pub fn verbatim(text: &str) -> String {
    let block = [
        Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::Text(console::strip_ansi_codes(text).into()),
        Event::End(TagEnd::CodeBlock),
    ];
    render(block.into_iter())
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
