use super::files::{BUILT_IN, tidy};
use crate::config::{Packs, Project};
use crate::model::{Problem, Source};
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The folders in which files are looked up, and the order among them. It reads none of the files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Roots {
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub user: Option<PathBuf>,
    /// Where Claude Code keeps subagents: the project's, then the user's.
    pub subagents: Vec<PathBuf>,
    /// Each pack's folder, which is missing until it has been fetched.
    pub packs: BTreeMap<String, PathBuf>,
}

impl Roots {
    pub fn of(project: &Project) -> Result<Self> {
        let mut packs = BTreeMap::new();
        for (name, pin) in Packs::locked(project)?.0 {
            let folder = pin.folder(&name)?;
            packs.insert(name, folder);
        }
        let users_claude = std::env::var_os("CLAUDE_CONFIG_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".claude")));
        let mut subagents = vec![project.root.join(".claude/agents")];
        subagents.extend(users_claude.map(|folder| folder.join("agents")));
        Ok(Self {
            cwd: project.cwd.clone(),
            project: project.folder(),
            user: project.user.clone(),
            subagents,
            packs,
        })
    }

    /// Changes the path of every folder.
    pub fn map(mut self, change: impl Fn(PathBuf) -> PathBuf) -> Self {
        let own = [&mut self.cwd, &mut self.project].into_iter();
        let others = self.subagents.iter_mut().chain(self.packs.values_mut());
        for folder in own.chain(&mut self.user).chain(others) {
            *folder = change(std::mem::take(folder));
        }
        self
    }

    /// The pack that holds `path`, and its folder.
    pub fn pack(&self, path: &Path) -> Option<(&String, &PathBuf)> {
        self.packs
            .iter()
            .find(|(_, folder)| path.starts_with(folder))
    }

    /// Gives a file the name by which messages call it.
    pub fn source(&self, path: &Path, text: String) -> Rc<Source> {
        let Some((pack, folder)) = self.pack(path) else {
            return Source::new(path, &self.cwd, text);
        };
        let inside = path.strip_prefix(folder).unwrap_or(path).display();
        Rc::new(Source {
            path: path.into(),
            name: format!("<pack {pack}>/{inside}"),
            text,
        })
    }

    /// The folders that hold `playbooks/` and `templates/`, in look-up order.
    fn homes(&self) -> Vec<(Origin, &Path)> {
        let mut homes = vec![(Origin::Project, self.project.as_path())];
        homes.extend(self.user.as_deref().map(|user| (Origin::User, user)));
        homes.push((Origin::BuiltIn, Path::new(BUILT_IN)));
        homes
    }

    pub fn origin(&self, path: &Path) -> Origin {
        if let Some((pack, _)) = self.pack(path) {
            return Origin::Pack(pack.clone());
        }
        let mut homes = self.homes().into_iter();
        let home = homes.find(|(_, home)| path.starts_with(home));
        home.map_or(Origin::Path, |(origin, _)| origin)
    }

    pub fn playbook_folders(&self) -> impl Iterator<Item = PathBuf> {
        let homes = self.homes().into_iter().map(|(_, home)| home);
        let packs = self.packs.values().map(PathBuf::as_path);
        homes.chain(packs).map(|home| home.join("playbooks"))
    }

    /// The file that `name` leads to from the playbook `from`.
    pub fn beside(&self, from: &Source, name: &str) -> Result<PathBuf> {
        let path = tidy(&from.path.with_file_name(name));
        if let Some((_, folder)) = self.pack(&from.path)
            && !path.starts_with(folder)
        {
            let problem = Problem::new(format!("`{name}` leaves the pack"));
            bail!(problem.help("keep the file in the pack"));
        }
        Ok(path)
    }

    /// Where the playbook `file` may be, in look-up order. `from` is the playbook that names it.
    pub fn playbook_places(&self, file: &str, from: Option<&Source>) -> Result<Vec<PathBuf>> {
        let mut places = match from {
            Some(from) => vec![self.beside(from, file)?],
            None => vec![tidy(&self.cwd.join(file))],
        };
        if let Some((pack, file)) = self.in_pack(file, from)
            && let Some(folder) = self.packs.get(pack)
        {
            places.push(folder.join("playbooks").join(file));
        }
        if file.contains('/') {
            return Ok(places);
        }
        for (origin, home) in self.homes() {
            if origin == Origin::BuiltIn || !self.is_in_a_pack(from) {
                places.push(home.join("playbooks").join(file));
            }
        }
        Ok(places)
    }

    /// The two halves of `PACK/FILE`, if `from` may name a pack.
    pub fn in_pack<'a>(&self, file: &'a str, from: Option<&Source>) -> Option<(&'a str, &'a str)> {
        let (pack, file) = file.split_once('/')?;
        (!self.is_in_a_pack(from) && !file.contains('/')).then_some((pack, file))
    }

    /// A pack must mean the same in every project, so its playbooks only see each other and the
    /// built-in ones.
    fn is_in_a_pack(&self, playbook: Option<&Source>) -> bool {
        playbook.is_some_and(|playbook| self.pack(&playbook.path).is_some())
    }

    /// Where the templates of `playbook` may be, in look-up order. flow's own have no playbook.
    pub fn template_folders(&self, playbook: Option<&Source>) -> Vec<PathBuf> {
        let pack = playbook.and_then(|playbook| self.pack(&playbook.path));
        let pack_name = pack.map_or("", |(name, _)| name);
        let mut folders = Vec::new();
        for (origin, home) in self.homes() {
            if origin != Origin::BuiltIn {
                folders.push(home.join("templates").join(pack_name));
            }
        }
        if let Some(playbook) = playbook {
            // The playbook's own folder, and the one above it.
            for home in playbook.path.ancestors().skip(1).take(2) {
                if pack.is_none_or(|(_, folder)| home.starts_with(folder)) {
                    folders.push(home.join("templates"));
                }
            }
        }
        folders.push(Path::new(BUILT_IN).join("templates"));
        folders
    }
}

/// Where a playbook or a template was found.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Path,
    Project,
    User,
    Pack(String),
    BuiltIn,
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
