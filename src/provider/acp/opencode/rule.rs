use regex::Regex;
use serde_json::Value as Json;

/// One of the user's permission rules. Of those that fit a call, the last one decides.
pub struct Rule {
    /// Such as `bash`, or `SERVER_TOOL` for an MCP tool. It may have wildcards.
    pub permission: String,
    /// Of the call's path, command or address.
    pub pattern: String,
    /// `ask` does not allow, since nobody is there to answer.
    pub allows: bool,
}

impl Rule {
    /// From the value of a `permission` key.
    pub fn list(permissions: &Json) -> Vec<Self> {
        let mut rules = Vec::new();
        for (permission, value) in permissions.as_object().into_iter().flatten() {
            // opencode prints `***` for the action of a pattern such as `secrets/*`.
            let rule = |pattern: &str, action: &Json| Self {
                permission: permission.clone(),
                pattern: pattern.into(),
                allows: action == "allow",
            };
            match value.as_object() {
                Some(patterns) => {
                    rules.extend(
                        patterns
                            .iter()
                            .map(|(pattern, action)| rule(pattern, action)),
                    );
                }
                None => rules.push(rule("*", value)),
            }
        }
        rules
    }

    pub fn is_about(&self, permission: &str) -> bool {
        let wildcard = regex::escape(&self.permission)
            .replace(r"\*", ".*")
            .replace(r"\?", ".");
        Regex::new(&format!("^{wildcard}$")).is_ok_and(|wildcard| wildcard.is_match(permission))
    }

    /// Whether it fits every call of the tools that it is about.
    pub fn is_blanket(&self) -> bool {
        !self.pattern.is_empty() && self.pattern.chars().all(|c| c == '*')
    }
}
