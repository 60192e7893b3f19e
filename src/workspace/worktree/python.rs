//! A Python environment that lies outside the checkout.

use crate::workspace::filesystem::{files, paths};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Python {
    /// The checkout has no environment, or has one inside it.
    #[default]
    Inside,
    /// A worktree gets a copy of this virtualenv, so that no step can change the user's.
    Virtualenv(PathBuf),
    /// An environment that is not copied, such as the system's or conda's.
    Shared {
        /// The folders of the checkout that it imports.
        imports: Vec<PathBuf>,
        /// Whether the project's install may write in it.
        is_projects: bool,
    },
}

impl Python {
    /// `search_path` is the interpreter's `sys.path`, an entry to a line.
    pub fn shared(root: &Path, search_path: &str, is_projects: bool) -> Self {
        let mut imports = Vec::new();
        for folder in search_path
            .lines()
            .map(Path::new)
            .filter(|folder| folder.is_absolute())
        {
            imports.push(folder.to_owned());
            imports.extend(mapped_by_finders(folder));
        }
        imports.retain(|folder| folder.starts_with(root));
        imports.dedup();
        Self::Shared {
            is_projects: is_projects || !imports.is_empty(),
            imports,
        }
    }
}

/// For a flat layout, setuptools installs a module with the line `MAPPING = {'package':
/// '/its/folder'}`.
fn mapped_by_finders(site_packages: &Path) -> Vec<PathBuf> {
    let finders = files::names(site_packages).filter(|name| {
        paths::name(name).starts_with("__editable__") && paths::name(name).ends_with(".py")
    });
    let mut folders = Vec::new();
    for finder in finders.filter_map(|name| fs::read_to_string(site_packages.join(name)).ok()) {
        let strings = finder
            .lines()
            .filter(|line| line.starts_with("MAPPING"))
            .flat_map(|line| line.split('\''));
        folders.extend(
            strings
                .filter(|text| text.starts_with('/'))
                .filter_map(|path| Path::new(path).parent().map(Into::into)),
        );
    }
    folders
}
