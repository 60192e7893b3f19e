//! Lands a step's accepted work: all of it moves to its destination, or none.
//! `workspace/landing/` moves the files.

use crate::attempt::Workspaces;
use crate::disk::is_out_of_space;
use crate::engine::{PendingLanding, Phase, Step};
use crate::model::{Change, Event, Halt, Question, choice};
use crate::resolve::workspace_request;
use crate::run::recorder::Recorder;
use crate::text::some_of;
use crate::workspace::{CancelFlag, Fit, Landing, Obstruction, Tree, blocking};
use anyhow::Result;
use std::path::PathBuf;

/// How often a landing starts again because someone has just saved one of its files.
const TRIES: usize = 5;

pub struct Lander<'a> {
    pub recorder: &'a Recorder,
    pub workspaces: &'a Workspaces,
}

enum Staged {
    Ready(Landing),
    /// These paths have changed in a way that cannot be merged with the step's work.
    Conflicts(Vec<String>),
}

impl Lander<'_> {
    pub async fn land(&self, step: Step, stop: &CancelFlag) -> Result<()> {
        let recorder = self.recorder;
        if recorder.read(|state| state.landing.is_some()) {
            return self.finish_interrupted().await;
        }
        let request = recorder.read(|state| workspace_request(state, step));
        let tree = self.workspaces.destination(&request).await?;
        if let Some(question) = self
            .branch_question(step, &tree)
            .await?
            .filter(|_| self.is_wanted(step))
        {
            return self.recorder.record(Event::Asked {
                step: request.step,
                question,
            });
        }

        let mut edited = Vec::new();
        for _ in 0..TRIES {
            let staged = stage(
                self.landing(tree.dir.clone(), request.kept.clone()),
                stop.clone(),
            )
            .await;
            let _alone = self.workspaces.landing_lock.write().await;
            let _working = self.workspaces.shared_trees.work_in(&tree.dir);
            let landing = match staged {
                _ if !self.is_wanted(step) => return Ok(()),
                Ok(Staged::Ready(landing)) => landing,
                Ok(Staged::Conflicts(paths)) => return self.record_conflict(step, &paths),
                Err(error) => return self.record_write_failure(step, &error),
            };
            let fitted = (landing.changes != request.kept).then(|| landing.changes.clone());
            recorder.record(Event::Landing {
                step: request.step.clone(),
                changes: fitted,
            })?;
            match self.commit(step, landing).await? {
                None => return Ok(()),
                Some(_) if !self.is_wanted(step) => return Ok(()),
                Some(Obstruction::Edited(path)) => edited = vec![path],
                Some(Obstruction::Failed(error)) => return self.record_write_failure(step, &error),
            }
        }
        self.record_conflict(step, &edited)
    }

    /// Completes a landing that a crash has cut short, or else takes all of it back. The step is
    /// then still accepted, and finds the obstruction again at its next landing.
    pub async fn finish_interrupted(&self) -> Result<()> {
        let recorder = self.recorder;
        let Some(PendingLanding {
            step,
            changes,
            worktree,
        }) = recorder.read(|state| state.landing.clone())
        else {
            return Ok(());
        };
        let dir = match worktree {
            Some(dir) if self.workspaces.is_gone(&dir) => {
                return self.recorder.record(Event::Unlanded {
                    step: recorder.id(step),
                });
            }
            Some(dir) => dir,
            None => recorder.read(|state| {
                self.workspaces
                    .places
                    .root(&state[step].terms().repo)
                    .into()
            }),
        };
        let landing = self.landing(dir, changes);
        self.commit(step, landing).await.map(drop)
    }

    /// Removes the files that the last landing has displaced, now that its end is recorded.
    pub async fn clear(&self) -> Result<()> {
        let landing = self.landing(PathBuf::new(), Vec::new());
        blocking(move || landing.clear()).await
    }

    /// Whether the step should still land. The user may stop the run or redo the step meanwhile.
    fn is_wanted(&self, step: Step) -> bool {
        self.recorder
            .read(|state| state[step].phase == Phase::Accepted && state.process.halt.is_none())
    }

    fn landing(&self, dir: PathBuf, changes: Vec<Change>) -> Landing {
        let folder = &self.workspaces.folder;
        Landing {
            blobs: folder.blobs(),
            dir,
            staging: folder.scratch().join("landing"),
            changes,
        }
    }

    /// Moves the files into place. If the landing had to be taken back, this gives the obstruction.
    async fn commit(&self, step: Step, landing: Landing) -> Result<Option<Obstruction>> {
        let report = blocking(move || landing.commit()).await?;
        self.recorder.warn_all(report.leftovers.warnings())?;
        let step = self.recorder.id(step);
        self.recorder.record(match report.obstruction {
            None => Event::Landed { step },
            Some(_) => Event::Unlanded { step },
        })?;
        Ok(report.obstruction)
    }

    async fn branch_question(&self, step: Step, tree: &Tree) -> Result<Option<Question>> {
        let Some(then) = self
            .recorder
            .read(|state| state[step].round.work.checkout_branch.clone())
        else {
            return Ok(None);
        };
        let tree = tree.clone();
        let now = blocking(move || tree.branch())
            .await?
            .filter(|now| *now != then);
        let name = |branch: &str| match branch {
            "HEAD" => "no branch".into(),
            branch => format!("the branch {branch}"),
        };
        Ok(now.map(|now| Question {
            text: format!(
                "{} began on {}, and the checkout is now on {}. Land its work here?",
                self.recorder.id(step),
                name(&then),
                name(&now)
            ),
            choices: vec![choice::LAND.into(), choice::STOP.into()],
            ..Question::default()
        }))
    }

    fn record_conflict(&self, step: Step, paths: &[String]) -> Result<()> {
        let reason = format!(
            "{} changed meanwhile, so nothing landed. \
             The tree keeps your version, and {} has the step's",
            some_of(paths),
            self.patch_of(step)
        );
        self.recorder.record(Event::Collided {
            step: self.recorder.id(step),
            reason,
            hindered: false,
        })
    }

    /// Records that the work has no conflict, but could not be written.
    fn record_write_failure(&self, step: Step, error: &anyhow::Error) -> Result<()> {
        if is_out_of_space(error) {
            return self.recorder.record(Event::Halted {
                reason: Halt::Broken(format!("{error:#}")),
            });
        }
        let reason = format!(
            "nothing landed: {error:#}. Put that right, and a retry lands the work as it is in {}",
            self.patch_of(step)
        );
        self.recorder.record(Event::Collided {
            step: self.recorder.id(step),
            reason,
            hindered: true,
        })
    }

    fn patch_of(&self, step: Step) -> String {
        let patch = self
            .recorder
            .read(|state| state[step].history.files.patch.clone());
        self.workspaces.places.file(&patch.unwrap_or_default())
    }
}

/// Fits the changes to the tree as it is now, and writes the new files beside it.
async fn stage(mut landing: Landing, stop: CancelFlag) -> Result<Staged> {
    blocking(move || {
        let fit = Fit::of(&landing.blobs, &landing.dir, &landing.changes, &stop)?;
        if !fit.conflicts.is_empty() {
            return Ok(Staged::Conflicts(fit.conflicts));
        }
        landing.changes = fit.changes;
        // A failed cleanup is ignored, since the run's end removes what is left.
        landing.stage(&stop).inspect_err(|_| _ = landing.clear())?;
        Ok(Staged::Ready(landing))
    })
    .await
}
