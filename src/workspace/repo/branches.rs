//! Reads and moves the branches of a user's repo. Only a run on a branch moves any.

use super::locks::LockNote;
use crate::git::{self, Git};
use crate::model::Fingerprint;
use crate::text::excerpt;
use crate::workspace::blob_id;
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

const LONGEST_SUBJECT: usize = 120;

pub struct Branches {
    root: PathBuf,
    git: Git,
}

impl Branches {
    pub fn of(root: &Path) -> Self {
        Self {
            root: root.into(),
            git: Git::at(root),
        }
    }

    /// Gives the commit that a ref, or any other name that git knows, stands for.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        if name.starts_with(['-', '^']) {
            return Ok(None);
        }
        let commit = format!("{name}^{{commit}}");
        let output = self
            .git
            .output(&["rev-parse", "--verify", "--quiet", &commit])?;
        // git has more than one status for a name that it does not know.
        Ok(output.status.success().then(|| text(&output.stdout)))
    }

    pub fn tip(&self, branch: &str) -> Result<Option<String>> {
        self.commit(&format!("refs/heads/{branch}"))
    }

    /// Gives the subjects of the last few commits up to `commit`, the newest first.
    pub fn subjects(&self, commit: &str) -> Result<Vec<String>> {
        let log = self.git.bytes(&[
            "log",
            "--max-count=10",
            "--no-merges",
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=%s",
            commit,
            "--",
        ])?;
        let log = text(&log);
        let subjects = log.lines().filter(|subject| !subject.is_empty());
        Ok(subjects
            .map(|subject| excerpt(subject, LONGEST_SUBJECT))
            .collect())
    }

    /// Gives the full ref for a name that [`Self::commit`] knows, or `None` if it is no branch.
    pub fn full_name(&self, name: &str) -> Result<Option<String>> {
        let full = self
            .git
            .text(&["rev-parse", "--symbolic-full-name", name])?;
        let is_branch = full.starts_with("refs/heads/") || full.starts_with("refs/remotes/");
        Ok(is_branch.then_some(full))
    }

    /// Lists each branch's name and commit, local ones first. The names leave out the remote.
    pub fn all(&self) -> Result<Vec<(String, String)>> {
        let format = "--format=%(refname) %(objectname)";
        let listing = self
            .git
            .text(&["for-each-ref", format, "refs/heads", "refs/remotes"])?;
        let branch = |line: &str| {
            let (full, commit) = line.split_once(' ')?;
            let remote = || Some(full.strip_prefix("refs/remotes/")?.split_once('/')?.1);
            let name = full.strip_prefix("refs/heads/").or_else(remote)?;
            Some((name.into(), commit.into()))
        };
        Ok(listing.lines().filter_map(branch).collect())
    }

    pub fn check_name(&self, name: &str) -> Result<()> {
        let full = format!("refs/heads/{name}");
        let is_reserved = name.starts_with('-') || name == "HEAD" || name == "@";
        ensure!(
            !is_reserved && self.answer(&["check-ref-format", &full])?.is_some(),
            "git takes no branch named `{name}`; leave out spaces, `..` and any of ~^:?*[\\"
        );
        Ok(())
    }

    /// Fails if the branch is checked out anywhere, since moving it would leave those files behind.
    pub fn refuse_checked_out(&self, branch: &str) -> Result<()> {
        let listing = self.git.text(&["worktree", "list", "--porcelain"])?;
        let line = format!("branch refs/heads/{branch}");
        for worktree in listing.split("\n\n") {
            if worktree.lines().any(|other| other == line) {
                let first = worktree.lines().next().unwrap_or_default();
                let folder = first.trim_start_matches("worktree ");
                bail!("the branch {branch} is checked out in {folder}; switch to another there");
            }
        }
        Ok(())
    }

    /// Moves the branch to `to`, and fails unless it is at `from`. `None` stands for no branch. The
    /// branch's log names the `run`.
    pub fn change(
        &self,
        branch: &str,
        from: Option<&str>,
        to: Option<&str>,
        run: &str,
        note: &LockNote,
    ) -> Result<()> {
        let full = format!("refs/heads/{branch}");
        let from = from.unwrap_or_default();
        note.write(&self.root, &[&full])?;
        let output = match to {
            Some(to) => self
                .git
                .output(&["update-ref", "-m", &log_message(run), &full, to, from]),
            None => self.git.output(&["update-ref", "-d", &full, from]),
        }?;
        note.close(output.status.code().is_some())?;
        ensure!(
            output.status.success(),
            "git did not change the branch {branch}, and said \"{}\"; put that right, and try again",
            text(&output.stderr).lines().next().unwrap_or_default()
        );
        Ok(())
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub fn contains(&self, tip: &str, commit: &str) -> Result<bool> {
        let answer = self.answer(&["merge-base", "--is-ancestor", commit, tip])?;
        Ok(answer.is_some())
    }

    /// Works like [`Self::contains`], but gives `false` if the repo lacks either commit.
    pub fn holds(&self, tip: &str, commit: &str) -> Result<bool> {
        let are_here = self.commit(tip)?.is_some() && self.commit(commit)?.is_some();
        Ok(are_here && self.contains(tip, commit)?)
    }

    /// Counts the commits that `tip` has, and `other` lacks.
    pub fn count_beyond(&self, tip: &str, other: &str) -> Result<usize> {
        let range = format!("{other}..{tip}");
        Ok(self
            .git
            .text(&["rev-list", "--count", &range, "--"])?
            .parse()?)
    }

    /// Whether any remote branch has the commit, as far as the repo knows.
    pub fn is_pushed(&self, commit: &str) -> Result<bool> {
        let list = [
            "for-each-ref",
            "--count=1",
            "--contains",
            commit,
            "refs/remotes",
        ];
        Ok(!self.git.text(&list)?.is_empty())
    }

    pub fn fingerprint(&self, commit: &str) -> Result<Fingerprint> {
        let format = "--format=%at%n%s";
        let shown = self.git.bytes(&[
            "diff-tree",
            "-r",
            "-z",
            "--root",
            "--always",
            format,
            commit,
            "--",
        ])?;
        let mut parts = shown.splitn(3, |&byte| byte == b'\n' || byte == 0);
        let mut next = || parts.next().unwrap_or_default();
        Ok(Fingerprint {
            authored: text(next())
                .parse()
                .context("git gives the commit no date")?,
            subject: blob_id(next()),
            changes: blob_id(next()),
        })
    }

    /// Finds a commit up to `tip` that a rebase or an amendment has made of the one with that
    /// fingerprint. It looks no further back than `start`, if the repo still has that.
    pub fn rewritten(
        &self,
        tip: &str,
        start: &str,
        original: &Fingerprint,
    ) -> Result<Option<String>> {
        let log = self.git.text(&[
            "log",
            "--max-count=10000",
            "--no-merges",
            "--no-show-signature",
            "--ignore-missing",
            "--format=%H %at",
            tip,
            &format!("^{start}"),
            "--",
        ])?;
        let date = format!(" {}", original.authored);
        for commit in log.lines().filter_map(|line| line.strip_suffix(&date)) {
            if self.fingerprint(commit)?.matches(original) {
                return Ok(Some(commit.into()));
            }
        }
        Ok(None)
    }

    /// Whether the branch's log says that the `run` has made it, or that one of `commits` was made
    /// on it. git deletes the log with the branch, so a later branch of the same name says neither.
    pub fn has_logged(&self, branch: &str, run: &str, commits: &[String]) -> Result<bool> {
        let full = format!("refs/heads/{branch}");
        let log = self.git.text(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            &full,
            "--",
        ])?;
        let mut entries = log.lines().filter_map(|line| line.split_once(' '));
        Ok(entries.any(|(commit, message)| {
            let is_own = commits.iter().any(|own| own == commit);
            message == log_message(run) || (is_own && message.starts_with("commit"))
        }))
    }

    /// Gives the name and the tip of each branch that `branch` may have been merged into: its
    /// `base` or else the one that is checked out, the upstream of that, and the remotes' defaults.
    pub fn merge_targets(&self, branch: &str, base: Option<&str>) -> Result<Vec<(String, String)>> {
        let current = self.answer(&["symbolic-ref", "--quiet", "HEAD"])?;
        let base = base.or(current.as_deref());
        let format = "--format=%(refname) %(objectname) %(upstream)";
        let listing = self
            .git
            .text(&["for-each-ref", format, "refs/heads", "refs/remotes"])?;
        let refs = listing.lines().filter_map(|line| {
            let mut words = line.split(' ');
            Some((words.next()?, words.next()?, words.next()))
        });
        let own = format!("refs/heads/{branch}");
        let base = base.filter(|&base| base != own);
        let upstream = refs
            .clone()
            .find(|&(name, ..)| Some(name) == base)
            .and_then(|(.., upstream)| upstream);
        let is_target =
            |name: &str| [base, upstream].contains(&Some(name)) || name.ends_with("/HEAD");
        let targets = refs.filter(|(name, ..)| is_target(name));
        let short = |name: &str| name.splitn(3, '/').last().unwrap_or(name).to_owned();
        Ok(targets
            .map(|(name, tip, _)| (short(name), tip.into()))
            .collect())
    }

    /// Writes the branch's commits that no remote has to `file`.
    pub fn bundle(&self, branch: &str, file: &Path) -> Result<()> {
        let full = format!("refs/heads/{branch}");
        let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
        let mut command = self
            .git
            .feeding(&["bundle", "create", "-", &full, "--not", "--remotes"], &[])?;
        self.git.finish(command.stdout(draft.reopen()?))?;
        draft.as_file().sync_data()?;
        draft.persist(file)?;
        Ok(())
    }

    /// Takes the commits of a [`Self::bundle`] back. It gives `false` if that cannot be done, as
    /// when the repo lacks what they build on.
    pub fn unbundle(&self, file: &Path) -> Result<bool> {
        let output = self
            .git
            .output(&["bundle", "unbundle", &file.to_string_lossy()])?;
        Ok(output.status.success())
    }

    /// Gives the id of a commit's tree object.
    pub fn files(&self, commit: &str) -> Result<String> {
        self.git.text(&["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// Gives a commit's subject on one line, followed by its body.
    pub fn message(&self, commit: &str) -> Result<String> {
        let log = ["log", "-1", "--no-show-signature", "--format=%s%n%b"];
        self.git.text(&[&log[..], &[commit, "--"]].concat())
    }

    /// The commits, which are given newest first, in the form that `git am` reads.
    pub fn patches(&self, commits: &[String]) -> Result<Vec<u8>> {
        let mut args = vec!["log", "--no-walk=unsorted", "--format=email", "--binary"];
        args.extend(["--no-color", "--no-ext-diff", "--no-textconv"]);
        args.extend(["--src-prefix=a/", "--dst-prefix=b/"]);
        args.extend(commits.iter().rev().map(String::as_str));
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        self.git.bytes(&args)
    }

    pub fn check_identity(&self) -> Result<()> {
        ensure!(
            self.git.text(&["var", "GIT_COMMITTER_IDENT"]).is_ok(),
            "git does not know who you are, so it cannot commit; \
             set `user.name` and `user.email` with `git config`"
        );
        Ok(())
    }

    /// Lists the checkout's paths that differ from its `HEAD`, except for flow's own.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let listing = self
            .git
            .bytes(&["status", "--porcelain", "-z", "--no-renames"])?;
        let paths = git::fields(&listing).filter_map(|entry| entry.get(3..));
        Ok(paths
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .filter(|path| !Path::new(path).starts_with(crate::model::FOLDER))
            .collect())
    }

    /// Gives the folder of hooks, if the settings name one. A relative path starts at each tree.
    pub fn hooks_folder(&self) -> Result<Option<String>> {
        let values = self
            .git
            .text(&["config", "--path", "--get-all", "core.hooksPath"])?;
        // The last value is flow's own, which turns hooks off.
        Ok(values.lines().nth_back(1).map(Into::into))
    }

    /// Gives the folder of hooks if it lies inside the tree, as husky's does.
    pub fn hooks_in_tree(&self) -> Result<Option<String>> {
        let folder = self.hooks_folder()?.unwrap_or_default();
        let folder = folder.trim_start_matches("./").trim_end_matches('/');
        let is_inside = !folder.is_empty() && !folder.starts_with('/') && !folder.contains("..");
        Ok(is_inside.then(|| folder.into()))
    }

    /// Asks git a question. It gives `None` if git says no, which git does with status 1.
    fn answer(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.git.output(args)?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout))),
            Some(1) => Ok(None),
            _ => bail!("git {} failed: {}", args[0], text(&output.stderr)),
        }
    }
}

fn log_message(run: &str) -> String {
    format!("flow: run {run}")
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().into()
}
