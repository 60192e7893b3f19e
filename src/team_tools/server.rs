//! The part of MCP that a server with only tools needs, on the standard streams.

use super::member::{Member, tools};
use crate::json_rpc::{self, Error, Message};
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use std::ffi::OsString;
use std::io::{self, BufRead, Write};

/// The versions of MCP that flow speaks. The last has no `initialize`: each request names it.
const VERSIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    LAST_WITH_INITIALIZE,
    "2026-07-28",
];
const LAST_WITH_INITIALIZE: &str = "2025-11-25";

pub fn serve(mut arguments: impl Iterator<Item = OsString>) -> Result<()> {
    let (dir, step) = arguments
        .next()
        .zip(arguments.next())
        .context("a run's folder and a step must follow")?;
    let member = Member {
        address: dir.into(),
        step: step.to_string_lossy().into_owned(),
    };
    for line in io::stdin().lock().split(b'\n') {
        if let Some(response) = answer_line(&member, &line?) {
            io::stdout().write_all(response.as_bytes())?;
        }
    }
    Ok(())
}

pub(super) fn answer_line(member: &Member, line: &[u8]) -> Option<String> {
    let response = match serde_json::from_slice(line).ok()? {
        Json::Array(batch) => answer_batch(member, batch),
        message => answer(member, message).unwrap_or_default(),
    };
    response.map(json_rpc::line)
}

/// A server of version 2025-03-26 must take batches. One of only notifications gets no answer.
fn answer_batch(member: &Member, batch: Vec<Json>) -> Option<Json> {
    let invalid = || json!({ "id": null, "error": Error::invalid_request() });
    if batch.is_empty() {
        return Some(invalid());
    }
    let responses: Vec<_> = batch
        .into_iter()
        .filter_map(|message| answer(member, message).unwrap_or_else(|_| Some(invalid())))
        .collect();
    (!responses.is_empty()).then(|| responses.into())
}

/// Only a request gets an answer. The error means that this is no message at all.
fn answer(member: &Member, message: Json) -> serde_json::Result<Option<Json>> {
    let message: Message = serde_json::from_value(message)?;
    let request = message.id.zip(message.method);
    Ok(request.map(
        |(id, method)| match respond(member, &method, &message.params) {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        },
    ))
}

fn respond(member: &Member, method: &str, params: &Json) -> Result<Json, Error> {
    let version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
    if let Some(unknown) = version.filter(|version| !VERSIONS.contains(version)) {
        return Err(Error {
            code: -32022,
            message: "Unsupported protocol version".into(),
            data: json!({ "requested": unknown, "supported": VERSIONS }),
        });
    }
    let mut result = match method {
        "initialize" => greeting(params["protocolVersion"].as_str().unwrap_or_default()),
        "server/discover" => {
            json!({ "supportedVersions": VERSIONS, "capabilities": { "tools": {} } })
        }
        "ping" => json!({}),
        "tools/list" => json!({ "tools": tools() }),
        "tools/call" => call(member, params),
        _ => return Err(Error::method_not_found()),
    };
    if version > Some(LAST_WITH_INITIALIZE) {
        result["resultType"] = "complete".into();
        if matches!(method, "server/discover" | "tools/list") {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    Ok(result)
}

fn greeting(wanted: &str) -> Json {
    let is_spoken = VERSIONS.contains(&wanted) && wanted <= LAST_WITH_INITIALIZE;
    json!({
        "protocolVersion": if is_spoken { wanted } else { LAST_WITH_INITIALIZE },
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "flow", "version": env!("CARGO_PKG_VERSION") },
    })
}

fn call(member: &Member, params: &Json) -> Json {
    let name = params["name"].as_str().unwrap_or_default();
    let arguments = params["arguments"].as_object().cloned().unwrap_or_default();
    let outcome = member.call(name, arguments);
    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| format!("{error:#}"));
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}
