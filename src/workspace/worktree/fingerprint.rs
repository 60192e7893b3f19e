//! Hashes that tell whether files have changed.

use super::caches::is_litter;
use crate::workspace::files;
use crate::workspace::hash::hash;
use crate::workspace::stat::Stat;
use std::ffi::OsString;
use std::path::Path;

/// Changes when any file at or below `paths` does.
pub(super) fn of_files(dir: &Path, paths: &[OsString]) -> u64 {
    let of = |name: &OsString| match Stat::at(&dir.join(name)) {
        _ if is_litter(name) => 0,
        Some(found) if found.is_folder() => {
            let names: Vec<_> = files::entries(&dir.join(name))
                .into_iter()
                .flatten()
                .map(|(name, _)| name)
                .collect();
            hash((name, of_files(&dir.join(name), &names)))
        }
        found => hash((name, found)),
    };
    paths.iter().map(of).fold(0, u64::wrapping_add)
}
