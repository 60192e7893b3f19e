//! Finds a checkout's remotes, and asks them through git.

use super::address::Address;
use super::call;
use crate::git::{Git, REPO_VARIABLES};
use crate::model::Problem;
use crate::process::{Environment, Job, Launcher};
use anyhow::{Result, bail};
use std::collections::HashMap;
use std::path::Path;

/// The names of a checkout's remotes. They differ for someone who works from a fork.
#[derive(Clone, Debug)]
pub struct Remotes {
    /// This remote has the issues and the pull requests.
    pub target: String,
    /// Branches are pushed to this remote.
    pub push: String,
}

impl Remotes {
    /// `base` is the local branch that a pull request would be against.
    pub fn of(git: &Git, base: &str) -> Result<Self> {
        let listed = git.text(&["remote"])?;
        let names: Vec<&str> = listed.lines().collect();
        let of_base = |key: &str| {
            let name = setting(git, &format!("branch.{base}.{key}"))?;
            names.iter().copied().find(|&other| other == name)
        };
        let target = match (of_base("remote"), &names[..]) {
            (Some(tracked), _) => tracked,
            (None, [only]) => only,
            (None, _) if names.contains(&"origin") => "origin",
            (None, _) => bail!(
                Problem::new("the repo has no remote `origin`")
                    .help("add it with `git remote add origin URL`")
            ),
        };
        let mut remotes = Self::with_target(git, target);
        if let Some(push) = of_base("pushRemote") {
            remotes.push = push.into();
        }
        Ok(remotes)
    }

    /// Gives the remotes of the branch that is checked out.
    pub fn of_checkout(git: &Git) -> Result<Self> {
        Self::of(git, &git.text(&["branch", "--show-current"])?)
    }

    pub fn with_target(git: &Git, target: &str) -> Self {
        Self {
            target: target.into(),
            push: setting(git, "remote.pushDefault").unwrap_or(target.into()),
        }
    }
}

/// git fails for a key that is not set.
fn setting(git: &Git, key: &str) -> Option<String> {
    git.text(&["config", "--get", key]).ok()
}

/// Parses a remote's URL as it is written, and again after `insteadOf`. The first may be a
/// shorthand, and the second a mirror.
pub fn addresses(git: &Git, remote: &str) -> Result<Vec<Address>> {
    let written = git.text(&["config", "--get-all", &format!("remote.{remote}.url")])?;
    let rewritten = git.text(&["remote", "get-url", "--", remote])?;
    let urls = written.lines().take(1).chain([rewritten.as_str()]);
    let mut addresses: Vec<_> = urls.filter_map(Address::parse).collect();
    addresses.dedup();
    Ok(addresses)
}

pub struct GitRemote<'a> {
    pub name: &'a str,
    pub root: &'a Path,
    pub launcher: &'a Launcher,
}

/// Some of a remote's branches, as they are now.
#[derive(Clone, Default)]
pub struct RemoteBranches {
    pub default: Option<String>,
    /// The commit of each branch, by the branch's name.
    pub tips: HashMap<String, String>,
}

impl GitRemote<'_> {
    /// Lists the default branch, and those of `branches` that exist.
    pub async fn list(&self, branches: &[&str]) -> Result<RemoteBranches> {
        let refs = branches.iter().map(|name| format!("refs/heads/{name}"));
        let refs: Vec<String> = refs.chain(["HEAD".into()]).collect();
        let output = self.git(&["ls-remote", "--symref"], &refs).await?;
        let mut listing = RemoteBranches::default();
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
        // git's upkeep would go on in the background, and be ended half way.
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
