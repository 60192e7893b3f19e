//! Checks the base beside the agent, so that its result is there when the agent has finished.

use super::base::BaseCheck;
use super::subject::Subject;
use super::tree::CheckTree;
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::model::Work;
use anyhow::Result;

/// A check of the base that is ready to begin.
pub struct EarlyBase {
    subject: Subject,
    /// A tree with the base's files, if the step is about to change the tree that they come from.
    filled: Option<CheckTree>,
}

impl EarlyBase {
    /// Does what must be done before the step's work begins. It gives `None` if the base need not be
    /// checked beside that work.
    pub async fn prepare(attempt: &Attempt<'_>, runner: &CommandRunner) -> Result<Option<Self>> {
        let request = attempt.request;
        if !request.has_checks_ahead {
            return Ok(None);
        }
        let is_writing_agent =
            request.workspace.is_writer() && matches!(request.work, Work::Agent(_));
        let is_wanted = is_writing_agent && attempt.terms().checks;
        let is_in_checkout = runner.worktree.is_none();
        if !is_wanted && !is_in_checkout {
            return Ok(None);
        }
        let changes = StepChanges::new(request);
        let subject = Subject::base(attempt, &changes).await?;
        if subject.tree.dir != runner.root {
            let filled = None;
            return Ok(Some(Self { subject, filled }));
        }

        let base = BaseCheck {
            attempt,
            runner,
            subject: &subject,
        };
        if !is_in_checkout && base.known(&subject.identify(attempt).await?).is_some() {
            return Ok(None);
        }
        let mut at_work = attempt.host.checks.at_work.lock().await;
        let steps = at_work.entry(attempt.repo().clone()).or_default();
        let is_first = steps.iter().all(|step| step == attempt.step());
        if is_in_checkout {
            steps.insert(attempt.step().into());
        }
        if !is_wanted && !is_first {
            return Ok(None);
        }
        let tree = CheckTree::fill(attempt, &subject).await?;
        if is_in_checkout && is_first {
            tree.begin_quarantine(attempt)?;
        }
        if !is_wanted {
            return tree.release(attempt).map(|()| None);
        }
        let filled = Some(tree);
        Ok(Some(Self { subject, filled }))
    }

    /// Checks the base, unless that is known. `attempt` must be a [`Attempt::beside`] the step's own.
    /// It fails if the checks lack something that no agent can supply.
    pub async fn run(self, attempt: &Attempt<'_>, runner: &CommandRunner) -> Result<()> {
        attempt.open_sandbox().await?;
        let base = BaseCheck {
            attempt,
            runner,
            subject: &self.subject,
        };
        base.results(self.filled).await.map(drop)
    }
}
