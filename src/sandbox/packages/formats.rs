//! Writes a file of settings anew, with only what passes a sieve. Comments never pass.

use super::managers::{Format, Role};
use super::sieve::Sieve;
use quick_xml::events::Event;
use quick_xml::{Reader, escape};
use toml::Value;

/// Returns `None` if the text cannot be taken apart.
pub fn sift(format: Format, text: &str, sieve: &mut Sieve) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}');
    match format {
        Format::Lines | Format::Ini | Format::Yaml => Some(lines(format, text, sieve)),
        Format::Properties => {
            let joined = text.replace("\\\r\n", "").replace("\\\n", "");
            Some(lines(format, &joined, sieve))
        }
        Format::Toml => match toml_value("", Value::Table(text.parse().ok()?), sieve) {
            Some(Value::Table(kept)) => toml::to_string(&kept).ok(),
            _ => Some(String::new()),
        },
        Format::Xml => xml(text, sieve),
        Format::Netrc => {
            sieve.note(Role::Login, "");
            Some(String::new())
        }
        Format::Script => None,
    }
}

/// A line that the following lines may be indented under.
struct Parent<'a> {
    depth: usize,
    key: &'a str,
    /// A line with no value is only written once something under it has passed.
    unwritten: Option<&'a str>,
}

fn lines(format: Format, text: &str, sieve: &mut Sieve) -> String {
    let mut copy = String::new();
    let mut parents: Vec<Parent> = Vec::new();
    for line in text.split(['\n', '\r']).map(str::trim_end) {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with(['#', ';', '!']) {
            continue;
        }
        let indent = line.len() - content.len();
        let depth = match format {
            Format::Ini => indent,
            // The items of a list may be level with its key.
            Format::Yaml => indent + usize::from(content.starts_with("- ")),
            _ => 0,
        };
        parents.retain(|parent| parent.depth < depth);
        if format == Format::Ini && parents.is_empty() && content.starts_with('[') {
            copy.extend([content.split_inclusive(']').next().unwrap_or(""), "\n"]);
            continue;
        }
        let (key, value) = split_line(format, content, !parents.is_empty());
        parents.push(Parent {
            depth,
            key: key.trim().trim_matches(['"', '\'']),
            unwritten: value.is_empty().then_some(line),
        });
        if value.is_empty() {
            continue;
        }
        let keys = parents.iter().map(|parent| parent.key);
        let keys: Vec<&str> = keys.filter(|key| !key.is_empty()).collect();
        if let Some(kept) = sieve.pass(&keys.join("."), value) {
            for parent in &mut parents {
                copy.extend(
                    parent
                        .unwritten
                        .take()
                        .into_iter()
                        .flat_map(|it| [it, "\n"]),
                );
            }
            copy.extend([&line[..line.len() - value.len()], kept.as_str(), "\n"]);
        }
    }
    copy
}

/// Returns a line's key and value. The key is empty if the line continues the value above it.
fn split_line(format: Format, line: &str, is_indented: bool) -> (&str, &str) {
    let split = match format {
        Format::Ini if is_indented => None,
        Format::Ini => line.split_once(['=', ':']),
        Format::Yaml if line.starts_with("- ") => line.split_once("- "),
        Format::Yaml => line
            .split_once(": ")
            .or_else(|| Some((line.strip_suffix(':')?, ""))),
        Format::Properties => line.split_once(['=', ':', ' ', '\t']),
        _ => line.split_once(['=', ' ', '\t']),
    };
    let (key, value) = split.unwrap_or(("", line));
    (key, value.trim_start_matches(['=', ' ', '\t']))
}

fn toml_value(key: &str, value: Value, sieve: &mut Sieve) -> Option<Value> {
    match value {
        Value::Table(table) => {
            let kept = table.into_iter().filter_map(|(name, value)| {
                let inner = format!("{key}.{name}");
                let kept = toml_value(inner.trim_start_matches('.'), value, sieve)?;
                Some((name, kept))
            });
            let kept: toml::Table = kept.collect();
            (!kept.is_empty()).then_some(Value::Table(kept))
        }
        Value::Array(items) => {
            let items = items.into_iter();
            let kept = items.filter_map(|item| toml_value(key, item, sieve));
            let kept: Vec<Value> = kept.collect();
            (!kept.is_empty()).then_some(Value::Array(kept))
        }
        Value::String(text) => sieve.pass(key, &text).map(Value::String),
        other => sieve.pass(key, &other.to_string()).map(|_| other),
    }
}

fn xml(source: &str, sieve: &mut Sieve) -> Option<String> {
    let mut reader = Reader::from_str(source);
    let mut names: Vec<String> = Vec::new();
    // This has what has passed in the document, and then in each open element.
    let mut contents = vec![String::new()];
    // An element has text only as long as it has no children.
    let mut text: Option<String> = None;
    loop {
        let piece = match reader.read_event().ok()? {
            Event::Start(tag) => {
                names.push(tag.local_name().to_string());
                contents.push(String::new());
                text = Some(String::new());
                continue;
            }
            Event::End(_) => {
                let mut content = contents.pop()?;
                if let Some(text) = text.take().filter(|text| !text.trim().is_empty())
                    && let Some(kept) = sieve.pass(&names.join("."), text.trim())
                {
                    content = escape::escape(kept).into_owned();
                }
                let name = names.pop()?;
                if !content.is_empty() {
                    let element = format!("<{name}>{content}</{name}>\n");
                    contents.last_mut()?.push_str(&element);
                }
                continue;
            }
            Event::Text(piece) => piece.into_inner().into_owned(),
            Event::CData(piece) => piece.into_inner().into_owned(),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => character.into(),
                _ => escape::resolve_xml_entity(&entity).unwrap_or("").into(),
            },
            Event::Eof => return contents.pop().filter(|_| names.is_empty()),
            _ => continue,
        };
        if let Some(text) = &mut text {
            text.push_str(&piece);
        }
    }
}
