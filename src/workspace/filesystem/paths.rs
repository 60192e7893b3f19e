//! Takes apart, joins and collects paths that start at a tree's root.

use foldhash::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Gives the folders above a path, the nearest first. The root is left out.
pub fn folders_above(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    let bytes = path.as_bytes();
    memchr::memrchr_iter(b'/', bytes).map(|end| OsStr::from_bytes(&bytes[..end]))
}

/// Gives a path's last part, or "" if that is not UTF-8. It is only compared with UTF-8 names.
pub fn name(path: &OsStr) -> &str {
    let bytes = path.as_bytes();
    let start = memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1);
    str::from_utf8(&bytes[start..]).unwrap_or_default()
}

/// Gives the same text for two paths that differ only in case.
pub fn caseless(path: &OsStr) -> String {
    path.to_string_lossy().to_lowercase()
}

/// `folder` is empty for the root.
pub fn join(folder: &OsStr, below: &OsStr) -> OsString {
    if folder.is_empty() {
        return below.into();
    }
    [folder, below].join(OsStr::new("/"))
}

/// Undoes [`join`]. It gives `None` if `path` is not below `folder`.
pub fn below<'a>(folder: &OsStr, path: &'a OsStr) -> Option<&'a OsStr> {
    if folder.is_empty() {
        return Some(path);
    }
    let rest = path.as_bytes().strip_prefix(folder.as_bytes())?;
    rest.strip_prefix(b"/").map(OsStr::from_bytes)
}

/// A set of files and folders, in which a folder stands for everything below it.
#[derive(Debug, Default)]
pub struct PathSet {
    paths: HashSet<OsString>,
    /// Every folder above one of the `paths`.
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
