//! The files in which a project names its dependencies, and those that pin them.

struct Ecosystem {
    manifests: &'static [&'static str],
    locks: &'static [&'static str],
    /// Whether flow knows a command that installs the dependencies. If not, the ecosystem's own
    /// tools fetch what they need.
    is_installed: bool,
}

const ECOSYSTEMS: [Ecosystem; 7] = [
    Ecosystem {
        manifests: &["package.json", "pnpm-workspace.yaml"],
        locks: &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            "bun.lockb",
        ],
        is_installed: true,
    },
    Ecosystem {
        manifests: &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"],
        locks: &[
            "uv.lock",
            "poetry.lock",
            "pdm.lock",
            "pylock.toml",
            "Pipfile.lock",
        ],
        is_installed: true,
    },
    Ecosystem {
        manifests: &["composer.json"],
        locks: &["composer.lock"],
        is_installed: true,
    },
    Ecosystem {
        manifests: &["Cargo.toml"],
        locks: &["Cargo.lock"],
        is_installed: false,
    },
    Ecosystem {
        manifests: &["go.mod", "go.work"],
        locks: &["go.sum", "go.work.sum"],
        is_installed: false,
    },
    Ecosystem {
        manifests: &["Gemfile"],
        locks: &["Gemfile.lock"],
        is_installed: false,
    },
    Ecosystem {
        manifests: &["mix.exs"],
        locks: &["mix.lock"],
        is_installed: false,
    },
];

/// Splits a path into its folder, with the last slash, and its name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn is_lock(name: &str) -> bool {
    ECOSYSTEMS
        .iter()
        .any(|ecosystem| ecosystem.locks.contains(&name))
}

/// The manifests that may stand beside `path`, if that is a lock file.
pub fn beside_lock(path: &str) -> impl Iterator<Item = String> {
    let (folder, name) = split(path);
    let locked = ECOSYSTEMS
        .iter()
        .filter(move |ecosystem| ecosystem.locks.contains(&name));
    locked
        .flat_map(|ecosystem| ecosystem.manifests)
        .map(move |manifest| format!("{folder}{manifest}"))
}

/// The lock files that may pin `path`, if that is a manifest. A workspace has one for all its
/// packages.
pub fn locks_above(path: &str) -> Vec<String> {
    let (folder, name) = split(path);
    let Some(ecosystem) = ECOSYSTEMS
        .iter()
        .find(|ecosystem| ecosystem.manifests.contains(&name))
    else {
        return Vec::new();
    };
    let folders = folder
        .match_indices('/')
        .map(|(slash, _)| &folder[..=slash])
        .chain([""]);
    folders
        .flat_map(|folder| {
            ecosystem
                .locks
                .iter()
                .map(move |lock| format!("{folder}{lock}"))
        })
        .collect()
}

/// The manifests and lock files whose change calls for an install.
#[derive(Clone, Copy, Debug)]
pub struct Manifests {
    /// The user's own command may install anything, so then those of every ecosystem count.
    pub of_all_ecosystems: bool,
}

impl Manifests {
    pub fn include(self, path: &str) -> bool {
        let (folder, name) = split(path);
        let is_requirements = name.ends_with(".txt")
            && (name.contains("requirements") || folder.ends_with("requirements/"));
        let mut ecosystems = ECOSYSTEMS
            .iter()
            .filter(|ecosystem| ecosystem.is_installed || self.of_all_ecosystems);
        is_requirements
            || ecosystems.any(|ecosystem| {
                ecosystem.manifests.contains(&name) || ecosystem.locks.contains(&name)
            })
    }
}
