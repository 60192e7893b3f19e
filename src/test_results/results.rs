use serde::{Deserialize, Serialize};

/// The most bytes that are kept of a test's message.
const MAX_MESSAGE: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResults {
    pub tests: Vec<TestResult>,
    /// Whether the runner ran to its end, and every failure that it counted is in `tests`.
    pub names_all_failures: bool,
    /// Whether every passing test is in `tests` too.
    pub names_all_passes: bool,
    /// The runner's own count of passed tests, if known.
    pub passed: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    /// No other test of the run has it, and it is the same in any run and any tree.
    pub name: String,
    /// The test's file, from the tree's root.
    pub file: Option<String>,
    pub status: TestStatus,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// It could not be imported, collected or compiled.
    Broken,
    Skipped,
}

impl TestStatus {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Broken)
    }
}

impl TestResult {
    pub(super) fn new(name: impl Into<String>, status: TestStatus) -> Self {
        Self {
            name: name.into(),
            file: None,
            status,
            message: String::new(),
        }
    }

    pub(super) fn in_file(self, file: &str) -> Self {
        Self {
            file: Some(file.into()),
            ..self
        }
    }
}

/// Adds a line to a message, as far as there is room. Blank lines are left out.
pub(super) fn add_line(message: &mut String, line: &str) {
    let line = line.trim();
    if line.is_empty() || message.len() >= MAX_MESSAGE {
        return;
    }
    if !message.is_empty() {
        message.push('\n');
    }
    let end = line.floor_char_boundary(MAX_MESSAGE - message.len());
    message.push_str(&line[..end]);
    if end < line.len() {
        message.push('…');
    }
}
