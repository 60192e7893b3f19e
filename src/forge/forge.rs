//! Chooses the backend for a checkout's forge, and does what is the same for all backends.

use super::address::Address;
use super::api::Api;
use super::commands::{ForgeCommands, Scripted};
use super::github::GitHub;
use super::gitlab::GitLab;
use super::issue::Issue;
use super::pull_request::OpenPullRequest;
use super::remotes::{self, Remotes};
use super::{Proposal, Reference, Review, description, quote};
use crate::git::Git;
use crate::model::{Problem, PullRequest};
use crate::process::Launcher;
use anyhow::{Context, Result, bail, ensure};
use serde::de::IgnoredAny;
use std::path::Path;

const GH: &str = "gh";
const GLAB: &str = "glab";

pub struct Forge {
    backend: Backend,
    address: Address,
}

enum Backend {
    GitHub(GitHub),
    GitLab(GitLab),
    Scripted(Scripted),
}

/// Calls a method that every backend has.
macro_rules! ask {
    ($forge:expr, $method:ident($($argument:expr),*)) => {
        match &$forge.backend {
            Backend::GitHub(backend) => backend.$method($($argument),*).await,
            Backend::GitLab(backend) => backend.$method($($argument),*).await,
            Backend::Scripted(backend) => backend.$method($($argument),*).await,
        }
    };
}

impl Forge {
    /// Fails if the forge's program is missing, or is not logged in.
    pub async fn of(
        root: &Path,
        remotes: &Remotes,
        commands: Option<ForgeCommands>,
        launcher: &Launcher,
    ) -> Result<Self> {
        let git = Git::at(root);
        let addresses = remotes::addresses(&git, &remotes.target)?;
        let own = remotes::addresses(&git, &remotes.push)?;
        let api = |program, host: &str| Api {
            program,
            host: host.into(),
            dir: root.into(),
            launcher: launcher.clone(),
        };
        for address in &addresses {
            if let Some((program, host)) = well_known(&address.host) {
                let api = api(program, host);
                check_ready(&api).await?;
                return Ok(Self::through(api, address, &own));
            }
        }
        if let Some(commands) = commands {
            let address = addresses.last().cloned().unwrap_or_default();
            let backend = Backend::Scripted(Scripted {
                commands,
                address: address.clone(),
                dir: root.into(),
                launcher: launcher.clone(),
            });
            return Ok(Self { backend, address });
        }
        for address in &addresses {
            for api in [GH, GLAB].map(|program| api(program, &address.host)) {
                if api.is_logged_in().await {
                    return Ok(Self::through(api, address, &own));
                }
            }
        }
        bail!(unknown(&remotes.target, addresses.first()))
    }

    fn through(api: Api, address: &Address, own: &[Address]) -> Self {
        let own = own.iter().find(|own| own.host == address.host);
        let own = own.unwrap_or(address).project.clone();
        let project = address.project.clone();
        let address = Address {
            host: api.host.clone(),
            ..address.clone()
        };
        let backend = match api.program {
            GH => Backend::GitHub(GitHub { api, project, own }),
            _ => Backend::GitLab(GitLab { api, project, own }),
        };
        Self { backend, address }
    }

    pub async fn issue(&self, reference: &Reference) -> Result<Issue> {
        let number = reference.number;
        let other = self.other_project(reference)?;
        let project = other.unwrap_or(&self.address.project);
        let issue = ask!(self, issue(project, number));
        Ok(Issue {
            name: format!("{}#{number}", other.unwrap_or_default()),
            ..issue.with_context(|| format!("cannot read issue {number}"))?
        })
    }

    pub async fn review(&self, reference: &Reference) -> Result<Review> {
        let number = reference.number;
        if let Some(other) = self.other_project(reference)? {
            bail!("pull request {number} belongs to {other}; start flow in a checkout of that");
        }
        let review = ask!(self, review(number));
        let review = review.with_context(|| format!("cannot read pull request {number}"))?;
        ensure!(review.is_open, "pull request {number} is not open");
        Ok(review)
    }

    /// Gives the reference's project, if it is not this one. A URL of another host is refused, so
    /// that the user's login goes nowhere else.
    fn other_project<'a>(&self, reference: &'a Reference) -> Result<Option<&'a str>> {
        let Some(given) = &reference.address else {
            return Ok(None);
        };
        ensure!(
            given.host == self.address.host,
            "this repo's remote is not on {}; give the number alone, or use --task-file",
            given.host
        );
        Ok((!self.address.is_project(&given.project)).then_some(&given.project))
    }

    /// Fails if pull requests cannot be reached, as with a command that has no login.
    pub async fn check_pull_requests(&self, branch: &str) -> Result<()> {
        self.find(branch).await.map(drop)
    }

    async fn find(&self, branch: &str) -> Result<Option<OpenPullRequest>> {
        ask!(self, find(branch)).context("cannot look for an open pull request")
    }

    /// Opens a draft, or else writes the run's part into the open one. Doing it twice does no harm.
    pub async fn propose(&self, run: &str, proposal: &Proposal) -> Result<PullRequest> {
        let opened = match self.find(&proposal.branch).await? {
            Some(opened) => {
                let old = opened.body.as_deref().unwrap_or_default();
                let new = description::with_part(old, run, &proposal.body);
                if new != old {
                    let updated = ask!(self, update(opened.number, &new));
                    updated.context("cannot update the pull request")?;
                }
                opened
            }
            None => {
                let proposal = Proposal {
                    title: quote::line(&proposal.title),
                    body: description::with_part("", run, &proposal.body),
                    ..proposal.clone()
                };
                ask!(self, open(&proposal)).context("cannot open the pull request")?
            }
        };
        Ok(PullRequest {
            number: opened.number,
            url: quote::line(&opened.url),
        })
    }
}

/// Gives the program and real host of a public forge, also for an ssh alias like `github.com-work`.
fn well_known(host: &str) -> Option<(&'static str, &'static str)> {
    let name = match host.split_once('-') {
        Some((name, alias)) if !alias.contains('.') => name,
        _ => host,
    };
    match name {
        "github" | "github.com" | "ssh.github.com" => Some((GH, "github.com")),
        "gitlab.com" | "altssh.gitlab.com" => Some((GLAB, "gitlab.com")),
        _ => None,
    }
}

async fn check_ready(api: &Api) -> Result<()> {
    let Api { program, host, .. } = api;
    ensure!(
        which::which(program).is_ok(),
        Problem::new(format!(
            "flow reaches {host} through `{program}`, which is not on PATH"
        ))
        .help(format!("install it, and run `{program} auth login`"))
    );
    // These paths need only a login. `auth status` would also fail for a stale second account.
    let probe = if *program == GH { "rate_limit" } else { "user" };
    if let Err(error) = api.get::<IgnoredAny>(probe).await {
        let problem = Problem::new(format!("cannot reach {host} with your login: {error:#}"));
        bail!(problem.help(format!("`{program} auth login` logs in")));
    }
    Ok(())
}

fn unknown(remote: &str, address: Option<&Address>) -> Problem {
    let commands = "give the commands of [forge] in the configuration; docs/forges.md in flow's manual has those for Gitea and Forgejo";
    match address {
        None => Problem::new(format!("the remote `{remote}` is on no forge")).help(commands),
        Some(Address { host, .. }) => Problem::new(format!(
            "neither `gh` nor `glab` is logged in to {host}, or it is out of reach"
        ))
        .help(format!(
            "run `gh auth login --hostname {host}` or the same with `glab`, or {commands}"
        )),
    }
}
