//! What the protocol leaves to each program: which tools it has, and which it asks about.

use crate::disk::Temporary;
use crate::model::Tool;
use crate::process::Job;
use crate::provider::AgentRequest;
use serde_json::{Value as Json, json};
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Gemini,
    Opencode,
    Plain,
}

impl Dialect {
    /// The program may come after a launcher such as `npx`.
    pub fn of(command: &[String]) -> Self {
        let known = |word: &String| match word.rsplit('/').next()?.split('@').next()? {
            "gemini" | "gemini-cli" => Some(Self::Gemini),
            "opencode" | "opencode-ai" => Some(Self::Opencode),
            _ => None,
        };
        command.iter().find_map(known).unwrap_or(Self::Plain)
    }

    /// Its own names for `opus`, `sonnet` and `haiku`.
    pub fn tiers(self) -> Option<[&'static str; 3]> {
        (self == Self::Gemini).then_some(["pro", "flash", "flash-lite"])
    }

    /// Its name, and how to log in to it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Gemini => (
                "Gemini CLI",
                "Log in by starting `gemini`, or check GEMINI_API_KEY",
            ),
            Self::Opencode => (
                "opencode",
                "Log in with `opencode auth login`, or check its API key",
            ),
            Self::Plain => ("the agent", "Log in to the program, or check its API key"),
        }
    }

    /// Takes away the tools that the role lacks, and subagents, whose work no turn limit would
    /// bound. Gives the folder of any file that the job names, to keep while it runs.
    pub fn restrict(self, job: &mut Job, request: &AgentRequest) -> io::Result<Option<Temporary>> {
        match self {
            Self::Gemini => {
                let folder = Temporary::new("policy")
                    .map_err(|error| io::Error::other(format!("{error:#}")))?;
                restrict_gemini(job, request, folder.path())?;
                return Ok(Some(folder));
            }
            Self::Opencode => restrict_opencode(job, request),
            Self::Plain => {}
        }
        Ok(None)
    }

    /// The cause, if `line` says that a request to the model has failed and will be tried again.
    /// Both programs would go on trying for many minutes.
    pub fn failed_request(self, line: &str) -> Option<&str> {
        match self {
            Self::Gemini => line
                .strip_prefix("[Retry ")?
                .split_once("] ")?
                .1
                .split(". Retrying in")
                .next(),
            Self::Opencode if line.contains("stream error") && !line.contains("small=true") => {
                Some(line.split_once("error.error=")?.1)
            }
            _ => None,
        }
    }
}

fn lacking<'a>(
    request: &'a AgentRequest,
    tools: &'a [(Tool, &[&'static str])],
) -> impl Iterator<Item = &'static str> {
    tools
        .iter()
        .filter(|(tool, _)| !request.tools.contains(tool))
        .flat_map(|(_, names)| names.iter().copied())
}

fn restrict_gemini(job: &mut Job, request: &AgentRequest, scratch: &Path) -> io::Result<()> {
    let tools: [(Tool, &[&str]); 4] = [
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
    ];
    let denied: Vec<&str> = lacking(request, &tools)
        .chain(["invoke_agent", "activate_skill", "enter_plan_mode"])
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

fn restrict_opencode(job: &mut Job, request: &AgentRequest) {
    let tools: [(Tool, &[&str]); 4] = [
        (Tool::Read, &["read", "list", "glob", "grep"]),
        (Tool::Edit, &["edit"]),
        (Tool::Shell, &["bash"]),
        (Tool::Web, &["webfetch", "websearch", "codesearch"]),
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
    lacking(request, &tools)
        .chain(["task", "skill", "question"])
        .for_each(|tool| rules[tool] = "deny".into());
    job.env
        .push(("OPENCODE_PERMISSION".into(), rules.to_string()));
    job.args
        .extend(["--print-logs", "--log-level=ERROR"].map(String::from));
}
