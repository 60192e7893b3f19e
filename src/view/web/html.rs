use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Markdown's own HTML stays text, an image is never loaded, and a link only leads to a web page.
pub fn html(markdown: &str) -> String {
    let mut is_link = false;
    let events = Parser::new_ext(
        markdown,
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH,
    )
    .filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_link = dest_url.starts_with("https://") || dest_url.starts_with("http://");
            is_link.then_some(event)
        }
        Event::End(TagEnd::Link) => is_link.then_some(event),
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
