//! Records what a step has changed.

use super::tracked::{TrackedTree, copies_for};
use super::workspaces::Workspaces;
use crate::attempt::Sink;
use crate::model::{Change, Event, Measure, WorkspaceRequest, patch_name};
use crate::text::some_of;
use crate::workspace::{Base, Difference, HiddenWork, blocking, drop_by_products, is_by_product};
use anyhow::Result;
use jiff::Timestamp;
use std::ffi::OsString;
use std::sync::Arc;

/// The kinds of change that are not held against a step, because someone else may have made them.
#[derive(Clone, Copy, Default)]
pub struct Exemptions {
    /// A change to git's own state, such as a commit, is not held against the step.
    pub git: bool,
    /// Neither the step nor a command of the run could have changed a file, so the user did.
    pub files: bool,
    /// The opposite of an exemption: the step is a reader that had a shell while no command of the
    /// run was running, so a changed file is probably its doing.
    pub is_sole_suspect: bool,
}

/// One measurement of a step's workspace.
struct Measurement<'a> {
    workspaces: &'a Workspaces,
    sink: &'a dyn Sink,
    step: &'a WorkspaceRequest,
    tracked: &'a TrackedTree,
}

/// Compares the workspace with its base, and records the result. For a reader that works in place,
/// every change counts as out of scope: only the run knows which came from its writers.
pub async fn measure(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    step: &WorkspaceRequest,
    tracked: &TrackedTree,
    exemptions: Exemptions,
) -> Result<Measure> {
    let _no_landing = match tracked.kind().is_own_worktree() {
        true => None,
        false => Some(workspaces.landing_lock.read().await),
    };
    let measurement = Measurement {
        workspaces,
        sink,
        step,
        tracked,
    };
    let (measure, hidden) = measurement.measure_unless_lost(exemptions).await?;
    sink.record(Event::Measured {
        step: step.step.clone(),
        measure: Box::new(measure.clone()),
    })?;
    hidden.note_saved(&tracked.tree)?;
    tracked.is_measured.set(true);
    tracked.tree.forget(&tracked.placement)?;
    Ok(measure)
}

pub fn warn_of_ignored(sink: &dyn Sink, step: &str, path: &str) -> Result<()> {
    sink.warn(format!(
        "git ignores {path}, so what {step} wrote there does not land"
    ))
}

impl Measurement<'_> {
    async fn measure_unless_lost(&self, exemptions: Exemptions) -> Result<(Measure, HiddenWork)> {
        let is_lost = || self.workspaces.has_lost_worktree(self.tracked);
        if !is_lost() {
            let measure = self.measure(exemptions).await;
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

    async fn measure(&self, exemptions: Exemptions) -> Result<(Measure, HiddenWork)> {
        let Self { step, tracked, .. } = *self;
        let Some(base) = &tracked.base else {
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
        if tracked.kind().is_own_worktree() {
            changes = hidden.correct(changes, &step.kept);
            if hidden_patch.is_some() {
                meddled.get_or_insert_with(|| "a commit was made, and left behind".into());
            }
        }
        let has_reftable = tracked.tree.dir.join(".git/reftable").exists();
        let head = if has_reftable {
            ".git/reftable"
        } else {
            ".git/HEAD"
        };
        let git_changed_after_crash =
            self.changed_after_crash(".git/index") || self.changed_after_crash(head);
        let (later, changes): (Vec<Change>, Vec<Change>) = changes
            .into_iter()
            .partition(|change| self.may_be_anothers_change(change, base));
        let (allowed, strayed) = match step.terms.scope() {
            Some(scope) => scope.divide(changes.clone()),
            None => (Vec::new(), changes.clone()),
        };
        let mut measure = Measure {
            unsupported,
            hidden_patch,
            meddled: meddled.filter(|_| !exemptions.git && !git_changed_after_crash),
            strayed: strayed.iter().map(|change| change.path.clone()).collect(),
            bystander: exemptions.files && !strayed.is_empty(),
            ..Measure::default()
        };
        if exemptions.is_sole_suspect && tracked.tree.is_checkout() {
            measure.suspected.clone_from(&strayed);
        }
        if step.is_writer() {
            measure.later_patch = self.save_later_changes(later).await?;
        }

        if tracked.kind().is_own_worktree() {
            measure.patch = self.save_patch("patch", allowed.clone()).await?;
            measure.strayed_patch = self.revert_out_of_scope(strayed).await?;
            measure.changes = allowed;
        } else if step.is_writer() {
            measure.changes = changes;
        }
        if step.is_writer() && !tracked.tree.is_checkout() {
            measure.aside = self.set_aside(ignored, base.clone()).await?;
        }
        Ok((measure, hidden))
    }

    /// Finds work that the step has stashed, or committed and left behind. In the checkout such
    /// work stays in the user's repo, and needs no saving.
    async fn hidden_work(&self, base: &Arc<Base>, has_meddled: bool) -> Result<HiddenWork> {
        let tree = self.tracked.tree.clone();
        if tree.is_checkout() || !(has_meddled || HiddenWork::is_possible(&tree)) {
            return Ok(HiddenWork::default());
        }
        let base = base.clone();
        let is_shared = self.tracked.kind().is_in_place() || self.step.is_group;
        blocking(move || HiddenWork::find(&tree, &base, is_shared)).await
    }

    /// Saves stashed or committed work as a patch, and gives the patch's name if there is such
    /// work.
    fn save_hidden(&self, hidden: &HiddenWork) -> Result<Option<String>> {
        if hidden.patch.is_empty() {
            return Ok(None);
        }
        let step = self.step;
        let name = patch_name(&step.file_stem(), step.attempt, "hidden.patch");
        self.workspaces.folder.write_synced(&name, &hidden.patch)?;
        Ok(Some(name))
    }

    async fn difference(&self, base: &Arc<Base>) -> Result<Difference> {
        let step = self.step;
        let copies = copies_for(step);
        let tree = self.tracked.tree.clone();
        let base = base.clone();
        let commit = step.head.clone().unwrap_or_else(|| "HEAD".into());
        // A step whose `edit` names a by-product is meant to write one, as for a test's fixture.
        let named = step.terms.scope().and_then(|scope| scope.editable());
        let mut wanted = named.unwrap_or_default().to_vec();
        wanted.retain(|pattern| is_by_product(pattern));
        blocking(move || {
            let mut difference = crate::workspace::measure(&tree, &base, copies)?;
            drop_by_products(&mut difference.changes, &tree, &commit, &wanted);
            Ok(difference)
        })
        .await
    }

    /// Whether a path has changed since a crash stopped the step.
    fn changed_after_crash(&self, path: &str) -> bool {
        self.tracked
            .crashed_at
            .is_some_and(|ended| self.tracked.tree.has_changed_since(path, ended))
    }

    /// Whether a change came after a crash had stopped the step. Only its folder's time says when a
    /// file was deleted, and another file may have set that time. So the deletion of a file that no
    /// commit has always counts as the step's, and undo brings the file back.
    fn may_be_anothers_change(&self, change: &Change, base: &Base) -> bool {
        self.changed_after_crash(&change.path)
            && (change.after.is_some() || base.is_committed(&change.path))
    }

    /// Saves `changes` as a patch and gives its name, unless there are no changes.
    async fn save_patch(&self, ending: &str, changes: Vec<Change>) -> Result<Option<String>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let name = patch_name(&self.step.file_stem(), self.step.attempt, ending);
        let folder = self.workspaces.folder.clone();
        blocking(move || {
            folder.write_patch(&name, &changes)?;
            Ok(Some(name))
        })
        .await
    }

    /// Reverts the changes that are out of scope, and gives the name of the patch that preserves
    /// them.
    async fn revert_out_of_scope(&self, strayed: Vec<Change>) -> Result<Option<String>> {
        let reversal: Vec<Change> = strayed.iter().map(Change::reversed).collect();
        let patch = self.save_patch("out-of-scope.patch", strayed).await?;
        let blobs = self.workspaces.folder.blobs();
        let dir = self.tracked.tree.dir.clone();
        blocking(move || blobs.apply(&dir, &reversal)).await?;
        Ok(patch)
    }

    /// Saves the changes that came after a crash as a patch, and warns of them. The patch may be
    /// the only copy of the user's version, if the agent overwrote that before the user wrote
    /// again.
    async fn save_later_changes(&self, later: Vec<Change>) -> Result<Option<String>> {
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
        let (workspaces, step, tracked) = (self.workspaces, self.step, self.tracked);
        let around = workspaces.worktree_around(step);
        let provisions = tracked
            .provisions()
            .or_else(|| around.as_ref()?.provisions());
        let Some(provisions) = provisions.cloned() else {
            return Ok(Vec::new());
        };
        let aside = workspaces.aside(&step.file_stem());
        let aside_folder = aside.0.clone();
        let tree = tracked.tree.clone();
        let has_criteria = !step.terms.criteria.is_empty();
        let paths = blocking(move || {
            let paths = aside.take(&tree.dir, &base.new_among(ignored.clone()), &provisions)?;
            if has_criteria {
                tree.remove_empty_folders(&ignored);
            }
            Ok(paths)
        })
        .await?;

        // The step's scope names such a file, so someone expects it to land.
        let named = step.terms.scope().and_then(|scope| scope.editable());
        let is_aside = |path: &&String| aside_folder.join(path).is_file();
        for path in named.unwrap_or_default().iter().filter(is_aside) {
            warn_of_ignored(self.sink, &step.step, path)?;
        }
        Ok(paths)
    }
}

/// Measures a workspace that a crash or a stop has left open. `ended` is when the step's processes
/// were gone, if that is known.
pub async fn measure_leftover(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    step: &WorkspaceRequest,
    ended: Option<Timestamp>,
) -> Result<()> {
    let Some(placement) = step.open.clone() else {
        return Ok(());
    };
    let mut tracked = workspaces.reopen(step, placement).await?;
    // Nobody else writes in a worktree, so all its changes are the step's, however late.
    tracked.crashed_at = ended.filter(|_| !tracked.kind().is_own_worktree());
    measure(workspaces, sink, step, &tracked, Exemptions::default()).await?;
    Ok(())
}

/// Frees the workspace of a `playbook` step that has failed or is being redone.
pub async fn close_group(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    group: &WorkspaceRequest,
) -> Result<()> {
    let Some(tracked) = workspaces.remove_group(&group.step) else {
        return Ok(());
    };
    if group.open.is_some() {
        measure(workspaces, sink, group, &tracked, Exemptions::default()).await?;
    }
    workspaces.release_workspace(group, tracked)
}
