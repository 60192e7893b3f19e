//! Single values such as counts and durations. They are read the same way from a file, a flag or a
//! rendered template.

use crate::model::Problem;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use std::time::Duration;

pub trait Scalar: Sized {
    fn from_json(value: &Json) -> Result<Self, Problem>;

    fn json_schema() -> Json;
}

/// A value that is one of a fixed set of words.
pub trait Keyword: Clone + 'static {
    /// What an error message calls the value.
    const WHAT: &str;
    const WORDS: &[(&str, Self)];
}

/// A whole number of at least `LEAST`.
#[derive(Clone, Copy, Debug)]
pub struct Count<const LEAST: u32>(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Dollars(pub f64);

#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "Json", try_from = "Json")]
pub struct Regex(pub regex::bytes::Regex);

impl From<Regex> for Json {
    fn from(regex: Regex) -> Self {
        regex.0.as_str().into()
    }
}

impl TryFrom<Json> for Regex {
    type Error = Problem;

    fn try_from(value: Json) -> Result<Self, Problem> {
        Self::from_json(&value)
    }
}

pub fn expected(what: &str, found: &Json) -> Problem {
    let found = match found {
        Json::Null => "nothing",
        Json::Bool(_) => "a boolean",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "a list",
        Json::Object(_) => "a table",
    };
    Problem::new(format!("expected {what}, found {found}"))
}

/// Reads one of a fixed set of words.
pub fn keyword<T: Clone>(kind: &str, value: &Json, words: &[(&str, T)]) -> Result<T, Problem> {
    let word = String::from_json(value)?;
    let known = words.iter().find(|(name, _)| *name == word);
    known
        .map(|(_, meaning)| meaning.clone())
        .ok_or_else(|| Problem::unknown(kind, &word, words.iter().map(|(name, _)| *name)))
}

impl<T: Keyword> Scalar for T {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        keyword(T::WHAT, value, T::WORDS)
    }

    fn json_schema() -> Json {
        json!({ "enum": T::WORDS.iter().map(|(name, _)| name).collect::<Vec<_>>() })
    }
}

impl Scalar for Json {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        Ok(value.clone())
    }

    fn json_schema() -> Json {
        json!({})
    }
}

impl Scalar for String {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        value
            .as_str()
            .map(Into::into)
            .ok_or_else(|| expected("a string", value).help("write one text in quotes"))
    }

    fn json_schema() -> Json {
        json!({ "type": "string" })
    }
}

impl Scalar for bool {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        value.as_bool().ok_or_else(|| {
            expected("a boolean", value).help("write `true` or `false`, without quotes")
        })
    }

    fn json_schema() -> Json {
        json!({ "type": "boolean" })
    }
}

impl<const LEAST: u32> Scalar for Count<LEAST> {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let help = format!("write a whole number of at least {LEAST}, without quotes");
        match value.as_u64().and_then(|count| u32::try_from(count).ok()) {
            Some(count) if count >= LEAST => Ok(Self(count)),
            _ if value.is_number() => {
                Err(Problem::new(format!("{value} is out of range")).help(help))
            }
            _ => Err(expected("a number", value).help(help)),
        }
    }

    fn json_schema() -> Json {
        json!({ "type": "integer", "minimum": LEAST })
    }
}

impl Scalar for Dollars {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let amount = value.as_f64().filter(|&amount| amount >= 0.0);
        amount.map(Self).ok_or_else(|| {
            Problem::new("expected US dollars").help("write a plain number, such as 2.50")
        })
    }

    fn json_schema() -> Json {
        json!({ "type": "number", "minimum": 0 })
    }
}

impl Scalar for Duration {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
        let help = "write a time with its unit, such as \"90s\" or \"1h 30m\"";
        let text = value
            .as_str()
            .ok_or_else(|| expected("a duration", value).help(help))?;
        match humantime::parse_duration(text) {
            Ok(duration) if !duration.is_zero() && duration <= YEAR => Ok(duration),
            Ok(_) => Err(Problem::new(format!("`{text}` is out of range"))
                .help("give a time above zero and up to a year")),
            Err(_) => Err(Problem::new(format!("`{text}` is not a duration")).help(help)),
        }
    }

    fn json_schema() -> Json {
        json!({ "type": "string", "examples": ["90s", "1h 30m"] })
    }
}

impl Scalar for Size {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let help = "write a size with its unit, such as \"4 GiB\"";
        let text = value
            .as_str()
            .ok_or_else(|| expected("a size", value).help(help))?;
        let size = text.parse::<bytesize::ByteSize>().map(|size| Self(size.0));
        size.map_err(|_| Problem::new(format!("`{text}` is not a size")).help(help))
    }

    fn json_schema() -> Json {
        json!({ "type": "string", "examples": ["4 GiB"] })
    }
}

impl Scalar for Regex {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let regex = regex::bytes::RegexBuilder::new(&String::from_json(value)?)
            .multi_line(true)
            .crlf(true)
            .build();
        regex.map(Self).map_err(|error| {
            let error = error.to_string();
            let cause = error
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            Problem::new(format!("invalid regular expression: {cause}"))
                .help("to match ( [ { * + ? or . as it is, put \\ before it")
        })
    }

    fn json_schema() -> Json {
        json!({ "type": "string" })
    }
}
