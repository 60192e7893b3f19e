//! The table `[sandbox]`, which a configuration and a playbook may have.

use crate::document::{List, table};
use crate::model::{Problem, Sandbox, Scalar, covers_host, covers_variable, split_port};
use serde_json::{Value as Json, json};
use std::path::{Component, PathBuf};

table! {
    SandboxKeys {
        /// Run every agent, check and command in the sandbox.
        enabled: bool,
        /// The only hosts that they can reach. Default: any.
        hosts: List<HostPattern>,
        /// Further files and folders that they can read.
        read: List<AbsolutePath>,
        /// Further files and folders that they can write.
        write: List<AbsolutePath>,
        /// Further environment variables that they get.
        env: List<Variable>,
    }
}

#[derive(Clone, Debug)]
pub struct HostPattern(String);

#[derive(Clone, Debug)]
pub struct AbsolutePath(PathBuf);

#[derive(Clone, Debug)]
pub struct Variable(String);

impl SandboxKeys {
    /// Replaces each list of `sandbox` that this table sets.
    pub fn apply(&self, sandbox: &mut Sandbox) {
        if let Some(hosts) = self.hosts.values() {
            sandbox.hosts = Some(hosts.into_iter().map(|host| host.0).collect());
        }
        for (key, paths) in [
            (&self.read, &mut sandbox.read),
            (&self.write, &mut sandbox.write),
        ] {
            if let Some(given) = key.values() {
                *paths = given.into_iter().map(|path| path.0).collect();
            }
        }
        if let Some(names) = self.env.values() {
            sandbox.env = names.into_iter().map(|name| name.0).collect();
        }
    }

    /// Works like `apply`, but keeps only what `sandbox` allows already. Gives what was denied.
    pub fn narrow(&self, sandbox: &mut Sandbox) -> Vec<String> {
        let outer = sandbox.clone();
        self.apply(sandbox);
        let mut denied = Vec::new();
        if let (Some(allowed), Some(hosts)) = (&outer.hosts, &mut sandbox.hosts) {
            let is_new =
                |host: &mut String| !allowed.iter().any(|pattern| covers_host(pattern, host));
            denied.extend(hosts.extract_if(.., is_new));
        }
        let readable = [outer.read, outer.write.clone()].concat();
        for (paths, allowed) in [
            (&mut sandbox.read, readable),
            (&mut sandbox.write, outer.write),
        ] {
            let is_new = |path: &mut PathBuf| !allowed.iter().any(|folder| is_within(path, folder));
            denied.extend(
                paths
                    .extract_if(.., is_new)
                    .map(|path| path.display().to_string()),
            );
        }
        let is_new = |name: &mut String| {
            !outer
                .env
                .iter()
                .any(|pattern| covers_variable(pattern, name))
        };
        denied.extend(sandbox.env.extract_if(.., is_new));
        denied
    }
}

/// Compares the real paths, since a link below the folder may lead out of it.
fn is_within(path: &std::path::Path, folder: &std::path::Path) -> bool {
    match (path.canonicalize(), folder.canonicalize()) {
        (Ok(path), Ok(folder)) => path.starts_with(folder),
        _ => path == folder,
    }
}

impl Scalar for HostPattern {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let text = String::from_json(value)?;
        let (host, _) = split_port(&text);
        let name = host.strip_prefix("*.").unwrap_or(host);
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        if name.is_empty() || !name.chars().all(is_plain) {
            let help = "write a name such as `example.com`, `*.example.com` or `localhost:5432`";
            return Err(Problem::new(format!("`{text}` is no host")).help(help));
        }
        Ok(Self(text))
    }

    fn json_schema() -> Json {
        json!({ "type": "string" })
    }
}

impl Scalar for AbsolutePath {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let text = String::from_json(value)?;
        let path = match (PathBuf::from(&text).strip_prefix("~"), std::env::home_dir()) {
            (Ok(below), Some(home)) => home.join(below),
            _ => PathBuf::from(&text),
        };
        if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
            let problem = Problem::new(format!("`{text}` is no whole path"));
            return Err(problem.help("begin it with `/` or `~/`, and leave out `..`"));
        }
        Ok(Self(path))
    }

    fn json_schema() -> Json {
        json!({ "type": "string", "pattern": "^[/~]" })
    }
}

impl Scalar for Variable {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let text = String::from_json(value)?;
        let name = text.strip_suffix('*').unwrap_or(&text);
        if name.is_empty()
            || !name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        {
            let problem = Problem::new(format!("`{text}` is no variable's name"));
            return Err(
                problem.help("write a name such as `DATABASE_URL` or `AWS_*`, with no value")
            );
        }
        Ok(Self(text))
    }

    fn json_schema() -> Json {
        json!({ "type": "string" })
    }
}
