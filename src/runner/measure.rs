//! Records what a step has changed, and lands it.

use super::workplaces::Lease;
use super::{Runner, blocking};
use crate::engine::{Event, Measure, Step};
use crate::text::some_of;
use crate::workspace::{Change, Difference};
use anyhow::Result;
use std::collections::HashSet;

impl Runner {
    /// With `is_blameless`, a change to git's own state is not held against the step.
    pub(super) async fn measure(&self, step: Step, lease: &Lease, is_blameless: bool) -> Result<()> {
        let (id, tree, footing) = (self.id(step), lease.tree.clone(), lease.footing.clone());
        let in_worktree = footing.worktree.is_some();
        if in_worktree && !tree.dir.exists() {
            let detail = self.state()[step].detail().clone();
            let measure = Measure {
                changes: detail.kept,
                patch: detail.patch,
                meddled: Some("its worktree was deleted".into()),
                ..Measure::default()
            };
            return self.record(Event::Measured { step: id, measure: Box::new(measure) });
        }
        let Difference { changes, unsupported, meddled } = blocking(move || tree.measure(&footing)).await?;
        let is_later = |path: &str| lease.ended.is_some_and(|ended| lease.tree.has_changed_since(path, ended));
        let is_blameless = is_blameless || [".git/index", ".git/HEAD"].into_iter().any(is_later);
        let (later, changes): (Vec<Change>, Vec<Change>) =
            changes.into_iter().partition(|change| is_later(&change.path));
        if !later.is_empty() && self.state()[step].terms().scope().is_some() {
            let paths = some_of(later.iter().map(|change| &change.path));
            self.warn(format!(
                "{paths} changed after {id} was cut short, so that is not counted as its work, nor undone"
            ))?;
        }
        let mut measure = Measure { unsupported, meddled: meddled.filter(|_| !is_blameless), ..Measure::default() };
        let scope = self.state()[step].terms().scope().cloned();
        let (allowed, strayed): (Vec<Change>, Vec<Change>) = match &scope {
            Some(scope) => {
                let allows = scope.allows();
                changes.iter().cloned().partition(|change| allows(&change.path))
            }
            None if in_worktree => (Vec::new(), changes.clone()),
            None => (Vec::new(), self.unexplained(step, lease, &changes)),
        };
        measure.strayed = strayed.iter().map(|change| change.path.clone()).collect();
        if in_worktree {
            let name = self.scene(|scene| format!("patches/{}.{}", scene.stem(&id), scene.state[step].attempt_count()));
            let (run, dir, kept) = (self.stage.run.clone(), lease.tree.dir.clone(), allowed.clone());
            (measure.patch, measure.strayed_patch) = blocking(move || {
                let save = |name: String, changes: &[Change]| {
                    (!changes.is_empty())
                        .then(|| run.write(&name, &run.blobs().patch(changes, "")?).map(|()| name))
                        .transpose()
                };
                let patches =
                    (save(format!("{name}.patch"), &kept)?, save(format!("{name}.out-of-scope.patch"), &strayed)?);
                run.blobs().apply(&dir, &strayed.iter().map(Change::reversed).collect::<Vec<_>>())?;
                Ok(patches)
            })
            .await?;
            self.warn_of_ignored_work(step, lease, &allowed)?;
            measure.changes = allowed;
        } else if scope.is_some() {
            measure.changes = changes;
        }
        self.record(Event::Measured { step: id, measure: Box::new(measure) })
    }

    /// A file that the step was told to write, and that git ignores, would otherwise vanish without a word.
    fn warn_of_ignored_work(&self, step: Step, lease: &Lease, changes: &[Change]) -> Result<()> {
        let named =
            self.state()[step].terms().scope().and_then(|scope| scope.editable().map(Vec::from)).unwrap_or_default();
        let is_new =
            |path: &&String| lease.tree.dir.join(path).is_file() && !self.destination(step).join(path).exists();
        let dropped =
            some_of(named.iter().filter(is_new).filter(|&path| changes.iter().all(|change| change.path != *path)));
        if dropped.is_empty() {
            Ok(())
        } else {
            self.warn(format!("git ignores {dropped}, so what {} wrote there does not land", self.id(step)))
        }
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

    pub(super) async fn land(&self, step: Step) -> Result<()> {
        let (id, blobs) = (self.id(step), self.stage.run.blobs());
        let tree = self.tree_at(step, &self.destination(step)).await?;
        let detail = self.state()[step].detail().clone();
        // No snapshot may see half a landing.
        let _held = tree.hold();
        let collisions = blobs.collisions(&tree.dir, &detail.kept)?;
        if !collisions.is_empty() {
            let patch = self.stage.run.path(&detail.patch.unwrap_or_default());
            let reason = format!(
                "{} changed meanwhile, so nothing landed. The tree keeps your version, and {} has the step's",
                some_of(&collisions),
                patch.display()
            );
            return self.record(Event::Collided { step: id, reason });
        }
        if self.state().landing.is_none() {
            self.record(Event::Landing { step: id.clone() })?;
        }
        blobs.apply(&tree.dir, &detail.kept)?;
        self.record(Event::Landed { step: id })
    }
}
