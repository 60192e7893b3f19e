use crate::disk::remove_all;
use crate::engine::{State, Step};
use crate::folder::RunFolder;
use crate::model::{Header, REPORT, RunStatus};
use crate::workspace::worktree::Pool;
use anyhow::Result;
use std::ops::Deref;
use std::path::PathBuf;

/// One run on disk: its folder, with the journal, the lock and the socket in it.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub folder: RunFolder,
}

impl Deref for Run {
    type Target = RunFolder;

    fn deref(&self) -> &RunFolder {
        &self.folder
    }
}

impl Run {
    pub fn new(dir: PathBuf, id: String) -> Self {
        Self {
            id,
            folder: RunFolder { dir },
        }
    }

    /// What the step and those inside it have changed, landed or not.
    pub fn step_diff(&self, state: &State, step: Step) -> Result<Vec<u8>> {
        self.diff(
            state
                .earlier_deltas(step)
                .iter()
                .chain([&state[step].unlanded_delta()]),
        )
    }

    /// Frees its worktrees for other runs, but for the `needed` ones.
    pub fn release_worktrees(&self, header: &Header, needed: &[PathBuf]) -> Result<()> {
        // With no cache folder there are no worktrees.
        let Ok(own) = self.own_worktrees() else {
            return Ok(());
        };
        if !needed.iter().any(|worktree| worktree.starts_with(&own)) {
            remove_all(&own)?;
        }
        header
            .roots()
            .try_for_each(|root| Pool::of(root)?.release(&self.dir, needed))
    }

    /// Where the first release put a run's worktrees. Two projects may have a run of the same id.
    pub fn own_worktrees(&self) -> Result<PathBuf> {
        use std::os::unix::fs::MetadataExt;
        let folder = self.dir.metadata()?;
        Ok(crate::model::cache_folder()?
            .join("worktrees")
            .join(format!("{}-{:x}-{:x}", self.id, folder.dev(), folder.ino())))
    }

    /// The state as another process sees it.
    pub fn state(&self) -> Result<State> {
        super::Reader::new(self).current()
    }

    pub(super) fn settle(&self, state: &mut State, was_live: bool) {
        if state.status == RunStatus::Running && !was_live && !self.is_live() {
            state.abandon();
        }
    }

    pub fn save_report(&self, report: &str) -> Result<()> {
        self.write(REPORT, report.as_bytes())
    }
}
