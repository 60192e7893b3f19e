//! Finds out which forge a checkout's remote is on, and connects to it.

use super::address::{Address, GITHUB};
use super::api::{Api, CURL, GH, GLAB, some_text};
use super::commands::{ForgeCommands, Scripted};
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::remotes::{self, Remotes};
use super::response::Refusal;
use crate::git::Git;
use crate::model::Problem;
use crate::process::Launcher;
use anyhow::{Result, bail, ensure};
use std::path::Path;

/// The variables from which `gh`, `glab` and Gitea's programs take a login.
pub const TOKEN_VARIABLES: &[&str] = &[
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITLAB_TOKEN",
    "GITLAB_ACCESS_TOKEN",
    "OAUTH_TOKEN",
    "CI_JOB_TOKEN",
    "GITEA_TOKEN",
    "GITEA_SERVER_TOKEN",
    "FORGEJO_TOKEN",
];
/// The files in the user's home that hold a login to a forge.
pub const LOGIN_FILES: &[&str] = &[
    ".netrc",
    ".git-credentials",
    ".config/gh/hosts.yml",
    ".config/glab-cli/config.yml",
];

/// What the configuration has under `[forge]`.
#[derive(Clone, Debug)]
pub struct ForgeSettings {
    pub is_gitea: bool,
    pub replies: bool,
    pub commands: ForgeCommands,
}

pub enum Backend {
    GitHub(GitHub),
    GitLab(GitLab),
    Gitea(Gitea),
    Scripted(Box<Scripted>),
}

impl Backend {
    /// Also gives the repo's address, as the remote has it.
    pub async fn connect(
        root: &Path,
        remotes: &Remotes,
        settings: &ForgeSettings,
        launcher: &Launcher,
    ) -> Result<(Self, Address)> {
        let git = Git::at(root);
        let addresses = remotes::addresses(&git, &remotes.target)?;
        let own = match remotes.push == remotes.target {
            true => addresses.clone(),
            false => remotes::addresses(&git, &remotes.push)?,
        };
        let own_at = |address: &Address| {
            let is_there = |own: &&Address| match address.public_host() {
                Some(host) => own.public_host() == Some(host),
                None => own.host == address.host,
            };
            own.iter().find(is_there).unwrap_or(address).clone()
        };
        let through = async |api: Api, address: &Address| {
            let own = own_at(address).project;
            let mut address = Address {
                host: api.host.clone(),
                ..address.clone()
            };
            let backend = if api.program == GH {
                let default = remotes::default_project(&git, &remotes.target);
                address.project = default.unwrap_or(address.project);
                Self::GitHub(GitHub::connect(api, &address.project, &own).await?)
            } else {
                Self::GitLab(GitLab::connect(api, &address.project, &own).await?)
            };
            anyhow::Ok((backend, address))
        };
        for address in &addresses {
            if let Some(host) = address.public_host() {
                let api = Api::new(if host == GITHUB { GH } else { GLAB }, host, root, launcher);
                check_ready(&api).await?;
                return through(api, address).await;
            }
        }
        if let Some(address) = addresses.last().filter(|_| settings.is_gitea) {
            let gitea = connect_to_gitea(address, &own_at(address), root, launcher).await?;
            return Ok((Self::Gitea(gitea), address.clone()));
        }
        if settings.commands.are_a_forge() {
            let address = addresses.last().cloned().unwrap_or_default();
            let scripted =
                Scripted::new(settings.commands.clone(), address.clone(), root, launcher);
            return Ok((Self::Scripted(scripted.into()), address));
        }
        for address in &addresses {
            for api in [GH, GLAB].map(|program| Api::new(program, &address.host, root, launcher)) {
                if api.is_logged_in().await {
                    return through(api, address).await;
                }
            }
        }
        bail!(unknown(&remotes.target, addresses.first()))
    }

    /// The name that the repo has now.
    pub fn project(&self) -> &str {
        match self {
            Self::GitHub(GitHub { project, .. })
            | Self::GitLab(GitLab { project, .. })
            | Self::Gitea(Gitea { project, .. }) => project,
            Self::Scripted(scripted) => &scripted.address.project,
        }
    }
}

async fn connect_to_gitea(
    address: &Address,
    own: &Address,
    root: &Path,
    launcher: &Launcher,
) -> Result<Gitea> {
    // A Gitea may be served below a path, and a repo's own name has two parts.
    let split = |address: &Address| {
        let path = format!("/{}", address.project);
        let at = path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at);
        (
            format!("{}{}", address.site, &path[..at]),
            path[at + 1..].to_owned(),
        )
    };
    let (site, project) = split(address);
    let host = &address.host;
    ensure!(
        which::which(CURL).is_ok(),
        Problem::new(format!(
            "flow reaches {host} through `curl`, which is not on PATH"
        ))
        .help("install it")
    );
    let api = Api::new(CURL, &site, root, launcher);
    let login = match api.get("user").await {
        Ok(user) => some_text(&user["login"]),
        Err(error) if Refusal::is_among(&error, &[403]) => None,
        Err(error) if Refusal::is_among(&error, &[401]) => bail!(
            Problem::new(format!("{host} does not take your login: {error:#}")).help(format!(
                "put `machine {host} login NAME password TOKEN` in ~/.netrc"
            ))
        ),
        Err(error) => return Err(error.context(format!("cannot reach {site}"))),
    };
    Gitea::connect(api, &project, &split(own).1, login).await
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
    if let Err(error) = api.get(probe).await {
        let problem = Problem::new(format!("cannot reach {host} with your login: {error:#}"));
        bail!(problem.help(format!("`{program} auth login` logs in")));
    }
    Ok(())
}

fn unknown(remote: &str, address: Option<&Address>) -> Problem {
    let commands =
        "give the commands of [forge] in the configuration, as `flow manual forges` says";
    match address {
        None => Problem::new(format!("the remote `{remote}` is on no forge")).help(commands),
        Some(Address { host, .. }) => Problem::new(format!(
            "neither `gh` nor `glab` is logged in to {host}, or it is out of reach"
        ))
        .help(format!(
            "run `gh auth login --hostname {host}` or the same with `glab`. For Gitea or Forgejo, \
             set `kind = \"gitea\"` under [forge]. For any other forge, {commands}"
        )),
    }
}
