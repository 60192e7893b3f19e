//! Packs: git repos of playbooks, each held at one commit by `.flow/packs.lock`.

use super::{Config, Format, Project, check_name};
use crate::document::{self, Diagnostics, Named, Read, table};
use crate::git::Git;
use crate::model::{Problem, Scalar, Source, cache_folder};
use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;
use std::fs;
use std::path::{Path, PathBuf};

table! {
    LockKeys {
        /// The version of this file's format.
        format: Format,
        /// By name.
        packs: Named<PinKeys>,
    }
}

table! {
    PinKeys {
        /// As in the configuration.
        url: String,
        /// As in the configuration.
        rev: String,
        /// What `rev` was when the pack was added or updated.
        commit: CommitId,
    }
}

impl PinKeys {
    fn pin(&self) -> Result<Pin, Problem> {
        let (Some(url), Some(commit)) = (self.url.get(), self.commit.get()) else {
            let problem = Problem::new("the pack lacks its `url` or its `commit`");
            return Err(problem.help("restore the file"));
        };
        Ok(Pin {
            url: url.clone(),
            rev: self.rev.get().cloned(),
            commit: commit.0.clone(),
        })
    }
}

/// The project's packs, by name.
#[derive(Default)]
pub struct Packs(pub IndexMap<String, Pin>);

impl Packs {
    pub fn locked(project: &Project) -> Result<Self> {
        let path = Self::file(project);
        if !path.exists() {
            return Ok(Self::default());
        }
        let source = Source::new(&path, &project.cwd, document::read_text(&path)?);
        let mut diagnostics = Diagnostics::default();
        // What cannot be read is in the diagnostics, which fail the call below.
        let keys = Format::parse(&source, &mut diagnostics)
            .and_then(|file| LockKeys::read(&file, &mut diagnostics))
            .unwrap_or_default();
        let mut pins = IndexMap::new();
        for (name, keys) in keys.packs.entries() {
            match check_name(name).and_then(|()| keys.pin()) {
                Ok(pin) => {
                    pins.insert(name.clone(), pin);
                }
                Err(problem) => diagnostics.error(&keys.span, problem),
            }
        }
        diagnostics.into_result(Some(Self(pins)))
    }

    pub fn file(project: &Project) -> PathBuf {
        project.folder().join("packs.lock")
    }

    /// Refuses a configuration that no longer agrees with the lock.
    pub fn check_against(&self, config: &Config) -> Result<()> {
        let agrees = |name: &str| match (self.0.get(name), config.packs.named(name)) {
            (Some(pin), Some(wanted)) => {
                wanted.url.get() == Some(&pin.url) && wanted.rev.get() == pin.rev.as_ref()
            }
            _ => false,
        };
        let locked = self.0.keys().map(String::as_str);
        for name in config.packs.names().chain(locked) {
            if !agrees(name) {
                let message =
                    format!("the configuration and .flow/packs.lock disagree on the pack `{name}`");
                bail!(Problem::new(message).help(format!("run `flow update {name}`")));
            }
        }
        Ok(())
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        let packs = toml::to_string(&IndexMap::from([("packs", &self.0)]))?;
        project.write(
            &Self::file(project),
            &format!("# Written by flow. Commit it.\nformat = 1\n\n{packs}"),
        )
    }
}

/// A commit's id. It becomes the name of a folder, so nothing else may pass for one.
#[derive(Clone, Debug)]
pub struct CommitId(pub String);

impl Scalar for CommitId {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let id = String::from_json(value)?;
        let is_id = [40, 64].contains(&id.len()) && id.chars().all(|c| c.is_ascii_hexdigit());
        is_id
            .then_some(Self(id))
            .ok_or_else(|| Problem::new("this is no commit's id").help("restore the file"))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

/// Only these folders are taken from a pack's repo.
const FOLDERS: [&str; 2] = ["playbooks", "templates"];

/// The commit at which a pack is held, and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pin {
    pub url: String,
    pub rev: Option<String>,
    pub commit: String,
}

impl Pin {
    /// Gives the folder that holds the pack's files once it has been fetched.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        Ok(cache_folder()?.join("packs").join(&self.commit).join(name))
    }

    /// This needs no network if the pack has been fetched before.
    pub fn ensure_fetched(&self, name: &str, project: &Project) -> Result<()> {
        if self.folder(name)?.exists() {
            Ok(())
        } else {
            Self::fetch(name, &self.url, Some(&self.commit), project).map(drop)
        }
    }

    /// Fetches a pack, whose folder appears whole or not at all. A relative `url` starts at the
    /// root.
    pub fn fetch(name: &str, url: &str, rev: Option<&str>, project: &Project) -> Result<Self> {
        let all = cache_folder()?.join("packs");
        let scratch = fs::create_dir_all(&all)
            .and_then(|()| tempfile::tempdir_in(&all))
            .with_context(|| {
                let all = all.display();
                format!(
                    "cannot keep packs in {all}; \
                     set XDG_CACHE_HOME to a folder that you can write in"
                )
            })?;

        // The clone keeps the terminal, at which git may ask for credentials.
        let clone = scratch.path().join("clone");
        let git = Git::at(&project.root);
        let mut command = git.command(&["clone", "--quiet", "--bare", "--template=", "--", url]);
        git.finish(command.arg(&clone))
            .with_context(|| format!("cannot fetch the pack `{name}`"))?;

        let git = Git::at(&clone).env("GIT_DIR", &clone);
        let pin = Self {
            url: url.into(),
            rev: rev.map(Into::into),
            commit: commit_of(&git, url, rev.unwrap_or("HEAD"))?,
        };
        let files = scratch.path().join(".files");
        pin.check_out(git, &files)?;
        let files = files.canonicalize()?;
        check_links(&files, &files).with_context(|| format!("the pack `{name}` is refused"))?;

        let folder = pin.folder(name)?;
        fs::create_dir_all(all.join(&pin.commit))?;
        // Another flow may have fetched it meanwhile.
        if let Err(error) = fs::rename(&files, &folder)
            && !folder.exists()
        {
            return Err(error.into());
        }
        Ok(pin)
    }

    /// Writes the pack's folders into `files`, byte for byte and with no hook run.
    fn check_out(&self, git: Git, files: &Path) -> Result<()> {
        let mut listing = vec!["ls-tree", "--name-only", &self.commit];
        listing.extend(FOLDERS);
        let found = git.text(&listing)?;
        ensure!(
            found.starts_with(FOLDERS[0]),
            "{} is no pack: it has no playbooks/ at its top",
            self.url
        );

        fs::create_dir(files)?;
        let mut checkout = vec!["-c", "core.autocrlf=false"];
        checkout.extend(["-c", "core.hooksPath=/dev/null"]);
        checkout.extend(["checkout", &self.commit, "--"]);
        checkout.extend(found.lines());
        git.env("GIT_WORK_TREE", files).bytes(&checkout)?;
        Ok(())
    }
}

fn commit_of(git: &Git, url: &str, rev: &str) -> Result<String> {
    ensure!(
        !rev.starts_with('-'),
        "`{rev}` cannot be a tag, branch or commit, since it begins with `-`"
    );
    let commit = git.text(&["rev-parse", "--verify", &format!("{rev}^{{commit}}")]);
    commit.map_err(|_| {
        anyhow!("{url} has no tag, branch or commit `{rev}`; `git ls-remote` lists what it has")
    })
}

fn check_links(folder: &Path, pack: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_symlink() {
            let stays_inside = path
                .canonicalize()
                .is_ok_and(|target| target.starts_with(pack));
            ensure!(
                stays_inside,
                "its link {} leads out of it; put the file itself there",
                path.strip_prefix(pack)?.display()
            );
        } else if path.is_dir() {
            check_links(&path, pack)?;
        }
    }
    Ok(())
}
