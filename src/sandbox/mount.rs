//! The files that a job sees. Each is at the path that it has outside, unless it says otherwise.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The kernel follows no more links than this.
const MAX_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    Read {
        from: PathBuf,
        at: PathBuf,
    },
    Write {
        from: PathBuf,
        at: PathBuf,
    },
    /// The job can write there, and its changes end with it.
    Overlay(PathBuf),
    /// An empty folder, whose contents end with the job.
    Empty(PathBuf),
    Link {
        target: PathBuf,
        at: PathBuf,
    },
}

impl Mount {
    pub fn read(path: &Path) -> Self {
        Self::Read {
            from: path.into(),
            at: path.into(),
        }
    }

    pub fn write(path: &Path) -> Self {
        Self::Write {
            from: path.into(),
            at: path.into(),
        }
    }

    /// Makes the mount that hides a file or folder inside another mount. A link needs none.
    pub fn mask(path: &Path) -> Option<Self> {
        let found = path
            .symlink_metadata()
            .ok()
            .filter(|found| !found.is_symlink())?;
        Some(if found.is_dir() {
            Self::Empty(path.into())
        } else {
            Self::Read {
                from: "/dev/null".into(),
                at: path.into(),
            }
        })
    }

    pub(super) fn mount_point(&self) -> &Path {
        match self {
            Self::Read { at, .. } | Self::Write { at, .. } | Self::Link { at, .. } => at,
            Self::Overlay(at) | Self::Empty(at) => at,
        }
    }

    /// Whether the job sees at the mount point what is at that path outside.
    fn is_transparent(&self) -> bool {
        match self {
            Self::Read { from, at } | Self::Write { from, at } => from == at,
            Self::Overlay(_) => true,
            Self::Empty(_) | Self::Link { .. } => false,
        }
    }

    fn arguments(&self) -> Vec<String> {
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        match self {
            Self::Read { from, at } => vec!["--ro-bind".into(), text(from), text(at)],
            Self::Write { from, at } => vec!["--bind".into(), text(from), text(at)],
            Self::Overlay(at) => vec![
                "--overlay-src".into(),
                text(at),
                "--tmp-overlay".into(),
                text(at),
            ],
            Self::Empty(at) => vec!["--tmpfs".into(), text(at)],
            Self::Link { target, at } => vec!["--symlink".into(), text(target), text(at)],
        }
    }
}

/// A job's mounts. An inner mount covers an outer one, and of two at one path the later counts.
#[derive(Clone, Debug, Default)]
pub struct Mounts(Vec<Mount>);

impl Mounts {
    pub fn extend(&mut self, mounts: impl IntoIterator<Item = Mount>) {
        self.0.extend(mounts);
    }

    /// Mounts what `path` leads to, if anything, and makes the links on the way there.
    pub fn add(&mut self, path: &Path, mount: impl FnOnce(&Path) -> Mount) {
        if let Some(real) = self.follow(path) {
            self.0.push(mount(&real));
        }
    }

    pub fn read(&mut self, path: &Path) {
        self.add(path, Mount::read);
    }

    /// Adds the links on the way to `path`, and returns where it leads.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let mut path = path.to_owned();
        let mut links = Vec::new();
        for _ in 0..MAX_LINKS {
            let Some((at, target, rest)) = first_link(&path) else {
                let real = path.canonicalize().ok()?;
                self.0.extend(links);
                return Some(real);
            };
            path = at.parent()?.join(&target).join(rest).components().collect();
            links.push(Mount::Link { target, at });
        }
        None
    }

    /// Returns the mounts in the order in which they are made, without the redundant ones.
    pub(super) fn needed(&self) -> Vec<&Mount> {
        let mut sorted: Vec<&Mount> = self.0.iter().rev().collect();
        sorted.sort_by_key(|mount| mount.mount_point());
        sorted.dedup_by_key(|mount| mount.mount_point());
        let mut needed: Vec<&Mount> = Vec::new();
        for mount in sorted {
            let mut outer = needed.iter().rev();
            let outer = outer.find(|outer| mount.mount_point().starts_with(outer.mount_point()));
            let is_redundant = match (mount, outer) {
                (_, Some(Mount::Link { .. })) => true,
                (Mount::Link { .. }, Some(outer)) => outer.is_transparent(),
                (Mount::Read { .. }, Some(outer @ Mount::Read { .. })) => {
                    mount.is_transparent() && outer.is_transparent()
                }
                _ => false,
            };
            if !is_redundant {
                needed.push(mount);
            }
        }
        needed
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        self.needed()
            .into_iter()
            .flat_map(Mount::arguments)
            .collect()
    }
}

/// Returns the first link in an absolute path, its target, and the rest of the path.
fn first_link(path: &Path) -> Option<(PathBuf, PathBuf, PathBuf)> {
    let mut walked = PathBuf::new();
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        if part == Component::ParentDir {
            walked.pop();
            continue;
        }
        walked.push(part);
        if let Ok(target) = fs::read_link(&walked) {
            return Some((walked, target, parts.collect()));
        }
    }
    None
}
