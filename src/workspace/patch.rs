use super::Blobs;
use super::blobs::LARGE;
use crate::disk::Temporary;
use crate::git::{self, Git};
use crate::model::{Blob, Change};
use anyhow::Result;

impl Blobs {
    /// A patch that `git apply` takes. `folder` goes before each path. A file that it cannot hold
    /// is named above it.
    pub fn patch(&self, changes: &[Change], folder: &str) -> Result<Vec<u8>> {
        let fits = |change: &&Change| {
            change
                .versions()
                .all(|blob| self.size(blob).is_some_and(|size| size <= LARGE))
        };
        let (shown, left_out): (Vec<&Change>, Vec<&Change>) = changes.iter().partition(fits);
        let notes: String = left_out
            .into_iter()
            .map(|change| self.note(change, folder))
            .collect();
        Ok([notes.into_bytes(), self.diff(&shown, folder)?].concat())
    }

    fn note(&self, change: &Change, folder: &str) -> String {
        let place = |version: &Option<Blob>| match version {
            None => "none".into(),
            Some(blob) if self.size(blob).is_none() => "not kept".into(),
            Some(blob) => format!("blobs/{}", blob.id),
        };
        let path = format!("{folder}{}", change.path);
        format!(
            "# {path:?} has changed, and cannot be shown. Before: {}. After: {}.\n",
            place(&change.before),
            place(&change.after)
        )
    }

    fn diff(&self, changes: &[&Change], folder: &str) -> Result<Vec<u8>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        // A run must not fail for want of a temporary folder.
        let scratch = Temporary::new("patch")
            .or_else(|error| Temporary::inside(&self.0, "patch").map_err(|_| error))?;
        git::init(
            scratch.path(),
            "sha1",
            "[core]\nbare = true\nquotePath = false\ncompression = 0\n",
        )?;
        let git = Git::at(&self.0).env("GIT_DIR", scratch.path());
        let index = |name: &str, side: fn(&Change) -> &Option<Blob>| -> Result<Git> {
            let files: Vec<(&String, &Blob)> = changes
                .iter()
                .filter_map(|change| Some((&change.path, side(change).as_ref()?)))
                .collect();
            let names: String = files
                .iter()
                .map(|(_, blob)| format!("{}\n", blob.id))
                .collect();
            let ids = git.feed(
                &["hash-object", "-w", "--no-filters", "--stdin-paths"],
                names.as_bytes(),
            )?;
            let ids = String::from_utf8_lossy(&ids);
            let entries = files
                .iter()
                .zip(ids.lines())
                .map(|((path, blob), id)| format!("{} {id}\t{path}", blob.mode.octal()));
            let git = git.clone().env("GIT_INDEX_FILE", scratch.path().join(name));
            git.feed(
                &["update-index", "-z", "--index-info"],
                &git::joined(entries),
            )?;
            Ok(git)
        };
        let before = index("before", |change| &change.before)?.text(&["write-tree"])?;
        let source = format!("--src-prefix=a/{folder}");
        let destination = format!("--dst-prefix=b/{folder}");
        index("after", |change| &change.after)?.bytes(&[
            "diff-index",
            "--cached",
            "--binary",
            "--find-renames",
            &source,
            &destination,
            &before,
        ])
    }
}
