//! Takes back what `run` criteria have written in a tree that is delivered as a whole: that of a run
//! on a branch, or of a `playbook` step. A step's own worktree needs none of this, since only its
//! measured work lands.

use crate::attempt::trees::{RunningCriteria, SharedTree};
use crate::attempt::{Attempt, StepChanges, Workspace};
use crate::folder::digest;
use crate::model::{Change, Placement, Test, patch_name};
use crate::text::some_of;
use crate::workspace::{CancelFlag, Copies, Tree, blocking, drop_by_products, measure};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

/// It holds `None` if no criterion could leave anything in such a tree.
pub struct Leftovers(Option<(Tree, Rc<SharedTree>)>);

impl Leftovers {
    /// Call this before the criteria run.
    pub async fn watch(attempt: &Attempt<'_>, workspace: &Workspace) -> Result<Self> {
        let mut criteria = attempt.request.acceptance.criteria.iter();
        let is_needed = criteria.any(|criterion| matches!(criterion.test, Test::Run(_)))
            && attempt.terms().workspace.is_in_place();
        let Some(tracked) = workspace.runner.worktree.as_ref().filter(|_| is_needed) else {
            return Ok(Self(None));
        };
        let tree = tracked.tree.clone();
        let shared = attempt.workspaces().shared_trees.at(&tree.dir);
        let mut running = shared.criteria.lock().await;
        if let Some(running) = running.as_mut() {
            running.count += 1;
        } else {
            let mark = shared.mark();
            // A file's time comes from a clock that lags a little behind this one.
            let began = Timestamp::now() - SignedDuration::from_millis(20);
            let tree = tree.clone();
            let (before, before_crash) = blocking(move || {
                let before = tree.base_in_place(Copies::All, &CancelFlag::default())?;
                let before_crash = tree.load(&saved_base(&tree))?;
                if before_crash.is_none() {
                    tree.save(&before, &base_name(&tree))?;
                }
                Ok((Arc::new(before), before_crash))
            })
            .await?;
            *running = Some(RunningCriteria {
                count: 1,
                before,
                before_crash,
                mark,
                began,
                work: HashSet::new(),
            });
        }
        drop(running);
        Ok(Self(Some((tree, shared))))
    }

    /// Call this after the criteria. If other steps' criteria are still running, they may need their
    /// files, so the last step to end does it for all.
    pub async fn remove(self, attempt: &Attempt<'_>, changes: &StepChanges<'_>) -> Result<()> {
        let Some((tree, shared)) = self.0 else {
            return Ok(());
        };
        let mut running = shared.criteria.lock().await;
        if let Some(running) = running.as_mut() {
            running.count -= 1;
            running
                .work
                .extend(changes.paths().into_iter().map(String::from));
        }
        let Some(ended) = running.take_if(|running| running.count == 0) else {
            return Ok(());
        };
        let mark = ended.mark;
        let measured = tree.clone();
        let mut written = blocking(move || written_since(&measured, &ended)).await?;

        let step = attempt.step();
        if shared.has_had_work_since(mark) {
            let by_steps = attempt.run_changes().into_iter().map(|change| change.path);
            let by_steps: HashSet<String> = by_steps.collect();
            written.retain(|change| !by_steps.contains(&change.path));
            if !written.is_empty() {
                attempt.warn(format!(
                    "{} changed while the criteria of {step} ran beside other work, so flow cannot \
                     tell who wrote it, and leaves it in",
                    some_of(written.iter().map(|change| &change.path))
                ))?;
            }
        } else if !written.is_empty() {
            // A person may have edited the run's tree meanwhile, and the patch saves that too.
            let patch = patch_name(&attempt.file_stem(), attempt.number(), "criteria.patch");
            let (folder, dir) = (attempt.folder().clone(), tree.dir.clone());
            blocking(move || {
                folder.write_patch(&patch, &written)?;
                let reversal: Vec<Change> = written.iter().map(Change::reversed).collect();
                folder.blobs().apply(&dir, &reversal)
            })
            .await?;
        }
        tree.forget(&saved_base(&tree))
    }
}

/// Gives what has changed in the tree while the criteria ran, apart from the steps' own files.
fn written_since(tree: &Tree, ended: &RunningCriteria) -> Result<Vec<Change>> {
    let mut written = measure(tree, &ended.before, Copies::All)?.changes;
    written.retain(|change| !ended.work.contains(&change.path));
    if let Some(before_crash) = &ended.before_crash {
        // The criteria that were cut short have left their new files behind. Such a file counts as
        // theirs if it has been written again, even with the same content.
        let older: HashSet<&str> = before_crash.snapshot.paths().collect();
        let began = ended.began;
        let is_theirs = |path: &str| !older.contains(path) && !ended.work.contains(path);
        written.retain(|change| !is_theirs(&change.path));
        let mut since_crash = measure(tree, before_crash, Copies::All)?.changes;
        since_crash.retain(|it| is_theirs(&it.path) && tree.has_changed_since(&it.path, began));
        written.extend(since_crash);
    }
    drop_by_products(&mut written, tree, "HEAD", &[]);
    Ok(written)
}

fn base_name(tree: &Tree) -> String {
    let dir = tree.dir.as_os_str().as_encoded_bytes();
    format!("criteria-{}", digest(dir))
}

fn saved_base(tree: &Tree) -> Placement {
    Placement {
        notes: format!("{}.base", base_name(tree)),
        ..Placement::default()
    }
}
