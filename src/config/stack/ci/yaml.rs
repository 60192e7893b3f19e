//! Reads YAML, with limits that the parser's own loader lacks.

use serde_json::{Map, Value as Json};
use std::collections::HashMap;
use yaml_rust2::parser::{Event, Parser};

const MAX_DEPTH: usize = 64;
/// Aliases can multiply a small file, so each counts with the size of what it stands for.
const MAX_BYTES: usize = 4 << 20;
const BYTES_OF_A_VALUE: usize = 16;

/// Gives the last document. Every scalar stays text, so that `3.10` does not become `3.1`.
pub fn parse(text: &str) -> Result<Json, String> {
    let mut loader = Loader {
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        bytes: 0,
    };
    let mut document = Json::Null;
    loop {
        match loader.next()? {
            Event::StreamEnd => return Ok(document),
            Event::DocumentStart => document = loader.value(0)?.unwrap_or_default(),
            _ => {}
        }
    }
}

/// Gives a value's items, or the value alone if it is no list.
pub fn items(value: &Json) -> Vec<&Json> {
    match value {
        Json::Null => Vec::new(),
        Json::Array(list) => list.iter().flat_map(items).collect(),
        value => vec![value],
    }
}

pub fn entries(value: &Json) -> impl Iterator<Item = (&String, &Json)> {
    value.as_object().into_iter().flatten()
}

pub fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

struct Loader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    /// Each anchor's value comes with its size.
    anchors: HashMap<usize, (Json, usize)>,
    bytes: usize,
}

impl Loader<'_> {
    fn next(&mut self) -> Result<Event, String> {
        let (event, _) = self
            .parser
            .next_token()
            .map_err(|error| error.to_string())?;
        Ok(event)
    }

    /// Gives `None` at the end of a list or a table.
    fn value(&mut self, depth: usize) -> Result<Option<Json>, String> {
        if depth > MAX_DEPTH || self.bytes > MAX_BYTES {
            return Err("it is too large, or nested too deeply".into());
        }
        let before = self.bytes;
        self.bytes += BYTES_OF_A_VALUE;
        let (value, anchor) = match self.next()? {
            Event::Scalar(text, _, anchor, _) => {
                self.bytes += text.len();
                (Json::String(text), anchor)
            }
            Event::Alias(anchor) => {
                let (value, bytes) = self.anchors.get(&anchor).cloned().unwrap_or_default();
                self.bytes += bytes;
                (value, 0)
            }
            Event::SequenceStart(anchor, _) => {
                let mut list = Vec::new();
                while let Some(item) = self.value(depth + 1)? {
                    list.push(item);
                }
                (Json::Array(list), anchor)
            }
            Event::MappingStart(anchor, _) => (self.table(depth + 1)?, anchor),
            _ => return Ok(None),
        };
        if anchor != 0 {
            // The copy counts too, which also bounds how deep a chain of aliases can nest.
            let bytes = self.bytes - before;
            self.bytes += bytes;
            self.anchors.insert(anchor, (value.clone(), bytes));
        }
        Ok(Some(value))
    }

    fn table(&mut self, depth: usize) -> Result<Json, String> {
        let mut table = Map::new();
        while let Some(key) = self.value(depth)? {
            let value = self.value(depth)?.unwrap_or_default();
            if key == "<<" {
                for (key, value) in items(&value).into_iter().flat_map(entries) {
                    table.entry(key).or_insert_with(|| value.clone());
                }
            } else {
                table.insert(text(&key).into(), value);
            }
        }
        Ok(Json::Object(table))
    }
}
