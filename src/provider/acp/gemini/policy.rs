//! The user's rules for Gemini CLI. The rule with the highest priority wins there, so any rule that
//! flow only added would hide the user's denials, or be hidden by what they allow. Gemini CLI gets
//! changed copies in their place.

use super::rule::{Decision, Rule, SHELL};
use super::settings::{self, FOLDER, Settings};
use crate::process::Job;
use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

// The priorities that Gemini CLI gives its settings and flags among the user's rules.
const CONFIRMED_TOOLS: u16 = 350;
const ALLOWED_TOOLS: u16 = 300;
const CORE_TOOLS: u16 = 250;
const TRUSTED_SERVERS: u16 = 200;
const NAMED_SERVERS: u16 = 100;
/// The denial of all that a list of tools leaves out has a priority this far below the list's.
const BELOW_LIST: u16 = 10;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:(\w+)|\{(\w+)\})").expect("the pattern is valid"));

#[derive(Default, Serialize, Deserialize)]
pub struct PolicyFile {
    #[serde(default, rename = "rule")]
    pub rules: Vec<Rule>,
    #[serde(flatten)]
    rest: Map<String, Json>,
}

/// Files are kept apart, since Gemini CLI skips the whole of one that has a mistake.
pub struct Policy {
    pub admins: Vec<PolicyFile>,
    pub users: Vec<PolicyFile>,
}

impl PolicyFile {
    pub fn of(rules: Vec<Rule>) -> Self {
        Self {
            rules,
            ..Self::default()
        }
    }

    pub fn unattended(self) -> Self {
        Self {
            rules: self.rules.iter().flat_map(Rule::unattended).collect(),
            ..self
        }
    }
}

impl Policy {
    /// Reads the user's rules, and removes the flags that name their files from the job.
    pub fn take(job: &mut Job, settings: &Settings) -> Result<Self> {
        let mut paths = |flag, key| {
            let given = settings::take_list(job, flag);
            if given.is_empty() {
                settings.union(key)
            } else {
                given
            }
        };
        let admin_paths = paths("--admin-policy", "adminPolicyPaths");
        let mut user_paths = paths("--policy", "policyPaths");
        if user_paths.is_empty() {
            user_paths.push(format!("~/{FOLDER}/policies"));
        }
        let mut users = read_all(job, &user_paths)?;
        lift_above_named_servers(&mut users);
        users.push(PolicyFile::of(rules_of_settings(job, settings)));
        Ok(Self {
            admins: read_all(job, &admin_paths)?,
            users,
        })
    }

    /// Returns the rules about commands, the strongest first.
    pub fn command_rules(&self) -> Vec<Rule> {
        let of_tier = |files: &Vec<PolicyFile>| {
            let all = files.iter().flat_map(|file| &file.rules);
            let mut rules: Vec<Rule> = all.filter(|it| it.governs_commands()).cloned().collect();
            rules.sort_by_key(|rule| Reverse(rule.priority));
            rules
        };
        [&self.admins, &self.users].map(of_tier).concat()
    }
}

/// Returns `path` if it is a TOML file, or else the TOML files in that folder.
pub fn files_at(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.push(path.into());
    files.retain(|file| file.is_file() && file.extension().is_some_and(|end| end == "toml"));
    files.sort();
    files
}

fn read_all(job: &Job, paths: &[String]) -> Result<Vec<PolicyFile>> {
    let read = |file: PathBuf| {
        let cannot = || format!("cannot read Gemini CLI's rules in {}", file.display());
        toml::from_str(&fs::read_to_string(&file).with_context(cannot)?).with_context(cannot)
    };
    let files = paths.iter().flat_map(|path| files_at(&expand(job, path)));
    files.map(read).collect()
}

fn expand(job: &Job, path: &str) -> PathBuf {
    let path = VARIABLE.replace_all(path, |found: &Captures| {
        let (written, [name]) = found.extract();
        settings::variable(job, name).unwrap_or_else(|| written.into())
    });
    match path.strip_prefix("~/") {
        Some(rest) => settings::home(job).join(rest),
        None => job.dir.join(&*path),
    }
}

/// The flag that names a role's MCP servers also allows all their tools, and would hide a weaker
/// denial. The rules keep their order.
fn lift_above_named_servers(files: &mut [PolicyFile]) {
    let rules = files.iter_mut().flat_map(|file| &mut file.rules);
    let weak: Vec<&mut Rule> = rules.filter(|it| it.priority < TRUSTED_SERVERS).collect();
    let priorities: BTreeSet<u16> = weak.iter().map(|rule| rule.priority).collect();
    for rule in weak {
        let weaker = priorities.range(..rule.priority).count() as u16;
        rule.priority = (NAMED_SERVERS + 1 + weaker).min(TRUSTED_SERVERS - 1);
    }
}

/// Returns the rules that Gemini CLI makes of the settings under `tools`. A rule from a file wins a
/// tie, so these copies take the place of Gemini CLI's own.
fn rules_of_settings(job: &mut Job, settings: &Settings) -> Vec<Rule> {
    let listed = |key: &str| settings.list(&format!("/tools/{key}"));
    let mut allowed = settings::take_list(job, "--allowed-tools");
    let flags = allowed.iter().map(|tool| format!("--allowed-tools={tool}"));
    job.args.extend(flags);
    if allowed.is_empty() {
        allowed = listed("allowed").unwrap_or_default();
    }

    let mut rules = rules_of_list(&allowed, Decision::Allow, ALLOWED_TOOLS);
    if rules.iter().any(Rule::looks_at_arguments) {
        rules.push(Rule::new(SHELL, Decision::Deny, ALLOWED_TOOLS - BELOW_LIST));
    }
    if let Some(core) = listed("core") {
        rules.extend(rules_of_list(&core, Decision::Allow, CORE_TOOLS));
        rules.push(Rule::new("*", Decision::Deny, CORE_TOOLS - BELOW_LIST));
    }
    let confirmed = listed("confirmationRequired").unwrap_or_default();
    rules.extend(rules_of_list(
        &confirmed,
        Decision::AskUser,
        CONFIRMED_TOOLS,
    ));
    rules
}

/// An entry is a tool's name, or the shell's with the start of a command: `ShellTool(git log)`.
fn rules_of_list(entries: &[String], decision: Decision, priority: u16) -> Vec<Rule> {
    let rule = |entry: &String| {
        let (tool, prefix) = entry.split_once('(').unwrap_or((entry, ""));
        let prefix = prefix.strip_suffix(')').unwrap_or_default();
        if ![SHELL, "ShellTool"].contains(&tool) {
            Rule::new(tool, decision, priority)
        } else if prefix.is_empty() {
            Rule::new(SHELL, decision, priority)
        } else {
            Rule::new(SHELL, decision, priority).when("commandPrefix", prefix)
        }
    };
    entries.iter().map(rule).collect()
}
