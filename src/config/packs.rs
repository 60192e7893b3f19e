//! Packs: git repos of playbooks, each held at one commit by `.flow/packs.lock`.

use super::{Config, Format, Project};
use crate::document::{self, Diagnostics, Named, Read, table};
use crate::git::Git;
use crate::model::{Problem, Scalar, Source, cache_folder};
use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;
use std::fs;
use std::path::{Path, PathBuf};

/// All that is taken from a pack's repo.
const FOLDERS: [&str; 2] = ["playbooks", "templates"];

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
        commit: Commit,
    }
}

/// It names a folder, so it must be nothing but a commit's id.
#[derive(Clone, Debug)]
pub struct Commit(String);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pin {
    pub url: String,
    pub rev: Option<String>,
    pub commit: String,
}

#[derive(Default)]
pub struct Packs(pub IndexMap<String, Pin>);

pub fn check_name(name: &str) -> Result<(), Problem> {
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c));
    let problem = || {
        Problem::new(format!("`{name}` cannot be a name")).help("use letters, digits, `-` and `_`")
    };
    is_plain.then_some(()).ok_or_else(problem)
}

impl Packs {
    pub fn locked(project: &Project) -> Result<Self> {
        let path = Self::file(project);
        if !path.exists() {
            return Ok(Self::default());
        }
        let (source, mut diagnostics) = (
            Source::new(&path, &project.cwd, document::read_text(&path)?),
            Diagnostics::default(),
        );
        let file = document::parse(&source, &mut diagnostics)
            .filter(|file| Format::allows(file, &mut diagnostics));
        // What cannot be read is in the diagnostics, which fail the call below.
        let keys = file
            .and_then(|file| LockKeys::read(&file, &mut diagnostics))
            .unwrap_or_default();
        let mut pins = IndexMap::new();
        for (name, pin) in keys.packs.entries() {
            match (check_name(name), pin.url.get(), pin.commit.get()) {
                (Err(problem), ..) => diagnostics.error(&pin.span, problem),
                (_, Some(url), Some(commit)) => {
                    pins.insert(
                        name.clone(),
                        Pin {
                            url: url.clone(),
                            rev: pin.rev.get().cloned(),
                            commit: commit.0.clone(),
                        },
                    );
                }
                _ => diagnostics.error(
                    &pin.span,
                    Problem::new("the pack lacks its `url` or its `commit`")
                        .help("restore the file"),
                ),
            }
        }
        diagnostics.into_result(Some(Self(pins)))
    }

    fn file(project: &Project) -> PathBuf {
        project.folder().join("packs.lock")
    }

    /// Refuses a configuration that has been edited past the lock.
    pub fn check_against(&self, config: &Config) -> Result<()> {
        let agrees = |name: &str| match (self.0.get(name), config.packs.named(name)) {
            (Some(pin), Some(wanted)) => {
                wanted.url.get() == Some(&pin.url) && wanted.rev.get() == pin.rev.as_ref()
            }
            _ => false,
        };
        match config
            .packs
            .names()
            .chain(self.0.keys().map(String::as_str))
            .find(|name| !agrees(name))
        {
            Some(name) => bail!(
                Problem::new(format!(
                    "the configuration and .flow/packs.lock disagree on the pack `{name}`"
                ))
                .help(format!("run `flow update {name}`"))
            ),
            None => Ok(()),
        }
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        let packs = toml::to_string(&IndexMap::from([("packs", &self.0)]))?;
        project.write(
            &Self::file(project),
            &format!("# Written by flow. Commit it.\nformat = 1\n\n{packs}"),
        )
    }
}

impl Pin {
    /// Where its files are, once it has been fetched.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        Ok(cache_folder()?.join("packs").join(&self.commit).join(name))
    }

    /// Needs no network if it has been fetched before.
    pub fn ensure_fetched(&self, name: &str, project: &Project) -> Result<()> {
        if self.folder(name)?.exists() {
            Ok(())
        } else {
            Self::fetch(name, &self.url, Some(&self.commit), project).map(drop)
        }
    }

    /// The pack's folder appears whole or not at all. A relative `url` starts at the project's root.
    pub fn fetch(name: &str, url: &str, rev: Option<&str>, project: &Project) -> Result<Self> {
        let all = cache_folder()?.join("packs");
        let scratch = fs::create_dir_all(&all)
            .and_then(|()| tempfile::tempdir_in(&all))
            .with_context(|| {
                format!(
                    "cannot keep packs in {}; set XDG_CACHE_HOME to a folder that you can write in",
                    all.display()
                )
            })?;
        let (clone, files) = (scratch.path().join("clone"), scratch.path().join(".files"));
        // It keeps the terminal, at which git may ask for credentials.
        let git = Git::at(&project.root);
        let cloned = git.finish(
            git.command(&["clone", "--quiet", "--bare", "--template=", "--", url])
                .arg(&clone),
        );
        cloned.with_context(|| format!("cannot fetch the pack `{name}`"))?;

        let git = Git::at(&clone).env("GIT_DIR", &clone);
        let wanted = rev.unwrap_or("HEAD");
        ensure!(
            !wanted.starts_with('-'),
            "`{wanted}` cannot be a tag, branch or commit, since it begins with `-`"
        );
        let commit = git.text(&["rev-parse", "--verify", &format!("{wanted}^{{commit}}")]);
        let commit = commit.map_err(|_| {
            anyhow!(
                "{url} has no tag, branch or commit `{wanted}`; `git ls-remote` lists what it has"
            )
        })?;
        let pin = Self {
            url: url.into(),
            rev: rev.map(Into::into),
            commit,
        };
        let found = git.text(&[&["ls-tree", "--name-only", &pin.commit][..], &FOLDERS].concat())?;
        ensure!(
            found.starts_with(FOLDERS[0]),
            "{url} is no pack: it has no playbooks/ at its top"
        );

        fs::create_dir(&files)?;
        let checkout = [
            "-c",
            "core.autocrlf=false",
            "-c",
            "core.hooksPath=/dev/null",
            "checkout",
            &pin.commit,
            "--",
        ];
        git.env("GIT_WORK_TREE", &files).bytes(
            &checkout
                .into_iter()
                .chain(found.lines())
                .collect::<Vec<_>>(),
        )?;
        let files = files.canonicalize()?;
        check_links(&files, &files).with_context(|| format!("the pack `{name}` is refused"))?;
        let folder = pin.folder(name)?;
        fs::create_dir_all(all.join(&pin.commit))?;
        // Another flow may have fetched it meanwhile.
        fs::rename(&files, &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        Ok(pin)
    }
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

impl Scalar for Commit {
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
