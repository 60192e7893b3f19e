//! The subagent files of Claude Code: a header between `---` lines, then instructions.
//!
//! Their headers are often not valid YAML, with colons and examples in a bare description, so they
//! are read line by line.

use super::{Library, stem};
use crate::model::Tool;
use anyhow::Result;

const EVERY_TOOL: [Tool; 5] = [Tool::Read, Tool::Edit, Tool::Shell, Tool::Web, Tool::Skills];

#[derive(Clone, Debug, Default)]
pub struct Subagent {
    pub instructions: String,
    pub tools: Option<Vec<Tool>>,
    /// The subagent's tools that flow has no equivalent for.
    pub dropped: Vec<String>,
    pub model: Option<String>,
}

impl Subagent {
    pub fn find(library: &Library, name: &str) -> Result<Option<Self>> {
        for path in library.subagent_files(name) {
            let is_namesake = stem(&path) == name;
            let text = match library.peek(&path) {
                Ok(Some(text)) => text,
                Err(error) if is_namesake => return Err(error),
                // Another subagent's broken file is no concern of this playbook.
                Ok(None) | Err(_) => continue,
            };
            let (header, body) = split(&text);
            if is_namesake || field(header, "name").is_some_and(|names| names == [name]) {
                library.read(&path)?;
                return Ok(Some(Self::read(header, body)));
            }
        }
        let tools = match name {
            "Plan" | "Explore" => vec![Tool::Read],
            "general-purpose" => EVERY_TOOL.into(),
            _ => return Ok(None),
        };
        Ok(Some(Self {
            tools: Some(tools),
            ..Self::default()
        }))
    }

    fn read(header: &str, body: &str) -> Self {
        let tools = |key| {
            field(header, key).map(|names| {
                names
                    .iter()
                    .flat_map(|name| tools_for(name, key == "tools"))
                    .collect::<Vec<_>>()
            })
        };
        let denied = tools("disallowedTools").unwrap_or_default();
        let mut allowed = Vec::new();
        for tool in tools("tools").unwrap_or(EVERY_TOOL.into()) {
            if !allowed.contains(&tool) && !denied.contains(&tool) {
                allowed.push(tool);
            }
        }
        let mut dropped = field(header, "tools").unwrap_or_default();
        dropped.retain(|name| tools_for(name, true).is_empty());
        let model = field(header, "model")
            .and_then(|mut models| models.pop())
            .filter(|model| model != "inherit");
        Self {
            instructions: body.trim().into(),
            tools: Some(allowed),
            dropped,
            model,
        }
    }
}

fn split(text: &str) -> (&str, &str) {
    let halves = text
        .trim_start()
        .strip_prefix("---")
        .and_then(|rest| rest.split_once("\n---"));
    halves.unwrap_or(("", text))
}

/// The values of a key: `a, b`, `[a, b]`, or lines of `- a`. `None` if it is absent or blank.
fn field(header: &str, key: &str) -> Option<Vec<String>> {
    let mut lines = header.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
    let rest = lines.take_while(|line| line.starts_with([' ', '\t', '-', ']']));
    let written: Vec<&str> = std::iter::once(first)
        .chain(rest)
        .map(|line| line.split(" #").next().unwrap_or(line))
        .collect();
    let values = written.iter().flat_map(|line| line.split(','));
    let values = values.map(|value| {
        value
            .trim()
            .trim_start_matches(['-', '[', ' '])
            .trim_matches(['"', '\''])
    });
    let is_list = first.trim_start().starts_with('[');
    let values = values.map(|value| {
        if is_list {
            value.trim_end_matches([']', '"', '\'', ' '])
        } else {
            value
        }
    });
    let values: Vec<String> = values
        .filter(|value| !value.is_empty())
        .map(Into::into)
        .collect();
    (is_list || !values.is_empty()).then_some(values)
}

/// flow's tools for one of Claude Code's. flow cannot narrow a tool, so granting `Bash(git diff:*)`
/// grants no shell, and denying it denies the whole shell.
fn tools_for(name: &str, is_granted: bool) -> Vec<Tool> {
    let name = match name.split_once('(') {
        Some((whole_tool, _)) if !is_granted => whole_tool,
        _ => name,
    };
    match name {
        "*" | "All tools" => EVERY_TOOL.into(),
        "Read" | "Grep" | "Glob" | "LS" | "NotebookRead" => vec![Tool::Read],
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => vec![Tool::Edit],
        "Bash" => vec![Tool::Shell],
        "WebFetch" | "WebSearch" => vec![Tool::Web],
        "Skill" => vec![Tool::Skills],
        name => name
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split("__").next())
            .map(|server| Tool::Mcp(server.into()))
            .into_iter()
            .collect(),
    }
}
