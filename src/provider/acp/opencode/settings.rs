//! The user's settings for opencode, and the permission rules in them.

use crate::process::{Exit, Job, Launcher, Next};
use crate::provider::json::{entries, strings};
use crate::provider::{AgentRequest, Fault, OutputTail};
use crate::text::{excerpt, printable};
use regex::Regex;
use serde_json::{Value as Json, json};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The user's configuration, as opencode has merged it from all its sources.
pub struct Settings(Json);

impl Settings {
    /// Runs `debug config` with the program that `job` starts.
    pub async fn ask(
        job: &Job,
        request: &AgentRequest,
        launcher: &Launcher,
        scratch: &Path,
    ) -> io::Result<Result<Self, Fault>> {
        // The output goes to a file, since opencode prints only 64 KiB into a pipe before it exits.
        let file = scratch.join("settings");
        // The file is read through this handle, since a plugin could put a link in its place.
        let mut printed = File::create_new(&file)?;
        let redirect = ["-c", r#"exec "$@" > "$0""#, &file.to_string_lossy()].map(String::from);
        let before_acp = job.args.iter().take_while(|word| *word != "acp");
        let mut args = Vec::from(redirect);
        args.push(job.program.clone());
        args.extend(before_acp.cloned());
        args.extend(["debug", "config"].map(String::from));
        let job = Job {
            program: "/bin/sh".into(),
            args,
            ..job.clone()
        };

        let mut tail = OutputTail::default();
        let read = |_, bytes: &[u8]| {
            tail.push(bytes);
            Ok(Next::More)
        };
        Ok(
            match launcher.run(job, &[], request.limits(), read).await? {
                Exit::Code(0) => {
                    let mut bytes = Vec::new();
                    printed.read_to_end(&mut bytes)?;
                    Self::read(&String::from_utf8_lossy(&bytes))
                }
                exit @ Exit::Code(_) => Err(Fault::lasting(format!(
                    "`opencode debug config` {exit}: {}",
                    excerpt(&printable(&tail.text()), 500)
                ))),
                exit => Err(Fault::from_crash(exit, &tail)),
            },
        )
    }

    pub fn read(printed: &str) -> Result<Self, Fault> {
        // A plugin may print lines around the JSON. Version 2 of opencode prints a list instead.
        let start = printed.rfind("\n{\n").unwrap_or(0);
        let mut values = serde_json::Deserializer::from_str(&printed[start..]).into_iter();
        match values.next() {
            Some(Ok(config @ Json::Object(_))) => Ok(Self(config)),
            _ => Err(Fault::lasting(
                "`opencode debug config` does not print what opencode 1 does, so flow cannot hold \
                 the agent to your rules. Install that version with `npm install -g opencode-ai@1`",
            )),
        }
    }

    /// Returns the settings of the user's default agent, or of `build` if the default only plans.
    pub fn usual_agent(&self) -> &Json {
        let chosen = self.0["default_agent"].as_str();
        &self.0["agent"][chosen.filter(|name| *name != "plan").unwrap_or("build")]
    }

    /// Returns the usual agent's rules: opencode's defaults, the user's, and then the agent's own.
    pub fn rules(&self) -> Vec<Rule> {
        let defaults = json!({
            "*": "allow",
            "read": { "*.env": "ask", "*.env.*": "ask", "*.env.example": "allow" },
        });
        let layers = [
            &defaults,
            &self.0["permission"],
            &self.usual_agent()["permission"],
        ];
        layers.into_iter().flat_map(Rule::list).collect()
    }

    /// Returns the MCP servers that are enabled.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        entries(&self.0["mcp"])
            .filter(|(_, server)| server["enabled"] != false)
            .map(|(name, _)| name.as_str())
    }

    /// Returns the patterns of the further files of instructions.
    pub fn instructions(&self) -> impl Iterator<Item = &str> {
        strings(&self.0["instructions"])
    }

    /// Returns the folders with skills, besides the usual ones.
    pub fn skill_folders(&self) -> impl Iterator<Item = &str> {
        strings(&self.0["skills"]["paths"])
    }
}

/// One of the user's permission rules. Of those that fit a call, the last one decides.
pub struct Rule {
    /// A name such as `bash`, or `SERVER_TOOL` for an MCP tool. It may have wildcards.
    pub permission: String,
    /// The pattern that the call's path, command or address must fit.
    pub pattern: String,
    /// `ask` does not allow, since nobody is there to answer.
    pub allows: bool,
}

impl Rule {
    /// Reads the rules from the value of a `permission` key.
    pub fn list(permissions: &Json) -> Vec<Self> {
        let mut rules = Vec::new();
        for (permission, value) in entries(permissions) {
            // opencode prints `***` for the action of a pattern such as `secrets/*`.
            let rule = |(pattern, action): (&String, &Json)| Self {
                permission: permission.clone(),
                pattern: pattern.clone(),
                allows: action == "allow",
            };
            match value.as_object() {
                Some(patterns) => rules.extend(patterns.iter().map(rule)),
                None => rules.push(rule((&"*".into(), value))),
            }
        }
        rules
    }

    pub fn is_about(&self, permission: &str) -> bool {
        let wildcard = regex::escape(&self.permission)
            .replace(r"\*", ".*")
            .replace(r"\?", ".");
        Regex::new(&format!("^{wildcard}$")).is_ok_and(|wildcard| wildcard.is_match(permission))
    }

    /// Whether the rule fits every call of the tools that it is about.
    pub fn is_blanket(&self) -> bool {
        !self.pattern.is_empty() && self.pattern.chars().all(|c| c == '*')
    }
}
