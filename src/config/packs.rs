//! Packs: git repos of playbooks, each held at one commit by `.flow/packs.lock`.

use super::{Config, Format, Pin, Project, check_name};
use crate::document::{self, Diagnostics, Named, Read, table};
use crate::model::{Problem, Scalar, Source};
use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::Value as Json;
use std::path::PathBuf;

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
