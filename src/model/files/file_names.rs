//! The names of the files in a run's folder. docs/journal.md says what each holds.

use std::collections::BTreeSet;

pub const JOURNAL: &str = "journal.jsonl";
pub const LOCK: &str = "lock";
pub const SOCKET: &str = "control";
pub const TASK: &str = "task.txt";
pub const RUN_DIFF: &str = "run.diff";
pub const UNDONE_PATCH: &str = "patches/undone.patch";
pub const SUMMARY: &str = "summary.txt";
pub const REPORT: &str = "report.md";
pub const DETACHED_LOG: &str = "logs/detached.log";
/// The start of the name of each file that a follow-up has from its pull request.
pub const FORGE_FILES: &str = "logs/from-forge-";
pub const SCRATCH: &str = "snapshots";
/// The ending of the file that holds an attempt's answer as a person has edited it.
pub const EDITED: &str = "edited.md";
/// The ending of the file to which an attempt moves the answer of the command or the text before it.
pub const EARLIER_ANSWER: &str = "earlier.txt";
/// The folder for the comments on lines that no agent has read yet.
pub const COMMENTS: &str = ".comments";
/// This file holds how many records the journal had when a person took the run off the inbox's top.
pub const DISMISSED: &str = ".dismissed";
/// The folder for the private homes of sandboxed programs. Its name begins with a dot, so that no
/// playbook has it as an `output`.
pub const STATE: &str = ".homes";
/// The folder for the records of what steps have done to each checkout's ignored files.
pub const QUARANTINE: &str = ".quarantine";
const FOLDERS: [&str; 7] = [
    "logs", "patches", "blobs", SCRATCH, STATE, QUARANTINE, COMMENTS,
];

/// This limit leaves room for an attempt's number and an extension in a name of 255 bytes.
const MAX_STEM: usize = 160;

/// Whether flow needs this name for itself in a run's folder.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_lowercase();
    [
        JOURNAL, LOCK, SOCKET, TASK, RUN_DIFF, SUMMARY, REPORT, DISMISSED,
    ]
    .iter()
    .chain(&FOLDERS)
    .any(|&own| own == name)
        || (name.starts_with("playbook") && name.ends_with(".json"))
}

/// A step's id as part of a file's name. `number` is added if characters had to be replaced or cut,
/// so that two ids never give one name. It is also added if the step `is_twin` of an earlier one,
/// whose id differs only in case, since macOS takes two such names for one.
pub fn file_stem(id: &str, number: usize, is_twin: bool) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-[]/".contains(c);
    let stem: String = id
        .chars()
        .map(|c| {
            if c == '/' {
                '.'
            } else if is_plain(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    if !is_twin && stem.len() <= MAX_STEM && id.chars().all(is_plain) {
        return stem;
    }
    format!("{}~{number}", &stem[..stem.floor_char_boundary(MAX_STEM)])
}

/// The name of one of an attempt's files, relative to the run's folder.
pub fn log_name(stem: &str, attempt: u32, part: &str) -> String {
    format!("logs/{stem}.{attempt}.{part}")
}

/// The folder that gets the ignored files which a step has made in a worktree.
pub fn aside_name(stem: &str) -> String {
    format!("patches/{stem}.ignored")
}

/// The file with the answer of the agent or the judge whose log this is.
pub fn answer_beside(log: &str) -> String {
    format!("{}answer.md", log.strip_suffix("log").unwrap_or(log))
}

/// The logs among `files` whose names begin with an attempt's `prefix`, in the order in which they
/// were made. Each comes with its part: `setup`, "" for the step's own, `check-1` or `judge-2`.
pub fn parts_of<'a>(prefix: &str, files: &'a BTreeSet<String>) -> Vec<(&'a str, &'a String)> {
    let own = files
        .range(prefix.to_owned()..)
        .map_while(|name| Some((name.strip_prefix(prefix)?, name)));
    let mut parts: Vec<_> = own
        .filter_map(|(rest, name)| Some((rest.strip_suffix("log")?.trim_end_matches('.'), name)))
        .collect();
    parts.sort_by_key(|(part, _)| {
        (
            *part != "setup",
            part.rsplit('-')
                .next()
                .and_then(|number| number.parse::<u32>().ok()),
        )
    });
    parts
}

pub fn patch_name(stem: &str, attempt: u32, ending: &str) -> String {
    format!("patches/{stem}.{attempt}.{ending}")
}

/// The file with the message that the run gave a commit.
pub fn commit_message_name(commit: &str) -> String {
    format!("logs/commit-{commit}.txt")
}

/// The bundle that saves a commit made in a clone, since the clone may be deleted with the cache.
pub fn commit_bundle_name(commit: &str) -> String {
    format!("commit-{commit}.bundle")
}
