//! Takes apart and joins paths from a tree's root.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Nearest first, and without the root.
pub(super) fn folders_above(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    let bytes = path.as_bytes();
    memchr::memrchr_iter(b'/', bytes).map(|end| OsStr::from_bytes(&bytes[..end]))
}

/// The last part of a path. Empty if it is not UTF-8, since it is only compared with names that
/// are.
pub(super) fn name(path: &OsStr) -> &str {
    let bytes = path.as_bytes();
    let start = memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1);
    str::from_utf8(&bytes[start..]).unwrap_or_default()
}

/// `folder` is empty for the root.
pub(super) fn join(folder: &OsStr, below: &OsStr) -> OsString {
    if folder.is_empty() {
        return below.into();
    }
    [folder, below].join(OsStr::new("/"))
}

/// The opposite of [`join`]. `None` if `path` is not below `folder`.
pub(super) fn below<'a>(folder: &OsStr, path: &'a OsStr) -> Option<&'a OsStr> {
    if folder.is_empty() {
        return Some(path);
    }
    let rest = path.as_bytes().strip_prefix(folder.as_bytes())?;
    rest.strip_prefix(b"/").map(OsStr::from_bytes)
}
