//! An earlier test that no longer holds, and the declarations that cover it.

use super::names::{Written, own_part, without_case};
use crate::model::{ChangedTest, Declaration};
use crate::test_files::{EditedFile, Fate, OldTest, TestEdits};
use crate::test_results::TestResult;
use crate::text::excerpt;
use indexmap::{IndexMap, IndexSet};

/// A declaration that covers more tests than this is shown once, by the name that it gives.
const MOST_FOR_ONE: usize = 10;
const MOST_UNDECLARED: usize = 100;
const MOST_SHARED: usize = 100;
const MAX_NAME: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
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
    naming: Naming,
    /// The files that it or its change may be in. Naming any of them covers it.
    pub files: Vec<String>,
    pub loss: Loss,
}

enum Naming {
    /// `is_placed` says whether the test's own file is known.
    ByRunner { is_placed: bool },
    /// flow knows no class, suite or module of the test.
    ByFile,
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
        // If the test itself is as before, the change lies in a file that it uses, such as a snapshot.
        let is_as_before = written.iter().all(|it| it.fate == Fate::Same);
        let has_tests = |path: &String| edits.old.iter().any(|it| it.file == *path);
        let may_hold_change = |file: &&EditedFile| match files.is_empty() {
            true => file.has_shared_change,
            false => loss == Loss::Fails && is_as_before && !has_tests(&file.path),
        };
        let shared = edits
            .altered_files()
            .filter(may_hold_change)
            .take(MOST_SHARED);
        let shared: Vec<String> = shared.map(|file| file.path.clone()).collect();
        let is_placed = !files.is_empty();
        files.extend(shared);
        Self {
            name: test.name.clone(),
            title: Some(
                written
                    .first()
                    .map_or(own_part(&test.name), |it| &it.title)
                    .into(),
            ),
            naming: Naming::ByRunner { is_placed },
            files,
            loss,
        }
    }

    /// The losses that the files alone show.
    pub fn all_written(edits: &TestEdits) -> Vec<Self> {
        let loss = |test: &OldTest| match test.fate {
            Fate::Removed => Some(Self::of_written(test, Loss::Gone)),
            _ => test
                .is_newly_skipped
                .then(|| Self::of_written(test, Loss::Skipped)),
        };
        let tests = edits.old.iter().filter(|test| !test.was_skipped);
        let files = edits.files.iter().filter(|file| file.skips_more);
        let files = files.map(|file| Self::of_file(&file.path, Loss::Skipped));
        tests.filter_map(loss).chain(files).collect()
    }

    pub fn of_written(test: &OldTest, loss: Loss) -> Self {
        Self {
            name: test.name(),
            title: Some(test.title.clone()),
            naming: Naming::ByFile,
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
            naming: Naming::ByFile,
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

    fn as_changed(&self, reason: Option<&str>) -> ChangedTest {
        let files: IndexSet<&String> = self.files.iter().collect();
        ChangedTest {
            test: self.shown_name(),
            files: files.into_iter().take(MOST_FOR_ONE).cloned().collect(),
            reason: reason.map(String::from),
        }
    }

    /// A declaration may give a file, a class or suite in it, or the end of a test's name with or
    /// without its file.
    fn is_named_by(&self, declared: &str) -> bool {
        let declared = declared.strip_prefix("./").unwrap_or(declared);
        if self.files.iter().any(|file| file == declared) || declared == self.shown_name() {
            return true;
        }
        let Some(title) = self.title.as_deref().map(spaced) else {
            return false;
        };
        let in_file = self
            .files
            .iter()
            .find_map(|file| declared.strip_prefix(file.as_str()));
        let rest = spaced(in_file.unwrap_or(declared));
        let file = MARKS
            .iter()
            .filter_map(|mark| Some(declared.split_once(mark)?.0));
        let file = file
            .min_by_key(|start| start.len())
            .filter(|it| it.contains('.'));
        match self.naming {
            Naming::ByRunner { is_placed } => {
                let beyond = self
                    .name
                    .strip_prefix(declared)
                    .filter(|_| in_file.is_some());
                let is_group =
                    beyond.is_some_and(|it| MARKS.iter().any(|mark| it.starts_with(mark)));
                let rest = match file.filter(|_| !is_placed) {
                    Some(file) => spaced(&declared[file.len()..]),
                    None => rest,
                };
                let names = [self.name.as_str(), without_case(&self.name)].map(spaced);
                let ends_name = names.iter().any(|name| name.ends_with(&rest));
                is_group || (ends_name && (rest.contains(&title) || names.contains(&rest)))
            }
            Naming::ByFile => {
                let name = self.files.first().and_then(|file| file.rsplit('/').next());
                let stem = spaced(
                    name.and_then(|name| name.split('.').next())
                        .unwrap_or_default(),
                );
                let Some(start) = rest.strip_suffix(title.as_str()) else {
                    return false;
                };
                let fits_file = in_file.is_some() || start.is_empty() || rest.contains(&stem);
                fits_file || (file.is_none() && declared.contains("::"))
            }
        }
    }
}

/// What runners put between the parts of a name.
const MARKS: [&str; 3] = ["::", " > ", " › "];

/// Gives a name's words, each after a space, so that it compares alike however its parts are joined.
fn spaced(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    words
        .filter(|word| !word.is_empty())
        .flat_map(|word| [" ", word])
        .collect()
}

impl Loss {
    /// What is said of one test or file, and of several.
    pub fn words(self) -> [&'static str; 2] {
        match self {
            Self::Gone => ["no longer runs", "no longer run"],
            Self::Skipped => ["is now skipped", "are now skipped"],
            Self::Fails => [
                "fails as it was written before",
                "fail as they were written before",
            ],
            Self::NotShown => [
                "has changed, and could not be run as it was written before",
                "have changed, and could not be run as they were written before",
            ],
            Self::MayHideTests => [
                "has changed, and flow cannot tell whether the same tests run",
                "have changed, and flow cannot tell whether the same tests run",
            ],
            Self::FewerTests => [
                "runs fewer tests than before",
                "run fewer tests than before",
            ],
            Self::Loosened => [
                "has changed, and the check fails with its earlier settings",
                "have changed, and the check fails with their earlier settings",
            ],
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
    let mut declared: IndexMap<(&str, &str), Vec<ChangedTest>> = IndexMap::new();
    for exception in exceptions {
        match reading(exception) {
            Some((name, reason)) => declared
                .entry((name, reason))
                .or_default()
                .push(exception.as_changed(Some(reason))),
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
            let changed = ChangedTest {
                test: name.into(),
                ..harmless.as_changed(Some(reason))
            };
            declared.insert((name, reason), vec![changed]);
        }
    }

    let shown = undeclared.iter().take(MOST_UNDECLARED);
    let mut changed_tests: Vec<ChangedTest> = shown.map(|it| it.as_changed(None)).collect();
    for ((name, _), mut tests) in declared {
        if tests.len() > MOST_FOR_ONE {
            tests.truncate(1);
            tests[0].test = name.into();
        }
        changed_tests.extend(tests);
    }
    Settled {
        undeclared,
        has_declared,
        changed_tests,
    }
}
