use super::files::{self, built_in, is_file, is_toml, stem, tidy};
use super::roots::Roots;
use super::{Origin, unknown};
use crate::config::Project;
use crate::document::read_text;
use crate::document::{self, Diagnostics};
use crate::model::{Problem, Source};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

const FROZEN_FORMAT: u32 = 1;

/// Finds and reads playbooks and the files that they name, and remembers what it has read.
pub struct Library {
    roots: Roots,
    read: RefCell<BTreeMap<PathBuf, Rc<Source>>>,
    /// Whether each folder of templates is absent. Most are, and each template is looked for in all.
    absent: RefCell<HashMap<OsString, bool>>,
    /// Whether this is a run's stored copy, which has only the files in `read`.
    frozen: bool,
}

/// A playbook and every file that it read, as a run stores them.
#[derive(Serialize, Deserialize)]
struct FrozenLibrary {
    format: u32,
    playbook: PathBuf,
    roots: Roots,
    files: BTreeMap<PathBuf, String>,
}

impl Library {
    pub fn new(project: &Project) -> Result<Self> {
        Ok(Self {
            roots: Roots::of(project)?,
            read: RefCell::default(),
            absent: RefCell::default(),
            frozen: false,
        })
    }

    /// Serialises all that has been read, so that a run can store it.
    pub fn freeze(&self, playbook: &Source) -> Result<String> {
        let files = self
            .read
            .borrow()
            .iter()
            .map(|(path, source)| (path.clone(), source.text.clone()))
            .collect();
        let frozen = FrozenLibrary {
            format: FROZEN_FORMAT,
            playbook: playbook.path.clone(),
            roots: self.roots.clone(),
            files,
        };
        Ok(serde_json::to_string_pretty(&frozen)?)
    }

    /// Opens a stored library, and gives it with its playbook. `root` is where the project is now.
    pub fn thaw(frozen: &str, root: &Path) -> Result<(Self, Rc<Source>)> {
        let FrozenLibrary {
            format,
            playbook,
            roots,
            files,
        } = serde_json::from_str(frozen)?;
        ensure!(
            format <= FROZEN_FORMAT,
            "it has format {format}, which is newer than this flow knows; upgrade flow"
        );
        let old_root = roots.project.parent().unwrap_or(root).to_owned();
        let moved = |path: PathBuf| match path.strip_prefix(&old_root) {
            Ok(inside) => root.join(inside),
            Err(_) => path,
        };
        let playbook = moved(playbook);
        let roots = roots.map(moved);
        let read = files
            .into_iter()
            .map(|(path, text)| (moved(path), text))
            .map(|(path, text)| (path.clone(), roots.source(&path, text)))
            .collect();
        let library = Self {
            roots,
            read: RefCell::new(read),
            absent: RefCell::default(),
            frozen: true,
        };
        let playbook = library
            .read(&playbook)?
            .context("the playbook is missing from it")?;
        Ok((library, playbook))
    }

    pub fn read(&self, path: &Path) -> Result<Option<Rc<Source>>> {
        if let Some(source) = self.read.borrow().get(path) {
            return Ok(Some(source.clone()));
        }
        let Some(text) = self.peek(path)? else {
            return Ok(None);
        };
        let source = self.roots.source(path, text);
        self.read.borrow_mut().insert(path.into(), source.clone());
        Ok(Some(source))
    }

    /// Reads a file that the run need not keep.
    pub fn peek(&self, path: &Path) -> Result<Option<String>> {
        if self.frozen {
            let read = self.read.borrow();
            return Ok(read.get(path).map(|source| source.text.clone()));
        }
        if let Some((folder, below)) = built_in(path) {
            let text = folder.get_file(below).and_then(|file| file.contents_utf8());
            return Ok(text.map(Into::into));
        }
        if !is_file(path)? {
            return Ok(None);
        }
        read_text(path).map(Some)
    }

    pub fn origin(&self, path: &Path) -> Origin {
        self.roots.origin(path)
    }

    /// The files that this library has read and that `other` finds changed, gone or unreadable.
    pub fn differences(&self, other: &Self) -> Vec<PathBuf> {
        let read = self.read.borrow();
        let changed = read.iter().filter(|(path, source)| {
            other.peek(path).ok().flatten().as_ref() != Some(&source.text)
        });
        changed.map(|(path, _)| path.clone()).collect()
    }

    /// What the playbook at `path` is called.
    pub fn name(&self, path: &Path) -> String {
        let name = stem(path);
        match self.roots.pack(path) {
            Some((pack, _)) => format!("{pack}/{name}"),
            None => name,
        }
    }

    /// Fails if a pack, or the one that is named, has not been fetched.
    pub fn check_fetched(&self, only: Option<&str>) -> Result<()> {
        if self.frozen {
            return Ok(());
        }
        for (pack, folder) in &self.roots.packs {
            if only.is_none_or(|only| only == pack) && !folder.exists() {
                let problem = Problem::new(format!("the pack `{pack}` has not been fetched"));
                bail!(problem.help("run `flow update --locked`"));
            }
        }
        Ok(())
    }

    /// Fails if [`Self::playbooks`] would miss some, since their folder cannot be listed.
    pub fn check_readable(&self) -> Result<()> {
        for folder in self
            .roots
            .playbook_folders()
            .filter(|folder| folder.is_dir())
        {
            folder
                .read_dir()
                .with_context(|| format!("cannot list {}", folder.display()))?;
        }
        Ok(())
    }

    /// Finds a playbook. `from` is the playbook that names it, if the user did not, and is never
    /// the one found.
    pub fn playbook(&self, name: &str, from: Option<&Source>) -> Result<Rc<Source>> {
        let file = if name.ends_with(".toml") {
            name.to_owned()
        } else {
            format!("{name}.toml")
        };
        let places = self.roots.playbook_places(&file, from)?;
        let own = from.and_then(|from| places.iter().rposition(|place| *place == from.path));
        let first = own.map_or(0, |own| own + 1);
        for place in &places[first..] {
            if let Some(source) = self.read(place)? {
                return Ok(source);
            }
        }

        if let Some((pack, _)) = self.roots.in_pack(&file, from) {
            self.check_fetched(Some(pack))?;
        }
        if own.is_some() {
            let problem = Problem::new(format!("playbook `{name}` leads back to itself"));
            bail!(problem.help("name another playbook"));
        }
        let folder = from.and_then(|from| from.path.parent());
        let folder = folder.unwrap_or(&self.roots.cwd);
        let known: Vec<String> = self.playbooks().into_iter().map(|(name, _)| name).collect();
        bail!(unknown::playbook(name, &file, folder, &known))
    }

    /// Reads a playbook that [`Self::playbooks`] lists, whatever files the current folder has.
    pub fn named(&self, name: &str) -> Result<Rc<Source>> {
        let path = self
            .playbooks()
            .into_iter()
            .find(|(known, _)| known == name)
            .map(|(_, path)| path);
        self.read(&path.unwrap_or_default())?
            .with_context(|| format!("cannot read the playbook `{name}`"))
    }

    /// Every playbook that has a name, apart from those that an earlier one hides.
    pub fn playbooks(&self) -> Vec<(String, PathBuf)> {
        let mut found = indexmap::IndexMap::new();
        for folder in self.roots.playbook_folders() {
            for path in self
                .files_in(&folder)
                .into_iter()
                .filter(|path| is_toml(path))
            {
                found.entry(self.name(&path)).or_insert(path);
            }
        }
        found.into_iter().collect()
    }

    /// What a playbook says that it is for, without checking it.
    pub fn description(&self, path: &Path) -> String {
        let source = self.read(path).ok().flatten();
        let parse = |source| document::parse(&source, &mut Diagnostics::default());
        let Some(file) = source.and_then(parse) else {
            return "cannot be read: see `flow check`".into();
        };
        let description = file.get("description").and_then(|value| value.as_str());
        description.unwrap_or_default().into()
    }

    /// Finds a template. It passes over the files in `including`, so that an override can extend
    /// what it overrides.
    pub fn template(
        &self,
        name: &str,
        playbook: Option<&Source>,
        including: &[PathBuf],
    ) -> Result<Rc<Source>> {
        let unknown = || unknown::template(name, &self.roots.template_folders(playbook)).into();
        self.optional_template(name, playbook, including)?
            .ok_or_else(unknown)
    }

    /// Like [`Self::template`], but a file that does not exist is no error.
    pub fn optional_template(
        &self,
        name: &str,
        playbook: Option<&Source>,
        including: &[PathBuf],
    ) -> Result<Option<Rc<Source>>> {
        let leaves = || {
            Problem::new(format!("`{name}` leaves the templates folder"))
                .help("keep the file under `templates/`, and name it from there")
        };
        let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(Path::new(name).components().all(goes_down), leaves());

        let folders = self.roots.template_folders(playbook);
        let mut is_circular = false;
        for folder in folders.iter().filter(|folder| !self.is_absent(folder)) {
            let path = tidy(&folder.join(name));
            if including.contains(&path) {
                is_circular = true;
                continue;
            }
            let is_on_disk = !self.frozen && built_in(&path).is_none();
            if is_on_disk && !is_file(&path)? {
                continue;
            }
            if is_on_disk
                && let Ok(real) = path.canonicalize()
                && let Ok(inside) = folder.canonicalize()
            {
                ensure!(real.starts_with(inside), leaves());
            }
            if let Some(source) = self.read(&path)? {
                return Ok(Some(source));
            }
        }
        if is_circular {
            let problem = Problem::new(format!("template `{name}` includes itself"));
            bail!(problem.help("break the circle"));
        }
        Ok(None)
    }

    fn is_absent(&self, folder: &Path) -> bool {
        let look = || built_in(folder).is_none() && folder.try_exists().is_ok_and(|it| !it);
        let mut absent = self.absent.borrow_mut();
        !self.frozen && *absent.entry(folder.into()).or_insert_with(look)
    }

    /// Finds a schema's file among the templates, or else beside the playbook.
    pub fn schema(&self, name: &str, playbook: &Source) -> Result<Rc<Source>> {
        self.template(name, Some(playbook), &[]).or_else(|missing| {
            let beside = self.roots.beside(playbook, name)?;
            self.read(&beside)?.ok_or(missing)
        })
    }

    /// The files that may declare the subagent `name`, likeliest first.
    pub fn subagent_files(&self, name: &str) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for folder in &self.roots.subagents {
            let kept = || {
                self.read
                    .borrow()
                    .keys()
                    .filter(|path| path.starts_with(folder))
                    .cloned()
                    .collect()
            };
            let mut below: Vec<PathBuf> = if self.frozen {
                kept()
            } else {
                self.files_below(folder)
            };
            below.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
            below.sort_by_key(|path| stem(path) != name);
            files.extend(below);
        }
        files
    }

    /// The files and folders in a folder that may be built in.
    pub fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        files::files_in(folder)
    }

    /// The files at any depth below a folder that may be built in.
    pub fn files_below(&self, folder: &Path) -> Vec<PathBuf> {
        files::files_below(folder)
    }

    /// Copies a file that may be built in.
    pub fn copy(&self, from: &Path, to: &Path) -> std::io::Result<()> {
        files::copy(from, to)
    }
}
