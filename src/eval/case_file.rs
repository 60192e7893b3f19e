//! Reads an eval's cases from `.flow/evals/NAME.toml`, and appends new ones to it.

use super::EvalPaths;
use super::case::Case;
use crate::config::{Format, Project, check_name};
use crate::document::{Diagnostics, Key, List, Read, read_text, table};
use crate::git::{self, Git};
use crate::model::{FOLDER, Located, Problem, Scalar, Source};
use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::rc::Rc;

const OPENING: &str = "# Cases for `flow eval run`. Edit them as you like: `flow eval mine` only adds to this file.\n\
                       format = 1\n";

table! {
    CaseFileKeys {
        /// The version of this file's format.
        format: Format,
        /// Tasks with a hidden answer.
        cases: List<CaseKeys>,
    }
}

table! {
    CaseKeys {
        /// Its name in the results.
        id: String,
        /// What a contender is told.
        task: String,
        /// The commit that a trial starts from.
        base: Revision,
        /// A commit in which the task is done.
        reference: Revision,
        /// The files or folders to take from the reference once the contender has finished.
        tests: List<TestPath>,
        /// Commands that exit 0 when the case is resolved. Default: the project's checks.
        check: List<String>,
    }
}

#[derive(Clone, Debug)]
pub struct Revision(String);

#[derive(Clone, Debug)]
pub struct TestPath(String);

impl Scalar for Revision {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let name = String::from_json(value)?;
        if name.is_empty() || name.contains(|c: char| c.is_control() || c == ':') {
            return Err(Problem::new("this names no commit").help("give a commit's id or a tag"));
        }
        Ok(Self(name))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl Scalar for TestPath {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let text = String::from_json(value)?;
        let path = text.trim_start_matches("./").trim_end_matches('/');
        if !is_test_path(path) {
            let problem = Problem::new(format!("`{text}` is no path among the repo's files"));
            let help = "write it from the repo's root, with no `..`, as in `tests/test_cart.py`";
            return Err(problem.help(help));
        }
        Ok(Self(path.into()))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

/// Whether a case may name `path` in its `tests`.
pub(super) fn is_test_path(path: &str) -> bool {
    let is_odd = |part: &str| ["", ".", ".."].contains(&part) || part.eq_ignore_ascii_case(".git");
    !path.contains(char::is_control)
        && !path.split('/').any(is_odd)
        && path.split('/').next() != Some(FOLDER)
}

impl CaseFileKeys {
    /// Reports every mistake that can be found without git.
    pub fn parse(source: &Rc<Source>, diagnostics: &mut Diagnostics) -> Option<Self> {
        let keys = Self::read(&Format::parse(source, diagnostics)?, diagnostics)?;
        let mut ids = HashSet::new();
        for case in keys.cases.items() {
            check_case(case, diagnostics);
            if let Some(id) = case.id.located().filter(|id| !ids.insert(&id.value)) {
                let problem = Problem::new(format!("two cases have the id `{}`", id.value));
                diagnostics.error(&id.span, problem.help("rename one of them"));
            }
        }
        Some(keys)
    }
}

fn check_case(case: &Located<CaseKeys>, diagnostics: &mut Diagnostics) {
    let required = [
        ("id", case.id.is_set()),
        ("task", case.task.is_set()),
        ("base", case.base.is_set()),
        ("reference", case.reference.is_set()),
        ("tests", case.tests.is_set()),
    ];
    for (key, is_set) in required {
        if !is_set && !case.has_unknown_key {
            let help = "a case needs `id`, `task`, `base`, `reference` and `tests`";
            let problem = Problem::new(format!("this case has no `{key}`"));
            diagnostics.error(&case.span, problem.help(help));
        }
    }
    if let Some(id) = case.id.located()
        && let Err(problem) = check_name(id)
    {
        diagnostics.error(&id.span, problem);
    }
    let texts = case.task.located().into_iter().chain(case.check.items());
    for blank in texts.filter(|text| text.trim().is_empty()) {
        let problem = Problem::new("this is empty");
        diagnostics.error(&blank.span, problem.help("fill it in"));
    }
    refuse_empty(&case.tests, "name a test", diagnostics);
    let help = "give a command, or leave the key out";
    refuse_empty(&case.check, help, diagnostics);
}

fn refuse_empty<T>(key: &Key<List<T>>, help: &str, diagnostics: &mut Diagnostics) {
    // A list also looks empty when all its items were refused.
    let is_empty = |list: &&Located<List<T>>| list.0.is_empty() && diagnostics.errors() == 0;
    if let Some(list) = key.located().filter(is_empty) {
        diagnostics.error(&list.span, Problem::new("the list is empty").help(help));
    }
}

/// The ids that git has for some names, all asked for at once.
struct Objects(HashMap<String, String>);

impl Objects {
    fn of(cases: &[Located<CaseKeys>], git: &Git) -> Result<Self> {
        let revisions = || {
            cases.iter().flat_map(|case| {
                let both = case.base.get().into_iter().chain(case.reference.get());
                both.map(move |revision| (revision, case.tests.items()))
            })
        };
        let commits = revisions().map(|(revision, _)| Self::commit_name(revision));
        let mut found = Self::look_up(commits.collect(), git)?;
        let mut files = Vec::new();
        let is_partial = git::is_partial(git)?;
        for (revision, tests) in revisions() {
            if is_partial && let Some(commit) = found.0.get(&Self::commit_name(revision)) {
                git::fetch_files(git, commit, |path| {
                    tests.iter().any(|test| path == test.0.as_str())
                })?;
            }
            files.extend(tests.iter().map(|path| Self::file_name(revision, path)));
        }
        found.0.extend(Self::look_up(files, git)?.0);
        Ok(found)
    }

    fn look_up(names: Vec<String>, git: &Git) -> Result<Self> {
        let input: String = names.iter().map(|name| format!("{name}\n")).collect();
        let output = git.feed(
            &["cat-file", "--batch-check=%(objectname)"],
            input.as_bytes(),
        )?;
        let output = String::from_utf8_lossy(&output);
        let answers = names.into_iter().zip(output.lines().map(String::from));
        // For an unknown name, git prints that name and a word such as "missing".
        Ok(Self(answers.filter(|(_, id)| !id.contains(' ')).collect()))
    }

    fn commit_name(revision: &Revision) -> String {
        format!("{}^{{commit}}", revision.0)
    }

    fn file_name(revision: &Revision, path: &TestPath) -> String {
        format!("{}:{}", revision.0, path.0)
    }

    fn commit(
        &self,
        revision: &Located<Revision>,
        diagnostics: &mut Diagnostics,
    ) -> Option<String> {
        let id = self.0.get(&Self::commit_name(revision));
        if id.is_none() {
            let problem = Problem::new(format!("the repo has no commit `{}`", revision.0));
            let help = "correct it, or fetch it, as with `git fetch --unshallow`";
            diagnostics.error(&revision.span, problem.help(help));
        }
        id.cloned()
    }

    fn case(&self, keys: &CaseKeys, diagnostics: &mut Diagnostics) -> Option<Case> {
        let revisions = [keys.base.located()?, keys.reference.located()?];
        let [base, reference] = revisions.map(|revision| self.commit(revision, diagnostics));
        let tests = keys.tests.values()?;
        let case = Case {
            id: keys.id.get()?.clone(),
            task: keys.task.get()?.clone(),
            base: base?,
            reference: reference?,
            tests: tests.into_iter().map(|path| path.0).collect(),
            check: keys.check.values(),
        };
        if case.base == case.reference {
            let problem = Problem::new("the base is the reference, so the task is done already");
            let help = "give the commit before it";
            diagnostics.error(&revisions[0].span, problem.help(help));
        }
        for path in keys.tests.items() {
            // A path that only the base has is a test that the reference removes.
            let has_it =
                |revision: &&Located<_>| self.0.contains_key(&Self::file_name(revision, path));
            if !revisions.iter().any(has_it) {
                let problem = Problem::new(format!("the reference has no `{}`", path.0));
                diagnostics.error(&path.span, problem.help("write it from the repo's root"));
            }
        }
        Some(case)
    }
}

pub struct CaseFile {
    source: Rc<Source>,
    pub cases: Vec<Case>,
}

impl CaseFile {
    /// Reads and checks the eval's file. A file that does not exist has no cases.
    pub fn load(project: &Project, paths: &EvalPaths) -> Result<Self> {
        let path = &paths.case_file;
        let text = path.exists().then(|| read_text(path)).transpose()?;
        let source = Source::new(path, &project.cwd, text.unwrap_or_default());
        let mut diagnostics = Diagnostics::default();
        let keys = CaseFileKeys::parse(&source, &mut diagnostics).unwrap_or_default();
        let objects = Objects::of(keys.cases.items(), &Git::at(&paths.checkout))?;
        let written = keys.cases.items().iter();
        let cases = written.filter_map(|keys| objects.case(keys, &mut diagnostics));
        let cases = cases.collect();
        diagnostics.into_result(Some(Self { source, cases }))
    }

    /// Whether the file has a case for this commit. A case that a person has commented out counts
    /// too, so that mining does not bring it back.
    pub(super) fn knows(&self, reference: &str) -> bool {
        let line = format!("reference = \"{reference}\"");
        self.cases.iter().any(|case| case.reference == reference)
            || self.source.text.contains(&line)
    }

    /// Appends a case. The file is never rewritten, so no edit is lost, even one that is saved
    /// meanwhile.
    pub(super) fn add(&self, case: &Case) -> Result<()> {
        let Source { path, name, .. } = &*self.source;
        let before = path.exists().then(|| read_text(path)).transpose()?;
        let before = before.unwrap_or_default();
        let opening = if before.is_empty() { OPENING } else { "" };
        let addition = format!("{opening}\n[[cases]]\n{}", toml::to_string(case)?);
        let mut diagnostics = Diagnostics::default();
        let extended = Source::new(path, path, before + &addition);
        CaseFileKeys::parse(&extended, &mut diagnostics);
        ensure!(
            diagnostics.errors() == 0,
            Problem::new(format!("{name} cannot take the case `{}`", case.id)).help(
                "write each of its cases under `[[cases]]`, or mine into another file with --name"
            )
        );
        let file = File::options().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(addition.as_bytes()))
            .with_context(|| format!("cannot write {name}"))
    }
}
