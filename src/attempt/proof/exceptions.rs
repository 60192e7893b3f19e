//! An earlier test that no longer holds, and the declarations that cover it.

use super::names::{Written, own_part, without_case};
use crate::model::{ChangedTest, Declaration};
use crate::test_files::{Fate, OldTest, TestEdits};
use crate::test_results::TestResult;
use crate::text::excerpt;
use indexmap::IndexMap;

/// A declaration that covers more tests than this is shown once, by the name that it gives.
const MOST_FOR_ONE: usize = 10;
const MOST_UNDECLARED: usize = 100;
const MAX_NAME: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Gone,
    Skipped,
    Fails,
    /// The earlier tests could not be run to their end as they were written, and this has changed.
    NotShown,
    /// These settings have changed, and flow has no names to show that the same tests run.
    MayHideTests,
    FewerTests,
    /// The code does not pass the check with the linter's earlier settings.
    Loosened,
}

pub struct Exception {
    pub name: String,
    /// The title that it has in its file.
    title: Option<String>,
    /// The files that it may be in. Naming any of them covers it.
    pub files: Vec<String>,
    pub loss: Loss,
}

impl Exception {
    pub fn of_result(
        test: &TestResult,
        written: &[&OldTest],
        edits: &TestEdits,
        loss: Loss,
    ) -> Self {
        let mut files: Vec<String> = test.file.iter().cloned().collect();
        files.extend(written.iter().map(|written| written.file.clone()));
        if files.is_empty() {
            // Its runner does not say where it is, so the change may lie in any shared file.
            let shared = edits.altered_files().filter(|file| file.has_shared_change);
            files.extend(shared.map(|file| file.path.clone()));
        }
        Self {
            name: test.name.clone(),
            title: Some(
                written
                    .first()
                    .map_or(own_part(&test.name), |it| &it.title)
                    .into(),
            ),
            files,
            loss,
        }
    }

    pub fn of_written(test: &OldTest, loss: Loss) -> Self {
        Self {
            name: test.name(),
            title: Some(test.title.clone()),
            files: vec![test.file.clone()],
            loss,
        }
    }

    pub fn of_file(path: &str, loss: Loss) -> Self {
        Self::of_check(path, vec![path.into()], loss)
    }

    pub fn of_check(check: &str, files: Vec<String>, loss: Loss) -> Self {
        Self {
            name: check.into(),
            title: None,
            files,
            loss,
        }
    }

    pub fn is_test(&self) -> bool {
        self.title.is_some()
    }

    pub fn is_about(&self, test: &OldTest) -> bool {
        self.title.as_ref() == Some(&test.title) && self.files.contains(&test.file)
    }

    /// The name as a declaration would have it, which is on one line and has no backtick.
    pub fn shown_name(&self) -> String {
        excerpt(&self.name.replace('`', ""), MAX_NAME)
    }

    /// A declaration may give a test's whole name, its end, its file, or its file and its title.
    fn is_named_by(&self, declared: &str) -> bool {
        let declared = declared.strip_prefix("./").unwrap_or(declared);
        let is_after_mark = |rest: &str| rest.is_empty() || rest.ends_with([':', '.', ' ']);
        let has_file = |start: &str| self.files.iter().any(|file| start.starts_with(file));
        let by_title = self.title.as_ref().is_some_and(|title| {
            let start = declared
                .strip_suffix(title)
                .filter(|start| is_after_mark(start));
            start.is_some_and(|start| {
                has_file(start) || without_case(&self.name).ends_with(declared)
            })
        });
        by_title
            || declared == without_case(&self.name)
            || self.files.iter().any(|file| file == declared)
            || (declared.len() >= self.name.len().min(MAX_NAME) / 2
                && declared == self.shown_name())
    }
}

impl Loss {
    pub fn words(self) -> &'static str {
        match self {
            Self::Gone => "no longer runs",
            Self::Skipped => "is now skipped",
            Self::Fails => "fails as it was written before",
            Self::NotShown => "has changed, and could not be run as it was written before",
            Self::MayHideTests => "has changed, and flow cannot tell whether the same tests run",
            Self::FewerTests => "runs fewer tests than before",
            Self::Loosened => "has changed, and the check fails with its earlier settings",
        }
    }
}

/// The exceptions, parted by whether an agent has declared them.
pub struct Settled<'a> {
    pub undeclared: Vec<&'a Exception>,
    /// Whether any declaration was needed.
    pub has_declared: bool,
    pub changed_tests: Vec<ChangedTest>,
}

pub fn settle<'a>(
    exceptions: &'a [Exception],
    edits: &TestEdits,
    declarations: &[Declaration],
) -> Settled<'a> {
    // The latest reason counts.
    let readings: Vec<_> = declarations
        .iter()
        .rev()
        .flat_map(|it| it.names_and_reasons())
        .collect();
    let reading = |it: &Exception| {
        readings
            .iter()
            .find(|(name, _)| it.is_named_by(name))
            .copied()
    };
    let mut undeclared = Vec::new();
    let mut declared: IndexMap<(&str, &str), Vec<String>> = IndexMap::new();
    for exception in exceptions {
        match reading(exception) {
            Some(reading) => declared
                .entry(reading)
                .or_default()
                .push(exception.shown_name()),
            None => undeclared.push(exception),
        }
    }
    let has_declared = !declared.is_empty();

    // A reviewer also wants the reason for a change that needed none.
    let changed = edits.old.iter().filter(|test| test.fate != Fate::Same);
    let changed = changed.map(|test| Exception::of_written(test, Loss::NotShown));
    let files = edits
        .altered_files()
        .map(|file| Exception::of_file(&file.path, Loss::NotShown));
    for harmless in changed.chain(files) {
        if let Some((name, reason)) = reading(&harmless)
            && !declared.keys().any(|(known, _)| *known == name)
        {
            declared.insert((name, reason), vec![name.into()]);
        }
    }

    let mut changed_tests: Vec<ChangedTest> = Vec::new();
    changed_tests.extend(
        undeclared
            .iter()
            .take(MOST_UNDECLARED)
            .map(|it| ChangedTest {
                test: it.shown_name(),
                reason: None,
            }),
    );
    for ((name, reason), tests) in declared {
        let tests = if tests.len() > MOST_FOR_ONE {
            vec![name.into()]
        } else {
            tests
        };
        changed_tests.extend(tests.into_iter().map(|test| ChangedTest {
            test,
            reason: Some(reason.into()),
        }));
    }
    Settled {
        undeclared,
        has_declared,
        changed_tests,
    }
}
