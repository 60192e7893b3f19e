//! The kinds of value that only the configuration's tables have.

use crate::document::{Diagnostics, Key, Named, Read, Value};
use crate::model::{Count, Keyword, Problem, Scalar};
use serde_json::{Value as Json, json};

/// Every format that people write is at version 1.
#[derive(Clone, Copy, Debug)]
pub struct Format;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Isolation {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct Copied(pub String);

#[derive(Clone, Debug)]
pub struct Linked(pub String);

pub struct EnvName;

impl EnvName {
    pub fn check_all<T>(env: &Key<Named<T>>, diagnostics: &mut Diagnostics) {
        for (name, value) in env.entries() {
            if name.is_empty() || name.contains(['=', '\0']) {
                let problem = Problem::new(format!("`{name}` cannot name an environment variable"));
                diagnostics.error(&value.span, problem.help("use letters, digits and `_`"));
            }
        }
    }
}

impl Format {
    /// A later format is refused alone, since its other keys would only bring false errors.
    pub fn allows(file: &Value, diagnostics: &mut Diagnostics) -> bool {
        file.get("format")
            .is_none_or(|format| Self::read(format, diagnostics).is_some())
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

impl Keyword for Isolation {
    const WHAT: &str = "isolation";
    const WORDS: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("always", Self::Always),
        ("never", Self::Never),
    ];
}

impl Scalar for Copied {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        crate::model::Pattern::from_json(value).map(|pattern| Self(pattern.0))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl Scalar for Linked {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let path = String::from_json(value)?;
        let (up, below) = path
            .strip_prefix("../")
            .map_or(("", path.as_str()), |sibling| ("../", sibling));
        crate::model::Pattern::from_json(&below.into())
            .map(|pattern| Self(format!("{up}{}", pattern.0)))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
