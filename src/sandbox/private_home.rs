//! The home folder of one conversation. An agent program keeps its state there, so that nothing it
//! writes reaches the user's own settings.

use super::login::Loan;
use super::mount::{Mount, Mounts};
use crate::disk::remove_all;
use crate::model::ProgramNeeds;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct PrivateHome {
    /// Each folder as the program sees it, and where it is stored. The innermost comes first.
    folders: Vec<(PathBuf, PathBuf)>,
}

impl PrivateHome {
    /// Opens the home stored in `dir`. It starts as a copy of `earlier`, if another step began it.
    pub fn open(dir: &Path, earlier: Option<&Path>, needs: &ProgramNeeds) -> Result<Self> {
        if let Some(earlier) = earlier.filter(|earlier| *earlier != dir && earlier.exists()) {
            remove_all(dir)?;
            fs::create_dir_all(dir.parent().unwrap_or(dir))?;
            let copied = Command::new("cp")
                .arg("-a")
                .arg(earlier)
                .arg(dir)
                .output()?;
            let said = String::from_utf8_lossy(&copied.stderr);
            ensure!(
                copied.status.success(),
                "cannot copy {}: {said}",
                earlier.display()
            );
        }
        let home = std::env::home_dir().context("the sandbox needs HOME to be set")?;
        let mut folders = vec![(real(&home), dir.join("home"))];
        for (number, folder) in needs.folders.iter().enumerate() {
            if !folder.starts_with(&home) {
                folders.insert(0, (real(folder), dir.join(number.to_string())));
            }
        }
        let private = Self { folders };
        for (_, kept) in &private.folders {
            fs::create_dir_all(kept)?;
        }
        for folder in &needs.folders {
            fs::create_dir_all(
                private
                    .stored_path(&folder.join("file"))?
                    .with_file_name(""),
            )?;
        }
        for file in &needs.copies {
            let Ok(content) = fs::read(file) else {
                continue;
            };
            let copy = private.stored_path(file)?;
            remove_all(&copy)?;
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::write(&copy, &content)
                .with_context(|| format!("cannot write {}", copy.display()))?;
        }
        Ok(private)
    }

    pub fn mount(&self, needs: &ProgramNeeds, mounts: &mut Mounts) {
        mounts.extend(self.folders.iter().map(|(at, from)| Mount::Write {
            from: from.clone(),
            at: at.clone(),
        }));
        for path in &needs.settings {
            // A link to a folder of dotfiles must not stand in for the program's own folder.
            if let Ok(from) = path.canonicalize() {
                let at = self.as_seen(path);
                mounts.extend([Mount::Read { from, at }]);
            }
        }
    }

    /// Lends the program a copy of the user's login, if there is one.
    pub async fn lend_login(&self, needs: &ProgramNeeds) -> Result<Option<Loan>> {
        let Some(login) = needs.login.as_ref().filter(|login| login.file.is_file()) else {
            return Ok(None);
        };
        // A program that was killed may have left its locks, and the next would wait for them.
        for lock in login.refresh_locks.iter().chain(&login.write_lock) {
            if let Ok(left) = self.stored_path(&lock.path) {
                remove_all(&left)?;
            }
        }
        let copy = self.stored_path(&login.file)?;
        Loan::begin(login, &copy).await.map(Some)
    }

    /// Where the folder is stored in which the program keeps its state.
    pub fn program_folder(&self, needs: &ProgramNeeds) -> Option<PathBuf> {
        let inside = self.stored_path(&needs.folders.first()?.join("file"));
        Some(inside.ok()?.parent()?.into())
    }

    fn as_seen(&self, path: &Path) -> PathBuf {
        let is_folder = |above: &&Path| self.folders.iter().any(|(at, _)| *at == real(above));
        match path.ancestors().find(is_folder) {
            Some(folder) => real(folder).join(path.strip_prefix(folder).unwrap_or(path)),
            None => path.into(),
        }
    }

    /// Returns where the file is stored that the program sees at `path`.
    fn stored_path(&self, path: &Path) -> Result<PathBuf> {
        let path = self.as_seen(path);
        let mut folders = self.folders.iter();
        let found = folders.find_map(|(at, kept)| Some((kept, path.strip_prefix(at).ok()?)));
        let (kept, below) = found
            .with_context(|| format!("{} is in no folder of its program's", path.display()))?;
        clear_way(kept, below)?;
        Ok(kept.join(below))
    }
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.into())
}

/// bubblewrap makes each mount point, and would follow a link that an earlier job put there.
pub(super) fn clear_mount_points(mounts: &Mounts) -> io::Result<()> {
    let needed = mounts.needed();
    for (position, mount) in needed.iter().enumerate() {
        let mut outer = needed[..position].iter().rev();
        if let Some(Mount::Write { from, at }) =
            outer.find(|outer| mount.mount_point().starts_with(outer.mount_point()))
            && from != at
            && let Ok(below) = mount.mount_point().strip_prefix(at)
        {
            clear_way(from, below)?;
        }
    }
    Ok(())
}

/// Removes a link at `below`, and whatever is no folder on the way there.
fn clear_way(folder: &Path, below: &Path) -> io::Result<()> {
    let end = folder.join(below);
    let mut path = folder.to_owned();
    for part in below {
        path.push(part);
        let Ok(found) = path.symlink_metadata() else {
            break;
        };
        if found.is_symlink() || (!found.is_dir() && path != end) {
            return fs::remove_file(path);
        }
    }
    Ok(())
}
