//! Maven and Gradle. The names are in their reports, but only the log tells how far they got.

use super::runner::Runner;
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};

#[derive(Default)]
pub struct Build {
    pub is_maven: bool,
    pub is_gradle: bool,
    /// Whether Maven has said what became of each module, which `--quiet` keeps it from.
    pub lists_modules: bool,
    /// Whether Gradle has run a task of a project below the root.
    pub has_subprojects: bool,
    has_begun: bool,
    /// Goals and tasks that have failed, less those that did because tests failed.
    other_failures: isize,
    compiler_errors: String,
    failed_to_compile: Vec<TestResult>,
}

impl Build {
    fn read_maven(&mut self, line: &str, findings: &mut Findings) {
        if line.starts_with("[INFO] Scanning for projects") {
            (self.is_maven, self.has_begun) = (true, true);
        } else if line.starts_with("[INFO] BUILD ") {
            self.has_begun = false;
        } else if line.starts_with("[INFO] Reactor Summary") {
            self.lists_modules = true;
        } else if self.lists_modules && line.ends_with(" SKIPPED")
            || line.contains("The forked VM terminated")
            || line.contains("There was a timeout")
        {
            findings.doubt_failures();
        } else if let Some(failure) = line.strip_prefix("[ERROR] Failed to execute goal ") {
            self.is_maven = true;
            self.other_failures += isize::from(!failure.contains("There are test failures"));
            if let Some((_, rest)) = failure.split_once(" on project ")
                && let Some((project, _)) = rest.split_once(": Compilation failure")
            {
                self.add_broken(project);
            }
        }
    }

    fn read_gradle(&mut self, line: &str) {
        if let Some(task) = line.strip_prefix("> Task :") {
            (self.is_gradle, self.has_begun) = (true, true);
            self.has_subprojects |= task.contains(':') && !task.starts_with("buildSrc:");
        } else if line.starts_with("BUILD SUCCESSFUL in ") || line.starts_with("BUILD FAILED in ") {
            (self.is_gradle, self.has_begun) = (true, false);
        } else if let Some(rest) = line.strip_prefix("Execution failed for task '") {
            self.other_failures += 1;
            let task = rest.split('\'').next().unwrap_or(rest);
            if task.contains(":compile") {
                self.add_broken(task);
            }
        } else if line.starts_with("> There were failing tests") {
            self.other_failures -= 1;
        }
    }

    fn add_broken(&mut self, name: &str) {
        self.failed_to_compile.push(TestResult {
            message: std::mem::take(&mut self.compiler_errors),
            ..TestResult::new(name, TestStatus::Broken)
        });
    }
}

impl Runner for Build {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        if line.contains(".java:") && (line.contains(": error: ") || line.starts_with("[ERROR] /"))
        {
            add_line(&mut self.compiler_errors, line);
        }
        if line.starts_with('[') {
            self.read_maven(line, findings);
        } else {
            self.read_gradle(line);
        }
    }

    /// A build may run other runners, whose output is then read as it is anywhere.
    fn is_under_way(&self) -> bool {
        false
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.has_begun || self.other_failures > 0 {
            findings.add(
                std::mem::take(&mut self.failed_to_compile),
                Ending::CUT_SHORT,
            );
        }
    }
}
