//! Holds opencode to a request.
//!
//! It obeys the last rule that fits, and an agent's own rules come last. So flow adds an agent of
//! its own to the user's configuration, and has the session use that.

#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod permissions;
mod schema_line;
mod settings;

use super::loose_json;
use crate::disk::Temporary;
use crate::process::{Job, Launcher};
use crate::provider::{AgentRequest, Fault, Listener, TEAM_SERVER, variable};
use permissions::Permissions;
use schema_line::SchemaLine;
use serde_json::{Value as Json, json};
use settings::Settings;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The name of flow's agent, which the protocol calls a mode.
pub const AGENT: &str = "flow-step";
/// This variable holds configuration that overrides the user's and the project's files.
const INLINE_CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// These must be kept while the job runs.
pub struct JobFiles {
    _scratch: Temporary,
    _schema_line: SchemaLine,
}

pub async fn restrict(
    job: &mut Job,
    request: &AgentRequest,
    launcher: &Launcher,
    listener: &mut dyn Listener,
) -> io::Result<Result<JobFiles, Fault>> {
    let schema_line = SchemaLine::watch(request);
    let scratch =
        Temporary::new("opencode").map_err(|error| io::Error::other(format!("{error:#}")))?;
    launcher.admit(scratch.path());
    let settings = match Settings::ask(job, request, launcher, scratch.path()).await? {
        Ok(settings) => settings,
        Err(fault) => return Ok(Err(fault)),
    };
    let mut config = match check_servers(&settings, request).and_then(|()| inline_config(job)) {
        Ok(config) => config,
        Err(fault) => return Ok(Err(fault)),
    };

    let permissions = Permissions::new(&settings, request);
    for name in permissions.withheld(request) {
        let note = format!(
            "Your opencode settings deny `{name}` or ask before it, so the agent does not have it.\n"
        );
        listener.log(note.as_bytes())?;
    }
    config["agent"][AGENT] = agent(&settings, &permissions, scratch.path())?;
    config["default_agent"] = AGENT.into();
    for server in settings.servers() {
        if !request.servers().any(|named| named == server) {
            config["mcp"][server]["enabled"] = false.into();
        }
    }
    let mut guides = config["instructions"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    guides.extend(guides_left_behind(&settings, request).map(|path| path.to_string_lossy().into()));
    config["instructions"] = guides.into();

    job.env.push((INLINE_CONFIG.into(), config.to_string()));
    job.args
        .extend(["--print-logs", "--log-level=ERROR"].map(String::from));
    Ok(Ok(JobFiles {
        _scratch: scratch,
        _schema_line: schema_line,
    }))
}

/// Whether the earlier conversation may have begun in another folder, where opencode would stay.
pub fn changes_folder(request: &AgentRequest) -> bool {
    let earlier = request.conversation.session();
    earlier.is_some_and(|session| session.folder.as_deref() != Some(request.start()))
}

fn check_servers(settings: &Settings, request: &AgentRequest) -> Result<(), Fault> {
    let is_missing =
        |name: &&str| *name != TEAM_SERVER && !settings.servers().any(|own| own == *name);
    match request.servers().find(is_missing) {
        Some(name) => Err(Fault::lasting(format!(
            "opencode has no MCP server named `{name}` that is enabled. \
             `opencode mcp list` shows those that it has"
        ))),
        None => Ok(()),
    }
}

/// Reads the user's own value of [`INLINE_CONFIG`], which flow adds to.
fn inline_config(job: &Job) -> Result<Json, Fault> {
    let text = variable(&job.env, INLINE_CONFIG)
        .and_then(|text| text.into_string().ok())
        .filter(|text| !text.trim().is_empty());
    let unusable = |cause: String| {
        Fault::lasting(format!(
            "flow cannot add a role's limits to {INLINE_CONFIG}: {cause}. \
             Correct it, or move it to an opencode.json"
        ))
    };
    let config: serde_json::Map<String, Json> = loose_json::parse(text.as_deref().unwrap_or("{}"))
        .map_err(|error| unusable(error.to_string()))?;
    for key in ["agent", "mcp"] {
        let is_table = |value: &Json| {
            let entries = value.as_object();
            entries.is_some_and(|entries| entries.values().all(Json::is_object))
        };
        if !config.get(key).is_none_or(is_table) {
            return Err(unusable(format!("`{key}` must be an object of objects")));
        }
    }
    Ok(config.into())
}

/// Defines flow's agent: the user's usual agent, with flow's permissions.
fn agent(settings: &Settings, permissions: &Permissions, scratch: &Path) -> io::Result<Json> {
    let usual = settings.usual_agent();
    let mut agent = json!({ "mode": "primary", "permission": permissions });
    for key in ["temperature", "top_p", "options"] {
        if let Some(value) = usual.get(key) {
            agent[key] = value.clone();
        }
    }
    // The prompt goes in a file, since it may be too long for an environment variable.
    if let Some(prompt) = usual["prompt"].as_str() {
        let file = scratch.join("prompt");
        // The file must be new, since a plugin could have left a link here.
        File::create_new(&file)?.write_all(prompt.as_bytes())?;
        agent["prompt"] = format!("{{file:{}}}", file.display()).into();
    }
    Ok(agent)
}

/// Returns the `instructions` files that only the checkout has, as when git ignores them.
fn guides_left_behind(
    settings: &Settings,
    request: &AgentRequest,
) -> impl Iterator<Item = PathBuf> {
    settings.instructions().filter_map(|pattern| {
        let fixed_part: PathBuf = pattern
            .split('/')
            .take_while(|part| !part.contains(['*', '?', '[', '{']))
            .collect();
        let is_left_behind =
            request.checkout.join(&fixed_part).exists() && !request.dir.join(&fixed_part).exists();
        is_left_behind.then(|| request.checkout.join(pattern))
    })
}
