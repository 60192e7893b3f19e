//! Merges commits of a user's repo. It only adds objects, and changes no ref, index or file there.

use crate::disk::{Temporary, read_plain};
use crate::git::{self, Git, SUBMODULE};
use crate::model::{Merge, Problem};
use crate::text::{excerpt, printable};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MOST_COMMITS: &str = "--max-count=30";
/// More paths than this would not fit on every system's command line.
const MOST_PATHS: usize = 200;

/// The scratch index and folder must hold all files, whatever the checkout leaves out.
const SETTINGS: &str = "'core.sparseCheckout=false' 'core.splitIndex=false' \
    'index.sparse=false' 'submodule.recurse=false'";

pub struct Merger {
    root: PathBuf,
    git: Git,
}

pub struct Merged {
    /// The id of a tree object, in which a file that conflicts has git's markers.
    pub files: String,
    pub conflicts: Vec<String>,
}

impl Merger {
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.into(),
            git: Git::at(root),
        }
    }

    /// Gives the latest commits that the two have in common. There is at least one.
    pub fn bases(&self, ours: &str, theirs: &str) -> Result<Vec<String>> {
        let found = self.git.output(&["merge-base", "--all", ours, theirs])?;
        let found = String::from_utf8_lossy(&found.stdout);
        ensure!(
            !found.is_empty(),
            Problem::new("git finds no commit that the two branches have in common")
                .help("in a shallow clone, run `git fetch --unshallow`")
        );
        Ok(found.lines().map(String::from).collect())
    }

    /// Merges in an empty folder, into which git only writes the files that the merge changes.
    /// `git merge-tree` could do without, but only since git 2.38. `name` labels their side.
    pub fn merge(&self, ours: &str, theirs: &str, name: &str) -> Result<Merged> {
        let bases = self.bases(ours, theirs)?;
        for commit in bases.iter().map(String::as_str).chain([ours, theirs]) {
            git::fetch_files(&self.git, commit, |_| false)?;
        }
        let scratch = Temporary::new("merge")?;
        let folder = scratch.path().join("files");
        fs::create_dir(&folder)?;
        let git = Git::at(&folder)
            .env(
                "GIT_DIR",
                self.git.text(&["rev-parse", "--absolute-git-dir"])?,
            )
            .env("GIT_WORK_TREE", &folder)
            .env("GIT_INDEX_FILE", scratch.path().join("index"))
            .env("GIT_CONFIG_PARAMETERS", SETTINGS)
            .env("GIT_LFS_SKIP_SMUDGE", "1");
        git.fill_index(ours)?;

        // Only git knows which files of a partial clone it needs, so here it may fetch them itself.
        let fetching = git.clone().env("GIT_NO_LAZY_FETCH", "0");
        let fetching = fetching.env("GIT_TERMINAL_PROMPT", "0");
        // git reads rules such as `merge=union` from the folder.
        let rules = git.bytes(&["ls-files", "-z", "--", ":(glob)**/.gitattributes"])?;
        fetching.feed(&["checkout-index", "--index", "-z", "--stdin"], &rules)?;
        let mut args = vec!["merge-recursive"];
        args.extend(bases.iter().map(String::as_str));
        args.extend(["--", ours, theirs]);
        let mut command = fetching.feeding(&args, &[])?;
        command.env(format!("GITHEAD_{ours}"), "this work");
        let output = command.env(format!("GITHEAD_{theirs}"), name).output()?;
        let conflicts = stage_conflicts(&git, &folder, name)?;
        // git ends with 1 after conflicts, and with more if it has not merged at all.
        let expected = i32::from(!conflicts.is_empty());
        ensure!(
            output.status.code() == Some(expected),
            "git cannot merge {name}: {}",
            excerpt(
                &String::from_utf8_lossy(&[output.stderr, output.stdout].concat()),
                500
            )
        );
        Ok(Merged {
            files: git.text(&["write-tree", "--missing-ok"])?,
            conflicts,
        })
    }

    /// Makes a commit that is on no branch.
    pub fn commit(&self, files: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec!["commit-tree", "--no-gpg-sign", "-m", message];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        args.push(files);
        self.git.text(&args)
    }

    /// Describes the commits that only `theirs` has. If `paths` are given, they must touch one.
    pub fn new_commits(&self, ours: &str, theirs: &str, paths: &[String]) -> Result<Vec<String>> {
        let range = format!("{ours}..{theirs}");
        let mut args = vec!["log", MOST_COMMITS, "--no-merges", "--no-show-signature"];
        args.extend([
            "--no-follow",
            "--encoding=UTF-8",
            "--format=%h %s",
            &range,
            "--",
        ]);
        args.extend(paths.iter().take(MOST_PATHS).map(String::as_str));
        let git = Git::at(&self.root).env("GIT_LITERAL_PATHSPECS", "1");
        // A partial clone may lack the trees of those commits, and the list is only a help.
        let log = git.output(&args)?.stdout;
        let describe = |line: &str| printable(&excerpt(line, 140));
        Ok(String::from_utf8_lossy(&log)
            .lines()
            .map(describe)
            .collect())
    }

    /// Whether the file at `path` below `dir` has more conflict markers than the two sides had. A
    /// line of `=` also underlines headings, so it only counts in a file that has conflicted.
    pub fn has_markers(&self, merge: &Merge, dir: &Path, path: &String) -> Result<bool> {
        let has_conflicted = merge.conflicts.contains(path);
        let count = |text: &str| {
            let is_marker = |line: &&str| {
                let signs = ["<<<<<<<", ">>>>>>>", "|||||||"];
                signs.iter().any(|sign| line.starts_with(sign))
                    || (has_conflicted && line.trim_end() == "=======")
            };
            text.lines().filter(is_marker).count()
        };
        let mut markers = count(&read_plain(&dir.join(path)).unwrap_or_default());
        for side in [&merge.ours, &merge.theirs] {
            if markers > 0 {
                let shown = self
                    .git
                    .output(&["cat-file", "blob", &format!("{side}:{path}")])?;
                markers = markers.saturating_sub(count(&String::from_utf8_lossy(&shown.stdout)));
            }
        }
        Ok(markers > 0)
    }
}

/// Stages each file that conflicts as git has left it, and gives their paths.
fn stage_conflicts(git: &Git, folder: &Path, name: &str) -> Result<Vec<String>> {
    // Each entry is `MODE ID STAGE\tPATH`, and stage 2 has our version.
    let listing = git.bytes(&["ls-files", "--unmerged", "-z"])?;
    let mut unmerged: BTreeMap<&[u8], Option<&str>> = BTreeMap::new();
    for entry in git::fields(&listing) {
        let tab =
            memchr::memchr(b'\t', entry).context("git lists a conflict in an unknown form")?;
        let (about, path) = (str::from_utf8(&entry[..tab])?, &entry[tab + 1..]);
        ensure!(
            !about.starts_with(SUBMODULE),
            "both this work and {name} have changed the submodule {}; merge them yourself",
            String::from_utf8_lossy(path)
        );
        let ours = unmerged.entry(path).or_default();
        *ours = ours.or(about.strip_suffix(" 2"));
    }
    if unmerged.is_empty() {
        return Ok(Vec::new());
    }
    // An older git puts a file that is in a folder's way under a new name, and does not stage it.
    let moved = git.bytes(&["ls-files", "--others", "-z"])?;
    unmerged.extend(git::fields(&moved).map(|path| (path, None)));

    let (mut written, mut untouched) = (Vec::new(), Vec::new());
    for (&path, ours) in &unmerged {
        match (
            folder.join(OsStr::from_bytes(path)).symlink_metadata(),
            ours,
        ) {
            (Ok(found), _) if !found.is_dir() => written.push(path),
            // git does not write a file that it leaves at our version.
            (Err(_), Some(ours)) => untouched.push([ours.as_bytes(), b"\t", path].concat()),
            _ => {}
        }
    }
    let update = |flags: &[&str], input: Vec<u8>| {
        git.feed(&[&["update-index", "-z"], flags].concat(), &input)
    };
    update(&["--force-remove", "--stdin"], git::joined(unmerged.keys()))?;
    update(&["--add", "--stdin"], git::joined(written))?;
    update(&["--index-info"], git::joined(untouched))?;
    let paths = unmerged.keys();
    Ok(paths
        .map(|path| String::from_utf8_lossy(path).into())
        .collect())
}
