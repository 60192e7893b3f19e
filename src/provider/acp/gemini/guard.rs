//! Refuses the commands that Gemini CLI asks about and that only the user could approve.

use super::rule::{Decision, Rule};
use crate::provider::acp::permission;
use crate::provider::acp::turn::ToolCall;
use regex::Regex;
use serde_json::Value as Json;
use std::sync::LazyLock;

/// Matches what separates the simple commands of a line, but not the `&` of `2>&1`.
static SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"&&|&\s|[;|\n()`]").expect("the pattern is valid"));

/// Gemini CLI asks without a look at its rules when it finds a command risky, such as a build
/// after an edit of the manifest. Approving that would get round the user's denial.
#[derive(Default)]
pub struct CommandGuard {
    /// The user's rules for commands, the strongest first.
    pub(super) rules: Vec<Rule>,
    pub(super) has_tool_sandbox: bool,
}

impl CommandGuard {
    pub fn refuses(&self, call: &ToolCall, options: &Json) -> bool {
        // A request to widen the sandbox differs from others only in having no "always".
        let has_always = permission::option(options, "allow_always").is_some();
        let widens_sandbox = self.has_tool_sandbox && !has_always;
        call.kind == "execute" && (widens_sandbox || self.bars(&call.title))
    }

    fn bars(&self, line: &str) -> bool {
        let is_barred = |command: &str| {
            let rule = self.rules.iter().find(|rule| rule.fits_command(command));
            rule.is_some_and(|rule| rule.decision != Decision::Allow)
        };
        let commands = SEPARATOR.split(line).chain([line]).map(str::trim);
        commands
            .filter(|command| !command.is_empty())
            .any(is_barred)
    }
}

#[cfg(test)]
mod tests {
    use super::super::rule::SHELL;
    use super::*;

    #[test]
    fn the_strongest_rule_that_fits_decides_on_each_command_of_a_line() {
        let rule = |decision, key, value| Rule::new(SHELL, decision, 0).when(key, value);
        let guard = CommandGuard {
            rules: vec![
                rule(Decision::AskUser, "commandRegex", "npm (publish|login)"),
                rule(Decision::Deny, "argsPattern", "--force"),
                rule(Decision::Allow, "commandPrefix", "npm"),
                Rule::new(SHELL, Decision::Deny, 0),
            ],
            has_tool_sandbox: false,
        };
        for (line, is_barred) in [
            ("npm test 2>&1", false),
            ("npm ci && npm test", false),
            ("npm test && npm publish", true),
            ("npm ci --force", true),
            ("npm test | tee log", true),
            ("npmx", true),
        ] {
            assert_eq!(guard.bars(line), is_barred, "{line}");
        }
    }
}
