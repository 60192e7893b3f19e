//! Asks git which files of a tree are ignored, and which are not.

use crate::git;
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{PathSet, Stat, paths};
use anyhow::Result;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Only an installer writes these files, at the top of the folder that it fills.
pub const INSTALLERS_FILES: [&str; 5] = [
    "pyvenv.cfg",
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
];

/// A listing goes by the ignore rules alone, so a tracked file that a rule matches is ignored.
#[derive(Debug, Default)]
pub struct Listing {
    pub files: Vec<OsString>,
    /// The ignored files and folders.
    pub ignored: Vec<OsString>,
    /// Submodules and other repos inside the tree, whose files are listed as any others.
    pub repos: Vec<OsString>,
}

impl Listing {
    /// `unseen` paths count as ignored, whatever the rules say.
    pub fn of(checkout: &Checkout, dir: &Path, unseen: &[OsString]) -> Result<Self> {
        let runs = Path::new(crate::model::FOLDER).join("runs");
        let hidden: PathSet = unseen
            .iter()
            .map(OsString::as_os_str)
            .chain([runs.as_os_str()])
            .collect();
        let mut listing = Self::default();
        listing.add(checkout, dir, OsStr::new(""), &hidden)?;
        listing.ignored.extend(unseen.iter().cloned());
        Ok(listing)
    }

    /// Treats installed dependencies as ignored, since they are nobody's work, unless they are
    /// tracked.
    pub fn hide_installed(&mut self, dir: &Path, is_tracked: impl Fn(&OsStr) -> bool) {
        let signs = self
            .files
            .iter()
            .chain(&self.ignored)
            .filter(|path| INSTALLERS_FILES.contains(&paths::name(path)));
        let folders = signs
            .filter(|sign| !is_tracked(sign))
            .filter_map(|sign| paths::folders_above(sign).next());
        let is_installed = |folder: &&OsStr| {
            paths::name(folder) == "node_modules"
                || Stat::at(&dir.join(folder).join("bin/python")).is_some()
        };
        let installed: Vec<OsString> = folders.filter(is_installed).map(Into::into).collect();
        if !installed.is_empty() {
            let inside: PathSet = installed.iter().collect();
            for list in [&mut self.files, &mut self.ignored, &mut self.repos] {
                list.retain(|path| !inside.covers(path));
            }
            let is_outermost = |folder: &OsString| {
                !paths::folders_above(folder).any(|above| inside.contains(above))
            };
            self.ignored
                .extend(installed.into_iter().filter(is_outermost));
        }
        self.ignored.sort();
        self.ignored.dedup();
    }

    fn add(
        &mut self,
        checkout: &Checkout,
        dir: &Path,
        folder: &OsStr,
        hidden: &PathSet,
    ) -> Result<()> {
        let status = [
            "status",
            "--porcelain",
            "-z",
            "-uall",
            "--ignored=matching",
            "--no-renames",
        ];
        for entry in git::fields(&checkout.rules(&dir.join(folder)).bytes(&status)?) {
            let [sign, _, b' ', below @ ..] = entry else {
                continue;
            };
            let path = paths::join(
                folder,
                OsStr::from_bytes(below.strip_suffix(b"/").unwrap_or(below)),
            );
            match sign {
                _ if hidden.covers(&path) => {}
                b'!' => self.ignored.push(path),
                // git stops at a repo inside the tree.
                _ if below.ends_with(b"/") => {
                    self.add(checkout, dir, &path, hidden)?;
                    self.repos.push(path);
                }
                _ => self.files.push(path),
            }
        }
        Ok(())
    }
}
