use super::checkout::Checkout;
use super::settings::build;
use super::settings_file::strings;
use crate::provider::{AgentRequest, Program};

/// A reader is granted nothing but reading, and its server.
pub fn settings(program: &Program, request: &AgentRequest) {
    let read = || Checkout::read(&request.checkout, &program.env);
    let checkout = read();
    checkout.server_outside("docs");
    let settings = build(request, &checkout, &[read()], &[]);
    for rule in strings(&settings["permissions"]["allow"]) {
        let tool = rule.split('(').next().unwrap();
        assert!(["Read", "mcp__docs"].contains(&tool), "{rule}");
    }
}
