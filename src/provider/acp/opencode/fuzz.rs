use super::permissions::Permissions;
use super::settings::{Rule, Settings};
use crate::provider::AgentRequest;

/// Asserts that no rule lets a reader edit, run a command, fetch a page or start a subagent.
pub fn settings(printed: &str, request: &AgentRequest) {
    let Ok(settings) = Settings::read(printed) else {
        return;
    };
    let given = serde_json::json!(Permissions::new(&settings, request));
    for rule in Rule::list(&given).iter().filter(|rule| rule.allows) {
        for tool in ["edit", "bash", "webfetch", "task"] {
            assert!(!rule.is_about(tool), "{given}");
        }
    }
}
