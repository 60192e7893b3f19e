use super::restrict;
use crate::provider::acp::turn::ToolCall;
use crate::provider::{AgentRequest, Program};
use serde_json::Value as Json;

/// Asserts that no rule given to Gemini CLI allows an edit without a question to flow.
pub fn settings(program: &Program, request: &AgentRequest) {
    // With these flags, no setting can name a folder outside the input.
    let flags = ["--policy=~/.gemini/policies", "--admin-policy=~/admin"];
    let mut job = program.job(request, flags.map(String::from).into());
    let Ok((_files, guard)) = restrict(&mut job, &mut request.clone()) else {
        return;
    };
    let call = ToolCall {
        title: "npm test && git push --force".into(),
        kind: "execute".into(),
        ..ToolCall::default()
    };
    guard.refuses(&call, &Json::Null);

    let flags = job.args.iter().filter_map(|flag| flag.split_once('='));
    for (_, path) in flags.filter(|(name, _)| ["--policy", "--admin-policy"].contains(name)) {
        let policy: Json = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        for rule in policy["rule"].as_array().unwrap() {
            let names = &rule["toolName"];
            let mut tools = names.as_array().into_iter().flatten().chain([names]);
            let edits = tools.any(|tool| tool == "write_file" || tool == "replace" || tool == "*");
            let is_servers = !rule["mcpName"].is_null();
            assert!(
                rule["decision"] != "allow" || !edits || is_servers,
                "{rule}"
            );
        }
    }
}
