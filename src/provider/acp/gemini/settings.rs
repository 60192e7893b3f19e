//! The user's settings for Gemini CLI, from its files, arguments and environment, and whether they
//! trust the checkout.

use crate::disk::read_plain;
use crate::process::Job;
use crate::provider::acp::loose_json;
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub const SYSTEM_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};
pub const TRUST_FILE_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
const FILE: &str = "settings.json";

pub struct Settings {
    /// The contents of each settings file, the weakest first.
    layers: Vec<Json>,
    pub is_trusted: bool,
}

impl Settings {
    /// Reads the settings that apply in the job's folder, which is trusted if `origin` is.
    pub fn read(job: &Job, origin: &Path) -> Result<Self> {
        let system = variable(job, "GEMINI_CLI_SYSTEM_SETTINGS_PATH")
            .map_or_else(|| Path::new(SYSTEM_FOLDER).join(FILE), PathBuf::from);
        let defaults = variable(job, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
            .map_or_else(|| system.with_file_name("system-defaults.json"), From::from);
        let mut settings = Self {
            layers: vec![
                read_if_owned_by_root(&defaults)?,
                read(&home(job).join(FOLDER).join(FILE))?,
                read_if_owned_by_root(&system)?,
            ],
            is_trusted: false,
        };
        settings.is_trusted = settings.trusts(job, origin)?;
        if settings.is_trusted {
            let projects = read(&job.dir.join(FOLDER).join(FILE))?;
            // The project's layer is stronger than the user's, and weaker than the system's.
            settings.layers.insert(2, projects);
        }
        Ok(settings)
    }

    fn get(&self, pointer: &str) -> Option<&Json> {
        let mut strongest_first = self.layers.iter().rev();
        strongest_first.find_map(|layer| layer.pointer(pointer))
    }

    pub fn switch(&self, pointer: &str) -> Option<bool> {
        self.get(pointer)?.as_bool()
    }

    /// Reads a list that each layer replaces.
    pub fn list(&self, pointer: &str) -> Option<Vec<String>> {
        serde_json::from_value(self.get(pointer)?.clone()).ok()
    }

    /// Reads a list that each layer adds to.
    pub fn union(&self, key: &str) -> Vec<String> {
        let lists = self.layers.iter().filter_map(|layer| layer[key].as_array());
        let items = lists.flatten().filter_map(Json::as_str);
        items.map(String::from).collect()
    }

    fn trusts(&self, job: &Job, folder: &Path) -> Result<bool> {
        let forced = variable(job, "GEMINI_CLI_TRUST_WORKSPACE").unwrap_or_default();
        let restricted = variable(job, "GEMINI_RESTRICTED_MODE").unwrap_or_default();
        if forced == "false" || restricted == "true" {
            return Ok(false);
        }
        if forced == "true"
            || has_flag(job, "--skip-trust")
            || self.switch("/security/folderTrust/enabled") == Some(false)
        {
            return Ok(true);
        }
        let usual = home(job).join(FOLDER).join("trustedFolders.json");
        let levels = read(&variable(job, TRUST_FILE_VARIABLE).map_or(usual, PathBuf::from))?;
        Ok(is_listed_as_trusted(&levels, folder))
    }
}

/// Of the entries that cover the folder, the one with the longest path decides.
fn is_listed_as_trusted(levels: &Json, folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = real(folder);
    let covers = |(path, level): &(&String, &Json)| {
        let covered = match level.as_str() {
            Some("TRUST_PARENT") => Path::new(path).parent(),
            _ => Some(Path::new(path)),
        };
        covered.is_some_and(|covered| covered.is_absolute() && folder.starts_with(real(covered)))
    };
    let entries = levels.as_object().into_iter().flatten();
    // The search goes backwards, so that the first of two equally long paths wins.
    let nearest = entries
        .rev()
        .filter(covers)
        .max_by_key(|(path, _)| path.len());
    nearest.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

/// Gemini CLI skips a system file that is not root's.
fn read_if_owned_by_root(file: &Path) -> Result<Json> {
    match file.metadata() {
        Ok(found) if found.uid() == 0 => read(file),
        _ => Ok(json!({})),
    }
}

fn read(file: &Path) -> Result<Json> {
    let cannot = || format!("cannot read Gemini CLI's settings in {}", file.display());
    match read_plain(file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(json!({}))
        }
        text => loose_json::parse(&text.with_context(cannot)?).with_context(cannot),
    }
}

/// The name of Gemini CLI's folder, both in the home and in a project.
pub const FOLDER: &str = ".gemini";

pub fn variable(job: &Job, name: &str) -> Option<String> {
    crate::provider::variable(&job.env, name)?
        .into_string()
        .ok()
}

pub fn home(job: &Job) -> PathBuf {
    let home = variable(job, "GEMINI_CLI_HOME").or_else(|| variable(job, "HOME"));
    home.map(PathBuf::from)
        .or_else(std::env::home_dir)
        .unwrap_or_default()
}

pub fn has_flag(job: &Job, flag: &str) -> bool {
    job.args.iter().any(|argument| argument == flag)
}

/// Removes every use of a flag that takes a list, and gives the items.
pub fn take_list(job: &mut Job, flag: &str) -> Vec<String> {
    let mut lists = Vec::new();
    let mut arguments = std::mem::take(&mut job.args).into_iter();
    while let Some(argument) = arguments.next() {
        match argument.split_once('=') {
            Some((name, list)) if name == flag => lists.push(list.to_owned()),
            _ if argument == flag => lists.extend(arguments.next()),
            _ => job.args.push(argument),
        }
    }
    let items = lists.iter().flat_map(|list| list.split(','));
    items.map(|item| item.trim().into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_entry_decides_on_trust() {
        let levels = json!({
            "/none/work": "TRUST_FOLDER",
            "/none/work/theirs": "DO_NOT_TRUST",
            "/none/play/toy": "TRUST_PARENT",
        });
        for (folder, is_trusted) in [
            ("/none/work/mine/src", true),
            ("/none/work/theirs/src", false),
            ("/none/workshop", false),
            ("/none/play/other", true),
            ("/none", false),
        ] {
            let found = is_listed_as_trusted(&levels, Path::new(folder));
            assert_eq!(found, is_trusted, "{folder}");
        }
    }
}
