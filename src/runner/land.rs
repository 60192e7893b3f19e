//! Moves a step's accepted work to its destination, beside the loop.

use super::attempt::is_out_of_space;
use super::{Runner, blocking};
use crate::engine::{Arrival, Event, Halt, Phase, Question, Step, choice};
use crate::text::some_of;
use crate::workspace::worktree::Pool;
use crate::workspace::{Change, Landing, Leftovers, Obstruction, Stop, Tree};
use anyhow::Result;
use std::path::PathBuf;

/// How often a landing starts again because someone has just saved one of its files.
const TRIES: usize = 5;

impl Runner {
    pub(super) async fn land(&self, step: Step, stop: &Stop) -> Result<()> {
        if self.state().landing.is_some() {
            return self.finish_landing().await;
        }
        let is_wanted = || self.state()[step].phase == Phase::Accepted && self.state().halt.is_none();
        let tree = self.destination_tree(step).await?;
        let question = self.branch_question(step, &tree).await?;
        if let Some(question) = question.filter(|_| is_wanted()) {
            return self.record(Event::Asked { step: self.id(step), question });
        }
        let mut edited = Vec::new();
        for _ in 0..TRIES {
            let kept = self.state()[step].detail().kept.clone();
            let (mut landing, stop) = (self.landing(tree.dir.clone(), kept.clone()), stop.clone());
            let staged = blocking(move || {
                let fit = landing.blobs.fit(&landing.dir, &landing.changes, &stop)?;
                landing.changes = fit.changes;
                let staged = if fit.conflicts.is_empty() { landing.stage(&stop) } else { Ok(()) };
                // The first error is the one to tell, and the run's end removes what is left.
                staged.inspect_err(|_| _ = landing.abandon()).map(|()| (landing, fit.conflicts))
            });
            let staged = staged.await;
            let _alone = self.workplaces.stillness.write().await;
            let (landing, conflicts) = match staged {
                _ if !is_wanted() => return Ok(()),
                Ok(staged) => staged,
                Err(error) => return self.hinder(step, &error),
            };
            if !conflicts.is_empty() {
                return self.collide(step, &conflicts);
            }
            let changes = Some(landing.changes.clone()).filter(|fitted| *fitted != kept);
            self.record(Event::Landing { step: self.id(step), changes })?;
            match self.commit(step, landing).await? {
                Ok(()) => return Ok(()),
                Err(_) if !is_wanted() => return Ok(()),
                Err(Obstruction::Edited(path)) => edited = vec![path],
                Err(Obstruction::Failed(error)) => return self.hinder(step, &error),
            }
        }
        self.collide(step, &edited)
    }

    /// Completes a landing that a crash has cut short, or else takes all of it back.
    pub(super) async fn finish_landing(&self) -> Result<()> {
        let Some(Arrival { step, changes, worktree }) = self.state().landing.clone() else { return Ok(()) };
        if worktree.as_ref().is_some_and(|dir| !dir.exists() || Pool::is_anothers(dir, &self.stage.run.dir)) {
            return self.record(Event::Unlanded { step: self.id(step) });
        }
        let dir = worktree.unwrap_or_else(|| self.destination(step));
        // A step whose landing is taken back is still accepted, and meets what was in its way when it lands again.
        self.commit(step, self.landing(dir, changes)).await.map(drop)
    }

    fn landing(&self, dir: PathBuf, changes: Vec<Change>) -> Landing {
        let run = &self.stage.run;
        Landing { blobs: run.blobs(), dir, staging: run.scratch().join("landing"), changes }
    }

    async fn commit(&self, step: Step, landing: Landing) -> Result<Result<(), Obstruction>> {
        let (landed, leftovers) = blocking(move || landing.commit()).await?;
        self.warn_of_leftovers(leftovers)?;
        if landed.is_ok() {
            self.remember_landing(step);
            self.record(Event::Landed { step: self.id(step) })?;
        } else {
            self.record(Event::Unlanded { step: self.id(step) })?;
        }
        Ok(landed)
    }

    pub fn warn_of_leftovers(&self, Leftovers { mixed, rescued }: Leftovers) -> Result<()> {
        if !mixed.is_empty() {
            self.warn(format!(
                "you have edited {} with the run's change in it, so that change stays",
                some_of(&mixed)
            ))?;
        }
        for (path, copy) in rescued {
            self.warn(format!(
                "a version of {path} that you saved while it was being replaced is in {}",
                copy.display()
            ))?;
        }
        Ok(())
    }

    async fn branch_question(&self, step: Step, tree: &Tree) -> Result<Option<Question>> {
        let Some(then) = self.state()[step].detail().branch.clone() else { return Ok(None) };
        let tree = tree.clone();
        let now = blocking(move || tree.branch()).await?.filter(|now| *now != then);
        let name = |branch: &str| if branch == "HEAD" { "no branch".into() } else { format!("the branch {branch}") };
        Ok(now.map(|now| Question {
            text: format!(
                "{} began on {}, and the checkout is now on {}. Land its work here?",
                self.id(step),
                name(&then),
                name(&now)
            ),
            choices: vec![choice::LAND.into(), choice::STOP.into()],
            ..Question::default()
        }))
    }

    fn patch_of(&self, step: Step) -> String {
        self.stage.run.path(self.state()[step].detail().patch.as_deref().unwrap_or_default()).display().to_string()
    }

    fn collide(&self, step: Step, paths: &[String]) -> Result<()> {
        let reason = format!(
            "{} changed meanwhile, so nothing landed. The tree keeps your version, and {} has the step's",
            some_of(paths),
            self.patch_of(step)
        );
        self.record(Event::Collided { step: self.id(step), reason, hindered: false })
    }

    fn hinder(&self, step: Step, error: &anyhow::Error) -> Result<()> {
        if is_out_of_space(error) {
            return self.record(Event::Halted { reason: Halt::Broken(format!("{error:#}")) });
        }
        let reason = format!(
            "nothing landed: {error:#}. Put that right, and a retry lands the work as it is in {}",
            self.patch_of(step)
        );
        self.record(Event::Collided { step: self.id(step), reason, hindered: true })
    }
}
