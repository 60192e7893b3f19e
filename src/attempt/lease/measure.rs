//! Records what a step has changed.

use super::lease::Lease;
use super::workspaces::Workspaces;
use crate::attempt::Sink;
use crate::model::{Change, Event, Measure, WorkspaceRequest, patch_name};
use crate::text::some_of;
use crate::workspace::{Base, Copies, Difference, HiddenWork, blocking};
use anyhow::Result;
use std::ffi::OsString;
use std::sync::Arc;

/// What a step cannot have done, so that it is not held against it.
#[derive(Clone, Copy, Default)]
pub struct Alibi {
    /// A change to git's own state.
    pub git: bool,
    /// A change to any file, by it or by a command of the run.
    pub files: bool,
    /// The opposite: it is a reader that had a shell, with no command of the run beside it.
    pub is_only_suspect: bool,
}

struct Measuring<'a> {
    workspaces: &'a Workspaces,
    sink: &'a dyn Sink,
    step: &'a WorkspaceRequest,
    lease: &'a Lease,
}

/// Under a reader in place, every change counts as strayed. The run knows which are its writers'.
pub async fn measure(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    step: &WorkspaceRequest,
    lease: &Lease,
    alibi: Alibi,
) -> Result<Measure> {
    let _still = if lease.is_worktree() {
        None
    } else {
        Some(workspaces.stillness.read().await)
    };
    let measuring = Measuring {
        workspaces,
        sink,
        step,
        lease,
    };
    let (measure, hidden) = measuring.take_unless_lost(alibi).await?;
    sink.record(Event::Measured {
        step: step.step.clone(),
        measure: Box::new(measure.clone()),
    })?;
    hidden.note_saved(&lease.tree)?;
    lease.is_measured.set(true);
    lease.tree.forget(&lease.placement)?;
    Ok(measure)
}

pub fn warn_of_ignored(sink: &dyn Sink, step: &str, path: &str) -> Result<()> {
    sink.warn(format!(
        "git ignores {path}, so what {step} wrote there does not land"
    ))
}

impl Measuring<'_> {
    async fn take_unless_lost(&self, alibi: Alibi) -> Result<(Measure, HiddenWork)> {
        let is_lost = || self.workspaces.has_lost_worktree(self.lease);
        if !is_lost() {
            let measure = self.take(alibi).await;
            // The worktree may have been deleted while it was measured.
            if !is_lost() {
                return measure;
            }
        }
        self.sink.warn(format!(
            "the worktree of {} was deleted, and with it the work that it had under way",
            self.step.step
        ))?;
        let measure = Measure {
            lost: true,
            ..Measure::default()
        };
        Ok((measure, HiddenWork::default()))
    }

    async fn take(&self, alibi: Alibi) -> Result<(Measure, HiddenWork)> {
        let Self { step, lease, .. } = *self;
        let Some(base) = &lease.base else {
            self.sink.warn(format!(
                "the record of the tree before {} is lost, so its changes are not known, \
                 and undo leaves them",
                step.step
            ))?;
            return Ok(Default::default());
        };

        let Difference {
            mut changes,
            unsupported,
            mut meddled,
            ignored,
        } = self.difference(base).await?;
        let hidden = self.hidden_work(base, meddled.is_some()).await?;
        let hidden_patch = self.save_hidden(&hidden)?;
        if lease.is_worktree() {
            changes = hidden.correct(changes, &step.kept);
            if hidden_patch.is_some() {
                meddled.get_or_insert_with(|| "a commit was made, and left behind".into());
            }
        }
        let is_git_anyones = [".git/index", ".git/HEAD"]
            .iter()
            .any(|path| self.is_later(path));
        let (later, changes): (Vec<Change>, Vec<Change>) = changes
            .into_iter()
            .partition(|change| self.is_anyones(change, base));
        let (allowed, strayed) = match step.terms.scope() {
            Some(scope) => scope.divide(changes.clone()),
            None => (Vec::new(), changes.clone()),
        };
        let mut measure = Measure {
            unsupported,
            hidden_patch,
            meddled: meddled.filter(|_| !alibi.git && !is_git_anyones),
            strayed: strayed.iter().map(|change| change.path.clone()).collect(),
            bystander: alibi.files && !strayed.is_empty(),
            ..Measure::default()
        };
        if alibi.is_only_suspect && lease.tree.is_checkout() {
            measure.suspected.clone_from(&strayed);
        }
        if step.is_writer() {
            measure.later_patch = self.keep_later(later).await?;
        }

        if lease.is_worktree() {
            measure.patch = self.save_patch("patch", allowed.clone()).await?;
            measure.strayed_patch = self.take_out(strayed).await?;
            measure.changes = allowed;
        } else if step.is_writer() {
            measure.changes = changes;
        }
        if step.is_writer() && !lease.tree.is_checkout() {
            measure.aside = self.set_aside(ignored, base.clone()).await?;
        }
        Ok((measure, hidden))
    }

    /// In the checkout, a stash or a commit stays in the user's repo, and needs no saving.
    async fn hidden_work(&self, base: &Arc<Base>, has_meddled: bool) -> Result<HiddenWork> {
        let tree = self.lease.tree.clone();
        if tree.is_checkout() || !(has_meddled || HiddenWork::is_possible(&tree)) {
            return Ok(HiddenWork::default());
        }
        let base = base.clone();
        let is_shared = !self.lease.is_worktree() || self.step.is_group;
        blocking(move || HiddenWork::find(&tree, &base, is_shared)).await
    }

    /// Gives the name of its patch, unless there is none.
    fn save_hidden(&self, hidden: &HiddenWork) -> Result<Option<String>> {
        if hidden.patch.is_empty() {
            return Ok(None);
        }
        let step = self.step;
        let name = patch_name(&step.step, step.number, step.attempt, "hidden.patch");
        self.workspaces.folder.write_synced(&name, &hidden.patch)?;
        Ok(Some(name))
    }

    async fn difference(&self, base: &Arc<Base>) -> Result<Difference> {
        let copies = if self.step.is_writer() {
            Copies::All
        } else {
            Copies::Small
        };
        let tree = self.lease.tree.clone();
        let base = base.clone();
        blocking(move || crate::workspace::measure(&tree, &base, copies)).await
    }

    /// Whether a path has changed since a crash stopped the step.
    fn is_later(&self, path: &str) -> bool {
        self.lease
            .ended
            .is_some_and(|ended| self.lease.tree.has_changed_since(path, ended))
    }

    /// Only the time of its folder says when a file was deleted, and that may be another file's
    /// doing. So a deleted file that no commit has counts as the step's, and undo brings it back.
    fn is_anyones(&self, change: &Change, base: &Base) -> bool {
        self.is_later(&change.path) && (change.after.is_some() || base.is_committed(&change.path))
    }

    /// Gives its name, unless there is no change.
    async fn save_patch(&self, ending: &str, changes: Vec<Change>) -> Result<Option<String>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let name = patch_name(&self.step.step, self.step.number, self.step.attempt, ending);
        let folder = self.workspaces.folder.clone();
        blocking(move || {
            folder.write_patch(&name, &changes)?;
            Ok(Some(name))
        })
        .await
    }

    /// Takes what is out of scope out of the worktree, and gives the name of its patch.
    async fn take_out(&self, strayed: Vec<Change>) -> Result<Option<String>> {
        let reversal: Vec<Change> = strayed.iter().map(Change::reversed).collect();
        let patch = self.save_patch("out-of-scope.patch", strayed).await?;
        let blobs = self.workspaces.folder.blobs();
        let dir = self.lease.tree.dir.clone();
        blocking(move || blobs.apply(&dir, &reversal)).await?;
        Ok(patch)
    }

    /// The agent may have overwritten the user's version before the user wrote again.
    async fn keep_later(&self, later: Vec<Change>) -> Result<Option<String>> {
        let paths = some_of(later.iter().map(|change| &change.path));
        let patch = self.save_patch("later.patch", later).await?;
        if let Some(patch) = &patch {
            self.sink.warn(format!(
                "{paths} changed after {} was cut short, so that is not counted as its work, \
                 nor undone. {patch} has what was there before",
                self.step.step
            ))?;
        }
        Ok(patch)
    }

    /// Takes the ignored files that the step has made out of the worktree, since they will not
    /// land.
    async fn set_aside(&self, ignored: Vec<OsString>, base: Arc<Base>) -> Result<Vec<String>> {
        let Self {
            workspaces,
            step,
            lease,
            ..
        } = *self;
        let around = workspaces.worktree_around(step);
        let provisions = lease.provisions().or_else(|| around.as_ref()?.provisions());
        let Some(provisions) = provisions.cloned() else {
            return Ok(Vec::new());
        };
        let aside = workspaces.aside(&step.step, step.number);
        let aside_folder = aside.0.clone();
        let tree = lease.tree.clone();
        let has_criteria = !step.terms.criteria.is_empty();
        let paths = blocking(move || {
            let paths = aside.take(&tree.dir, &base.new_among(ignored.clone()), &provisions)?;
            if has_criteria {
                tree.remove_empty_folders(&ignored);
            }
            Ok(paths)
        })
        .await?;

        // The step was told to write such a file, so someone expects it to land.
        let named = step
            .terms
            .scope()
            .and_then(|scope| scope.editable())
            .unwrap_or_default();
        for path in named
            .iter()
            .filter(|path| aside_folder.join(path).is_file())
        {
            warn_of_ignored(self.sink, &step.step, path)?;
        }
        Ok(paths)
    }
}
