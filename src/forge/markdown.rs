//! Changes Markdown outside its code, so that nothing in it is hidden or has an effect.

use crate::text::printable;
use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// Matches an HTML comment, and a link's definition that only serves as a comment.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?s:<!--.*?-->)|(?ms:^ {0,3}<!--.*)|(?m:^ {0,3}\[[^\]\n]*\]: *(?:#|<>)(?:[ \t].*)?$)")
});
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Default_Ignorable_Code_Point}"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^/"));
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"@|<|!\[|&#?\w+;"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the expression is valid")
}

fn code_in(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    let code = events
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    code.map(|(_, range)| range).collect()
}

/// Replaces each match from the offset `from` on that starts outside code, and gives that part.
fn outside_code(text: &str, from: usize, pattern: &Regex, replace: fn(&str) -> String) -> String {
    let code = code_in(text);
    let mut changed = String::new();
    let (mut copied, mut searched) = (from, from);
    while let Some(found) = pattern.find_at(text, searched) {
        let next = code.partition_point(|range| range.end <= found.start());
        if let Some(range) = code.get(next).filter(|it| it.contains(&found.start())) {
            searched = range.end;
            continue;
        }
        changed += &text[copied..found.start()];
        changed += &replace(found.as_str());
        (copied, searched) = (found.end(), found.end());
    }
    changed + &text[copied..]
}

/// Leaves what a person sees of the text on the forge.
pub fn visible(text: &str) -> String {
    without_invisible(&without_comments(text))
}

pub fn without_invisible(text: &str) -> String {
    INVISIBLE.replace_all(text, "").into_owned()
}

pub fn without_comments(text: &str) -> String {
    outside_code(&text.replace("\r\n", "\n"), 0, &HIDDEN, |_| String::new())
}

/// Escapes lines such as `/merge`, which GitLab would carry out. What stands `before` the text may
/// decide where its code is.
pub fn without_commands(before: &str, text: &str) -> String {
    outside_code(&format!("{before}{text}"), before.len(), &COMMAND, |_| {
        r"\/".into()
    })
}

/// Quotes an agent's text for a comment. No line of it can be a command or one of flow's markers,
/// and it mentions nobody, loads no image and has no HTML.
pub fn harmless(text: &str) -> String {
    let text = printable(visible(text).trim());
    let lines: Vec<String> = text.lines().map(|line| format!("> {line}")).collect();
    outside_code(&lines.join("\n"), 0, &ACTIVE, |found| match found {
        "@" => "@\u{200b}".into(),
        "<" => "&lt;".into(),
        "![" => r"!\[".into(),
        entity => entity.replace('&', "&amp;"),
    })
}
