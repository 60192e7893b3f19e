use super::settings::{Rule, Settings};
use crate::model::Tool;
use crate::provider::{AgentRequest, TEAM_SERVER};
use indexmap::IndexMap;
use serde::Serialize;
use std::path::Path;

/// opencode's permissions for each tool of a role, the main one first.
const TOOLS: [(Tool, &[&str]); 5] = [
    (Tool::Read, &["read", "list", "glob", "grep", "lsp"]),
    (Tool::Edit, &["edit"]),
    (Tool::Shell, &["bash"]),
    (Tool::Web, &["webfetch", "websearch", "codesearch"]),
    (Tool::Skills, &["skill"]),
];
/// opencode's schema lets these permissions have patterns only under a name with a wildcard.
const WITHOUT_PATTERNS: [&str; 3] = ["webfetch", "websearch", "todowrite"];
/// Any tool needs this permission too, for a path outside the repo.
const OUTSIDE: &str = "external_directory";
/// Where opencode looks for the user's skills, whose further files the agent reads itself.
const SKILL_FOLDERS: [&str; 4] = [
    "~/.claude/skills",
    "~/.agents/skills",
    "*opencode/skill",
    "*opencode/skills",
];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Allow,
    /// flow answers, from the step's scope.
    Ask,
    Deny,
}

/// Patterns with their actions, in the order in which they apply.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Patterns(IndexMap<String, Decision>);

/// What both the role and the user's rules allow: all is denied, and then the user's rules are
/// repeated for the role's tools.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Permissions(IndexMap<String, Permission>);

#[derive(Serialize)]
#[serde(untagged)]
enum Permission {
    Always(Decision),
    ByPattern(Patterns),
}

impl Decision {
    fn of(rule: &Rule) -> Self {
        if rule.allows { Self::Allow } else { Self::Deny }
    }
}

impl Patterns {
    fn push(&mut self, pattern: &str, action: Decision) {
        self.0.shift_remove(pattern);
        self.0.insert(pattern.into(), action);
    }

    fn allow_folder(&mut self, folder: impl AsRef<Path>) {
        self.push(
            &folder.as_ref().join("*").to_string_lossy(),
            Decision::Allow,
        );
    }
}

impl Permissions {
    pub fn new(settings: &Settings, request: &AgentRequest) -> Self {
        let rules = settings.rules();
        let mut permissions = Self::default();
        permissions.always("*", Decision::Deny);
        permissions.add_servers(&rules, request);
        for (tool, names) in &TOOLS {
            if request.tools.contains(tool) {
                for name in *names {
                    permissions.add_tool(name, &rules, request);
                }
            }
        }
        permissions.withhold_chat_skill();
        permissions.add_tool("todowrite", &rules, request);
        // The tool `invalid` tells the model that a call was malformed.
        permissions.always("invalid", Decision::Allow);
        permissions.push(
            OUTSIDE,
            Permission::ByPattern(outside(&rules, settings, request)),
        );
        if request.team_tools.is_some() {
            permissions.always(&format!("{TEAM_SERVER}_*"), Decision::Allow);
        }
        permissions
    }

    /// Returns the role's tools that the user's rules deny altogether.
    pub fn withheld(&self, request: &AgentRequest) -> impl Iterator<Item = &str> {
        let granted = TOOLS
            .iter()
            .filter(|(tool, _)| request.tools.contains(tool));
        granted
            .map(|(_, names)| names[0])
            .filter(|name| matches!(self.0.get(*name), Some(Permission::Always(Decision::Deny))))
    }

    fn push(&mut self, permission: &str, entry: Permission) {
        self.0.shift_remove(permission);
        self.0.insert(permission.into(), entry);
    }

    fn always(&mut self, permission: &str, action: Decision) {
        self.push(permission, Permission::Always(action));
    }

    fn withhold_chat_skill(&mut self) {
        let Some(permission) = self.0.get_mut("skill") else {
            return;
        };
        if let Permission::Always(Decision::Allow) = permission {
            let mut patterns = Patterns::default();
            patterns.push("*", Decision::Allow);
            *permission = Permission::ByPattern(patterns);
        }
        if let Permission::ByPattern(patterns) = permission {
            patterns.push(crate::model::CHAT_SKILL, Decision::Deny);
        }
    }

    fn add_tool(&mut self, name: &str, rules: &[Rule], request: &AgentRequest) {
        let action = |rule: &Rule| match Decision::of(rule) {
            Decision::Allow if name == "edit" => Decision::Ask,
            action => action,
        };
        let (blanket, exceptions) = in_force(rules, name);
        let usual = blanket.map_or(Decision::Deny, action);
        if exceptions.is_empty() {
            return self.always(name, usual);
        }
        let mut patterns = Patterns::default();
        patterns.push("*", usual);
        for rule in exceptions {
            patterns.push(&rule.pattern, action(rule));
            if name == "read"
                && let Some(pattern) = in_checkout(&rule.pattern, request)
            {
                patterns.push(&pattern, action(rule));
            }
        }
        let wildcard = if WITHOUT_PATTERNS.contains(&name) {
            "*"
        } else {
            ""
        };
        self.push(
            &format!("{name}{wildcard}"),
            Permission::ByPattern(patterns),
        );
    }

    /// An MCP tool is called SERVER_TOOL.
    fn add_servers(&mut self, rules: &[Rule], request: &AgentRequest) {
        let prefixes: Vec<String> = request
            .servers()
            .map(|server| format!("{}_", server.replace('.', "_")))
            .collect();
        for rule in rules.iter().filter(|rule| rule.is_blanket()) {
            for all_its_tools in prefixes.iter().map(|prefix| format!("{prefix}*")) {
                if rule.is_about(&all_its_tools) {
                    self.always(&all_its_tools, Decision::of(rule));
                }
            }
            // A denial such as `*_delete` can be repeated as it is, since it grants nothing.
            let is_own = prefixes
                .iter()
                .any(|prefix| rule.permission.starts_with(prefix));
            if is_own || !rule.allows {
                self.always(&rule.permission, Decision::of(rule));
            }
        }
    }
}

/// Returns the last blanket rule about a permission, and the narrower rules that follow it.
fn in_force<'a>(rules: &'a [Rule], permission: &str) -> (Option<&'a Rule>, Vec<&'a Rule>) {
    let mut blanket = None;
    let mut exceptions = Vec::new();
    for rule in rules.iter().filter(|rule| rule.is_about(permission)) {
        if rule.is_blanket() {
            blanket = Some(rule);
            exceptions.clear();
        } else {
            exceptions.push(rule);
        }
    }
    (blanket, exceptions)
}

/// Decides on paths outside the repo: it opens the run's folders, and follows the user's rules.
fn outside(rules: &[Rule], settings: &Settings, request: &AgentRequest) -> Patterns {
    let mut patterns = Patterns::default();
    patterns.push("*", Decision::Deny);
    // opencode tells the model to keep its temporary files there.
    patterns.allow_folder(std::env::temp_dir().join("opencode"));
    if request.tools.contains(&Tool::Skills) {
        for folder in SKILL_FOLDERS.into_iter().chain(settings.skill_folders()) {
            patterns.allow_folder(folder);
        }
    }
    for folder in &request.readable {
        patterns.allow_folder(folder);
    }
    let (_, exceptions) = in_force(rules, OUTSIDE);
    for rule in exceptions {
        patterns.push(&rule.pattern, Decision::of(rule));
    }
    // The user's rules take the checkout and the workspace to be inside the repo.
    patterns.allow_folder(&request.checkout);
    patterns.allow_folder(&request.dir);
    patterns
}

/// opencode matches a path from the top of the repo that it works in. This is how a worktree must
/// spell `pattern` for it to mean the checkout's files.
fn in_checkout(pattern: &str, request: &AgentRequest) -> Option<String> {
    if pattern.starts_with(['*', '/', '~', '$']) {
        return None;
    }
    let mut folder = top(&request.checkout);
    let mut rest = pattern;
    while let Some(below) = rest.strip_prefix("../") {
        folder = folder.parent()?;
        rest = below;
    }
    let path = pathdiff::diff_paths(folder.join(rest), top(&request.dir))?;
    Some(path.to_string_lossy().into())
}

fn top(folder: &Path) -> &Path {
    let repo = folder.ancestors().find(|above| above.join(".git").exists());
    repo.unwrap_or(Path::new("/"))
}
