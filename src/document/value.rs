//! A TOML tree in which every key and value knows its file and position, even after a merge.

use super::Diagnostics;
use crate::model::{Problem, Source, Span};
use indexmap::IndexMap;
use serde_json::Value as Json;
use std::rc::Rc;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub type Table = IndexMap<String, Entry>;

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Span,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub node: Node,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Node {
    Scalar(Json),
    List(Vec<Value>),
    Table(Table),
}

/// Returns `None` if the syntax is wrong, since a partly recovered tree would only bring false
/// errors.
pub fn parse(source: &Rc<Source>, diagnostics: &mut Diagnostics) -> Option<Value> {
    let mut returns = source.text.match_indices('\r').map(|(start, _)| start);
    if let Some(start) = returns.find(|&start| !source.text[start..].starts_with("\r\n")) {
        let problem = Problem::new("this line ends in a CR alone, which TOML does not allow");
        let help = "save the file with LF or CR LF line ends";
        diagnostics.error(&source.span(start..start + 1), problem.help(help));
        return None;
    }
    let (table, errors) = DeTable::parse_recoverable(&source.text);
    let mut reported_until = None;
    let mut mistakes = Vec::new();
    let mut fences = Vec::new();
    let mut errors: Vec<_> = errors
        .iter()
        .map(|error| (source.span(error.span().unwrap_or(0..0)), error))
        .collect();
    errors.sort_by_key(|(span, _)| span.range.start);
    for (span, error) in &errors {
        // One typo often causes several errors on its line.
        if reported_until.is_some_and(|end| span.range.start <= end) {
            continue;
        }
        let start = source.text[..span.range.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        let line = source.text[start..].split('\n').next().unwrap_or_default();
        reported_until = Some(start + line.len());
        if ["```", "~~~"]
            .iter()
            .any(|fence| line.trim_start().starts_with(fence))
        {
            fences.push(source.span(start..start + line.len()));
        }
        mistakes.push((
            span,
            Problem::new(error.message()).help(syntax_help(line, error.message())),
        ));
    }
    match fences.first() {
        // The prose around a pasted block would only bring more errors with the same cure.
        Some(fence) => {
            let problem = Problem::new("this line is a Markdown fence, which is not TOML");
            diagnostics.error(
                fence,
                problem.help("keep only what stands between the two fences"),
            );
        }
        None => mistakes
            .into_iter()
            .for_each(|(span, problem)| diagnostics.error(span, problem)),
    }
    errors.is_empty().then(|| {
        convert(
            source,
            Spanned::new(0..0, DeValue::Table(table.into_inner())),
            diagnostics,
        )
    })
}

fn syntax_help(line: &str, message: &str) -> &'static str {
    if message.contains("recurs") {
        "lists, tables and dotted keys may be at most 80 deep"
    } else if line.contains(['“', '”', '‘', '’', '«', '»']) {
        "TOML needs straight quotes: \" or '"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{3000}', '\u{200b}', '\u{feff}']) {
        "this line holds a no-break or invisible space; type it again with plain spaces"
    } else if line.contains('\\') {
        "a backslash starts an escape between double quotes; use single quotes, as in 'C:\\Users'"
    } else if message.contains("duplicate") {
        "a key or table may be given once; remove or rename one of the two"
    } else {
        "write `key = \"text\"`, `key = [\"a\", \"b\"]` or `[table]`; text of several lines goes between \"\"\""
    }
}

fn convert(source: &Rc<Source>, value: Spanned<DeValue>, diagnostics: &mut Diagnostics) -> Value {
    let span = source.span(value.span());
    let mut number = |number: Option<Json>| {
        Node::Scalar(number.unwrap_or_else(|| {
            diagnostics.error(
                &span,
                Problem::new("this number is out of range").help("give a smaller, finite number"),
            );
            1.into()
        }))
    };
    let node = match value.into_inner() {
        DeValue::String(text) => Node::Scalar(text.into_owned().into()),
        DeValue::Boolean(flag) => Node::Scalar(flag.into()),
        DeValue::Datetime(moment) => Node::Scalar(moment.to_string().into()),
        DeValue::Integer(digits) => number(
            i64::from_str_radix(digits.as_str(), digits.radix())
                .ok()
                .map(Into::into),
        ),
        DeValue::Float(digits) => number(
            digits
                .as_str()
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map(Into::into),
        ),
        DeValue::Array(items) => Node::List(
            items
                .into_iter()
                .map(|item| convert(source, item, diagnostics))
                .collect(),
        ),
        DeValue::Table(table) => Node::Table(
            table
                .into_iter()
                .map(|(key, value)| {
                    let entry = Entry {
                        key: source.span(key.span()),
                        value: convert(source, value, diagnostics),
                    };
                    (key.into_inner().into_owned(), entry)
                })
                .collect(),
        ),
    };
    Value { node, span }
}

impl Value {
    pub fn table(&self) -> Option<&Table> {
        match &self.node {
            Node::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn table_mut(&mut self) -> Option<&mut Table> {
        match &mut self.node {
            Node::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        Some(&self.table()?.get(key)?.value)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.node {
            Node::Scalar(scalar) => scalar.as_str(),
            _ => None,
        }
    }

    /// The items of a list, or else the value as a list of one.
    pub fn items(&self) -> &[Value] {
        match &self.node {
            Node::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn to_json(&self) -> Json {
        match &self.node {
            Node::Scalar(scalar) => scalar.clone(),
            Node::List(items) => items.iter().map(Self::to_json).collect(),
            Node::Table(table) => table
                .iter()
                .map(|(key, entry)| (key.clone(), entry.value.to_json()))
                .collect(),
        }
    }

    /// Lays `over` on this value: tables merge by key, and anything else is replaced.
    pub fn merge(&mut self, over: Value) {
        match (&mut self.node, over.node) {
            (Node::Table(base), Node::Table(table)) => {
                for (key, entry) in table {
                    match base.get_mut(&key) {
                        Some(existing) => {
                            existing.key = entry.key;
                            existing.value.merge(entry.value);
                        }
                        None => _ = base.insert(key, entry),
                    }
                }
            }
            (base, node) => *base = node,
        }
        self.span = over.span;
    }
}
