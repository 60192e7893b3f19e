//! Holds opencode to a request.

use crate::model::Tool;
use crate::process::Job;
use crate::provider::AgentRequest;
use serde_json::json;

pub fn restrict(job: &mut Job, request: &AgentRequest) {
    let tools: [(Tool, &[&str]); 5] = [
        (Tool::Read, &["read", "list", "glob", "grep"]),
        (Tool::Edit, &["edit"]),
        (Tool::Shell, &["bash"]),
        (Tool::Web, &["webfetch", "websearch", "codesearch"]),
        (Tool::Skills, &["skill"]),
    ];
    // The last rule that fits wins. An MCP tool is called SERVER_TOOL.
    let mut rules = json!({ "*_*": "deny", "edit": "ask", "external_directory": { "*": "deny" } });
    request
        .servers()
        .for_each(|server| rules[format!("{server}_*")] = "allow".into());
    request
        .readable
        .iter()
        .chain(request.above())
        .for_each(|folder| {
            rules["external_directory"][format!("{}/*", folder.display())] = "allow".into()
        });
    request
        .lacking(&tools)
        .chain(["task", "question"])
        .for_each(|tool| rules[tool] = "deny".into());
    job.env
        .push(("OPENCODE_PERMISSION".into(), rules.to_string()));
    job.args
        .extend(["--print-logs", "--log-level=ERROR"].map(String::from));
}
