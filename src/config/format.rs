use crate::document::{self, Diagnostics, Read, Value};
use crate::model::{Count, Problem, Scalar, Source};
use serde_json::{Value as Json, json};
use std::rc::Rc;

/// Every format that people write is at version 1.
#[derive(Clone, Copy, Debug)]
pub struct Format;

impl Format {
    /// Parses a file, unless it has a later format. Then that is the only error, since its other
    /// keys would bring false ones.
    pub fn parse(source: &Rc<Source>, diagnostics: &mut Diagnostics) -> Option<Value> {
        let file = document::parse(source, diagnostics)?;
        if let Some(format) = file.get("format") {
            Self::read(format, diagnostics)?;
        }
        Some(file)
    }
}

impl Scalar for Format {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        match Count::<1>::from_json(value)?.0 {
            1 => Ok(Self),
            later => Err(
                Problem::new(format!("format {later} is newer than this flow knows"))
                    .help("upgrade flow"),
            ),
        }
    }

    fn json_schema() -> Json {
        json!({ "const": 1 })
    }
}
