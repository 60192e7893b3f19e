use super::reports::Reports;
use super::results::TestResults;
use super::{output, stops_early, variables};
use std::path::{Path, PathBuf};

/// Gathers the tests' names and results from one run of one check.
pub struct Collector {
    root: PathBuf,
    reports: Reports,
    env: Vec<(String, String)>,
    /// The check's command, and the options that its environment gives to runners.
    options: String,
}

impl Collector {
    /// Call it just before the check. `root` is the tree, and `variable` gives the check's
    /// environment.
    pub fn new(
        root: &Path,
        report_patterns: &[String],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Self {
        let options: Vec<String> = stops_early::VARIABLES
            .into_iter()
            .filter_map(&variable)
            .collect();
        Self {
            root: root.into(),
            reports: Reports::from_now_on(report_patterns),
            env: variables::for_check(root, &variable),
            options: options.join("\n"),
        }
    }

    /// Takes the check's command into account. Some runners do not say that they have stopped at
    /// the first failure, so only their options can tell.
    pub fn with_command(mut self, command: &str) -> Self {
        self.options = format!("{command}\n{}", self.options);
        self
    }

    /// Gives the variables to add to the check's job.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env.clone()
    }

    /// Call it after the check, with the log of both its streams. It blocks, and gives `None` if
    /// there are neither names nor counts.
    pub fn read(self, log: &Path) -> Option<TestResults> {
        let printed = output::read(log);
        let reported = self.reports.read(&self.root, &printed.build);
        let mut findings = reported.with_printed(printed.findings);
        if findings.has_failures() && stops_early::may(&self.root, &self.options, &printed.build) {
            findings.doubt_failures();
        }
        findings.into_results(&self.root)
    }
}
