//! Builds git's commands, reads their output, and makes git folders of flow's own.

use crate::process::{mark, tree};
use anyhow::{Context, Result, anyhow, ensure};
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// This is the first version that has `rev-parse --show-object-format`.
const OLDEST_GIT: [u32; 2] = [2, 25];

/// flow unsets these. When a git hook runs flow, they would point every command at the hook's repo.
pub const REPO_VARIABLES: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_DIFF_OPTS",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
];

/// A submodule has this mode in an index or a commit.
pub const SUBMODULE: &str = "160000";

/// A reftable repo has one lock for all its refs, so runs that commit at once must wait for each other.
pub const REFTABLE_WAIT: &str = "reftable.lockTimeout=5000";

const OWN_SETTINGS: [&str; 6] = [
    "-c",
    "core.fsmonitor=",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    REFTABLE_WAIT,
];

#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
}

/// What a commit has at one path.
pub struct TreeEntry {
    pub mode: String,
    pub id: String,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            env: Vec::new(),
        }
    }

    pub fn env(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name, value.as_ref().into()));
        self
    }

    /// Marks the commands, so that a later flow can find them if this flow is killed.
    pub fn marked(self, mark: &str) -> Self {
        // An older git would fetch a missing object by whatever means the repo names.
        self.env(mark::VARIABLE, mark).env("GIT_ALLOW_PROTOCOL", "")
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in REPO_VARIABLES {
            command.env_remove(name);
        }
        // git must refresh no index, fetch nothing, and start no monitor or hook that a repo names.
        command
            .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")])
            .args(OWN_SETTINGS);
        command
            .args(args)
            .current_dir(&self.dir)
            .envs(self.env.iter().cloned());
        tree::end_with_flow(&mut command);
        command
    }

    /// Builds a command that reads `input`. A thread writes it, so neither side waits for the
    /// other.
    pub fn feeding(&self, args: &[&str], input: &[u8]) -> Result<Command> {
        let mut command = self.command(args);
        // Ctrl-C must not cut short the snapshot that saves an interrupted writer's work.
        command.process_group(0).stdin(Stdio::null());
        if !input.is_empty() {
            let (reader, mut writer) = std::io::pipe()?;
            let input = input.to_vec();
            // A failed write is ignored, since a git that stops reading reports its own error.
            std::thread::Builder::new().spawn(move || _ = writer.write_all(&input))?;
            command.stdin(reader);
        }
        Ok(command)
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.finish(&mut self.feeding(args, input)?)
    }

    pub fn finish(&self, command: &mut Command) -> Result<Vec<u8>> {
        let output = command.output().map_err(|error| self.not_started(error))?;
        let said = String::from_utf8_lossy(&output.stderr);
        if said.contains("No space left on device") {
            return Err(std::io::Error::from(rustix::io::Errno::NOSPC).into());
        }
        let name = command
            .get_args()
            .nth(OWN_SETTINGS.len())
            .unwrap_or_default()
            .display();
        ensure!(
            output.status.success(),
            "git {name} failed in {}: {}",
            self.dir.display(),
            said.trim()
        );
        Ok(output.stdout)
    }

    fn not_started(&self, error: std::io::Error) -> anyhow::Error {
        let cause = match error.kind() {
            ErrorKind::NotFound if self.dir.exists() => "; is git installed?",
            ErrorKind::NotFound => ", which is gone",
            _ => "",
        };
        anyhow::Error::new(error)
            .context(format!("cannot run git in {}{cause}", self.dir.display()))
    }

    /// Runs a command whose exit status is an answer, so a failure is no error.
    pub fn output(&self, args: &[&str]) -> Result<Output> {
        let output = self.feeding(args, &[])?.output();
        output.map_err(|error| self.not_started(error))
    }

    pub fn bytes(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.feed(args, &[])
    }

    /// Hands each object and its size to `read` in turn, or `None` for one that git has not got.
    pub fn read_objects<'a>(
        &self,
        ids: impl Iterator<Item = &'a str>,
        read: impl FnMut(Option<(&mut dyn Read, u64)>) -> Result<()>,
    ) -> Result<()> {
        let input: String = ids.map(|id| format!("{id}\n")).collect();
        if input.is_empty() {
            return Ok(());
        }
        // Without these, git maps as much of a pack into memory as it reads.
        let limits = [
            "-c",
            "core.packedGitLimit=32m",
            "-c",
            "core.packedGitWindowSize=8m",
            "-c",
            "core.bigFileThreshold=8m",
        ];
        let mut command = self.feeding(
            &[&limits[..], &["cat-file", "--batch=%(objectsize)"]].concat(),
            input.as_bytes(),
        )?;
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| self.not_started(error))?;
        let objects = child.stdout.take().context("git has no output");
        let outcome = objects.and_then(|objects| read_batch(BufReader::new(objects), &input, read));
        child.wait()?;
        outcome
    }

    /// Lists the files and submodules of a commit or a tree object.
    pub fn tree_entries(&self, tree: &str) -> Result<Vec<(OsString, TreeEntry)>> {
        let listing = self.bytes(&["ls-tree", "-r", "-z", "--full-tree", tree])?;
        // Each entry is `MODE TYPE ID\tPATH`.
        let entry = |line: &[u8]| {
            let (about, path) = line.split_at(memchr::memchr(b'\t', line)?);
            let mut words = str::from_utf8(about).ok()?.split(' ');
            let mode = words.next()?.into();
            let id = words.nth(1)?.into();
            Some((OsStr::from_bytes(&path[1..]).into(), TreeEntry { mode, id }))
        };
        let entries: Option<_> = fields(&listing).map(entry).collect();
        entries.context("git lists a commit's files in an unknown form")
    }

    /// Fills an empty index with the files of `commit`, whose content the repo need not have.
    pub fn fill_index(&self, commit: &str) -> Result<()> {
        let Err(error) = self.bytes(&["read-tree", commit]) else {
            return Ok(());
        };
        // In a partial clone, the `read-tree` of an older git insists on fetching every file.
        let listing = self.bytes(&["ls-tree", "-r", "-z", "--full-tree", commit]);
        listing
            .and_then(|listing| self.feed(&["update-index", "-z", "--index-info"], &listing))
            .map(drop)
            .map_err(|_| error)
    }

    /// Tells git that these files of the index are absent on purpose, and not deleted.
    pub fn skip_files<T: AsRef<[u8]>>(&self, paths: impl IntoIterator<Item = T>) -> Result<()> {
        let paths = joined(paths);
        if !paths.is_empty() {
            self.feed(
                &["update-index", "--skip-worktree", "-z", "--stdin"],
                &paths,
            )?;
        }
        Ok(())
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args)?)
            .trim_end_matches('\n')
            .into())
    }
}

/// Reads what `git cat-file --batch` prints for `ids`, which are one to a line.
fn read_batch(
    mut objects: impl BufRead,
    ids: &str,
    mut read: impl FnMut(Option<(&mut dyn Read, u64)>) -> Result<()>,
) -> Result<()> {
    for id in ids.lines() {
        let mut size = String::new();
        objects.read_line(&mut size)?;
        // A step may have destroyed the repo, and its changes must still be measured.
        let Ok(size) = size.trim().parse() else {
            read(None)?;
            continue;
        };
        let mut content = objects.by_ref().take(size);
        read(Some((&mut content, size)))?;
        std::io::copy(&mut content, &mut std::io::sink())?;
        let skipped = objects.skip_until(b'\n')?;
        ensure!(skipped == 1, "git cut the object {id} short");
    }
    Ok(())
}

/// Splits the output of a command that was run with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// Joins fields into the input of a command that is run with `-z`.
pub fn joined<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> Vec<u8> {
    fields
        .into_iter()
        .flat_map(|field| [field.as_ref(), b"\0"].concat())
        .collect()
}

/// Makes a git folder with no template, hook or branch. `settings` come after its format. It keeps
/// its refs in files, whatever the user's repo does, so flow may write them itself.
pub fn init(git_dir: &Path, object_format: &str, settings: &str) -> Result<()> {
    for folder in ["objects/info", "refs", "info"] {
        std::fs::create_dir_all(git_dir.join(folder))?;
    }
    let format = match object_format {
        // git before 2.29 knows only SHA-1, and refuses the `objectformat` extension.
        "sha1" => "[core]\nrepositoryformatversion = 0\n".into(),
        other => {
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {other}\n")
        }
    };
    std::fs::write(git_dir.join("config"), format + settings)?;
    std::fs::write(git_dir.join("HEAD"), "ref: refs/heads/none\n")?;
    Ok(())
}

/// Lets the repo at `git_dir` read the objects of the repo at `lender`.
pub fn borrow_objects(git_dir: &Path, lender: &Path) -> std::io::Result<()> {
    let objects = quoted(&lender.join("objects"));
    std::fs::write(git_dir.join("objects/info/alternates"), objects + "\n")
}

/// Whether the repo has dropped a commit, as it does some time after a rebase.
pub fn is_dropped(git: &Git, commit: &str) -> bool {
    // git says with status 1 that it has no such object.
    let output = git.output(&["cat-file", "-e", commit]);
    output.is_ok_and(|output| output.status.code() == Some(1))
}

/// Replaces `error` with a clearer one if the repo has dropped the `commit` that a tree builds on.
pub fn explain_if_dropped(git: &Git, commit: &str, error: anyhow::Error) -> anyhow::Error {
    if !is_dropped(git, commit) {
        return error;
    }
    anyhow!(
        "git no longer has the commit {}, which the work in {} builds on; \
         `flow resume` says how to go on",
        commit.get(..10).unwrap_or(commit),
        git.dir.display()
    )
}

/// Whether the repo has a tree object with this id. `id` may be any text.
pub fn has_tree(git: &Git, id: &str) -> bool {
    let is_id = id.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_id
        && git
            .text(&["cat-file", "-t", id])
            .is_ok_and(|kind| kind == "tree")
}

/// Quotes a path for git's configuration or its list of alternates.
pub fn quoted(path: &Path) -> String {
    let escaped = path
        .to_string_lossy()
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("\"{escaped}\"")
}

/// Whether `dir` is the top of a repo. An agent's sandbox may leave an empty `.git` folder, which
/// is none.
pub fn is_repo(dir: &Path) -> bool {
    dir.join(".git/HEAD").exists() || dir.join(".git").is_file()
}

/// Fails if `said`, the output of `git --version`, names a version that is too old.
pub fn check_git_version(said: &str) -> Result<()> {
    let version = said.split_whitespace().nth(2).unwrap_or_default();
    let numbers: Vec<u32> = version
        .split('.')
        .map_while(|number| number.parse().ok())
        .collect();
    let [major, minor] = OLDEST_GIT;
    // A version that cannot be parsed is accepted.
    let is_old = numbers.len() >= 2 && numbers[..2] < OLDEST_GIT[..];
    ensure!(
        !is_old,
        "git {version} is too old; install {major}.{minor} or later"
    );
    Ok(())
}
