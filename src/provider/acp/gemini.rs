//! Holds Gemini CLI to a request.

use crate::model::Tool;
use crate::process::Job;
use crate::provider::AgentRequest;
use serde_json::{Value as Json, json};
use std::io;
use std::path::Path;

pub fn restrict(job: &mut Job, request: &AgentRequest, scratch: &Path) -> io::Result<()> {
    let tools: [(Tool, &[&str]); 5] = [
        (
            Tool::Read,
            &[
                "read_file",
                "read_many_files",
                "list_directory",
                "glob",
                "grep_search",
            ],
        ),
        (Tool::Edit, &["write_file", "replace"]),
        (
            Tool::Shell,
            &[
                "run_shell_command",
                "list_background_processes",
                "read_background_output",
            ],
        ),
        (Tool::Web, &["web_fetch", "google_web_search"]),
        (Tool::Skills, &["activate_skill"]),
    ];
    let denied: Vec<&str> = request
        .lacking(&tools)
        .chain(["invoke_agent", "enter_plan_mode"])
        .collect();
    let allowed = request.servers().map(
        |server| json!({ "mcpName": server, "toolName": "*", "decision": "allow", "priority": 1 }),
    );
    let rules: Json = allowed
        .chain([json!({ "toolName": denied, "decision": "deny", "priority": 999 })])
        .collect();
    let policy = scratch.join("policy.toml");
    std::fs::write(
        &policy,
        toml::to_string(&json!({ "rule": rules })).map_err(io::Error::other)?,
    )?;

    job.args.extend([
        "--approval-mode=default".into(),
        format!("--admin-policy={}", policy.display()),
    ]);
    // An empty list would allow them all.
    job.args.extend(
        request
            .servers()
            .chain(["-"])
            .map(|server| format!("--allowed-mcp-server-names={server}")),
    );
    let folders = request.readable.iter().chain(request.above());
    job.args
        .extend(folders.map(|folder| format!("--include-directories={}", folder.display())));
    job.args
        .extend(request.model.iter().map(|model| format!("--model={model}")));
    Ok(())
}
