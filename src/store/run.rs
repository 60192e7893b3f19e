use super::{JournalReader, Lock};
use crate::disk::{refuse_links, remove_all};
use crate::engine::{State, Step};
use crate::folder::{RunFolder, ignore_runs};
use crate::model::{Event, Header, JOURNAL, LOCK, REPORT, RunStatus, runs_folder};
use crate::workspace::worktree::WorktreePool;
use anyhow::{Context, Result, bail};
use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// This file holds the id of the run that has locked the tree.
const TREE_LOCK: &str = "tree.lock";
const FAKE_REPO: &str = ".git";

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

    /// Gives the root of the project whose `.flow/runs/` holds the run.
    pub fn project(&self) -> &Path {
        self.dir.ancestors().nth(3).unwrap_or(&self.dir)
    }

    /// Gives the run's id without the date and the time.
    pub fn slug(&self) -> &str {
        self.id.splitn(3, '-').last().unwrap_or_default()
    }

    /// Gives a patch of what the step and those inside it have changed, landed or not.
    pub fn step_diff(&self, state: &State, step: Step) -> Result<Vec<u8>> {
        let mut deltas = state.changes.of_step(state, step);
        deltas.push(state[step].unlanded_delta());
        self.diff(deltas.iter())
    }

    /// Frees the run's worktrees for other runs, except for the `needed` ones.
    pub fn release_worktrees(&self, needed: &[PathBuf]) -> Result<()> {
        // With no cache folder there are no worktrees.
        let Ok(own) = self.legacy_worktrees() else {
            return Ok(());
        };
        if !needed.iter().any(|worktree| worktree.starts_with(&own)) {
            remove_all(&own)?;
        }
        WorktreePool::release(&self.dir, needed)
    }

    /// Gives the folder in which the first release put the run's worktrees.
    pub fn legacy_worktrees(&self) -> Result<PathBuf> {
        use std::os::unix::fs::MetadataExt;
        let folder = self.dir.metadata()?;
        Ok(crate::model::worktrees_folder()?.join(format!(
            "{}-{:x}-{:x}",
            self.id,
            folder.dev(),
            folder.ino()
        )))
    }

    /// Reads the state from the journal. A running run that has no owner counts as interrupted.
    pub fn state(&self) -> Result<State> {
        self.state_from(JournalReader::new(self))
    }

    /// Works like `state`, with a reader that has already read a part of the journal.
    pub fn state_from(&self, mut reader: JournalReader) -> Result<State> {
        // The lock is checked before and after the read, since an owner may end or start meanwhile.
        let was_live = self.is_live();
        reader.advance(|_, _| {})?;
        let mut state = reader.state;
        if state.status == RunStatus::Running && !was_live && !self.is_live() {
            state.abandon(self.unrecorded_time());
        }
        Ok(state)
    }

    pub fn save_report(&self, report: &str) -> Result<()> {
        self.write(REPORT, report.as_bytes())
    }

    /// Reads the journal's raw bytes.
    pub fn events(&self) -> Result<Vec<u8>> {
        let path = self.path(JOURNAL);
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Gives the status with which the run ended, if the journal's last line records its end.
    /// With any other last line, damaged or not, the caller reads the whole journal.
    pub fn last_status(&self) -> Option<RunStatus> {
        match serde_json::from_str(self.tail(JOURNAL, 256).lines().last()?).ok()? {
            Event::Finished { status } => Some(status),
            _ => None,
        }
    }

    /// Reads the header from the journal's first line alone, or gives `None` if that is damaged.
    pub fn header(&self) -> Option<Header> {
        let journal = BufReader::new(File::open(self.path(JOURNAL)).ok()?);
        match serde_json::from_str(&journal.lines().next()?.ok()?).ok()? {
            Event::Began(header) => Some(*header),
            _ => None,
        }
    }

    /// Makes this process the run's one owner.
    pub fn lock(&self) -> Result<Lock> {
        let id = &self.id;
        Lock::take(&self.path(LOCK))?.with_context(|| {
            format!("run {id} is still running; wait for it, or end it with `flow stop {id}`")
        })
    }

    /// The file whose time says when the run's last process ended.
    pub fn end_time_file(&self) -> std::path::PathBuf {
        self.path(LOCK)
    }

    /// How long a killed run had lived after its last record. It compares the times of two files,
    /// so that a copy of the folder does not seem to have worked until it was copied.
    pub fn unrecorded_time(&self) -> Duration {
        let time_of = |path: PathBuf| path.metadata().ok()?.modified().ok();
        let ends = time_of(self.end_time_file()).zip(time_of(self.path(JOURNAL)));
        ends.and_then(|(end, last_record)| end.duration_since(last_record).ok())
            .unwrap_or_default()
    }

    pub fn is_live(&self) -> bool {
        File::open(self.path(LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Returns once no process owns the run.
    pub fn wait_until_ownerless(&self) {
        _ = File::open(self.path(LOCK)).and_then(|file| file.lock_shared());
    }

    /// Writes this run's id into the tree at `root`, so that other runs can say who has locked it.
    pub fn write_tree_owner(&self, root: &Path) -> Result<()> {
        let path = runs_folder(root).join(TREE_LOCK);
        fs::write(&path, &self.id).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Makes this the one run that may write in the tree at `root`.
    pub fn lock_tree(&self, root: &Path) -> Result<Lock> {
        let runs = runs_folder(root);
        ignore_runs(root)?;
        let owner = runs.join(TREE_LOCK);
        refuse_links(root, &owner)?;
        // The lock is on the folder, since `git clean` may remove a file in it.
        if let Some(lock) = Lock::take(&runs)? {
            self.write_tree_owner(root)?;
            return Ok(lock);
        }
        let root = root.display();
        match fs::read_to_string(owner) {
            Ok(other) => bail!(
                "run {other} is changing {root}; wait for it, or end it with `flow stop {other}`"
            ),
            Err(_) => {
                bail!("another run is changing {root}; wait for it, or end it with `flow stop`")
            }
        }
    }

    /// Keeps the folder of an unfinished run from `git clean`, which skips a folder that looks like
    /// a repo.
    pub fn protect_from_git_clean(&self) -> Result<()> {
        let fake = self.path(FAKE_REPO);
        let make = || {
            fs::create_dir_all(fake.join("objects"))?;
            fs::create_dir_all(fake.join("refs"))?;
            fs::write(fake.join("HEAD"), "ref: refs/heads/none\n")
        };
        make().with_context(|| format!("cannot write {}", fake.display()))?;
        self.ensure_ignored()
    }

    /// Lets `git clean` remove the folder again, unless the run waits to go on. `git clean -x` also
    /// removes the rule that ignores the folder, so git would show a protected folder to the user
    /// until flow next ran.
    pub fn end_git_clean_protection(&self, status: RunStatus) -> Result<()> {
        if !matches!(status, RunStatus::Paused | RunStatus::Interrupted) {
            remove_all(&self.path(FAKE_REPO))?;
        }
        self.ensure_ignored()
    }

    pub fn ensure_ignored(&self) -> Result<()> {
        // The project has been moved, and its old folder must not be made again.
        if !self.dir.exists() {
            return Ok(());
        }
        ignore_runs(self.project())
    }
}
