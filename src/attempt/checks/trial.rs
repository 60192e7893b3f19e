//! Runs checks on a step's work with a part of the run's change taken back.

use super::base::BaseCheck;
use super::memory::CheckResult;
use super::runner::QUICK;
use super::subject::Subject;
use super::tree::CheckTree;
use super::turns::Company;
use crate::attempt::{Attempt, CommandRunner};
use crate::model::Change;
use crate::process::Exit;
use crate::test_files::may_build;
use crate::text::some_of;
use crate::workspace::Content;
use anyhow::{Result, ensure};
use std::time::Duration;

/// A trial may hang. It gets this many times as long as the check took to pass, and `LEAST_TIME` more.
const TIME_FACTOR: u32 = 4;
const LEAST_TIME: Duration = Duration::from_secs(10);

pub struct Trial<'a> {
    attempt: &'a Attempt<'a>,
    runner: &'a CommandRunner,
    subject: Subject,
    /// The log's name begins with this.
    name: &'static str,
    words: &'static str,
}

/// How one check has fared in a trial.
#[derive(Clone)]
pub struct TrialRun {
    /// The check's position among the project's.
    pub position: usize,
    pub result: CheckResult,
    pub has_run_out_of_time: bool,
    /// Whether it has failed so soon that running it again costs little.
    pub is_worth_repeating: bool,
    pub log: Option<String>,
}

impl<'a> Trial<'a> {
    /// `reverts` lead from the files of `work` to those of the trial, which `words` describe.
    pub fn new(
        attempt: &'a Attempt<'a>,
        runner: &'a CommandRunner,
        work: &Subject,
        reverts: Vec<Change>,
        (name, words): (&'static str, &'static str),
    ) -> Self {
        let mut subject = work.clone();
        subject
            .work
            .extend(reverts.iter().map(|change| change.path.clone()));
        subject.amendments = crate::model::net(subject.amendments.iter().chain(&reverts));
        Self {
            attempt,
            runner,
            subject,
            name,
            words,
        }
    }

    /// Gives the trial's files, and the checks' results on them if those are known as a base's. A
    /// failure from the cache does not count, since it could pass for proof.
    pub async fn look_up(&self) -> Result<(Content, Option<Vec<TrialRun>>)> {
        let base = BaseCheck {
            attempt: self.attempt,
            runner: self.runner,
            subject: &self.subject,
        };
        let identity = self.subject.identify(self.attempt).await?;
        let known = base.known(&identity);
        let known = known.filter(|known| !known.is_recalled || known.have_all_passed());
        let run = |(position, result): (usize, &CheckResult)| TrialRun {
            position,
            result: result.clone(),
            has_run_out_of_time: false,
            is_worth_repeating: false,
            log: None,
        };
        let runs = known.map(|known| known.checks.iter().enumerate().map(run).collect());
        Ok((identity.content, runs))
    }

    /// Runs the checks at `positions`. `times` says how long each of the project's checks takes to pass.
    pub async fn run(&self, positions: &[usize], times: &[Duration]) -> Result<Vec<TrialRun>> {
        let attempt = self.attempt;
        let tree = CheckTree::fill(attempt, &self.subject).await?;
        let conflicts = some_of(&tree.conflicts);
        ensure!(
            conflicts.is_empty(),
            "the change to {conflicts} cannot be taken back"
        );
        let mut tree = tree.set_up(attempt).await?;
        tree.install(attempt).await?;
        let mut runner = tree.runner(self.runner);
        let own_limit = runner.timeout.unwrap_or(Duration::MAX);
        let mut runs = Vec::new();
        let count = positions.iter().max().map_or(0, |last| last + 1);
        for (position, check) in attempt.request.tooling.checks[..count].iter().enumerate() {
            let is_wanted = positions.contains(&position);
            if !is_wanted && !may_build(check) {
                continue;
            }
            attempt.show_activity(&format!("trying `{check}` {}", self.words));
            let limit = times[position] * TIME_FACTOR + LEAST_TIME;
            runner.timeout = Some(limit.min(own_limit));
            let log = format!("{}-{}.log", self.name, position + 1);
            // A test that fails because another check has its port would pass for proof.
            let run = runner.run(attempt, check, &log, Company::None).await?;
            ensure!(run.exit != Exit::Cancelled, "`{check}` {}", run.exit);
            if !is_wanted {
                continue;
            }
            let has_run_out_of_time = matches!(run.exit, Exit::TimedOut { .. });
            runs.push(TrialRun {
                position,
                result: run.result(),
                has_run_out_of_time,
                is_worth_repeating: !run.has_passed() && !has_run_out_of_time && run.took < QUICK,
                log: run.log,
            });
        }
        ensure!(!attempt.has_lost_tree(), "its tree was deleted");
        tree.release(attempt)?;
        Ok(runs)
    }
}
