//! Follows a few files while criteria run, since a formatter's edits are part of the work.

use crate::model::{Blob, Change};
use crate::workspace::Tree;
use crate::workspace::filesystem::Stat;
use anyhow::Result;
use rayon::prelude::*;

pub struct FileWatch {
    tree: Tree,
    files: Vec<Watched>,
}

struct Watched {
    path: String,
    version: Option<Blob>,
    last_seen: Option<Stat>,
    was_touched: bool,
}

impl FileWatch {
    pub fn start(tree: Tree, paths: Vec<String>) -> Result<Self> {
        let watch = |path: String| {
            let file = tree.dir.join(&path);
            Ok(Watched {
                path,
                last_seen: Stat::at(&file),
                version: tree.checkout.blobs.take(&file)?,
                was_touched: false,
            })
        };
        let files: Vec<Watched> = paths.into_par_iter().map(watch).collect::<Result<_>>()?;
        Stat::wait_until_settled(files.iter().filter_map(|file| file.last_seen));
        Ok(Self { tree, files })
    }

    /// Gives what has changed since the start or the last call.
    pub fn changes(&mut self) -> Result<Vec<Change>> {
        for file in &mut self.files {
            let now = Stat::at(&self.tree.dir.join(&file.path));
            file.was_touched = std::mem::replace(&mut file.last_seen, now) != now;
        }
        Stat::wait_until_settled(self.files.iter().filter_map(|file| file.last_seen));
        let mut changes = Vec::new();
        for file in self.files.iter_mut().filter(|file| file.was_touched) {
            let after = self
                .tree
                .checkout
                .blobs
                .take(&self.tree.dir.join(&file.path))?;
            let before = std::mem::replace(&mut file.version, after.clone());
            if before != after {
                changes.push(Change {
                    path: file.path.clone(),
                    before,
                    after,
                    empty_folder: None,
                });
            }
        }
        self.tree.refuse_if_lost()?;
        Ok(changes)
    }
}
