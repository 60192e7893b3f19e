//! One rule of Gemini CLI's policy engine.

use crate::model::Tool;
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

pub const SHELL: &str = "run_shell_command";
pub const SKILL: &str = "activate_skill";
const READING: &[&str] = &[
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
];
const EDITING: &[&str] = &["write_file", "replace"];

/// Gemini CLI's tools for each of a role's.
pub const TOOLS: [(Tool, &[&str]); 5] = [
    (Tool::Read, READING),
    (Tool::Edit, EDITING),
    (
        Tool::Shell,
        &[SHELL, "list_background_processes", "read_background_output"],
    ),
    (Tool::Web, &["web_fetch", "google_web_search"]),
    (Tool::Skills, &[SKILL]),
];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Deny,
    AskUser,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// The name of one tool, or a list of names.
    tool_name: Json,
    pub decision: Decision,
    pub priority: u16,
    #[serde(flatten)]
    conditions: Map<String, Json>,
}

/// Returns the strings of a list, or the value itself if it is a string.
fn texts(value: &Json) -> impl Iterator<Item = &str> {
    let items = value.as_array().into_iter().flatten();
    items.chain([value]).filter_map(Json::as_str)
}

impl Rule {
    pub fn new(tools: impl Into<Json>, decision: Decision, priority: u16) -> Self {
        Self {
            tool_name: tools.into(),
            decision,
            priority,
            conditions: Map::new(),
        }
    }

    pub fn when(mut self, key: &str, value: &str) -> Self {
        self.conditions.insert(key.into(), value.into());
        self
    }

    fn condition(&self, key: &str) -> &Json {
        self.conditions.get(key).unwrap_or(&Json::Null)
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|&key| self.conditions.contains_key(key))
    }

    fn names(&self, tool: &str) -> bool {
        !self.has_any(&["mcpName"])
            && texts(&self.tool_name).any(|name| [tool, "*"].contains(&name))
    }

    pub fn looks_at_arguments(&self) -> bool {
        self.has_any(&["argsPattern", "commandPrefix", "commandRegex"])
    }

    /// Copies this rule with another decision, for only the `tools` that the rule names.
    fn narrowed<'a>(
        &self,
        tools: impl IntoIterator<Item = &'a str>,
        decision: Decision,
    ) -> Option<Self> {
        let named: Vec<&str> = tools.into_iter().filter(|tool| self.names(tool)).collect();
        let tool_name = match named[..] {
            [] => return None,
            // A rule with `commandPrefix` must not have a list.
            [only] => json!(only),
            _ => json!(named),
        };
        Some(Self {
            tool_name,
            decision,
            ..self.clone()
        })
    }

    /// Returns what replaces this rule when flow answers the questions, the strongest rule first.
    pub fn unattended(&self) -> Vec<Self> {
        let editing = EDITING.iter().copied();
        let rules = match self.decision {
            // An edit must be put to flow, which knows the scope. An unknown tool is not allowed.
            Decision::Allow if !self.has_any(&["mcpName"]) => {
                let known = TOOLS.iter().flat_map(|(_, names)| names.iter().copied());
                let of_servers = texts(&self.tool_name).filter(|name| name.starts_with("mcp_"));
                let others = known.filter(|tool| !EDITING.contains(tool));
                let others = others.chain(["mcp_*"]).chain(of_servers);
                [
                    self.narrowed(editing, Decision::AskUser),
                    self.narrowed(others, Decision::Allow),
                ]
            }
            // flow can answer for a file tool by its path. It cannot know that anything else is
            // safe which the user wants to be asked about.
            Decision::AskUser => {
                let file_tools = editing.chain(READING.iter().copied());
                let question = self.narrowed(file_tools, Decision::AskUser);
                let denial = Self {
                    decision: Decision::Deny,
                    ..self.clone()
                };
                [
                    question.filter(|_| !self.looks_at_arguments()),
                    Some(denial),
                ]
            }
            Decision::Allow | Decision::Deny => [Some(self.clone()), None],
        };
        rules.into_iter().flatten().collect()
    }

    /// Whether the rule is about commands, in the mode in which flow runs Gemini CLI.
    pub fn governs_commands(&self) -> bool {
        let modes: Vec<&str> = texts(self.condition("modes")).collect();
        self.names(SHELL)
            && !self.has_any(&["subagent", "toolAnnotations"])
            && (modes.is_empty() || modes.contains(&"default"))
            && *self.condition("interactive") != false
    }

    pub fn fits_command(&self, command: &str) -> bool {
        // This is the form in which Gemini CLI matches a call's arguments against patterns.
        let arguments = format!("{{\0\"command\":{}\0}}", json!(command));
        let fits = |pattern: &str| Regex::new(pattern).is_ok_and(|it| it.is_match(&arguments));
        let starts_with = |prefix| {
            let rest = command.strip_prefix(prefix);
            rest.is_some_and(|rest| rest.chars().take(1).all(char::is_whitespace))
        };
        !self.looks_at_arguments()
            || texts(self.condition("commandPrefix")).any(starts_with)
            || texts(self.condition("argsPattern")).any(fits)
            || texts(self.condition("commandRegex"))
                .any(|pattern| fits(&format!(r#"\x00"command":"(?:{pattern})"#)))
    }
}
