use super::rule::Rule;
use crate::process::{Exit, Job, Launcher, Next};
use crate::provider::{AgentRequest, Fault, LastWords};
use crate::text::{excerpt, printable};
use serde_json::{Value as Json, json};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The user's configuration, as opencode has merged it from all its sources.
pub struct Settings(Json);

impl Settings {
    /// Asks the program that `job` starts.
    pub async fn ask(
        job: &Job,
        request: &AgentRequest,
        launcher: &Launcher,
        scratch: &Path,
    ) -> io::Result<Result<Self, Fault>> {
        // Into a pipe, opencode prints no more than 64 KiB before it exits.
        let file = scratch.join("settings");
        // It is read through this handle, since a plugin could put a link in its place.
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

        let mut last_words = LastWords::default();
        let read = |_, bytes: &[u8]| {
            last_words.hear(bytes);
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
                    excerpt(&printable(&last_words.text()), 500)
                ))),
                exit => Err(Fault::from_crash(exit, &last_words)),
            },
        )
    }

    pub fn read(printed: &str) -> Result<Self, Fault> {
        // A plugin may print lines of its own around it. Version 2 prints a list.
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

    /// The settings of the agent that the user works with. `plan` does no work.
    pub fn usual_agent(&self) -> &Json {
        let chosen = self.0["default_agent"].as_str();
        &self.0["agent"][chosen.filter(|name| *name != "plan").unwrap_or("build")]
    }

    /// Those of the usual agent, from opencode's defaults on.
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

    /// The MCP servers that are enabled.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        let servers = self.0["mcp"].as_object().into_iter().flatten();
        servers
            .filter(|(_, server)| server["enabled"] != false)
            .map(|(name, _)| name.as_str())
    }

    /// The patterns of further guides.
    pub fn instructions(&self) -> impl Iterator<Item = &str> {
        texts(&self.0["instructions"])
    }

    /// The folders with skills, besides the usual ones.
    pub fn skill_folders(&self) -> impl Iterator<Item = &str> {
        texts(&self.0["skills"]["paths"])
    }
}

fn texts(list: &Json) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Json::as_str)
}
