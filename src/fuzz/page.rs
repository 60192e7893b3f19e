//! Markdown, for the web view and for a terminal.

use crate::view::{markdown, web};
use console::Style;
use regex::Regex;
use std::sync::LazyLock;

/// All that the page may have.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let tags = [
        r"</?(p|h[1-6]|em|strong|del|code|pre|blockquote|ul|ol|li|table|thead|tbody|tr|th|td)>",
        r#"<(br|hr) />|<ol start="\d+">|<t[hd] class="align-\w+">"#,
        r#"<code class="language-[^"<]*">"#,
        r#"<a target="_blank" rel="noreferrer" href="https?://[^"<]*"( title="[^"<]*")?>|</a>"#,
    ];
    Regex::new(&tags.join("|")).unwrap()
});

pub fn page(text: &str) {
    let escaped = markdown::escape(text);
    for text in [text, &escaped] {
        let html = web::html(text);
        assert!(!TAG.replace_all(&html, "").contains('<'), "{html}");
        for width in [0, 40] {
            let shown = markdown::for_terminal(text, width, &Style::new().force_styling(false));
            let is_code = |c: char| c.is_control() && !"\n\t".contains(c);
            assert!(!shown.contains(is_code), "{shown:?}");
        }
    }
}
