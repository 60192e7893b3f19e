//! Commits all that has changed in a run's trees, through git itself.

use super::hooks;
use super::identity::RunBranch;
use super::parent::check_commit_exists;
use super::refusals::{log_name, record_repo_failure};
use super::screening::{Screened, screen, secrets_of};
use crate::attempt::TreeOperations;
use crate::model::{BranchStart, Change, Event, RepoId, commit_bundle_name, commit_message_name};
use crate::process::{Job, Launcher};
use crate::resolve::commit_message;
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::{Recorder, RunSink};
use crate::secrets::Secrets;
use crate::text::some_of;
use crate::workspace::{Branches, Stage, blocking, worktree};
use anyhow::{Context, Result, bail};
use std::path::PathBuf;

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
    parent: String,
    /// The changes that steps have made since `parent`.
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
    let message = dispatcher.resolve(|resolver| commit_message(resolver, &repo, &secrets))?;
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
        parent: recorder.read(|state| state.branches[&repo].tip.clone()),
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
            parent,
            ..
        } = self;
        let tip = branches.tip(name)?;
        if let Some(made) = self.unrecorded_commit(&tip)? {
            // A hook may have changed files before the crash, so the commit counts as changed.
            return self.record_commit(made, true).await;
        }
        let mut staged = self.fill().await.or_else(|error| {
            self.recorder
                .read(|state| check_commit_exists(state, self.start, parent))?;
            Err(error)
        })?;
        if staged == branches.files(parent)? {
            return Ok(CommitOutcome::Done);
        }
        // A command, a hook or a person may have changed the tree after its checks.
        if !has_rechecked && self.has_checks() && !has_verdict.await {
            return self.recheck();
        }

        if let Some(objection) = self.screen(&staged).await?.objection {
            bail!("nothing was committed, since {objection}");
        }
        if tip.as_ref().is_some_and(|tip| tip != parent) {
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
        if self.operations.is_confined() {
            hooks::run_confined(
                &self.operations,
                &self.stage,
                branches,
                name,
                parent,
                &self.recorder.run.path(MESSAGE),
                &log_name(self.recorder, "hooks", &self.repo),
            )
            .await?;
            self.fill().await?;
        }
        if tip.is_none() {
            self.move_branch(None, Some(parent))?;
        }
        let committed = self.run_git().await;
        let tip = branches.tip(name)?;
        if let Some(made) = self.unrecorded_commit(&tip)? {
            let is_changed = branches.files(made)? != staged;
            return self.record_commit(made, is_changed).await;
        }
        if self.is_branch_unused() && tip.as_ref() == Some(parent) {
            self.move_branch(Some(parent), None)?;
        }
        committed?;
        bail!("the branch {name} was moved while git committed, perhaps by a hook")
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
            &self.parent,
            target,
        )
        .await
    }

    /// Gives all that a commit changes. It takes the commit off the branch again if git or a hook
    /// has put something in it that must not be there.
    async fn inspect(&self, commit: &str) -> Result<Vec<Change>> {
        let stage = self.stage.clone();
        let work = self.work.clone();
        let (parent, made) = (self.parent.clone(), commit.to_owned());
        let unmeasured = blocking(move || stage.unmeasured(&parent, &made, &work)).await?;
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
        } else {
            return Ok(changes);
        };
        let before = Some(self.parent.as_str()).filter(|_| !self.is_branch_unused());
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
        let Some(tip) = tip.as_deref().filter(|&tip| tip != self.parent) else {
            return Ok(None);
        };
        let root = self.dispatcher.workspaces().places.checkout(&self.repo);
        let made = Stage::last_commit(&self.stage_folder, root)?;
        Ok((made.as_deref() == Some(tip)).then_some(tip))
    }

    async fn fill(&self) -> Result<String> {
        let stage = self.stage.clone();
        let parent = self.parent.clone();
        let work = self.work.clone();
        blocking(move || stage.fill(&parent, &work)).await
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

    /// `is_changed` says that the commit may hold other files than the checks have seen.
    async fn record_commit(&self, commit: &str, is_changed: bool) -> Result<CommitOutcome> {
        let changes = self.inspect(commit).await?;
        self.keep_copy(commit)?;
        let stage = self.stage.clone();
        let work = self.work.clone();
        let tree = self.operations.tree().await?;
        let head = commit.to_owned();
        blocking(move || {
            stage.restore(&work)?;
            worktree::set_head(&tree, &head)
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
