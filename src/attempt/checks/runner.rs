//! Runs one of the project's checks, and reads the names of its tests.

use super::memory::CheckResult;
use super::turns::{Company, IN_CHECK, Turn};
use crate::attempt::log::{execute, shell_job};
use crate::attempt::{Attempt, CommandRunner};
use crate::process::Exit;
use crate::test_results::{Collector, TestResults};
use crate::workspace::blocking;
use crate::workspace::worktree::Provisions;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A check that has failed within this time is run again, in case it is flaky.
pub const QUICK: Duration = Duration::from_secs(60);

/// Runs checks in one tree.
pub struct CheckRunner {
    pub root: PathBuf,
    /// It is `None` in the checkout.
    pub provisions: Option<Provisions>,
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
}

/// How one run of a check has ended.
pub struct CheckRun {
    pub exit: Exit,
    pub log: Option<String>,
    pub tests: Option<TestResults>,
    pub took: Duration,
    /// Whether another check was running on the machine meanwhile.
    pub had_company: bool,
}

impl CheckRunner {
    pub fn new(runner: &CommandRunner, root: &Path, provisions: Option<Provisions>) -> Self {
        Self {
            root: root.into(),
            provisions,
            env: runner.env_in(root),
            timeout: runner.timeout,
        }
    }

    /// Runs a check. `log_part` is the end of its log's name.
    pub async fn run(
        &self,
        attempt: &Attempt<'_>,
        check: &str,
        log_part: &str,
        company: Company,
    ) -> Result<CheckRun> {
        let launcher = attempt.launcher_in(&self.root, self.provisions.as_ref())?;
        let mut env = self.env.clone();
        let variable = |name: &str| match env.iter().rfind(|(own, _)| own == name) {
            Some((_, value)) => Some(value.clone()),
            None => launcher.variable(name),
        };
        let reports = &attempt.request.tooling.test_reports;
        let collector = Collector::new(&self.root, reports, variable).with_command(check);
        env.extend(collector.env());
        env.push((IN_CHECK.into(), "1".into()));

        let mut log = attempt.fresh_log(log_part);
        let turn = Turn::take(&launcher, company).await;
        let began = launcher.clock().now();
        // Two pipes would lose the order of the lines, which tells what binary a test is in.
        let job = shell_job(&format!("exec 2>&1; {check}"), &self.root, env);
        let exit = execute(&launcher, job, self.timeout, &mut log, None).await?;
        let took = launcher.clock().now().saturating_sub(began);
        let had_company = turn.is_some_and(|turn| turn.had_company());

        let path = log.path.clone();
        let tests = blocking(move || Ok(collector.read(&path))).await?;
        let run = CheckRun {
            exit,
            log: None,
            tests,
            took,
            had_company,
        };
        if !run.has_passed() {
            attempt.note_failed_check(&mut log)?;
        }
        Ok(CheckRun {
            log: log.name_if_used(),
            ..run
        })
    }
}

impl CheckRun {
    pub fn has_passed(&self) -> bool {
        self.exit == Exit::Code(0)
    }

    /// What is worth remembering of the run.
    pub fn result(&self) -> CheckResult {
        let mut tests = self.tests.clone();
        for test in tests.iter_mut().flat_map(|tests| &mut tests.tests) {
            test.message.clear();
        }
        CheckResult {
            has_passed: self.has_passed(),
            took: self.took,
            tests,
        }
    }

    /// Whether the check has failed, and might pass if it were run again alone.
    pub fn deserves_rerun(&self) -> bool {
        let has_ended_itself = matches!(self.exit, Exit::Code(1..) | Exit::Signal(_));
        has_ended_itself && (self.took < QUICK || self.had_company)
    }
}
