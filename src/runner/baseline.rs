//! Tells a check that the run has broken from one that failed before.

use super::blocking;
use super::command::{execute, shell_job};
use super::trial::Trial;
use super::workplaces::Lease;
use super::worktrees::Purpose;
use crate::engine::Verdict;
use crate::process::Exit;
use crate::text::some_of;
use crate::workspace::{Change, net};
use anyhow::{Result, ensure};
use std::collections::HashMap;
use tokio::sync::Mutex;

/// By repo.
pub type Baselines = Mutex<HashMap<Option<String>, Baseline>>;

/// How the project's checks fare without the run's changes.
#[derive(Clone, Default)]
pub struct Baseline {
    /// Whether each of the first few fails.
    fails: Vec<bool>,
    /// The ignored files that they had to do without.
    lacks: Vec<String>,
}

impl Baseline {
    /// Adds to the evidence against the check at that position. `None` if it has not been tried.
    pub fn compare(&self, position: usize, verdict: &mut Verdict) -> Option<bool> {
        verdict.preexisting = *self.fails.get(position)?;
        verdict.evidence += &match (verdict.preexisting, some_of(&self.lacks)) {
            (false, _) => ", though it passes without the run's changes".into(),
            (true, lacks) if lacks.is_empty() => ", and it fails without the run's changes too".into(),
            (true, lacks) => format!(
                ", and it fails without the run's changes too, in a worktree that lacks the ignored {lacks}. {}",
                super::trial::CURE_FOR_LACKS
            ),
        };
        Some(verdict.preexisting)
    }
}

impl Trial<'_> {
    /// `checks` are the project's first few, since one may need what an earlier one builds.
    pub async fn baseline(&self, checks: &[String]) -> Result<Baseline> {
        let runner = self.occasion.runner;
        let mut baselines = runner.baselines.lock().await;
        let known = baselines.entry(self.repo.clone()).or_default();
        if known.fails.len() < checks.len() {
            match self.without_changes(checks).await {
                Ok(baseline) => *known = baseline,
                Err(_) if self.launcher.is_cancelled() => {}
                Err(error) => {
                    runner.warn(format!("cannot tell whether the checks failed before the run: {error:#}"))?
                }
            }
        }
        Ok(known.clone())
    }

    /// What takes the run's changes out of the checkout. `None` if that is where the checks ran, and it has none.
    pub fn reversal(&self) -> Option<Vec<Change>> {
        let (state, step) = (self.occasion.runner.state(), self.occasion.step);
        let groups = || state.ancestors(step).map(|group| &state[group]);
        let in_place = groups().filter(|group| !group.terms().isolated).flat_map(|group| &group.detail().gathered);
        let made = state.ledger.iter().chain(in_place).filter(|delta| delta.repo == self.repo);
        let reversal: Vec<Change> = net(made.flat_map(|delta| &delta.changes)).iter().map(Change::reversed).collect();
        let has_unlanded = !state.changed(step).is_empty() || groups().any(|group| !group.detail().gathered.is_empty());
        (has_unlanded || self.worktree.is_some() || !reversal.is_empty()).then_some(reversal)
    }

    async fn without_changes(&self, checks: &[String]) -> Result<Baseline> {
        let (occasion, reversal) = (self.occasion, self.reversal().unwrap_or_default());
        let checkout = occasion.runner.repo_tree(self.repo.clone()).await?;
        let (worktree, mut fresh) = occasion
            .fresh_worktree(Purpose::Checks { stand_in: self.worktree.is_none() }, &self.repo, checkout)
            .await?;
        fresh = blocking(move || fresh.amend(&reversal).map(|()| fresh)).await?;
        occasion.stock_up(&self.repo, &mut fresh).await?;
        let trial = self.moved_to(Lease::for_checks(worktree, fresh).await?);
        let mut baseline = Baseline::default();
        for (position, check) in checks.iter().enumerate() {
            occasion.say(&format!("trying `{check}` without the run's changes"));
            let mut log = occasion.log(&format!("before-{}.log", position + 1));
            let job = shell_job(check, &trial.root, self.env.clone());
            let exit = execute(&trial.launcher, job, self.timeout, &mut log, None).await?;
            ensure!(exit != Exit::Cancelled, "`{check}` {exit}");
            baseline.fails.push(exit != Exit::Code(0));
        }
        baseline.lacks = trial.lacks();
        trial.finish().map(|()| baseline)
    }
}
