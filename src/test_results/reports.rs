//! Finds the JUnit XML files that a check has written.

use super::findings::{Ending, Findings};
use super::junit;
use super::output::Build;
use crate::model::Patterns;
use rustix::fs::{Mode, OFlags};
use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use walkdir::{DirEntry, WalkDir};

/// The size of the largest report or log that is read.
pub const MAX_BYTES: u64 = 256 << 20;
/// The clock that dates files lags behind the system's by less than this.
const CLOCK_LAG: Duration = Duration::from_millis(20);

const MAVEN: &str = "**/target/{surefire,failsafe}-reports/TEST-*.xml";
const GRADLE: &str = "**/build/test-results/**/TEST-*.xml";
const BUILD_FILES: [&str; 5] = [
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
];
/// Large folders that a wildcard does not lead into.
const PASSED_OVER: [&str; 4] = [".git", ".flow", ".venv", "node_modules"];

pub struct Reports {
    patterns: Vec<String>,
    /// A file that has not changed since then is from an earlier run.
    since: SystemTime,
}

impl Reports {
    pub fn from_now_on(patterns: &[String]) -> Self {
        let since = SystemTime::now();
        // A script may write its report at once, which Maven and Gradle are too slow to do.
        if !patterns.is_empty() {
            std::thread::sleep(CLOCK_LAG);
        }
        Self {
            patterns: patterns.to_vec(),
            since,
        }
    }

    pub fn read(mut self, root: &Path, build: &Build) -> Findings {
        if build.is_maven
            || build.is_gradle
            || BUILD_FILES.iter().any(|name| root.join(name).exists())
        {
            self.patterns.extend([MAVEN.into(), GRADLE.into()]);
        }
        let mut findings = Findings::default();
        for path in matching(root, &self.patterns) {
            if !self.is_new(&root.join(&path)) {
                // Gradle does not run a task again that has passed on the same input.
                if build.is_gradle {
                    findings.doubt_passes();
                }
                continue;
            }
            let file = open_plain(&root.join(&path)).filter(is_small_enough);
            let (mut tests, ending) = file
                .and_then(junit::read)
                .unwrap_or((Vec::new(), Ending::CUT_SHORT));
            if let Some(source) = source_of(root, &path) {
                for test in &mut tests {
                    test.file.get_or_insert_with(|| source.clone());
                }
            }
            findings.add(tests, ending);
        }
        findings
    }

    /// Goes by the time of the last change of any kind, which no program can set back.
    fn is_new(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|file| {
            let changed = Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
            self.since
                .duration_since(SystemTime::UNIX_EPOCH)
                .is_ok_and(|since| changed >= since)
        })
    }
}

/// Lists, from the root, all but folders that the patterns match. No link is followed.
fn matching(root: &Path, patterns: &[String]) -> BTreeSet<PathBuf> {
    let compiled = Patterns::new(patterns);
    let starts: BTreeSet<PathBuf> = patterns
        .iter()
        .map(|pattern| {
            let parts = pattern.split('/');
            parts
                .take_while(|part| !part.contains(['*', '?', '[', '{']))
                .collect()
        })
        .collect();
    let is_entered = |entry: &DirEntry| {
        entry.depth() == 0 || !PASSED_OVER.iter().any(|name| entry.file_name() == *name)
    };
    let mut paths = BTreeSet::new();
    for start in starts {
        let folder = start.parent().unwrap_or(&start);
        if crate::disk::refuse_links(root, &root.join(folder)).is_err() {
            continue;
        }
        let walk = WalkDir::new(root.join(&start)).follow_root_links(false);
        for entry in walk.into_iter().filter_entry(is_entered).flatten() {
            let Ok(path) = entry.path().strip_prefix(root) else {
                continue;
            };
            // A pattern may name a folder, in which runners leave other files too.
            let is_report = entry.depth() == 0 || path.extension().is_some_and(|end| end == "xml");
            if is_report && !entry.file_type().is_dir() && compiled.cover(&path.to_string_lossy()) {
                paths.insert(path.to_owned());
            }
        }
    }
    paths
}

/// Maven and Gradle name a report after its class, which is in a file of the same module.
fn source_of(root: &Path, report: &Path) -> Option<String> {
    let class = report.file_stem()?.to_str()?.strip_prefix("TEST-")?;
    let class = class.split('$').next()?.replace('.', "/");
    let module = report
        .ancestors()
        .find(|folder| folder.ends_with("target") || folder.ends_with("build"))?
        .parent()?;
    [("java", "java"), ("kotlin", "kt"), ("groovy", "groovy")]
        .iter()
        .map(|(folder, end)| module.join(format!("src/test/{folder}/{class}.{end}")))
        .find(|source| root.join(source).is_file())
        .map(|source| source.to_string_lossy().into_owned())
}

/// Opens a plain file. A check may have left a link in its place, or a pipe that would never end.
pub fn open_plain(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

pub fn is_small_enough(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.len() <= MAX_BYTES)
}
