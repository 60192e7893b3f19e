use super::checkout::CheckoutSettings;
use super::settings::build;
use crate::provider::json::strings;
use crate::provider::{AgentRequest, Program};

/// Asserts that a reader is granted nothing but reading and its MCP server.
pub fn settings(program: &Program, request: &AgentRequest) {
    let read = || CheckoutSettings::read(&request.checkout, &program.env);
    let checkout = read();
    checkout.server_outside("docs");
    let settings = build(request, &checkout, &[read()], &[]);
    for rule in strings(&settings["permissions"]["allow"]) {
        let tool = rule.split('(').next().unwrap();
        assert!(["Read", "mcp__docs"].contains(&tool), "{rule}");
    }
}
