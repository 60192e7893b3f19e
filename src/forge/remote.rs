//! Asks a remote through git.

use super::call;
use crate::git::REPO_VARIABLES;
use crate::process::{Environment, Job, Launcher};
use anyhow::Result;
use std::collections::HashMap;
use std::path::Path;

pub struct Remote<'a> {
    pub name: &'a str,
    pub root: &'a Path,
    pub launcher: &'a Launcher,
}

/// Some of a remote's branches, as they are now.
#[derive(Clone, Default)]
pub struct Listing {
    pub default: Option<String>,
    /// Commits, by branch.
    pub tips: HashMap<String, String>,
}

impl Remote<'_> {
    /// The listing has the default branch, and those of `branches` that exist.
    pub async fn list(&self, branches: &[&str]) -> Result<Listing> {
        let refs = branches.iter().map(|name| format!("refs/heads/{name}"));
        let refs: Vec<String> = refs.chain(["HEAD".into()]).collect();
        let output = self.git(&["ls-remote", "--symref"], &refs).await?;
        let mut listing = Listing::default();
        let mut head = None;
        for line in String::from_utf8_lossy(&output).lines() {
            let (value, name) = line.split_once('\t').unwrap_or_default();
            if name == "HEAD" {
                match value.strip_prefix("ref: refs/heads/") {
                    Some(default) => listing.default = Some(default.into()),
                    None => head = Some(value.to_owned()),
                }
            } else if let Some(branch) = name.strip_prefix("refs/heads/") {
                listing.tips.insert(branch.into(), value.into());
            }
        }
        listing.tips.extend(listing.default.clone().zip(head));
        Ok(listing)
    }

    /// Copies the remote's ref `from` to the repo's ref `to`.
    pub async fn fetch(&self, from: &str, to: &str) -> Result<()> {
        let fetch = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        self.git(&fetch, &[format!("+{from}:{to}")]).await?;
        Ok(())
    }

    async fn git(&self, command: &[&str], refs: &[String]) -> Result<Vec<u8>> {
        // They would go on in the background, and be ended half way.
        let no_upkeep = ["-c", "gc.auto=0", "-c", "maintenance.auto=false"];
        let args = [&no_upkeep, command, &["--", self.name]].concat();
        let args = args.into_iter().map(String::from);
        let job = Job {
            program: "git".into(),
            args: args.chain(refs.iter().cloned()).collect(),
            dir: self.root.into(),
            env: vec![("GIT_TERMINAL_PROMPT".into(), "0".into())],
        };
        let launcher = self.launcher.with(Environment {
            set: Vec::new(),
            unset: REPO_VARIABLES.map(String::from).into(),
        });
        let what = format!("`git {} {}`", command[0], self.name);
        call::output(&launcher, &what, job, &[]).await
    }
}
