//! Tells the runs that flow has made from whatever else is in `.flow/runs/`.
//!
//! A journal names the paths that `undo` writes and the commands that `resume` runs, so a folder
//! that came with the repo must never pass for a run.

use super::Run;
use crate::git::{self, Git};
use crate::model::{JOURNAL, LOCK};
use std::cell::OnceCell;
use std::collections::HashSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub(super) struct Provenance<'a> {
    root: &'a Path,
    runs: &'a Path,
    /// Whether the user's umask makes every folder private, so that a private one proves nothing.
    is_all_private: bool,
    tracked: OnceCell<HashSet<Vec<u8>>>,
}

impl<'a> Provenance<'a> {
    pub fn new(root: &'a Path, runs: &'a Path) -> Self {
        Self {
            root,
            runs,
            is_all_private: runs.metadata().is_ok_and(|folder| is_private(&folder)),
            tracked: OnceCell::new(),
        }
    }

    pub fn is_made_by_flow(&self, run: &Run) -> bool {
        let Ok(folder) = run.dir.symlink_metadata() else {
            return false;
        };
        let has_run_files = || [JOURNAL, LOCK].iter().any(|name| run.path(name).exists());
        if !folder.is_dir() || !is_run_id(&run.id) || !has_run_files() {
            return false;
        }
        // flow makes a run's folder private, and git gives all folders the same mode. So git is
        // rarely asked.
        if is_private(&folder) {
            return !self.is_all_private || !self.is_tracked(run);
        }
        // Some file systems keep no modes. A repo may also have come as an archive, without git.
        let began_here = run.header().is_none_or(|it| it.project.root == self.root);
        began_here && !self.is_tracked(run)
    }

    fn is_tracked(&self, run: &Run) -> bool {
        let tracked = self.tracked.get_or_init(|| {
            // This fails outside a repo, where nothing is tracked.
            let paths = Git::at(self.runs).bytes(&["ls-files", "-z"]);
            git::fields(&paths.unwrap_or_default())
                .filter_map(|path| Some(path.split(|&byte| byte == b'/').next()?.to_vec()))
                .collect()
        });
        tracked.contains(run.id.as_bytes())
    }
}

fn is_private(folder: &Metadata) -> bool {
    folder.mode() & 0o077 == 0
}

/// An id begins with a date and a time, as in `20260131-0915-fix`.
fn is_run_id(name: &str) -> bool {
    let is_digits =
        |part: &str, count| part.len() == count && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = name.splitn(3, '-').collect();
    matches!(parts[..], [date, time, _] if is_digits(date, 8) && is_digits(time, 4))
}
