//! A repo that holds the files of one commit, and nothing that leads to any other.

use super::ProjectFiles;
use super::case::Case;
use crate::disk::{remove, remove_all};
use crate::git::{self, Git};
use crate::model::FOLDER;
use crate::test_files::is_test;
use crate::workspace::blocking;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

const LINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

/// The repo's git configuration. It names a user, since playbooks may commit where git knows none.
const SETTINGS: &str = "[user]\nname = flow\nemail = flow@localhost\n[commit]\ngpgSign = false\n\
                        [gc]\nauto = 0\n[maintenance]\nauto = false\n";

#[derive(PartialEq)]
struct TreeEntry {
    mode: u32,
    id: String,
}

type Files = BTreeMap<PathBuf, TreeEntry>;

#[derive(Clone)]
pub struct ThrowawayRepo {
    pub root: PathBuf,
    /// The user's repo, which is only read.
    pub source: Git,
}

impl ThrowawayRepo {
    /// Makes the repo. Its one commit has the files of `base`, with `project_files` in place of
    /// their `.flow/`. It gets no history, which could hold a case file or code that the reference
    /// brings back.
    pub async fn create(&self, base: &str, project_files: &Arc<ProjectFiles>) -> Result<()> {
        let repo = self.clone();
        let base = base.to_owned();
        let project_files = project_files.clone();
        blocking(move || repo.fill(&base, &project_files)).await
    }

    fn fill(&self, base: &str, project_files: &ProjectFiles) -> Result<()> {
        let git_dir = self.root.join(".git");
        let format = self.source.text(&["rev-parse", "--show-object-format"])?;
        git::init(&git_dir, &format, SETTINGS)?;
        fs::write(git_dir.join("HEAD"), "ref: refs/heads/main\n")?;
        // A filter such as that of git-lfs would look for a remote.
        fs::write(git_dir.join("info/attributes"), "* -filter\n")?;
        fs::write(git_dir.join("info/exclude"), "/.venv\n")?;

        let git = Git::at(&self.root);
        git::fetch_files(&self.source, base, |_| true)?;
        let top = self.source.bytes(&["ls-tree", "-z", base])?;
        let is_kept = |line: &&[u8]| parse(line).is_some_and(|(path, _)| path != Path::new(FOLDER));
        let lines: Vec<&[u8]> = git::fields(&top).filter(is_kept).collect();
        self.copy_objects(&git, &lines)?;
        let tree = git.feed(&["mktree", "-z"], &git::joined(lines))?;
        let tree = String::from_utf8_lossy(&tree);
        git.bytes(&["read-tree", "--reset", "-u", tree.trim()])?;

        for (path, file) in &project_files.files {
            self.write(path, file.mode, &mut &file.content[..])?;
        }
        let paths = project_files.files.keys();
        let paths = git::joined(paths.map(|path| path.as_os_str().as_bytes()));
        let add = ["update-index", "--add", "--replace", "-z", "--stdin"];
        git.feed(&add, &paths)?;
        git.bytes(&["commit", "--quiet", "--message", "Start"])?;
        Ok(())
    }

    /// Copies the objects that these lines of `git ls-tree` name, and all below them.
    fn copy_objects(&self, git: &Git, lines: &[&[u8]]) -> Result<()> {
        let entries = lines.iter().filter_map(|line| parse(line));
        let entries = entries.filter(|(_, entry)| entry.mode != SUBMODULE);
        let ids: String = entries.map(|(_, entry)| entry.id + "\n").collect();
        let pack = [
            "pack-objects",
            "--revs",
            "--stdout",
            "--quiet",
            "--window=0",
        ];
        let mut packer = self.source.feeding(&pack, ids.as_bytes())?;
        let mut packer = packer
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let objects = packer.stdout.take().context("git has no output")?;
        let indexed = git.finish(git.feeding(&["index-pack", "--stdin"], &[])?.stdin(objects));
        let packed = packer.wait_with_output()?;
        let said = String::from_utf8_lossy(&packed.stderr);
        ensure!(
            indexed.is_ok() || said.is_empty(),
            "git cannot read a commit's files: {}",
            said.trim()
        );
        indexed.map(drop)
    }

    /// Puts the hidden tests in place. It also restores the tests that the reference leaves alone,
    /// so that a contender gains nothing by weakening them.
    pub async fn restore_tests(&self, case: &Case) -> Result<()> {
        let is_lasting =
            |path: &Path, is_unchanged| is_unchanged && is_test(&path.to_string_lossy());
        self.take(case, case.tests.clone(), is_lasting).await
    }

    /// Makes these paths what they are in the reference.
    pub async fn copy_from_reference(&self, case: &Case, paths: Vec<String>) -> Result<()> {
        self.take(case, paths, |_, _| false).await
    }

    /// Copies `paths` from the reference, and each other file that `is_also` accepts. `is_also`
    /// gets a file's path, and whether that file is the same in the base.
    async fn take(
        &self,
        case: &Case,
        paths: Vec<String>,
        is_also: fn(&Path, bool) -> bool,
    ) -> Result<()> {
        let repo = self.clone();
        let case = case.clone();
        blocking(move || {
            git::fetch_files(&repo.source, &case.reference, |_| true)?;
            let base = repo.files_of(&case.base)?;
            let mut files = repo.files_of(&case.reference)?;
            files.retain(|path, entry| {
                paths.iter().any(|named| path.starts_with(named))
                    || is_also(path, base.get(path) == Some(entry))
            });
            for path in &paths {
                repo.clear(path.as_ref())?;
            }
            repo.write_all(&files)
        })
        .await
    }

    fn files_of(&self, commit: &str) -> Result<Files> {
        let lines = self.source.bytes(&["ls-tree", "-r", "-z", commit])?;
        let entries = git::fields(&lines).filter_map(parse);
        let is_kept = |(path, entry): &(PathBuf, TreeEntry)| {
            let is_inside = path.iter().all(|part| part != ".." && part != ".git");
            is_inside && entry.mode != SUBMODULE && !path.starts_with(FOLDER)
        };
        Ok(entries.filter(is_kept).collect())
    }

    fn write_all(&self, files: &Files) -> Result<()> {
        let mut pending = files.iter();
        let ids = files.values().map(|entry| entry.id.as_str());
        self.source.read_objects(ids, |object| {
            let (path, entry) = pending.next().context("git gave too many objects")?;
            let (content, _) = object.with_context(|| format!("git lacks {}", path.display()))?;
            self.write(path, entry.mode, content)
        })
    }

    /// Leaves nothing at `path`, and only real folders on the way there.
    fn clear(&self, path: &Path) -> Result<()> {
        let mut whole = self.root.clone();
        for part in path {
            open_folder(&whole).with_context(|| format!("cannot make {}", whole.display()))?;
            whole.push(part);
        }
        remove_all(&whole)
    }

    fn write(&self, path: &Path, mode: u32, content: &mut dyn Read) -> Result<()> {
        self.clear(path)?;
        let whole = self.root.join(path);
        let mut write = || {
            if mode == LINK {
                let mut target = Vec::new();
                content.read_to_end(&mut target)?;
                return symlink(OsStr::from_bytes(&target), &whole);
            }
            let mut options = fs::File::options();
            options.write(true).create_new(true).mode(mode & 0o777);
            std::io::copy(content, &mut options.open(&whole)?).map(drop)
        };
        write().with_context(|| format!("cannot write {}", whole.display()))
    }
}

/// Makes `path` a folder that can be written in, whatever an agent has left there.
fn open_folder(path: &Path) -> std::io::Result<()> {
    const OPEN: u32 = 0o700;
    let folder = path.symlink_metadata().ok().filter(|found| found.is_dir());
    match folder.map(|folder| folder.permissions().mode()) {
        Some(mode) if mode & OPEN == OPEN => Ok(()),
        Some(mode) => fs::set_permissions(path, fs::Permissions::from_mode(mode | OPEN)),
        None => remove(path).and_then(|()| fs::create_dir(path)),
    }
}

/// Parses a line of `git ls-tree -z`: `MODE TYPE ID`, a tab, and the path.
fn parse(line: &[u8]) -> Option<(PathBuf, TreeEntry)> {
    let tab = line.iter().position(|&byte| byte == b'\t')?;
    let mut words = str::from_utf8(&line[..tab]).ok()?.split(' ');
    let entry = TreeEntry {
        mode: u32::from_str_radix(words.next()?, 8).ok()?,
        id: words.nth(1)?.into(),
    };
    Some((OsStr::from_bytes(&line[tab + 1..]).into(), entry))
}
