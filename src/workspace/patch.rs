use super::git::{self, Git};
use super::{Blob, Blobs, Change};
use anyhow::Result;

impl Blobs {
    /// A patch that `git apply` takes. `folder` goes before each path.
    pub fn patch(&self, changes: &[Change], folder: &str) -> Result<Vec<u8>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir()?;
        git::init(scratch.path(), "sha1", "[core]\nbare = true\nquotePath = false\ncompression = 0\n")?;
        let git = Git::at(&self.0).env("GIT_DIR", scratch.path());
        let index = |name: &str, side: fn(&Change) -> &Option<Blob>| -> Result<Git> {
            let files: Vec<(&String, &Blob)> =
                changes.iter().filter_map(|change| Some((&change.path, side(change).as_ref()?))).collect();
            let names: String = files.iter().map(|(_, blob)| format!("{}\n", blob.id)).collect();
            let ids = git.feed(&["hash-object", "-w", "--no-filters", "--stdin-paths"], names.as_bytes())?;
            let ids = String::from_utf8_lossy(&ids);
            let entries =
                files.iter().zip(ids.lines()).map(|((path, blob), id)| format!("{} {id}\t{path}", blob.mode.octal()));
            let git = git.clone().env("GIT_INDEX_FILE", scratch.path().join(name));
            git.feed(&["update-index", "-z", "--index-info"], &git::joined(entries))?;
            Ok(git)
        };
        let before = index("before", |change| &change.before)?.text(&["write-tree"])?;
        let (source, destination) = (format!("--src-prefix=a/{folder}"), format!("--dst-prefix=b/{folder}"));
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
