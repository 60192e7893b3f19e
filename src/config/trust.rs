//! Finds the project's settings that reach past the sandbox, and whether the user has agreed to
//! them. The agreement is kept outside the repo, so no repo can bring its own.

use super::{Config, Neighbour, Project, declare};
use crate::git::{self, Git};
use crate::model::{Problem, state_folder};
use crate::text::{shell_word, some_of};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

/// One setting of the project's that needs the user's agreement.
pub struct Grant {
    pub kind: GrantKind,
    /// The setting's name, such as `notify` or `repos.api`.
    pub key: String,
    /// The value may hold that of a variable, so it belongs in no error.
    pub value: String,
    /// The digest changes with the value, and with any script of the repo's that a command names.
    digest: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GrantKind {
    Notify,
    Forge,
    Repo,
    Provider,
}

#[derive(Serialize, Deserialize)]
struct Agreement {
    format: u32,
    digests: Vec<String>,
}

pub struct Trust {
    root: PathBuf,
    grants: Vec<Grant>,
}

impl Trust {
    pub fn of(project: &Project) -> Result<Self> {
        let mut trust = Self {
            root: project.root.canonicalize()?,
            grants: Vec::new(),
        };
        let config = Config::of_project(project)?;
        let forge = config.forge.get().cloned().unwrap_or_default();
        for (kind, key, command) in [
            (GrantKind::Notify, "notify", &config.notify),
            (GrantKind::Forge, "forge.issue", &forge.issue),
            (GrantKind::Forge, "forge.review", &forge.review),
            (GrantKind::Forge, "forge.pull_request", &forge.pull_request),
            (GrantKind::Forge, "forge.comment", &forge.comment),
            (GrantKind::Forge, "forge.log", &forge.log),
        ] {
            if let Some(command) = command.get() {
                let scripts = script_digests(&trust.root, command)?;
                trust.add(kind, key.into(), command.clone(), &scripts);
            }
        }

        let mut repos = Vec::new();
        for (name, repo) in config.repos.entries() {
            let url = repo.url.get().map(ToString::to_string);
            let place = repo.path.get().cloned().or(url);
            repos.extend(place.map(|place| (name.clone(), place)));
        }
        if !project.config_file().exists() {
            // A registry that cannot be read stops any run that would use it.
            let listed = Neighbour::listed(project).unwrap_or_default();
            repos.extend(listed.into_iter().map(|repo| (repo.name, repo.path)));
        }
        for (name, place) in repos {
            // The path may be a link of the repo's, which can come to lead elsewhere.
            let reached = project.reach(&place).unwrap_or_default();
            let shown = match reached.to_string_lossy() {
                real if real.is_empty() || real == place => place,
                real => format!("{place} ({real})"),
            };
            trust.add(GrantKind::Repo, format!("repos.{name}"), shown, &[]);
        }

        for (name, provider) in declare(&config.providers) {
            let kind = provider
                .kind
                .map(|kind| format!("(kind {kind:?})").to_lowercase());
            let env = provider.env.iter();
            let env = env.map(|(name, value)| format!("{name}={}", shell_word(value)));
            let command = provider.command.iter().map(|word| shell_word(word));
            let words: Vec<String> = env.chain(command).chain(kind).collect();
            if !words.is_empty() {
                let key = format!("providers.{name}");
                trust.add(GrantKind::Provider, key, words.join(" "), &[]);
            }
        }
        Ok(trust)
    }

    /// Whether the user's own configuration turns the sandbox on, which a project may then not
    /// weaken by itself.
    pub fn is_needed(project: &Project) -> Result<bool> {
        let [users, _] = Config::sandbox_tables(project)?;
        Ok(users.is_some_and(|keys| keys.enabled.is_true()))
    }

    fn add(&mut self, kind: GrantKind, key: String, value: String, scripts: &[u8]) {
        let digest = digest(&[format!("{key:?} {value:?} ").as_bytes(), scripts].concat());
        self.grants.push(Grant {
            kind,
            key,
            value,
            digest,
        });
    }

    fn file(&self) -> Result<PathBuf> {
        let name = digest(self.root.as_os_str().as_bytes());
        Ok(state_folder()?.join(format!("trusted/{name}.json")))
    }

    /// Gives the grants that the user has not agreed to in their present form.
    pub fn pending(&self) -> Vec<&Grant> {
        if self.grants.is_empty() {
            return Vec::new();
        }
        // An agreement that cannot be read counts as none.
        let read = || serde_json::from_slice(&fs::read(self.file().ok()?).ok()?).ok();
        let agreement = read().filter(|agreement: &Agreement| agreement.format == FORMAT);
        let agreed = agreement.map_or(Vec::new(), |agreement| agreement.digests);
        let grants = self.grants.iter();
        grants
            .filter(|grant| !agreed.contains(&grant.digest))
            .collect()
    }

    /// Refuses a run in the user's sandbox while anything is pending.
    pub fn require(&self) -> Result<()> {
        let pending = self.pending();
        let keys = some_of(pending.iter().map(|grant| &grant.key));
        ensure!(
            pending.is_empty(),
            Problem::new(format!(
                "you have not agreed to these settings of the project's, which reach past your \
                 sandbox: {keys}"
            ))
            .help("read them and agree with `flow trust`")
        );
        Ok(())
    }

    pub fn agree(&self) -> Result<()> {
        let digests = self.grants.iter().map(|grant| grant.digest.clone());
        let agreement = serde_json::to_vec(&Agreement {
            format: FORMAT,
            digests: digests.collect(),
        })?;
        let file = self.file()?;
        fs::create_dir_all(file.parent().unwrap_or(&file))
            .and_then(|()| fs::write(&file, agreement))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn revoke(&self) -> Result<()> {
        let file = self.file()?;
        if file.exists() {
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        }
        Ok(())
    }
}

/// Gives the digests of the repo's files that a command names. A file that git does not track, such
/// as the command's own log, does not count.
pub fn script_digests(root: &Path, command: &str) -> Result<Vec<u8>> {
    let words = command.split(|c: char| c.is_whitespace() || ";|&()<>'\"`=".contains(c));
    let quoted = shlex::split(command).unwrap_or_default();
    let mut digests = Vec::new();
    for word in words.chain(quoted.iter().map(String::as_str)) {
        let file = root.join(word).canonicalize().ok();
        let Some(file) = file.filter(|file| file.starts_with(root) && file.is_file()) else {
            continue;
        };
        let path = file.to_string_lossy();
        let list = ["--literal-pathspecs", "ls-files", "--", &path];
        if git::is_repo(root) && Git::at(root).bytes(&list).is_ok_and(|said| said.is_empty()) {
            continue;
        }
        let content = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        digests.extend(digest(&content).into_bytes());
    }
    Ok(digests)
}

fn digest(content: &[u8]) -> String {
    crate::text::hex(&Sha1::digest(content))
}
