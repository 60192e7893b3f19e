//! Works out a merge into the run's branch, and has the run go on from its result.

use super::upstream::RemoteTip;
use crate::model::{Change, Event, Merge, MergeKind, RepoId};
use crate::process::Launcher;
use crate::run::branch::{Postponed, RunBranch};
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::RunSink;
use crate::workspace::{CommitChanges, Merger, blocking};
use anyhow::{Result, bail};
use std::path::Path;

pub struct Merging<'a> {
    pub dispatcher: &'a Dispatcher,
    pub repo: &'a RepoId,
    pub branch: RunBranch<'a>,
    /// The base of the pull request.
    pub base: &'a RemoteTip,
}

impl Merging<'_> {
    /// Gives `None` if the branch already has all of the base.
    pub fn of_base(&self) -> Result<Option<Merge>> {
        let RunBranch {
            branches, known, ..
        } = &self.branch;
        let has_all = branches.holds(&known.tip, &self.base.commit)?;
        (!has_all).then(|| self.of_commits(self.base)).transpose()
    }

    pub fn of_commits(&self, theirs: &RemoteTip) -> Result<Merge> {
        self.merge(&self.branch.known.tip, theirs, MergeKind::Commit)
    }

    /// Moves all that has changed in the run's tree onto `theirs`.
    pub async fn of_work(&self, theirs: &RemoteTip, launcher: &Launcher) -> Result<Merge> {
        let recorder = self.dispatcher.recorder();
        let (request, sink) = (self.dispatcher.tree_request(self.repo), RunSink(recorder));
        let operations = self.dispatcher.tree_operations(&request, &sink, launcher);
        let stage = operations.stage(self.branch.name).await?;
        let tip = &self.branch.known.tip;
        let (head, work) = (tip.clone(), recorder.read(|it| it.uncommitted(self.repo)));
        let files = blocking(move || stage.fill(&head, &work)).await?.files;
        let draft = self.merger().commit(&files, &[tip], "Work in progress")?;
        self.merge(&draft, theirs, MergeKind::Move)
    }

    /// `work` is the commit that has the run's side.
    fn merge(&self, work: &str, theirs: &RemoteTip, kind: MergeKind) -> Result<Merge> {
        let (merger, name) = (self.merger(), theirs.name());
        let theirs = theirs.commit.clone();
        let merged = merger.merge(work, &theirs, &name)?;
        let message = format!("Merge of {name} in progress");
        Ok(Merge {
            kind,
            ours: self.branch.known.tip.clone(),
            result: merger.commit(&merged.files, &[work, &theirs], &message)?,
            commits: merger.new_commits(work, &theirs, &merged.conflicts)?,
            conflicts: merged.conflicts,
            failure: None,
            theirs,
            name,
        })
    }

    /// Whether the branch already has all their changes but not their commits, as when an agent has
    /// copied the files. Until they are merged, the pull request shows those changes as its own.
    pub fn is_made_by_hand(&self, merge: &Merge) -> Result<bool> {
        let files = |commit: &str| self.branch.branches.files(commit);
        let parted_at = &self.merger().bases(&merge.ours, &merge.theirs)?[0];
        Ok(files(&merge.result)? == files(&merge.ours)?
            && files(&merge.theirs)? != files(parted_at)?)
    }

    /// Records the merge, and fails with [`Postponed`].
    pub fn begin(&self, merge: Merge) -> Result<()> {
        let changes = match merge.kind {
            MergeKind::View => Vec::new(),
            _ => self.change_of_run(&merge)?,
        };
        self.dispatcher.recorder().record(Event::Merging {
            repo: self.repo.clone(),
            merge: Box::new(merge),
            changes,
        })?;
        bail!(Postponed)
    }

    /// The run's change is what the result has beyond their commit. But if that commit has some of
    /// the run's work, or lacks some of the base, it is all that the result has beyond the base.
    fn change_of_run(&self, merge: &Merge) -> Result<Vec<Change>> {
        let forked_at = &self.merger().bases(&merge.result, &self.base.commit)?[0];
        let is_apart = self.branch.held_by(&merge.theirs)?.is_empty()
            && self.branch.branches.holds(&merge.theirs, forked_at)?;
        let without = if is_apart { &merge.theirs } else { forked_at };
        let blobs = self.dispatcher.recorder().run.blobs();
        Ok(CommitChanges::read(self.root(), blobs, without, &merge.result)?.changes)
    }

    fn root(&self) -> &Path {
        self.dispatcher.workspaces().places.checkout(self.repo)
    }

    fn merger(&self) -> Merger {
        Merger::of(self.root())
    }
}
