//! The tools of a member, and what a call of one does.

use crate::store::Run;
use crate::store::control::{self, Instruction, TeamCall};
use anyhow::{Context, Result};
use serde_json::{Map, Value as Json, json};
use std::path::PathBuf;

pub struct Member {
    /// The run's folder or, in the sandbox, the step's own socket.
    pub address: PathBuf,
    pub step: String,
}

fn tool(name: &str, description: &str, required: &[&str], properties: Json) -> Json {
    json!({
        "name": name,
        "description": description,
        "inputSchema": { "type": "object", "properties": properties, "required": required },
    })
}

pub fn tools() -> Vec<Json> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let list = |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    vec![
        tool(
            "list_tasks",
            "Lists the team's tasks, with their states and the files that each may edit.",
            &[],
            json!({}),
        ),
        tool(
            "send_message",
            "Leaves a message for the member on another task, running or not yet started. \
             It does not wait for a reply.",
            &["to", "text"],
            json!({ "to": text("The task's id"), "text": text("The message") }),
        ),
        tool(
            "read_messages",
            "Gives the messages that you have not read. It does not wait for any.",
            &[],
            json!({}),
        ),
        tool(
            "add_task",
            "Adds a task for another member. It does not wait for the task.",
            &["prompt"],
            json!({
                "prompt": text("All that the member needs to know to do the task"),
                "id": text("A short name"),
                "role": text("Default: yours"),
                "needs": list("Ids of tasks that must end first"),
                "edit": list("Paths or globs, from the repo's root, that it may change"),
                "accept": list("Statements that a judge must find true of its work"),
            }),
        ),
    ]
}

impl Member {
    pub fn call(&self, name: &str, mut arguments: Map<String, Json>) -> Result<String> {
        let call = if name == "add_task" {
            TeamCall::AddTask {
                item: arguments.into(),
            }
        } else {
            arguments.insert("tool".into(), name.into());
            serde_json::from_value(arguments.into())?
        };
        let instruction = Instruction::Team {
            step: self.step.clone(),
            call,
        };
        if !self.address.is_dir() {
            return control::send_through(&self.address, &instruction);
        }
        let run = Run::new(self.address.clone(), String::new());
        control::send(&run, &instruction)?.context("the run has ended")
    }
}
