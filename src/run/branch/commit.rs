//! Commits all that has changed in a run's trees, through git itself.

use super::hooks::{self, Draft};
use super::identity::RunBranch;
use super::parent::check_commit_exists;
use super::refusals::{failure_of, log_name, record_repo_failure};
use super::rework;
use super::screening::{Screened, screen, secrets_of};
use crate::attempt::TreeOperations;
use crate::model::{
    BranchStart, Change, Event, Failure, FailureCause, Merge, MergeKind, RepoId,
    commit_bundle_name, commit_message_name,
};
use crate::process::{Job, Launcher};
use crate::resolve::{commit_message, merge_message};
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::{Recorder, RunSink};
use crate::secrets::Secrets;
use crate::text::{excerpt, some_of};
use crate::workspace::{Branches, CommitChanges, Merger, Stage, Staged, Touched, blocking};
use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MESSAGE: &str = "logs/commit.txt";

#[derive(Clone, Copy, PartialEq)]
pub enum CommitOutcome {
    Done,
    /// A tree has changed since its checks passed. The commit is tried again after they rerun.
    AwaitsChecks,
}

/// Commits the run's work in one repo.
struct Committer<'a> {
    dispatcher: &'a Dispatcher,
    recorder: &'a Recorder,
    operations: TreeOperations<'a>,
    stage: Stage,
    stage_folder: PathBuf,
    branches: Branches,
    repo: RepoId,
    start: &'a BranchStart,
    name: &'a str,
    message: String,
    secrets: Secrets,
    /// The commit that the tree builds on. Outside a merge, it is the new commit's parent.
    head: String,
    merge: Option<Merge>,
    /// The changes that steps have made since `head`.
    work: Vec<Change>,
}

/// `has_rechecked` says that the checks have just run, because an earlier call asked for them.
pub async fn commit_all(
    dispatcher: &Dispatcher,
    starts: &[BranchStart],
    launcher: &Launcher,
    has_rechecked: bool,
) -> Result<CommitOutcome> {
    let mut outcome = CommitOutcome::Done;
    for start in starts {
        let done = commit_one(dispatcher, start, launcher, has_rechecked).await;
        let done = record_repo_failure(dispatcher.recorder(), launcher, &start.repo, done)?;
        if done == Some(CommitOutcome::AwaitsChecks) {
            outcome = CommitOutcome::AwaitsChecks;
        }
    }
    Ok(outcome)
}

async fn commit_one(
    dispatcher: &Dispatcher,
    start: &BranchStart,
    launcher: &Launcher,
    has_rechecked: bool,
) -> Result<CommitOutcome> {
    let recorder = dispatcher.recorder();
    let workspaces = dispatcher.workspaces();
    let name = recorder.read(|state| state.branch_name().to_owned());
    let sink = RunSink(recorder);
    let repo = start.repo.clone();
    let secrets = secrets_of(dispatcher, &repo).await?;
    let merge = recorder.read(|state| state.branches[&repo].merge.clone());
    let message = dispatcher.resolve(|resolver| match &merge {
        Some(merge) if !merge.has_one_parent() => {
            merge_message(resolver, &repo, &secrets, &merge.name)
        }
        _ => commit_message(resolver, &repo, &secrets),
    })?;
    let request = dispatcher.tree_request(&repo);
    let operations = dispatcher.tree_operations(&request, &sink, launcher);
    let committer = Committer {
        dispatcher,
        recorder,
        stage: operations.stage(&name).await?,
        operations,
        stage_folder: workspaces.stage_folder(&repo),
        branches: Branches::of(workspaces.places.checkout(&repo)),
        name: &name,
        message,
        secrets,
        head: recorder.read(|state| state.branches[&repo].tip.clone()),
        merge,
        work: recorder.read(|state| state.uncommitted(&repo)),
        repo,
        start,
    };
    let has_verdict = dispatcher.has_verdict(&start.repo, launcher);
    committer.commit(has_rechecked, has_verdict).await
}

impl Committer<'_> {
    async fn commit(
        &self,
        has_rechecked: bool,
        has_verdict: impl Future<Output = bool>,
    ) -> Result<CommitOutcome> {
        let Self {
            branches,
            name,
            head,
            ..
        } = self;
        let parent = self.parent();
        let tip = branches.tip(name)?;
        if let Some(made) = self.unrecorded_commit(&tip)? {
            // A hook may have changed files before the crash, so the commit counts as changed.
            return self.record_commit(made, None).await;
        }
        let filled = async { Ok((self.fill().await?, branches.files(self.base())?)) };
        let (mut staged, files_of_base) = filled.await.or_else(|error: anyhow::Error| {
            self.recorder
                .read(|state| check_commit_exists(state, self.start, head))?;
            Err(error)
        })?;
        let must_merge = self.merge.as_ref().map(|it| it.kind) == Some(MergeKind::Commit);
        if !must_merge && staged.files == files_of_base {
            return Ok(CommitOutcome::Done);
        }
        self.require_resolved().await?;
        // A command, a hook or a person may have changed the tree after its checks.
        if !has_rechecked && self.has_checks() && !has_verdict.await {
            return self.recheck();
        }

        if let Some(objection) = self.screen(&staged.files).await?.objection {
            bail!("nothing was committed, since {objection}");
        }
        if tip.as_ref().is_some_and(|tip| !self.builds_on(tip)) {
            bail!(
                "the branch {name} has moved since the run began at {}, so nothing was committed. \
                 Move it back, or take the work from the run's tree or from `flow diff`",
                &parent[..parent.len().min(10)]
            );
        }
        if self.has_commits() {
            self.recorder
                .read(|state| RunBranch::of(state, self.start).check_own())?;
        }
        branches.refuse_checked_out(name)?;
        if self.operations.install_if_changed().await? {
            staged = self.fill().await?;
        }
        self.recorder.run.write(MESSAGE, self.message.as_bytes())?;
        let committed = self.run_hooks_and_git(tip.as_deref()).await;
        let tip = branches.tip(name)?;
        if let Some(made) = self.unrecorded_commit(&tip)? {
            let is_as_staged = branches.files(made)? == staged.files;
            return self
                .record_commit(made, is_as_staged.then_some(staged))
                .await;
        }
        if self.is_branch_unused() && tip.as_deref() == Some(parent) {
            self.move_branch(Some(parent), None)?;
        }
        match committed {
            Ok(()) => bail!("the branch {name} was moved while git committed, perhaps by a hook"),
            Err(error) if !rework::is_from_hook(&error) => Err(error),
            // A formatter's hook refuses once it has mended the files, and takes them the next time.
            Err(_) if !has_rechecked && self.fill().await?.files != staged.files => self.recheck(),
            Err(error) => {
                let subject = excerpt(self.message.lines().next().unwrap_or_default(), 100);
                let reason = format!("nothing was committed, since a hook refused \"{subject}\"");
                let failure = Failure {
                    reason,
                    ..failure_of(&error)
                };
                Err(rework::send_back(self.recorder, &self.repo, failure))
            }
        }
    }

    /// The new commit's first parent.
    fn parent(&self) -> &str {
        match &self.merge {
            Some(merge) if merge.has_one_parent() => &merge.theirs,
            Some(merge) => &merge.ours,
            None => &self.head,
        }
    }

    /// The commit whose files have none of the work that is still to be committed.
    fn base(&self) -> &str {
        match &self.merge {
            Some(merge) if merge.has_one_parent() => &merge.theirs,
            _ => &self.head,
        }
    }

    /// Whether the branch may be at `tip` before the commit.
    fn builds_on(&self, tip: &str) -> bool {
        tip == self.parent() || self.merge.as_ref().is_some_and(|it| it.ours == tip)
    }

    fn checkout(&self) -> &Path {
        self.dispatcher.workspaces().places.checkout(&self.repo)
    }

    /// Sends a merge back if nobody has seen its conflicts, or if a file still has markers.
    async fn require_resolved(&self) -> Result<()> {
        let Some(merge) = self.merge.as_ref().filter(|it| it.needs_mending()) else {
            return Ok(());
        };
        rework::hand_over_merge(self.recorder, &self.repo)?;
        let (merger, dir) = (
            Merger::of(self.checkout()),
            self.operations.tree().await?.dir,
        );
        let changed = self.work.iter().map(|change| &change.path);
        let mut marked = Vec::new();
        for path in BTreeSet::from_iter(changed.chain(&merge.conflicts)) {
            marked.extend(merger.has_markers(merge, &dir, path)?.then_some(path));
        }
        if marked.is_empty() {
            return Ok(());
        }
        let failure = Failure::new(format!("conflict markers are left in {}", some_of(marked)));
        let failure = failure.with_cause(Some(FailureCause::Merge));
        Err(rework::send_back(self.recorder, &self.repo, failure))
    }

    /// `tip` is where the branch is now.
    async fn run_hooks_and_git(&self, tip: Option<&str>) -> Result<()> {
        let parent = self.parent();
        if let Some(merge) = self.merge.as_ref().filter(|it| !it.has_one_parent()) {
            self.stage.add_parent(&merge.theirs)?;
        }
        if self.operations.is_confined() {
            let draft = Draft {
                branch: self.name,
                parent,
                message: &self.recorder.run.path(MESSAGE),
                flags: self.flags(),
            };
            let log = log_name(self.recorder, "hooks", &self.repo);
            hooks::run_confined(&self.operations, &self.stage, &self.branches, draft, &log).await?;
            self.fill().await?;
        }
        if tip != Some(parent) {
            self.move_branch(tip, Some(parent))?;
        }
        self.run_git().await
    }

    fn flags(&self) -> Vec<String> {
        let keys = self.dispatcher.config().git.get();
        let signs_off = keys.is_some_and(|keys| keys.signoff.is_true());
        Vec::from_iter(signs_off.then(|| "--signoff".into()))
    }

    fn has_commits(&self) -> bool {
        self.recorder
            .read(|state| !state.branches[&self.repo].commits.is_empty())
    }

    /// Whether the branch has only been made for the commit that is under way.
    fn is_branch_unused(&self) -> bool {
        self.start.is_new && !self.has_commits()
    }

    async fn screen(&self, target: &str) -> Result<Screened> {
        screen(
            self.dispatcher,
            &self.repo,
            &self.secrets,
            self.base(),
            target,
        )
        .await
    }

    /// Gives all that a commit changes since `head`. It takes the commit off the branch again if git or a hook
    /// has put something in it that must not be there.
    async fn inspect(&self, commit: &str, touched: Touched) -> Result<Vec<Change>> {
        let stage = self.stage.clone();
        let (head, made) = (self.head.clone(), commit.to_owned());
        let unmeasured = blocking(move || stage.unmeasured(&head, &made, &touched)).await?;
        let Screened { changes, objection } = self.screen(commit).await?;
        let objection = if !unmeasured.is_empty() {
            format!(
                "git's commit also changed {}, which the run has not. \
                 Look for the cause in git's hooks and settings. The work stays in the run's tree",
                some_of(&unmeasured)
            )
        } else if let Some(objection) = objection {
            objection
        } else if let Some(secret) = self.secrets.find(&self.branches.message(commit)?).first() {
            format!("a hook has put {} into the message", secret.kind)
        } else if self.base() == self.head {
            return Ok(changes);
        } else {
            let blobs = self.recorder.run.blobs();
            return Ok(CommitChanges::read(self.checkout(), blobs, &self.head, commit)?.changes);
        };
        let before = Some(self.parent()).filter(|_| !self.is_branch_unused());
        self.move_branch(Some(commit), before)?;
        bail!("nothing was committed, since {objection}")
    }

    /// A clone lies in the cache, so the run's folder keeps a copy of what only the clone has.
    fn keep_copy(&self, commit: &str) -> Result<()> {
        let repo = &self.repo;
        let is_clone = self
            .recorder
            .read(|state| state.header.facts(repo).is_clone);
        if is_clone && !self.branches.is_pushed(commit)? {
            let file = self.recorder.run.path(&commit_bundle_name(commit));
            self.branches.bundle(self.name, &file)?;
        }
        Ok(())
    }

    fn move_branch(&self, from: Option<&str>, to: Option<&str>) -> Result<()> {
        let run = &self.recorder.run;
        self.branches
            .change(self.name, from, to, &run.id, &run.lock_note())
    }

    /// Gives `tip` if it is a commit that this run has made and the journal does not have yet.
    fn unrecorded_commit<'t>(&self, tip: &'t Option<String>) -> Result<Option<&'t str>> {
        let Some(tip) = tip.as_deref().filter(|&tip| !self.builds_on(tip)) else {
            return Ok(None);
        };
        let made = Stage::last_commit(&self.stage_folder, self.checkout())?;
        Ok((made.as_deref() == Some(tip)).then_some(tip))
    }

    async fn fill(&self) -> Result<Staged> {
        let stage = self.stage.clone();
        let head = self.head.clone();
        let work = self.work.clone();
        blocking(move || stage.fill(&head, &work)).await
    }

    async fn run_git(&self) -> Result<()> {
        let message = self.recorder.run.path(MESSAGE);
        let settings = [
            "core.fsmonitor=",
            // The stage's reflog tells the run's own commit from anyone else's.
            "core.logAllRefUpdates=true",
            // git's housekeeping would go on in the background, and be killed half way.
            "gc.auto=0",
            "maintenance.auto=false",
        ];
        let mut args: Vec<String> = settings
            .iter()
            .flat_map(|&setting| ["-c".into(), setting.into()])
            .collect();
        if self.operations.is_confined() {
            args.extend(["-c", "core.hooksPath=/dev/null"].map(String::from));
        }
        args.extend(["commit", "--quiet", "--cleanup=whitespace"].map(String::from));
        args.push(format!("--file={}", message.display()));
        args.extend(self.flags());
        let variables = self.stage.variables();
        let job = Job {
            program: "git".into(),
            args,
            dir: self.operations.tree().await?.dir,
            env: variables
                .map(|(name, path)| (name.into(), path.display().to_string()))
                .into(),
        };
        self.operations
            .run(
                "nothing was committed, since `git commit`",
                job,
                &[&format!("refs/heads/{}", self.name)],
                &log_name(self.recorder, "commit", &self.repo),
            )
            .await
    }

    /// Without `staged`, the commit may hold other files than the checks have seen.
    async fn record_commit(&self, commit: &str, staged: Option<Staged>) -> Result<CommitOutcome> {
        let is_changed = staged.is_none();
        let (stage, work) = (self.stage.clone(), self.work.clone());
        let touched = blocking(move || stage.look_after_commit(&work, staged)).await?;
        let changes = self.inspect(commit, touched.clone()).await?;
        self.keep_copy(commit)?;
        let (stage, head) = (self.stage.clone(), commit.to_owned());
        let changes = blocking(move || {
            stage.follow_commit(&head, &changes, touched)?;
            Ok(changes)
        })
        .await
        .context("cannot bring the run's tree in line with its commit")?;
        self.recorder
            .run
            .write(&commit_message_name(commit), self.message.as_bytes())?;
        // The recheck is recorded first, so that no crash leaves a commit that only looks checked.
        let outcome = if is_changed && self.has_checks() {
            self.recheck()?
        } else {
            CommitOutcome::Done
        };
        self.recorder.record(Event::Committed {
            repo: self.repo.clone(),
            commit: commit.into(),
            fingerprint: Some(self.branches.fingerprint(commit)?),
            changes: Some(changes),
        })?;
        Ok(outcome)
    }

    fn has_checks(&self) -> bool {
        self.recorder.read(|state| {
            state
                .last_checks
                .checked_repos()
                .any(|repo| *repo == self.repo)
        })
    }

    fn recheck(&self) -> Result<CommitOutcome> {
        self.recorder.record(Event::Unchecked {
            repo: self.repo.clone(),
        })?;
        Ok(CommitOutcome::AwaitsChecks)
    }
}
