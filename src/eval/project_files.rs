//! What every throwaway repo gets from the checkout as it is now.

use super::paths::EVALS;
use crate::config::{Config, ConfigEditor, Project};
use crate::document::read_text;
use crate::model::FOLDER;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The folder of Claude Code's subagents, from which roles may take their instructions.
const SUBAGENTS: &str = ".claude/agents";

pub(super) struct FileCopy {
    pub content: Vec<u8>,
    pub mode: u32,
}

/// The playbooks, templates, pack lock and configuration, by their paths from the root. They are
/// read once, so an edit does not reach an eval that is under way.
pub struct ProjectFiles {
    pub(super) files: BTreeMap<PathBuf, FileCopy>,
    /// All the settings in the configuration files that may bear on a result, without comments.
    pub(super) settings: String,
}

impl ProjectFiles {
    pub fn of(project: &Project, config: &Config) -> Result<Self> {
        let own = Path::new(FOLDER);
        // A saved rehearsal holds the patch of a real run, which may be a case's answer.
        let is_wanted = |path: &Path| {
            path != own.join("runs") && path != own.join(EVALS) && !path.ends_with("rehearsals")
        };
        let mut files = BTreeMap::new();
        for path in [FOLDER, SUBAGENTS].map(PathBuf::from) {
            for path in files_below(&project.root, path, &is_wanted)? {
                let whole = project.root.join(&path);
                let cannot = || format!("cannot read {}", whole.display());
                let content = fs::read(&whole).with_context(cannot)?;
                let mode = whole.metadata().with_context(cannot)?.permissions().mode();
                files.insert(path, FileCopy { content, mode });
            }
        }
        let harmless = FileCopy {
            content: isolated_config(project, config)?.into(),
            mode: 0o644,
        };
        files.insert(own.join("config.toml"), harmless);
        Ok(Self {
            files,
            settings: settings(project)?,
        })
    }
}

/// The project's configuration, changed so that a trial notifies nobody and reaches no other repo.
/// These settings override the user's own file too.
fn isolated_config(project: &Project, config: &Config) -> Result<String> {
    let mut editor = ConfigEditor::open(project)?;
    if config.notify.is_set() {
        editor.set(&[], "notify", Some("true"))?;
    }
    for name in config.repos.names() {
        editor.set(&["repos", name], "path", Some("/dev/null"))?;
    }
    Ok(editor.text())
}

fn settings(project: &Project) -> Result<String> {
    let users = project.user.iter().map(|user| user.join("config.toml"));
    let mut settings = String::new();
    for path in users
        .chain([project.config_file()])
        .filter(|path| path.exists())
    {
        let mut table: toml::Table = read_text(&path)?.parse()?;
        table.retain(|key, _| !["format", "notify", "machine", "forge", "repos"].contains(&key));
        settings += &table.to_string();
    }
    Ok(settings)
}

/// The plain files at or below `path`, relative to `root`. Links are followed.
pub(super) fn files_below(
    root: &Path,
    path: PathBuf,
    is_wanted: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let whole = root.join(&path);
    if !is_wanted(&path) {
        return Ok(Vec::new());
    }
    if !whole.is_dir() {
        return Ok(Vec::from_iter(whole.is_file().then_some(path)));
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(&whole).with_context(|| format!("cannot read {}", whole.display()))? {
        files.extend(files_below(root, path.join(entry?.file_name()), is_wanted)?);
    }
    Ok(files)
}
