use crate::model::{Problem, Scalar};
use serde_json::Value as Json;

/// A commit's id. It becomes the name of a folder, so nothing else may pass for one.
#[derive(Clone, Debug)]
pub struct Commit(pub String);

impl Scalar for Commit {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let id = String::from_json(value)?;
        let is_id = [40, 64].contains(&id.len()) && id.chars().all(|c| c.is_ascii_hexdigit());
        is_id
            .then_some(Self(id))
            .ok_or_else(|| Problem::new("this is no commit's id").help("restore the file"))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
