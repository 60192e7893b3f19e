//! Where playbooks and templates are looked up. It remembers what it has read, so that a run can
//! keep its playbook as it was.

mod files;
mod parts;

pub use files::{is_toml, stem};

use crate::config::{Packs, Project};
use crate::document::read_text;
use crate::model::{Problem, Source, nearest};
use anyhow::{Context, Result, bail, ensure};
use files::{BUILT_IN, built_in, is_file, tidy};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const KEPT_FORMAT: u32 = 1;

pub struct Library {
    roots: Roots,
    read: RefCell<BTreeMap<PathBuf, Rc<Source>>>,
    /// Whether `read` is all there is.
    frozen: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Roots {
    cwd: PathBuf,
    project: PathBuf,
    user: Option<PathBuf>,
    /// Where Claude Code keeps subagents: the project's, then the user's.
    subagents: Vec<PathBuf>,
    /// Each pack's folder, which is missing until it has been fetched.
    packs: BTreeMap<String, PathBuf>,
}

/// A playbook and every file that it read, as a run stores them.
#[derive(Serialize, Deserialize)]
struct Kept {
    format: u32,
    playbook: PathBuf,
    roots: Roots,
    files: BTreeMap<PathBuf, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Path,
    Project,
    User,
    Pack(String),
    BuiltIn,
}

impl Roots {
    /// The pack that holds `path`, and its folder.
    fn pack(&self, path: &Path) -> Option<(&String, &PathBuf)> {
        self.packs
            .iter()
            .find(|(_, folder)| path.starts_with(folder))
    }

    fn source(&self, path: &Path, text: String) -> Rc<Source> {
        let Some((pack, folder)) = self.pack(path) else {
            return Source::new(path, &self.cwd, text);
        };
        let name = format!(
            "<pack {pack}>/{}",
            path.strip_prefix(folder).unwrap_or(path).display()
        );
        Rc::new(Source {
            path: path.into(),
            name,
            text,
        })
    }
}

impl Library {
    pub fn new(project: &Project) -> Result<Self> {
        let packs = Packs::locked(project)?
            .0
            .into_iter()
            .map(|(name, pin)| Ok((name.clone(), pin.folder(&name)?)));
        let packs = packs.collect::<Result<_>>()?;
        let claude = std::env::var_os("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".claude")));
        let subagents = [Some(project.root.join(".claude")), claude]
            .into_iter()
            .flatten()
            .map(|folder| folder.join("agents"))
            .collect();
        let roots = Roots {
            cwd: project.cwd.clone(),
            project: project.folder(),
            user: project.user.clone(),
            subagents,
            packs,
        };
        Ok(Self {
            roots,
            read: RefCell::default(),
            frozen: false,
        })
    }

    /// All that has been read, for [`Self::thaw`].
    pub fn freeze(&self, playbook: &Source) -> Result<String> {
        let files = self
            .read
            .borrow()
            .iter()
            .map(|(path, source)| (path.clone(), source.text.clone()))
            .collect();
        let kept = Kept {
            format: KEPT_FORMAT,
            playbook: playbook.path.clone(),
            roots: self.roots.clone(),
            files,
        };
        Ok(serde_json::to_string_pretty(&kept)?)
    }

    /// Gives the library and its playbook.
    pub fn thaw(frozen: &str) -> Result<(Self, Rc<Source>)> {
        let Kept {
            format,
            playbook,
            roots,
            files,
        } = serde_json::from_str(frozen)?;
        ensure!(
            format <= KEPT_FORMAT,
            "it has format {format}, which is newer than this flow knows; upgrade flow"
        );
        let read = files
            .into_iter()
            .map(|(path, text)| (path.clone(), roots.source(&path, text)))
            .collect();
        let library = Self {
            roots,
            read: RefCell::new(read),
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
        let source = self.peek(path)?.map(|text| self.roots.source(path, text));
        self.read
            .borrow_mut()
            .extend(source.clone().map(|source| (path.into(), source)));
        Ok(source)
    }

    /// Reads a file that the run need not keep.
    pub fn peek(&self, path: &Path) -> Result<Option<String>> {
        Ok(match built_in(path) {
            _ if self.frozen => self
                .read
                .borrow()
                .get(path)
                .map(|source| source.text.clone()),
            Some((folder, below)) => folder
                .get_file(below)
                .and_then(|file| file.contents_utf8())
                .map(Into::into),
            None => is_file(path)?.then(|| read_text(path)).transpose()?,
        })
    }

    /// The files that it has read and that `other` finds changed, gone or unreadable.
    pub fn differences(&self, other: &Self) -> Vec<PathBuf> {
        let read = self.read.borrow();
        let changed = read.iter().filter(|(path, source)| {
            other.peek(path).ok().flatten().as_ref() != Some(&source.text)
        });
        changed.map(|(path, _)| path.clone()).collect()
    }

    /// The folders that hold `playbooks/` and `templates/`, in look-up order.
    fn homes(&self) -> impl Iterator<Item = (Origin, &Path)> {
        let user = self.roots.user.as_deref().map(|user| (Origin::User, user));
        [
            Some((Origin::Project, &*self.roots.project)),
            user,
            Some((Origin::BuiltIn, Path::new(BUILT_IN))),
        ]
        .into_iter()
        .flatten()
    }

    pub fn origin(&self, path: &Path) -> Origin {
        let home = || {
            self.homes()
                .find(|(_, home)| path.starts_with(home))
                .map_or(Origin::Path, |(origin, _)| origin)
        };
        self.roots
            .pack(path)
            .map_or_else(home, |(pack, _)| Origin::Pack(pack.clone()))
    }

    /// What the playbook at `path` is called.
    pub fn name(&self, path: &Path) -> String {
        self.roots
            .pack(path)
            .map_or_else(|| stem(path), |(pack, _)| format!("{pack}/{}", stem(path)))
    }

    /// Fails if a pack, or the one that is named, has not been fetched.
    pub fn check_fetched(&self, only: Option<&str>) -> Result<()> {
        let mut packs = self
            .roots
            .packs
            .iter()
            .filter(|(pack, _)| !self.frozen && only.is_none_or(|only| only == *pack));
        match packs.find(|(_, folder)| !folder.exists()) {
            Some((pack, _)) => bail!(
                Problem::new(format!("the pack `{pack}` has not been fetched"))
                    .help("run `flow update --locked`")
            ),
            None => Ok(()),
        }
    }

    /// Fails if [`Self::playbooks`] would miss some, since their folder cannot be listed.
    pub fn check_readable(&self) -> Result<()> {
        for folder in self.playbook_folders().filter(|folder| folder.is_dir()) {
            folder
                .read_dir()
                .with_context(|| format!("cannot list {}", folder.display()))?;
        }
        Ok(())
    }

    fn playbook_folders(&self) -> impl Iterator<Item = PathBuf> {
        let homes = self
            .homes()
            .map(|(_, home)| home)
            .chain(self.roots.packs.values().map(PathBuf::as_path));
        homes.map(|home| home.join("playbooks"))
    }

    /// The file that `name` leads to from the playbook `from`.
    fn beside(&self, from: &Source, name: &str) -> Result<PathBuf> {
        let path = tidy(&from.path.with_file_name(name));
        let leaves = self
            .roots
            .pack(&from.path)
            .is_some_and(|(_, folder)| !path.starts_with(folder));
        ensure!(
            !leaves,
            Problem::new(format!("`{name}` leaves the pack")).help("keep the file in the pack")
        );
        Ok(path)
    }

    /// `from` is the playbook that names it, if the user did not. One never finds itself.
    pub fn playbook(&self, name: &str, from: Option<&Source>) -> Result<Rc<Source>> {
        let file = if name.ends_with(".toml") {
            name.to_owned()
        } else {
            format!("{name}.toml")
        };
        let beside = from
            .and_then(|from| from.path.parent())
            .unwrap_or(&self.roots.cwd);
        let mut places = vec![from.map_or_else(
            || Ok(tidy(&beside.join(&file))),
            |from| self.beside(from, &file),
        )?];
        // A pack means the same in every project.
        let is_from_pack = from.is_some_and(|from| self.roots.pack(&from.path).is_some());
        let pack = file
            .split_once('/')
            .filter(|(_, file)| !is_from_pack && !file.contains('/'));
        places.extend(pack.and_then(|(pack, file)| {
            Some(self.roots.packs.get(pack)?.join("playbooks").join(file))
        }));
        let homes = self.homes().filter(|(origin, _)| {
            !name.contains('/') && (!is_from_pack || *origin == Origin::BuiltIn)
        });
        places.extend(homes.map(|(_, home)| home.join("playbooks").join(&file)));
        let own = places
            .iter()
            .rposition(|place| from.is_some_and(|from| from.path == *place));
        for place in &places[own.map_or(0, |own| own + 1)..] {
            if let Some(source) = self.read(place)? {
                return Ok(source);
            }
        }
        pack.iter()
            .try_for_each(|(pack, _)| self.check_fetched(Some(pack)))?;
        if own.is_some() {
            bail!(
                Problem::new(format!("playbook `{name}` leads back to itself"))
                    .help("name another playbook")
            );
        }
        let nearby = self
            .files_in(beside)
            .into_iter()
            .filter(|path| is_toml(path))
            .map(|path| stem(&path));
        let known: Vec<String> = self.playbooks().into_iter().map(|(name, _)| name).collect();
        let nearby: Vec<String> = nearby
            .filter(|near| strsim::osa_distance(near, &stem(file.as_ref())) <= 2)
            .collect();
        let wanted = file.trim_end_matches(".toml");
        let mut problem = Problem::unknown(
            "playbook",
            wanted,
            known.iter().chain(&nearby).map(String::as_str),
        );
        // A pack's playbook is often asked for without its pack.
        let own_names = known
            .iter()
            .map(|known| known.rsplit('/').next().unwrap_or(known));
        if let Some(own_name) =
            nearest(wanted, own_names).filter(|own| known.iter().all(|known| known != own))
        {
            let in_packs = known
                .iter()
                .filter(|known| known.ends_with(&format!("/{own_name}")));
            problem = problem.help(format!(
                "did you mean `{}`?",
                in_packs.cloned().collect::<Vec<_>>().join("` or `")
            ));
        }
        bail!(Problem {
            message: format!("unknown playbook `{name}`"),
            ..problem
        })
    }

    /// One of those that [`Self::playbooks`] lists, whatever files the current folder has.
    pub fn named(&self, name: &str) -> Result<Rc<Source>> {
        let path = self
            .playbooks()
            .into_iter()
            .find(|(known, _)| known == name)
            .map(|(_, path)| path);
        self.read(&path.unwrap_or_default())?
            .with_context(|| format!("cannot read the playbook `{name}`"))
    }

    /// Every playbook that has a name, less those that an earlier one hides.
    pub fn playbooks(&self) -> Vec<(String, PathBuf)> {
        let mut found = indexmap::IndexMap::new();
        for folder in self.playbook_folders() {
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
}

impl Origin {
    /// Where a playbook comes from, in a few words.
    pub fn describe(&self, playbook: &Source) -> String {
        if *self == Self::BuiltIn {
            self.to_string()
        } else {
            playbook.name.clone()
        }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Path => "file",
            Self::Project => "project",
            Self::User => "user",
            Self::Pack(_) => "pack",
            Self::BuiltIn => "built-in",
        })
    }
}
