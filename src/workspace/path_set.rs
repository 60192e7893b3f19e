use super::paths::folders_above;
use foldhash::HashSet;
use std::ffi::{OsStr, OsString};

/// Files and folders. A folder stands for all below it.
#[derive(Debug, Default)]
pub(super) struct PathSet {
    paths: HashSet<OsString>,
    /// The folders on the way to those.
    above: HashSet<OsString>,
}

impl<P: AsRef<OsStr>> FromIterator<P> for PathSet {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut set = Self::default();
        for path in paths {
            for folder in folders_above(path.as_ref()) {
                if set.above.contains(folder) {
                    break;
                }
                set.above.insert(folder.into());
            }
            set.paths.insert(path.as_ref().into());
        }
        set
    }
}

impl PathSet {
    pub fn contains(&self, path: &OsStr) -> bool {
        self.paths.contains(path)
    }

    /// Whether the path, or a folder above it, is in the set.
    pub fn covers(&self, path: &OsStr) -> bool {
        self.contains(path) || folders_above(path).any(|folder| self.contains(folder))
    }

    pub fn has_any_below(&self, folder: &OsStr) -> bool {
        self.above.contains(folder)
    }
}
