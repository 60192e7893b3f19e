//! Reads what an installer has noted of a Python package. A note that cannot be read is empty.

use super::requirement::{Requirement, normalised};
use crate::disk::{paths_in, read_plain};
use percent_encoding::percent_decode_str;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// An installed package.
pub struct Distribution {
    /// The name is [`normalised`].
    pub name: String,
    /// Its `.dist-info` or `.egg-info` folder.
    notes: PathBuf,
}

impl Distribution {
    /// Lists the packages in the folders of a search path.
    pub fn all_in(folders: &[PathBuf]) -> Vec<Self> {
        let entries = folders.iter().flat_map(|folder| paths_in(folder));
        entries.filter_map(Self::at).collect()
    }

    fn at(notes: PathBuf) -> Option<Self> {
        let (stem, extension) = notes.file_name()?.to_str()?.rsplit_once('.')?;
        let name = normalised(stem.split('-').next()?);
        ["dist-info", "egg-info"]
            .contains(&extension)
            .then_some(Self { name, notes })
    }

    fn note(&self, name: &str) -> String {
        read_plain(&self.notes.join(name)).unwrap_or_default()
    }

    /// Gives the dotted names of its modules. A namespace, such as `google`, is none of them.
    pub fn modules(&self) -> BTreeSet<String> {
        let module = |line: &str| {
            let file = line.split(',').next()?;
            let is_code = file.ends_with(".py") || file.ends_with(".so");
            let path = file.split('.').next()?.trim_end_matches("/__init__");
            let is_module = is_code && !path.is_empty() && !path.starts_with("__editable__");
            is_module.then(|| path.replace('/', "."))
        };
        let modules: BTreeSet<String> = self.note("RECORD").lines().filter_map(module).collect();
        if modules.is_empty() {
            return self.note("top_level.txt").lines().map(Into::into).collect();
        }
        modules
    }

    /// Gives what it pulls in for `extra`, or by itself if that is `None`.
    pub fn requirements(&self, extra: Option<&str>) -> Vec<Requirement> {
        let metadata = self.note("METADATA") + &self.note("PKG-INFO");
        let headers = metadata.lines().take_while(|line| !line.is_empty());
        let listed = headers.filter_map(|line| line.strip_prefix("Requires-Dist:"));
        let applies = |line: &&str| {
            let condition = line.split_once("extra ==");
            let wanted = condition.and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
            wanted.map(normalised).as_deref() == extra
        };
        listed
            .filter(applies)
            .flat_map(Requirement::parse)
            .collect()
    }

    /// Whether it was installed from one of these folders, or from a folder inside them.
    pub fn is_from(&self, folders: &[PathBuf]) -> bool {
        let origin: serde_json::Value =
            serde_json::from_str(&self.note("direct_url.json")).unwrap_or_default();
        let path = origin["url"]
            .as_str()
            .and_then(|url| url.strip_prefix("file://"));
        let path = percent_decode_str(path.unwrap_or_default()).decode_utf8_lossy();
        folders.iter().any(|it| Path::new(&*path).starts_with(it))
    }
}
