//! Works out each changed file's version for the two trials: the old tests on the new code, and the
//! new tests on the old code.

use super::commands::Commands;
use super::edits::{TestEdits, TestText, words};
use super::examples::with_rewritten_examples;
use super::part::{Part, Pieces};
use super::paths::{TestPaths, any_of};
use super::regions::{Format, Regions};
use super::source::Language;
use super::tables::Table;
use crate::model::{Blob, Change, manifests};
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

static RUST_MODULE: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"mod ([a-z0-9_]+);"]));
static RUST_DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r"(?:fn|struct|enum|trait|type|const|static|macro_rules!) ([A-Za-z0-9_]+)"])
});

#[derive(Clone, Debug, PartialEq)]
pub enum Version {
    Before,
    After,
    /// The code of one version with the tests of the other.
    Mixed(String),
}

pub struct SplitFile {
    pub change: Change,
    /// The file for the old tests on the new code.
    pub with_old_tests: Version,
    /// The file for the new tests on the old code.
    pub with_old_code: Version,
    has_code: bool,
    /// What has changed in it besides code.
    parts: Vec<Part>,
    /// For a file that holds both code and tests, the text of its tests before and after.
    inline_tests: Option<[String; 2]>,
    /// Whether it is a new file whose tests use what its code defines.
    tests_its_new_code: bool,
}

pub struct Split {
    pub files: Vec<SplitFile>,
    pub edits: TestEdits,
    /// The files of code or prose in whose documentation an example has been changed or removed.
    pub rewritten_examples: Vec<String>,
}

/// Gives a version's text. It gives `None` for one that is large, is no text or is not stored.
pub type Read<'a> = &'a dyn Fn(&Blob) -> Option<String>;

impl Split {
    pub fn of(changes: &[Change], paths: &TestPaths, commands: &Commands, read: Read) -> Self {
        let split = |change| SplitFile::of(change, paths, commands, read);
        let mut files: Vec<SplitFile> = changes.iter().map(split).collect();
        add_test_modules(&mut files);
        keep_test_dependencies(&mut files);
        let new_packages = new_packages(changes);
        let texts = files
            .iter()
            .filter_map(|file| file.test_text(&new_packages, read));
        let edits = TestEdits::of(texts.collect());
        // Inline tests that have moved with their code cannot be put back where they were.
        if edits.has_only_moved_inline_tests {
            for file in files.iter_mut().filter(|file| file.inline_tests.is_some()) {
                file.with_old_tests = Version::After;
            }
        }
        let mut rewritten_examples = with_rewritten_examples(changes, read);
        rewritten_examples.retain(|path| paths.part(path).is_none());
        Self {
            files,
            edits,
            rewritten_examples,
        }
    }

    pub fn has_code(&self) -> bool {
        self.files.iter().any(|file| file.has_code)
    }

    pub fn has(&self, part: Part) -> bool {
        self.files.iter().any(|file| file.parts.contains(&part))
    }
}

impl SplitFile {
    fn of(change: &Change, paths: &TestPaths, commands: &Commands, read: Read) -> Self {
        let path = &change.path;
        let of_script = commands
            .runs_script(path)
            .map(|only_lints| match only_lints {
                true => Part::LinterSettings,
                false => Part::RunnerSettings,
            });
        let part = paths.part(path).or(of_script);
        if part.is_none() && paths.is_prose(path) {
            return Self {
                has_code: false,
                ..Self::whole(change, None)
            };
        }
        let mixed = part.is_none().then(|| Self::mixed(change, commands, read));
        mixed.flatten().unwrap_or_else(|| Self::whole(change, part))
    }

    /// `part` is `None` for code.
    fn whole(change: &Change, part: Option<Part>) -> Self {
        let (with_old_tests, with_old_code) = match part {
            None => (Version::After, Version::Before),
            Some(Part::TestDependencies) => (Version::After, Version::After),
            Some(_) => (Version::Before, Version::After),
        };
        Self {
            change: change.clone(),
            with_old_tests,
            with_old_code,
            has_code: part.is_none(),
            parts: part.into_iter().collect(),
            inline_tests: None,
            tests_its_new_code: false,
        }
    }

    /// Gives `None` if the file is of no kind that holds both code and tests, or cannot be read.
    fn mixed(change: &Change, commands: &Commands, read: Read) -> Option<Self> {
        let name = change.path.rsplit('/').next()?;
        let text = |version: &Option<Blob>| version.as_ref().map_or(Some(String::new()), read);
        let texts = || Some([text(&change.before)?, text(&change.after)?]);
        if name == "go.mod" {
            // It does not say which modules are for tests. One that is only added cannot harm old code.
            let [old, new] = texts().filter(|_| change.before.is_some())?;
            let lines: HashSet<&str> = new.lines().collect();
            let has_only_grown = old.lines().all(|line| lines.contains(line));
            return has_only_grown.then(|| Self::whole(change, Some(Part::TestDependencies)));
        }
        if Table::is_manifest(name) {
            let [old, new] = texts()?.map(|text| Table::read(name, &text, commands));
            let (old, new) = (old?, new?);
            let mixes = [new.with_tests_of(&old)?, old.with_tests_of(&new)?];
            return Some(Self::from_pieces(
                change,
                [old.pieces(), new.pieces()],
                mixes,
            ));
        }
        let format = Format::of(name)?;
        let [old, new] = texts()?.map(|text| Regions::read(format, &text, commands));
        let mixes = [new.with_tests_of(&old), old.with_tests_of(&new)];
        Some(Self::from_pieces(
            change,
            [old.pieces(), new.pieces()],
            mixes,
        ))
    }

    /// `mixes` are the new code with the old tests, and the old code with the new tests.
    fn from_pieces(change: &Change, [old, new]: [Pieces; 2], mixes: [String; 2]) -> Self {
        let differs = |part: &Part| old.text_of(*part) != new.text_of(*part);
        let mut parts: Vec<Part> = Part::OF_TESTS.into_iter().filter(differs).collect();
        let has_code = old.code != new.code;
        let has_dependencies = !has_code && differs(&Part::TestDependencies);
        let has_both_versions = change.versions().count() == 2;
        // The settings of a package that is new, or gone, say nothing about the earlier tests.
        let is_whole_package = has_code && !has_both_versions && !parts.contains(&Part::Tests);
        if is_whole_package || (parts.is_empty() && !has_dependencies) {
            return Self::whole(change, None);
        }
        let [old_tests, old_code] = mixes.map(Version::Mixed);
        let with_old_tests = match () {
            () if !has_code && !has_dependencies => Version::Before,
            () if parts.is_empty() || change.after.is_none() => Version::After,
            () => old_tests,
        };
        let with_old_code = match () {
            () if !has_code => Version::After,
            () if !has_both_versions => Version::Before,
            () => old_code,
        };
        let tests = [old.text_of(Part::Tests), new.text_of(Part::Tests)];
        let used: HashSet<&str> = words(&tests[1]).collect();
        let mut defined = RUST_DEFINITION.captures_iter(&new.code);
        let tests_its_new_code =
            change.before.is_none() && defined.any(|found| used.contains(&found[1]));
        let inline_tests = parts.contains(&Part::Tests).then_some(tests);
        parts.extend(has_dependencies.then_some(Part::TestDependencies));
        Self {
            change: change.clone(),
            with_old_tests,
            with_old_code,
            has_code,
            parts,
            inline_tests,
            tests_its_new_code,
        }
    }

    fn test_text(&self, new_packages: &[&str], read: Read) -> Option<TestText<'_>> {
        let change = &self.change;
        let part = *self
            .parts
            .iter()
            .find(|part| Part::OF_TESTS.contains(part))?;
        let text = |version: &Option<Blob>| version.as_ref().map_or(Some(String::new()), read);
        let is_program = part == Part::Tests && Language::of(&change.path).is_some();
        let whole = || is_program.then(|| Some([text(&change.before)?, text(&change.after)?]))?;
        let is_in_new_package = new_packages
            .iter()
            .any(|folder| change.path.starts_with(folder));
        Some(TestText {
            change,
            part,
            texts: self.inline_tests.clone().or_else(whole),
            is_inline: self.inline_tests.is_some(),
            needs_new_code: self.tests_its_new_code || is_in_new_package,
        })
    }
}

/// A Rust module that only tests declare belongs to the tests, whatever its file is called.
fn add_test_modules(files: &mut [SplitFile]) {
    let mut modules = HashSet::new();
    for file in files.iter() {
        let path = &file.change.path;
        let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        let own_folder = format!("{}/", path.trim_end_matches(".rs"));
        let texts = file.inline_tests.iter().flatten();
        for found in texts.flat_map(|text| RUST_MODULE.captures_iter(text)) {
            modules.extend([folder, &own_folder].map(|folder| format!("{folder}{}", &found[1])));
        }
    }
    for file in files {
        let path = &file.change.path;
        let mut ends = path.match_indices(['/', '.']).map(|(end, _)| end);
        if path.ends_with(".rs") && ends.any(|end| modules.contains(&path[..end])) {
            *file = SplitFile::whole(&file.change, Some(Part::Tests));
        }
    }
}

/// A lock file must fit its manifests. If only the tests' dependencies have changed, it stays new.
fn keep_test_dependencies(files: &mut [SplitFile]) {
    let is_manifest = |file: &&SplitFile| !manifests::locks_above(&file.change.path).is_empty();
    let changed: Vec<&SplitFile> = files.iter().filter(is_manifest).collect();
    let is_for_tests = |file: &&SplitFile| file.parts.contains(&Part::TestDependencies);
    if changed.iter().any(|file| file.has_code) || !changed.iter().any(is_for_tests) {
        return;
    }
    for file in files {
        if file.has_code
            && file
                .change
                .path
                .rsplit('/')
                .next()
                .is_some_and(manifests::is_lock)
        {
            *file = SplitFile::whole(&file.change, Some(Part::TestDependencies));
        }
    }
}

/// The folders of new crates and modules, whose tests no build finds without their manifests.
fn new_packages(changes: &[Change]) -> Vec<&str> {
    const MANIFESTS: [&str; 4] = ["Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts"];
    let new = changes.iter().filter(|change| change.before.is_none());
    let folders = new.filter_map(|change| {
        MANIFESTS
            .iter()
            .find_map(|name| change.path.strip_suffix(name))
    });
    folders.filter(|folder| folder.ends_with('/')).collect()
}
