use crate::model::FOLDER;
use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Where flow has been started, and the folders that follow from that.
#[derive(Clone)]
pub struct Project {
    pub cwd: PathBuf,
    pub root: PathBuf,
    /// The user's own configuration folder.
    pub user: Option<PathBuf>,
    /// The clones, by url, that a run goes on with although the project has moved since it began.
    pub former_clones: HashMap<String, PathBuf>,
}

impl Project {
    pub fn here() -> Result<Self> {
        let cwd = std::env::current_dir().context("cannot find the current folder")?;
        // With no home folder there is no configuration of the user's own.
        let user = etcetera::choose_base_strategy()
            .ok()
            .map(|folders| folders.config_dir().join("flow"));
        Ok(Self::at(cwd, user))
    }

    /// The root is the enclosing git repo, or else the nearest folder with a `.flow/`, or else
    /// `cwd`.
    pub fn at(cwd: PathBuf, user: Option<PathBuf>) -> Self {
        let repo = cwd.ancestors().find(|folder| crate::git::is_repo(folder));
        let root = repo
            .or_else(|| cwd.ancestors().find(|folder| folder.join(FOLDER).exists()))
            .unwrap_or(&cwd)
            .to_owned();
        Self {
            cwd,
            root,
            user,
            former_clones: HashMap::new(),
        }
    }

    /// Gives another project of the same user, at `root`.
    pub fn another(&self, root: &Path) -> Self {
        Self {
            cwd: root.into(),
            root: root.into(),
            user: self.user.clone(),
            former_clones: HashMap::new(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.root.join(FOLDER)
    }

    /// Gives the path from the root to `cwd`. It is empty at the root, and in `.flow` or `.git`.
    pub fn subfolder(&self) -> &str {
        let below = self.cwd.strip_prefix(&self.root).ok();
        below
            .filter(|path| !path.starts_with(FOLDER) && !path.starts_with(".git"))
            .and_then(Path::to_str)
            .unwrap_or("")
    }

    /// Lists the `.flow/` folders between `cwd` and the root, which flow does not read.
    pub fn unused_folders(&self) -> impl Iterator<Item = PathBuf> {
        let below = self
            .cwd
            .ancestors()
            .take_while(|folder| *folder != self.root);
        below
            .map(|folder| folder.join(FOLDER))
            .filter(|folder| folder.is_dir())
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder().join("config.toml")
    }

    pub fn users_config_file(&self) -> Option<PathBuf> {
        Some(self.user.as_ref()?.join("config.toml"))
    }

    pub fn write(&self, path: &Path, text: &str) -> Result<()> {
        crate::disk::refuse_links(&self.root, path)?;
        let written = std::fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| std::fs::write(path, text));
        written.with_context(|| format!("cannot write {}", self.shown(path)))
    }

    /// Gives a path as the user would type it from where they are.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd)
            .unwrap_or(path)
            .display()
            .to_string()
    }

    /// Resolves the `path` of a registered repo. It gives `None` if there is no such folder.
    pub fn reach(&self, path: &str) -> Option<PathBuf> {
        let from_home = path
            .strip_prefix("~/")
            .and_then(|below| Some(std::env::home_dir()?.join(below)));
        let written = from_home.unwrap_or_else(|| self.root.join(path));
        written.canonicalize().ok().filter(|root| root.is_dir())
    }
}
