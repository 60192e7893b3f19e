use super::address::Address;
use crate::git::Git;
use crate::model::Problem;
use anyhow::{Result, bail};

/// The names of a checkout's remotes. They differ for someone who works from a fork.
#[derive(Clone, Debug)]
pub struct Remotes {
    /// Has the issues and the pull requests.
    pub target: String,
    /// Gets the branches.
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

    /// Those of the branch that is checked out.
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

/// What a remote's URL says as it is written, and after `insteadOf`. The one may be a shorthand, and
/// the other a mirror.
pub fn addresses(git: &Git, remote: &str) -> Result<Vec<Address>> {
    let written = git.text(&["config", "--get-all", &format!("remote.{remote}.url")])?;
    let rewritten = git.text(&["remote", "get-url", "--", remote])?;
    let urls = written.lines().take(1).chain([rewritten.as_str()]);
    let mut addresses: Vec<_> = urls.filter_map(Address::parse).collect();
    addresses.dedup();
    Ok(addresses)
}
