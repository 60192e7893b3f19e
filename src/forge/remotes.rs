//! Finds a checkout's remotes, and asks them through git.

use super::address::Address;
use super::call;
use crate::git::{Git, REPO_VARIABLES};
use crate::model::Problem;
use crate::process::{Environment, Job, Launcher};
use anyhow::{Result, bail};
use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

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

    /// In a fork, the default repo that `gh` has been given takes the place of `target`.
    pub fn with_target(git: &Git, target: &str) -> Self {
        let default = default_remote(git, target);
        let own = match &default {
            // The branch still goes to the fork if the run starts from the upstream's base.
            Some(default) if default == target => git
                .text(&["branch", "--show-current"])
                .ok()
                .and_then(|branch| setting(git, &format!("branch.{branch}.remote")))
                .filter(|own| own != "." && is_same_host(git, own, target)),
            _ => None,
        };
        Self {
            push: setting(git, "remote.pushDefault")
                .or(own)
                .unwrap_or(target.into()),
            target: default.unwrap_or(target.into()),
        }
    }
}

/// Gives the remote that `gh repo set-default` has marked, if it is on the host of `usual`.
fn default_remote(git: &Git, usual: &str) -> Option<String> {
    let marked = git.text(&[
        "config",
        "--get-regexp",
        r"^remote\..*\.gh-resolved$",
        "^base$",
    ]);
    let marked = marked.ok()?;
    let name = marked.lines().next()?.strip_prefix("remote.")?;
    let name = name.strip_suffix(".gh-resolved base")?;
    (name == usual || is_same_host(git, name, usual)).then(|| name.into())
}

/// Gives the default repo of `gh`, if that has no remote of its own and is noted at this one.
pub fn default_project(git: &Git, remote: &str) -> Option<String> {
    let noted = setting(git, &format!("remote.{remote}.gh-resolved"))?;
    let mut parts = noted.rsplit('/');
    let (name, owner) = (parts.next()?, parts.next()?);
    Some(format!("{owner}/{name}"))
}

fn is_same_host(git: &Git, one: &str, other: &str) -> bool {
    let host = |remote| {
        let address = addresses(git, remote).ok()?.into_iter().next()?;
        Some(
            address
                .public_host()
                .map_or(address.host.clone(), Into::into),
        )
    };
    host(one) == host(other)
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
    let mut addresses: Vec<_> = urls.flat_map(with_real_host).collect();
    addresses.dedup();
    Ok(addresses)
}

/// Parses a URL, and resolves an ssh alias. A name with a dot may be the forge's own, which ssh
/// reaches by another, so then both are given.
fn with_real_host(url: &str) -> Vec<Address> {
    let Some(written) = Address::parse(url) else {
        return Vec::new();
    };
    let is_ssh = url
        .split_once("://")
        .is_none_or(|(scheme, _)| scheme.contains("ssh"));
    let real = (is_ssh && written.public_host().is_none()).then(|| {
        // ssh's patterns heed the case, which an address has lost.
        let at = url.to_ascii_lowercase().find(&written.host)?;
        let alias = url.get(at..at + written.host.len())?;
        let mut ssh = Command::new("ssh");
        let settings = ssh.args(["-G", alias]).stdin(Stdio::null()).output().ok()?;
        let settings = String::from_utf8_lossy(&settings.stdout);
        let host = settings
            .lines()
            .find_map(|line| line.strip_prefix("hostname "))?;
        Address::parse(&format!("{host}:{}", written.project))
    });
    match real.flatten() {
        Some(real) if written.host.contains('.') => vec![real, written],
        Some(real) => vec![real],
        None => vec![written],
    }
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

    /// Fetches the commits of these branches, and moves no ref that a run might be moving too.
    pub async fn fetch_commits(&self, branches: &[&str]) -> Result<()> {
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--refmap=",
        ];
        let refs = branches.iter().map(|name| format!("refs/heads/{name}"));
        self.git(&fetch, &Vec::from_iter(refs)).await.map(drop)
    }

    /// Makes the ref `name` on the remote unless it exists, which only one of many can do. Gives
    /// whether the ref now has this `commit`.
    pub async fn claim(&self, name: &str, commit: &str) -> Result<bool> {
        let if_absent = format!("--force-with-lease={name}:");
        let push = [
            "push",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
            &if_absent,
        ];
        let Err(error) = self.git(&push, &[format!("{commit}:{name}")]).await else {
            return Ok(true);
        };
        let listed = self.git(&["ls-remote"], &[name.into()]).await?;
        match listed.is_empty() {
            true => Err(error),
            false => Ok(listed.starts_with(commit.as_bytes())),
        }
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
