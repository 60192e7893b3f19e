//! Both versions of every changed file, byte for byte, as plain files in the run's folder.

use super::{Blob, Change, Git, Mode};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tempfile::NamedTempFile;

#[derive(Clone, Debug)]
pub struct Blobs(pub PathBuf);

impl Blobs {
    pub fn path(&self, blob: &Blob) -> PathBuf {
        self.0.join(&blob.id)
    }

    /// Copies the versions in `changes` out of git.
    pub(super) fn keep(&self, git: &Git, changes: &[Change]) -> Result<()> {
        let versions = changes.iter().flat_map(|change| [&change.before, &change.after]).flatten();
        let ids: BTreeSet<&str> =
            versions.filter(|blob| !self.path(blob).exists()).map(|blob| blob.id.as_str()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let input: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let mut command = git.feeding(&["cat-file", "--batch=%(objectsize)"], input.as_bytes())?;
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let copied = child.stdout.take().map(BufReader::new).context("git has no output").and_then(|mut objects| {
            ids.iter().try_for_each(|id| {
                let mut size = String::new();
                objects.read_line(&mut size)?;
                let size = size.trim().parse().with_context(|| format!("git has lost the object {id}"))?;
                let file = self.draft(&mut objects.by_ref().take(size))?;
                ensure!(objects.skip_until(b'\n')? == 1, "git cut the object {id} short");
                file.persist(self.0.join(id))?;
                Ok(())
            })
        });
        child.wait()?;
        copied
    }

    fn draft(&self, content: &mut impl Read) -> Result<NamedTempFile> {
        fs::create_dir_all(&self.0)?;
        let mut file = NamedTempFile::new_in(&self.0)?;
        io::copy(content, file.as_file_mut())?;
        file.as_file().sync_data()?;
        Ok(file)
    }

    fn add(&self, mut content: impl Read, mode: Mode) -> Result<Blob> {
        let file = self.draft(&mut content)?;
        let id = Git::at(&self.0).text(&["hash-object", "--no-filters", &file.path().to_string_lossy()])?;
        file.persist(self.0.join(&id))?;
        Ok(Blob { id, mode })
    }

    /// Keeps the file that is at `path` now, if there is one.
    pub(super) fn take(&self, path: &Path) -> Result<Option<Blob>> {
        match path.symlink_metadata() {
            Ok(file) if file.is_symlink() => {
                self.add(&path.read_link()?.into_os_string().into_vec()[..], Mode::Link).map(Some)
            }
            Ok(file) if file.is_file() => {
                let mode = if file.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
                self.add(File::open(path)?, mode).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Whether `path` has that version's content. A folder counts as no file.
    pub(super) fn is_at(&self, version: Option<&Blob>, path: &Path) -> Result<bool> {
        Ok(match (version, path.symlink_metadata()) {
            (None, found) => found.ok().is_none_or(|found| found.is_dir()),
            (Some(blob), Ok(file)) if blob.mode == Mode::Link => {
                file.is_symlink() && path.read_link()?.into_os_string().into_vec() == fs::read(self.path(blob))?
            }
            (Some(blob), Ok(file)) => file.is_file() && same_bytes(path, &self.path(blob))?,
            (Some(_), Err(_)) => false,
        })
    }

    pub(super) fn are_same(&self, ours: Option<&Blob>, theirs: Option<&Blob>) -> Result<bool> {
        Ok(match (ours, theirs) {
            (Some(ours), Some(theirs)) if (ours.mode == Mode::Link) == (theirs.mode == Mode::Link) => {
                same_bytes(&self.path(ours), &self.path(theirs))?
            }
            _ => ours == theirs,
        })
    }

    /// Makes `change` to a file that is now at `current`. `None` if both touched the same lines.
    pub(super) fn rebase(&self, change: &Change, current: Option<Blob>) -> Result<Option<Change>> {
        let is = |version: &Option<Blob>| self.are_same(current.as_ref(), version.as_ref());
        let after = match (&current, &change.before, &change.after) {
            _ if is(&change.before)? => change.after.clone(),
            _ if is(&change.after)? => current.clone(),
            (Some(ours), Some(base), Some(theirs))
                if [ours, base, theirs].iter().all(|blob| blob.mode != Mode::Link) =>
            {
                let Ok(merged) = Git::at(&self.0).bytes(&["merge-file", "--stdout", &ours.id, &base.id, &theirs.id])
                else {
                    return Ok(None);
                };
                Some(self.add(&merged[..], if base.mode == theirs.mode { ours.mode } else { theirs.mode })?)
            }
            _ => return Ok(None),
        };
        Ok(Some(Change { path: change.path.clone(), before: current, after }))
    }
}

fn same_bytes(ours: &Path, theirs: &Path) -> Result<bool> {
    let open = |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let (ours, mut theirs) = (open(ours)?, open(theirs)?);
    if ours.metadata()?.len() != theirs.metadata()?.len() {
        return Ok(false);
    }
    let (mut ours, mut other) = (BufReader::new(ours), Vec::new());
    loop {
        let chunk = ours.fill_buf()?;
        other.resize(chunk.len(), 0);
        theirs.read_exact(&mut other)?;
        if chunk.is_empty() || chunk != other {
            return Ok(chunk.is_empty());
        }
        ours.consume(other.len());
    }
}
