//! The team tools' server speaks MCP with and without `initialize`. swarm.rs and conformance/ have
//! real agent programs use it.

use crate::support::Sandbox;
use serde_json::{Value, json};

/// The responses to these lines, from the server of a run that has ended.
fn responses(lines: &[Value]) -> Vec<Value> {
    let input: String = lines
        .iter()
        .map(|line| format!("{line}\nno JSON\n"))
        .collect();
    let outcome = Sandbox::new().run_with_input(&["--team-tools", ".", "step"], input);
    let parse = |line| serde_json::from_str(line).unwrap();
    outcome.code(0).stdout.lines().map(parse).collect()
}

#[test]
fn a_client_that_initializes_gets_its_version_or_the_nearest() {
    let greet = |version| json!({ "id": 1, "method": "initialize", "params": { "protocolVersion": version } });
    let got = responses(&[
        greet("2025-06-18"),
        greet("2031-01-01"),
        json!({ "method": "notifications/initialized" }),
        json!({ "id": "two", "method": "tools/call", "params": { "name": "list_tasks" } }),
        json!({ "id": 3, "method": "tools/call", "params": { "name": "send_message", "arguments": 7 } }),
        json!({ "id": 4, "method": "resources/list" }),
    ]);
    assert_eq!(got.len(), 5);
    assert_eq!(got[0]["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(got[1]["result"]["protocolVersion"], "2025-11-25");
    let ended =
        json!({ "content": [{ "type": "text", "text": "the run has ended" }], "isError": true });
    assert_eq!(
        got[2],
        json!({ "jsonrpc": "2.0", "id": "two", "result": ended })
    );
    assert_eq!(got[3]["result"]["content"][0]["text"], "missing field `to`");
    assert_eq!(got[4]["error"]["code"], -32601);
}

#[test]
fn a_client_may_name_its_version_in_each_request() {
    let ask = |method, version| {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": version });
        json!({ "id": 1, "method": method, "params": { "_meta": meta } })
    };
    let got = responses(&[
        ask("server/discover", "2026-07-28"),
        ask("tools/list", "2026-07-28"),
        ask("tools/list", "2031-01-01"),
    ]);
    assert_eq!(got[0]["result"]["supportedVersions"][4], "2026-07-28");
    assert_eq!(got[1]["result"]["resultType"], "complete");
    let tools = got[1]["result"]["tools"].as_array().unwrap();
    let names: Vec<&Value> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(
        names,
        ["list_tasks", "send_message", "read_messages", "add_task"]
    );
    assert_eq!(got[2]["error"]["data"]["requested"], "2031-01-01");
}

#[test]
fn a_batch_gets_a_batch() {
    let notice = json!({ "method": "notifications/initialized" });
    let got = responses(&[
        json!({ "id": 0, "method": "initialize", "params": { "protocolVersion": "2025-03-26" } }),
        json!([notice]),
        json!([{ "id": 1, "method": "ping" }, notice, 7, { "id": 2, "method": "tools/list" }]),
        json!([]),
    ]);
    let error = json!({ "code": -32600, "message": "Invalid Request" });
    let invalid = json!({ "jsonrpc": "2.0", "id": null, "error": error });
    assert_eq!(got.len(), 3);
    assert_eq!(got[1].as_array().unwrap().len(), 3);
    assert_eq!(
        got[1][0],
        json!({ "jsonrpc": "2.0", "id": 1, "result": {} })
    );
    assert_eq!(got[1][1], invalid);
    assert_eq!(got[1][2]["result"]["tools"][0]["name"], "list_tasks");
    assert_eq!(got[2], invalid);
}
