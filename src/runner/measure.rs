//! Records what a step has changed.

use super::workplaces::Lease;
use super::{Runner, blocking};
use crate::engine::{Event, Measure, Phase, Step};
use crate::text::some_of;
use crate::workspace::worktree::Aside;
use crate::workspace::{Base, Change, Copies, Difference};
use anyhow::Result;
use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::Arc;

/// What a step cannot have done, so that it is not held against it, and whether anyone else can.
#[derive(Clone, Copy, Default)]
pub struct Alibi {
    /// A change to git's own state.
    pub git: bool,
    /// A change to any file, by it or by a command of the run.
    pub files: bool,
    /// Whether it is a reader that had a shell, with no command of the run beside it.
    pub is_only_suspect: bool,
}

impl Runner {
    pub(super) async fn measure(&self, step: Step, lease: &Lease, alibi: Alibi) -> Result<()> {
        let _still = if lease.footing.worktree.is_none() { Some(self.workplaces.stillness.read().await) } else { None };
        let measure = self.take_measure(step, lease, alibi).await?;
        self.record(Event::Measured { step: self.id(step), measure: Box::new(measure) })?;
        lease.tree.forget(&lease.footing)
    }

    async fn take_measure(&self, step: Step, lease: &Lease, alibi: Alibi) -> Result<Measure> {
        let (id, tree) = (self.id(step), lease.tree.clone());
        let scope = self.state()[step].terms().scope().cloned();
        if self.has_lost_worktree(lease) {
            let detail = self.state()[step].detail().clone();
            let meddled = Some("its worktree was deleted".into());
            return Ok(Measure {
                changes: detail.kept,
                patch: detail.patch,
                aside: detail.aside,
                meddled,
                ..Measure::default()
            });
        }
        let Some(base) = lease.base.clone() else {
            self.warn(format!(
                "the record of the tree before {id} is lost, so its changes are not known, and undo leaves them"
            ))?;
            return Ok(Measure::default());
        };
        let copies = if scope.is_some() { Copies::All } else { Copies::Small };
        let began = base.clone();
        let Difference { changes, unsupported, meddled, ignored } =
            blocking(move || tree.measure(&base, copies)).await?;
        let is_later = |path: &str| lease.ended.is_some_and(|ended| lease.tree.has_changed_since(path, ended));
        let is_blameless = alibi.git || [".git/index", ".git/HEAD"].into_iter().any(is_later);
        // Only its folder says when a file went. In doubt, one that exists nowhere else is the step's to give back.
        let is_anyones =
            |change: &Change| is_later(&change.path) && (change.after.is_some() || began.is_committed(&change.path));
        let (later, changes): (Vec<Change>, Vec<Change>) = changes.into_iter().partition(is_anyones);
        let later_patch = if scope.is_some() { self.keep_later(step, later).await? } else { None };

        let in_worktree = lease.footing.worktree.is_some();
        let (allowed, strayed) = match &scope {
            Some(scope) => scope.divide(changes.clone()),
            None if in_worktree => (Vec::new(), changes.clone()),
            None => (Vec::new(), self.unexplained(step, lease, &changes)),
        };
        let mut measure = Measure {
            unsupported,
            meddled: meddled.filter(|_| !is_blameless),
            strayed: strayed.iter().map(|change| change.path.clone()).collect(),
            bystander: alibi.files && !strayed.is_empty(),
            suspected: if alibi.is_only_suspect && lease.tree.is_checkout() { strayed.clone() } else { Vec::new() },
            later_patch,
            ..Measure::default()
        };
        if in_worktree {
            let reversal: Vec<Change> = strayed.iter().map(Change::reversed).collect();
            measure.patch = self.save_patch(step, "patch", allowed.clone()).await?;
            measure.strayed_patch = self.save_patch(step, "out-of-scope.patch", strayed).await?;
            let (blobs, dir) = (self.stage.run.blobs(), lease.tree.dir.clone());
            blocking(move || blobs.apply(&dir, &reversal)).await?;
            measure.changes = allowed;
        } else if scope.is_some() {
            measure.changes = changes;
        }
        if scope.is_some() && !lease.tree.is_checkout() {
            measure.aside = self.set_aside(step, lease, ignored, began).await?;
        }
        Ok(measure)
    }

    /// Gives its name, unless there is no change.
    async fn save_patch(&self, step: Step, ending: &str, changes: Vec<Change>) -> Result<Option<String>> {
        if changes.is_empty() {
            return Ok(None);
        }
        let name = self.scene(|scene| {
            format!("patches/{}.{}.{ending}", scene.stem(&self.id(step)), scene.state[step].attempt_count())
        });
        let run = self.stage.run.clone();
        blocking(move || run.write(&name, &run.blobs().patch(&changes, "")?).map(|()| Some(name))).await
    }

    /// The agent may have overwritten the user's version before the user wrote again.
    async fn keep_later(&self, step: Step, later: Vec<Change>) -> Result<Option<String>> {
        let paths = some_of(later.iter().map(|change| &change.path));
        let patch = self.save_patch(step, "later.patch", later).await?;
        if let Some(patch) = &patch {
            let id = self.id(step);
            self.warn(format!("{paths} changed after {id} was cut short, so that is not counted as its work, nor undone. {patch} has what was there before"))?;
        }
        Ok(patch)
    }

    pub(super) fn aside(&self, step: Step) -> Aside {
        Aside(self.stage.run.path(&crate::store::aside_name(&self.id(step), step)))
    }

    async fn set_aside(
        &self,
        step: Step,
        lease: &Lease,
        ignored: Vec<OsString>,
        base: Arc<Base>,
    ) -> Result<Vec<String>> {
        let around = self.worktree_around(step);
        let furnishings = lease.furnishings().or_else(|| around.as_ref()?.furnishings());
        let Some(furnishings) = furnishings.cloned() else { return Ok(Vec::new()) };
        let (aside, tree) = (self.aside(step), lease.tree.clone());
        let has_criteria = !self.state()[step].terms().criteria.is_empty();
        let paths = blocking(move || {
            let paths = aside.take(&tree.dir, &base.new_among(ignored.clone()), &furnishings)?;
            if has_criteria {
                tree.remove_empty_folders(&ignored);
            }
            Ok(paths)
        });
        let paths = paths.await?;
        // The step was told to write such a file, so someone expects it to land.
        let named =
            self.state()[step].terms().scope().and_then(|scope| scope.editable().map(Vec::from)).unwrap_or_default();
        for path in named.iter().filter(|path| self.aside(step).0.join(path).is_file()) {
            self.warn_of_ignored(step, path)?;
        }
        Ok(paths)
    }

    pub(super) fn warn_of_ignored(&self, step: Step, path: &str) -> Result<()> {
        self.warn(format!("git ignores {path}, so what {} wrote there does not land", self.id(step)))
    }

    /// What was set aside from accepted work will not be needed again, so only a part is kept.
    pub(super) async fn trim_asides(&self) -> Result<()> {
        let is_over =
            |&step: &Step| self.state()[step].phase == Phase::Done && !self.state()[step].detail().aside.is_empty();
        let steps: Vec<Step> = { self.state().history() }.filter(is_over).collect();
        for step in steps {
            let (aside, paths) = (self.aside(step), self.state()[step].detail().aside.clone());
            let dropped = blocking(move || aside.trim(&paths)).await?;
            if !dropped.is_empty() {
                let limit = bytesize::ByteSize(Aside::LIMIT);
                self.warn(format!(
                    "the ignored {} of {} is not kept, since only {limit} is",
                    some_of(&dropped),
                    self.id(step)
                ))?;
            }
        }
        Ok(())
    }

    /// The changes under a reader that no writer of this run accounts for.
    fn unexplained(&self, step: Step, lease: &Lease, changes: &[Change]) -> Vec<Change> {
        let state = self.state();
        let gathered = state.ancestors(step).flat_map(|group| &state[group].detail().gathered);
        let deltas = state.ledger.iter().skip(lease.ledger).chain(gathered);
        let delivered: HashSet<&str> =
            deltas.flat_map(|delta| &delta.changes).map(|change| change.path.as_str()).collect();
        let in_place =
            state.live().filter(|&other| !state[other].terms().isolated && state.place(other) == state.place(step));
        let writers: Vec<_> = in_place.filter_map(|other| Some(state[other].terms().scope()?.allows())).collect();
        let is_explained = |path: &str| delivered.contains(path) || writers.iter().any(|allows| allows(path));
        changes.iter().filter(|change| !is_explained(&change.path)).cloned().collect()
    }
}
