//! A commit of the history, and what can be told of it without running anything.

use super::case::Case;
use super::case_file::is_test_path;
use crate::git::{self, Git};
use crate::model::{FOLDER, Problem};
use crate::test_files::{is_code, is_test};
use crate::text::slug;
use anyhow::{Result, ensure};
use std::path::Path;

/// Why a commit makes no case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dropped {
    Known,
    Merge,
    NoParent,
    NoMessage,
    OddPath,
    NoTest,
    NoCode,
    InstallFailed,
    NoCheck,
    FailedBefore,
    PassesWithout,
    FailsWith,
    Flaky,
    Timeout,
}

impl Dropped {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Known => "already in the file",
            Self::Merge => "a merge",
            Self::NoParent => "no parent",
            Self::NoMessage => "no message",
            Self::OddPath => "a path that a case cannot hold",
            Self::NoTest => "no test file changed",
            Self::NoCode => "no code changed",
            Self::InstallFailed => "the install failed",
            Self::NoCheck => "no check was found",
            Self::FailedBefore => "the parent fails without the new tests",
            Self::PassesWithout => "the tests pass without the change",
            Self::FailsWith => "the tests fail with the change",
            Self::Flaky => "flaky",
            Self::Timeout => "timed out",
        }
    }
}

pub struct Commit {
    pub id: String,
    parents: Vec<String>,
    message: String,
}

impl Commit {
    /// The latest `count` commits, newest first.
    pub fn last(checkout: &Path, count: u32) -> Result<Vec<Self>> {
        let git = Git::at(checkout);
        let head = git.output(&["rev-parse", "--verify", "HEAD"])?;
        ensure!(
            head.status.success(),
            Problem::new("the repo has no commit yet").help("mine it once it has some history")
        );
        let count = format!("--max-count={}", count.min(i32::MAX as u32));
        let format = [
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=%H %P%n%B",
        ];
        let log = git.bytes(&[&["log", "-z", &count], &format[..], &["HEAD", "--"]].concat())?;
        let parse = |entry: &[u8]| {
            let entry = String::from_utf8_lossy(entry);
            let (ids, message) = entry.split_once('\n')?;
            let mut ids = ids.split_whitespace().map(String::from);
            Some(Self {
                id: ids.next()?,
                parents: ids.collect(),
                message: message.trim().replace("\r\n", "\n"),
            })
        };
        Ok(git::fields(&log).filter_map(parse).collect())
    }

    pub fn short_id(&self) -> &str {
        &self.id[..10]
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The case that this commit would make, and the paths other than tests that it changes.
    pub(super) fn candidate(&self, git: &Git) -> Result<Result<(Case, Vec<String>), Dropped>> {
        let parent = match &self.parents[..] {
            [] => return Ok(Err(Dropped::NoParent)),
            [_] if self.message.is_empty() => return Ok(Err(Dropped::NoMessage)),
            [parent] => parent,
            _ => return Ok(Err(Dropped::Merge)),
        };
        for commit in [parent, &self.id] {
            git::fetch_files(git, commit, |_| false)?;
        }
        let compare = ["diff-tree", "-r", "-z", "--name-only", "--no-renames"];
        let changed = git.bytes(&[&compare[..], &[parent, &self.id]].concat())?;
        let mut tests = Vec::new();
        let mut others = Vec::new();
        for path in git::fields(&changed) {
            match str::from_utf8(path) {
                Ok(path) if Path::new(path).starts_with(FOLDER) => {}
                Ok(path) if is_test_path(path) && is_test(path) => tests.push(path.to_owned()),
                Ok(path) if is_test_path(path) => others.push(path.to_owned()),
                _ => return Ok(Err(Dropped::OddPath)),
            }
        }
        if tests.is_empty() {
            return Ok(Err(Dropped::NoTest));
        }
        if !others.iter().any(|path| is_code(path)) {
            return Ok(Err(Dropped::NoCode));
        }
        let id = format!("{}-{}", self.short_id(), slug(self.subject()));
        let case = Case {
            id: id.trim_end_matches('-').into(),
            task: self.message.clone(),
            base: parent.clone(),
            reference: self.id.clone(),
            tests,
            check: None,
        };
        Ok(Ok((case, others)))
    }
}
