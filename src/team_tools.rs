//! The MCP server that an agent program starts for a member of a swarm. It passes each call to the
//! run.

use crate::store::Run;
use crate::store::control::{self, Order, TeamCall};
use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value as Json, json};
use std::path::PathBuf;

struct Member {
    /// The run's folder, or in the sandbox the step's own socket.
    way: PathBuf,
    step: String,
}

pub fn serve(mut arguments: impl Iterator<Item = std::ffi::OsString>) -> Result<()> {
    let (dir, step) = arguments
        .next()
        .zip(arguments.next())
        .context("a run's folder and a step must follow")?;
    let member = Member {
        way: dir.into(),
        step: step.to_string_lossy().into_owned(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let service = member.serve(rmcp::transport::stdio()).await?;
        service.waiting().await?;
        Ok(())
    })
}

fn tool(
    name: &'static str,
    description: &'static str,
    required: &[&str],
    properties: Json,
) -> Tool {
    let mut schema = serde_json::Map::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties);
    schema.insert("required".into(), required.into());
    Tool::new(name, description, schema)
}

fn tools() -> Vec<Tool> {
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
    fn call(&self, name: &str, mut arguments: Json) -> Result<String> {
        let call = if name == "add_task" {
            TeamCall::AddTask { item: arguments }
        } else {
            arguments["tool"] = name.into();
            serde_json::from_value(arguments)?
        };
        let order = Order::Team {
            step: self.step.clone(),
            call,
        };
        if !self.way.is_dir() {
            return control::send_through(&self.way, &order);
        }
        let run = Run::new(self.way.clone(), String::new());
        control::send(&run, &order)?.context("the run has ended")
    }
}

impl ServerHandler for Member {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.call(&request.name, request.arguments.unwrap_or_default().into()) {
            Ok(said) => CallToolResult::success(vec![ContentBlock::text(said)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
        };
        Ok(result.into())
    }
}
