//! Remembers from run to run which files git has an exact copy of. Finding that out means opening
//! each object, which in a large repo takes longer than all the rest of a snapshot.

use crate::workspace::filesystem::{encode_hashes, read_hashes};
use foldhash::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The first bytes of the file, with the version of its format.
const HEADER: &[u8] = b"flow verified 1\n";

/// Holds digests of batches of files, and of git's folders of objects. A digest cannot go out of
/// date, since whatever has changed has another digest.
pub struct Verified {
    earlier: HashSet<u64>,
    now: HashSet<u64>,
}

impl Verified {
    /// A file that cannot be used only means that git is asked again.
    pub fn load(root: &Path) -> Self {
        Self {
            earlier: read_hashes(&file(root), HEADER),
            now: HashSet::default(),
        }
    }

    pub fn knows(&self, digest: u64) -> bool {
        self.earlier.contains(&digest)
    }

    pub fn confirm(&mut self, digest: u64) {
        self.now.insert(digest);
    }

    /// Saves the digests that were confirmed, unless the checkout has no folder for runs.
    pub fn save(self, root: &Path) {
        if self.now == self.earlier || crate::disk::refuse_links(root, &file(root)).is_err() {
            return;
        }
        let bytes = encode_hashes(HEADER, self.now);
        if let Ok(mut new) = NamedTempFile::new_in(crate::model::runs_folder(root))
            && new.write_all(&bytes).is_ok()
        {
            _ = new.persist(file(root));
        }
    }
}

fn file(root: &Path) -> PathBuf {
    crate::model::runs_folder(root).join(".verified")
}
