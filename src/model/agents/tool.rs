use crate::model::{Problem, Scalar, keyword, likely_meant};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tool {
    Read,
    Edit,
    Shell,
    Web,
    Skills,
    Mcp(String),
}

const TOOLS: [(&str, Tool); 5] = [
    ("read", Tool::Read),
    ("edit", Tool::Edit),
    ("shell", Tool::Shell),
    ("web", Tool::Web),
    ("skills", Tool::Skills),
];

impl Scalar for Tool {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let is_name = |name: &&str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        match value
            .as_str()
            .and_then(|tool| tool.strip_prefix("mcp:"))
            .filter(is_name)
        {
            Some(server) => Ok(Self::Mcp(server.into())),
            None => {
                let (word, names) = (String::from_json(value)?, TOOLS.map(|(name, _)| name));
                keyword("tool", value, &TOOLS).map_err(|problem| {
                    match likely_meant("tool", &word, &names) {
                        Some(_) => problem,
                        None => problem.help(format!(
                            "expected one of `{}`, `mcp:NAME`",
                            names.join("`, `")
                        )),
                    }
                })
            }
        }
    }

    fn json_schema() -> Json {
        let names = TOOLS.map(|(name, _)| name);
        json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": "^mcp:" }] })
    }
}

impl std::fmt::Display for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Mcp(server) => write!(f, "mcp:{server}"),
            tool => f.write_str(
                TOOLS
                    .iter()
                    .find(|(_, known)| known == tool)
                    .map_or("", |(name, _)| name),
            ),
        }
    }
}
