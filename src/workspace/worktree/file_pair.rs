use super::retarget::Retarget;
use crate::disk;
use crate::workspace::filesystem::{SECOND, Stat, files};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// No larger file is searched for the user's paths.
const LARGEST_RETARGETED: u64 = 1 << 20;

/// One of the user's files, and what stands in the place of its copy.
pub(super) struct FilePair<'a> {
    pub from: &'a Path,
    pub stat: Stat,
    pub to: &'a Path,
    pub found: Option<Stat>,
    pub kind: CopyKind,
}

impl FilePair<'_> {
    /// Makes the copy what it should be. Says whether that took a write.
    pub fn write(&self, retarget: &Retarget) -> io::Result<bool> {
        if self.stat.is_link() {
            self.write_link(retarget)
        } else {
            self.write_file(retarget)
        }
    }

    fn write_link(&self, retarget: &Retarget) -> io::Result<bool> {
        let written = self.from.read_link()?;
        let target = match self.kind {
            CopyKind::Source => retarget.path(&written).unwrap_or(written),
            // A virtualenv's interpreter is not part of it, and is used where it is.
            _ if written.is_absolute()
                && is_in_virtualenvs_bin(self.from)
                && is_python(&written) =>
            {
                written
            }
            _ => retarget.link(self.from, self.to, written),
        };
        if self.found.is_some_and(Stat::is_link) && self.to.read_link()? == target {
            return Ok(false);
        }
        self.make_room()?;
        symlink(target, self.to).map(|()| true)
    }

    fn write_file(&self, retarget: &Retarget) -> io::Result<bool> {
        let text = self.retargeted_text(retarget)?;
        let is_same = self.found.is_some_and(|found| found.bits == self.stat.bits)
            && match &text {
                Some(text) => fs::read(self.to)? == *text,
                None => files::have_same_bytes(self.from, self.to)?,
            };
        if is_same {
            return Ok(false);
        }
        self.make_room()?;
        if let Some(text) = text {
            fs::write(self.to, text)?;
            return fs::set_permissions(self.to, Permissions::from_mode(self.stat.permissions()))
                .map(|()| true);
        }
        // This clones the file where the file system can. Python's bytecode is only valid with its
        // source's time.
        fs::copy(self.from, self.to)?;
        let time = |tv_sec, tv_nsec| Timespec { tv_sec, tv_nsec };
        let modified = self.stat.modified;
        let times = Timestamps {
            last_access: time(0, UTIME_OMIT),
            last_modification: match (self.kind, self.found) {
                (CopyKind::Source, _) | (CopyKind::Installed | CopyKind::Retargeted, Some(_)) => {
                    time(0, UTIME_NOW)
                }
                _ => time(modified.div_euclid(SECOND), modified.rem_euclid(SECOND)),
            },
        };
        rustix::fs::utimensat(CWD, self.to, &times, AtFlags::empty())?;
        Ok(true)
    }

    fn retargeted_text(&self, retarget: &Retarget) -> io::Result<Option<Vec<u8>>> {
        // `pyvenv.cfg` names the interpreter, which is used where it is.
        if self.kind != CopyKind::Retargeted
            || self.stat.size > LARGEST_RETARGETED
            || self.from.ends_with("pyvenv.cfg")
        {
            return Ok(None);
        }
        let text = fs::read(self.from)?;
        Ok(if text.contains(&0) {
            None
        } else {
            retarget.text(&text)
        })
    }

    /// Removes the old copy. It is never written in place, since it may be a hard link by now.
    fn make_room(&self) -> io::Result<()> {
        if self.found.is_some() {
            disk::remove(self.to)
        } else {
            Ok(())
        }
    }
}

fn is_in_virtualenvs_bin(path: &Path) -> bool {
    path.parent()
        .is_some_and(|bin| bin.with_file_name("pyvenv.cfg").exists())
}

fn is_python(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with("py"))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CopyKind {
    /// A source file is copied as it is, but a link to an absolute path of the user's is
    /// retargeted.
    Source,
    /// An installed file keeps its time when it is first copied, and its links are retargeted.
    Installed,
    /// This is like `Installed`, and the paths in the file's text are retargeted too.
    Retargeted,
    /// This is like `Installed`, but the file always keeps its time. It may be a build's output,
    /// which a new time would make look up to date.
    Dated,
}
