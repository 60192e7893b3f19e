//! The patterns of ignored files that a worktree gets a copy of, or a link to.

use crate::model::{Pattern, Problem, Scalar};
use serde_json::Value as Json;

#[derive(Clone, Debug)]
pub struct Copied(pub String);

#[derive(Clone, Debug)]
pub struct Linked(pub String);

impl Scalar for Copied {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        Pattern::from_json(value).map(|pattern| Self(pattern.0))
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
        Pattern::from_json(&below.into()).map(|pattern| Self(format!("{up}{}", pattern.0)))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
