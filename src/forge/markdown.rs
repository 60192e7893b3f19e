//! Tells what a forge shows of a Markdown text, and keeps the text from having an effect there.

use crate::text::printable;
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::{Captures, Regex};
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

const OPEN: &str = "<!--";
const CLOSE: &str = "-->";
/// An escape can change where the code is, and after so many rounds code is no longer spared.
const MAX_ROUNDS: usize = 4;

/// Matches a link's definition that only serves as a comment.
static DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^ {0,3}\[[^\]\n]*\]: *(?:#|<>)(?:[ \t].*)?$"));
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Default_Ignorable_Code_Point}"));
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(OPEN));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^/"));
/// Matches what every version of GitLab takes for code when it looks for commands.
static PLAIN_FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?ms)^```.*?\n```$"));
static MARKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"<|!\["));
static AT_OR_ENTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r"@|&#?\w+;"));
/// Matches a mention. It also matches a URL and the start of a mail address, which are none.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"https?://[\w./@-]+|[[:alnum:]]@|(?<at>@|(?i:&#0*64;|&#x0*40;|&commat;))(?<name>[\w/-]*)",
    )
});
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)((?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)
          [*_]*:?[*_]*\s+)
          ((?:issues?\ +)?([\w./-]*[\#!]\d+|GH-\d+|https?://[\w.:/-]+/\d+))",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the expression is valid")
}

/// Gives the places of the wanted events, in their order.
fn ranges_of(text: &str, is_wanted: fn(&Event) -> bool) -> Vec<Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter();
    let wanted = events.filter(|(event, _)| is_wanted(event));
    wanted.map(|(_, range)| range).collect()
}

fn code_in(text: &str) -> Vec<Range<usize>> {
    ranges_of(text, |event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
    })
}

fn overlaps(ranges: &[Range<usize>], other: Range<usize>) -> bool {
    let next = ranges.partition_point(|range| range.end <= other.start);
    ranges.get(next).is_some_and(|it| it.start < other.end)
}

/// Replaces each match that starts outside the `spared` ranges.
fn outside(
    text: &str,
    spared: &[Range<usize>],
    pattern: &Regex,
    replace: impl Fn(&Captures) -> String,
) -> String {
    let change = |found: &Captures| {
        let start = found.get(0).map_or(0, |it| it.start());
        match overlaps(spared, start..start + 1) {
            true => found[0].to_owned(),
            false => replace(found),
        }
    };
    pattern.replace_all(text, change).into_owned()
}

/// Escapes markup until none is left outside code.
fn escaped(mut text: String, markup: &Regex) -> String {
    let escape = |found: &Captures| found[0].replace('<', "&lt;").replace('[', r"\[");
    for _ in 0..MAX_ROUNDS {
        let changed = outside(&text, &code_in(&text), markup, escape);
        if changed == text {
            return text;
        }
        text = changed;
    }
    outside(&text, &[], markup, escape)
}

/// Where a text comes from, which decides how far a comment in it can reach.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The forge has the text, and hides all that follows an unclosed comment.
    Forge,
    /// One agent has written it, and an unclosed comment is a slip.
    Agent,
    /// It joins several texts, so a comment that runs over a blank line may be two slips.
    Template,
}

/// Only what the parser takes for HTML can hold a comment. Each byte is searched once.
fn comments_in(text: &str, origin: Origin) -> Vec<Range<usize>> {
    let html = ranges_of(text, |event| {
        matches!(event, Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock))
    });
    let mut comments = Vec::new();
    let mut open = None;
    for Range { start: mut at, end } in html {
        loop {
            let find = |mark: &str, from: usize| Some(from + text[from..end].find(mark)?);
            if open.is_none() {
                open = find(OPEN, at);
            }
            let Some(start) = open else { break };
            // `<!-->` is a whole comment.
            let Some(close) = find(CLOSE, at.max(start + 2)) else {
                break;
            };
            (at, open) = (close + CLOSE.len(), None);
            let mut start = start;
            if origin != Origin::Forge {
                start += text[start..close].rfind(OPEN).unwrap_or(0);
            }
            if origin != Origin::Template || !text[start..at].contains("\n\n") {
                comments.push(start..at);
            }
        }
        open = open.filter(|_| origin == Origin::Forge);
    }
    comments.extend(open.map(|start| start..text.len()));
    comments
}

fn without(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut left = String::new();
    let mut copied = 0;
    for range in ranges {
        left += &text[copied..range.start.max(copied)];
        copied = range.end.max(copied);
    }
    left + &text[copied..]
}

fn without_comments(text: &str, origin: Origin) -> String {
    let text = text.replace("\r\n", "\n");
    let mut hidden = comments_in(&text, origin);
    let shown = ranges_of(&text, |event| {
        matches!(event, Event::Text(_) | Event::Code(_))
    });
    let definitions = DEFINITION.find_iter(&text).map(|found| found.range());
    hidden.extend(definitions.filter(|it| !overlaps(&shown, it.clone())));
    without(&text, hidden)
}

/// Leaves what a person sees of the text on the forge.
pub fn visible(text: &str) -> String {
    without_invisible(&without_comments(text, Origin::Forge))
}

/// Leaves the text in which a forge looks for references, which is neither hidden nor code.
pub fn prose(text: &str) -> String {
    let text = without_comments(text, Origin::Forge);
    without(&text, code_in(&text))
}

/// Gives the words that a reader sees, without their markup.
pub fn rendered(text: &str) -> String {
    let mut words = String::new();
    for event in Parser::new(text) {
        match event {
            Event::Text(text) | Event::Code(text) => words += &text,
            Event::Html(html) => {
                let parts = html.split('<');
                words.extend(parts.map(|it| it.split_once('>').map_or(it, |(_, rest)| rest)));
            }
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::Paragraph | Tag::Item | Tag::Heading { .. }) => words.push(' '),
            _ => {}
        }
    }
    words
}

/// Leaves nothing hidden in a text that flow is to publish. It comes before masking and every other
/// check, since a removal joins what stood on both sides. No later stage removes anything.
pub fn publishable(text: &str, origin: Origin) -> String {
    with_comments_escaped(without_invisible(&without_comments(text, origin)))
}

pub fn without_invisible(text: &str) -> String {
    INVISIBLE.replace_all(text, "").into_owned()
}

pub fn with_comments_escaped(text: String) -> String {
    escaped(text, &COMMENT)
}

/// Keeps a description from mentioning anybody or closing an issue, unless the `allowed` text has
/// that name or reference.
pub fn without_effects(text: &str, allowed: &str) -> String {
    let words = allowed.split(|c: char| !c.is_alphanumeric() && !"@#!_-/.:".contains(c));
    let allowed: HashSet<&str> = words
        .map(|it| it.trim_end_matches(['.', ':', '!']))
        .collect();
    // GitLab also closes an issue from within code.
    let text = outside(text, &[], &CLOSING, |found| {
        match allowed.contains(&found[3]) {
            true => found[0].to_owned(),
            false => format!("{}({})", &found[1], &found[2]),
        }
    });
    outside(&text, &code_in(&text), &MENTION, |found| {
        match found.name("at").filter(|_| !allowed.contains(&found[0])) {
            Some(at) => format!("{}\u{200b}{}", at.as_str(), &found["name"]),
            None => found[0].to_owned(),
        }
    })
}

/// Escapes lines such as `/merge`, which GitLab would carry out. What stands `before` the text may
/// decide where its code is. Older versions of GitLab know only plain fences, and a line with `>>>`
/// can end one.
pub fn without_commands(before: &str, text: &str) -> String {
    let whole = format!("{before}{text}");
    let mut spared = Vec::new();
    spared.push(0..before.len());
    if !whole.lines().any(|it| it.trim_start().starts_with(">>>")) {
        let code = code_in(&whole).into_iter();
        let code: HashSet<_> = code
            .map(|it| (it.start, whole[..it.end].trim_end().len()))
            .collect();
        let fences = PLAIN_FENCE.find_iter(&whole).map(|found| found.range());
        spared.extend(
            fences.filter(|it| it.end > before.len() && code.contains(&(it.start, it.end))),
        );
    }
    outside(&whole, &spared, &COMMAND, |_| r"\/".into()).split_off(before.len())
}

/// Quotes an agent's text for a comment. No line of it can be a command or one of flow's markers,
/// and it mentions nobody, loads no image and has no HTML.
pub fn harmless(text: &str) -> String {
    let text = printable(text.trim());
    let lines: Vec<String> = text.lines().map(|line| format!("> {line}")).collect();
    let text = escaped(lines.join("\n"), &MARKUP);
    outside(
        &text,
        &code_in(&text),
        &AT_OR_ENTITY,
        |found| match &found[0] {
            "@" => "@\u{200b}".into(),
            "&lt;" => "&lt;".into(),
            entity => entity.replace('&', "&amp;"),
        },
    )
}
