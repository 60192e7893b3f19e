//! The files that checks are to run on, and what identifies them.

use super::quarantine;
use crate::attempt::trees::{self, TrackedTree};
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::folder::digest;
use crate::model::{Change, Work, net};
use crate::workspace::worktree::{Slot, WorktreeOptions, WorktreeSource, ignored_fingerprint};
use crate::workspace::{Content, Tree, blocking};
use anyhow::Result;
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// Says which files the checks are to run on.
#[derive(Clone)]
pub struct Subject {
    pub tree: Tree,
    /// The paths that the run has changed in that tree.
    pub work: BTreeSet<String>,
    /// The changes that are made on top of the tree's files. They take out what is no part of the
    /// subject.
    pub amendments: Vec<Change>,
    /// Whether the project's `install` must run, whatever the manifests say.
    pub must_install: bool,
    /// Whether the checkout's ignored files are taken as they are, with what steps did to them.
    pub skips_quarantine: bool,
}

/// A subject as it is at one moment.
pub struct Survey {
    pub source: WorktreeSource,
    pub options: WorktreeOptions,
    pub identity: Identity,
}

#[derive(Clone)]
pub struct Identity {
    pub content: Content,
    /// The fingerprint of the dependencies and ignored files that the checks get.
    ignored: u64,
}

impl Subject {
    /// The files of the step's workspace, as they would be delivered.
    pub async fn work(
        attempt: &Attempt<'_>,
        runner: &CommandRunner,
        changes: &StepChanges<'_>,
    ) -> Result<Self> {
        let tree = match &runner.worktree {
            Some(tracked) => tracked.tree.clone(),
            None => attempt.checkout().await?,
        };
        let workspaces = attempt.workspaces();
        let around = workspaces.worktree_around(&attempt.request.workspace);
        let of_run = workspaces.branch_tree(attempt.repo()).await?;
        let mut worktrees: Vec<_> = [runner.worktree.clone(), around, of_run]
            .into_iter()
            .flatten()
            .collect();
        worktrees.dedup_by_key(|tracked| tracked.tree.dir.clone());
        let of_run = attempt.run_changes().into_iter().map(|change| change.path);
        let own = changes.paths().into_iter().map(String::from);
        Ok(Self {
            work: of_run.chain(own).collect(),
            ..Self::new(tree, without_setup(&worktrees))
        })
    }

    /// The files of the step's repo without the run's changes.
    pub async fn base(attempt: &Attempt<'_>, changes: &StepChanges<'_>) -> Result<Self> {
        let workspaces = attempt.workspaces();
        let mut made = attempt.run_changes();
        let step = &attempt.request.workspace;
        if workspaces.group_worktree(step).is_none() {
            made.extend_from_slice(&changes.in_place);
        }
        if matches!(attempt.request.work, Work::LastCheck(_)) {
            // On a branch, what commands and people have done in the tree is delivered too.
            let in_tree = workspaces.changes_in_branch_tree(attempt.repo()).await?;
            let began: HashMap<_, _> = in_tree.iter().map(|it| (&it.path, &it.before)).collect();
            let is_since_commit = |change: &Change| {
                let began = began.get(&change.path);
                began.is_some_and(|&began| *began != change.after)
            };
            let committed = made.iter().filter(|change| !is_since_commit(change));
            made = committed.chain(&in_tree).cloned().collect();
        }
        let mut amendments: Vec<Change> = net(&made).iter().map(Change::reversed).collect();
        let of_run = workspaces.branch_tree(attempt.repo()).await?;
        amendments.extend(without_setup(of_run.as_slice()));
        let tree = workspaces.run_destination(attempt.repo()).await?;
        Ok(Self::new(tree, amendments))
    }

    fn new(tree: Tree, amendments: Vec<Change>) -> Self {
        Self {
            tree,
            work: BTreeSet::new(),
            amendments,
            must_install: false,
            skips_quarantine: false,
        }
    }

    pub async fn identify(&self, attempt: &Attempt<'_>) -> Result<Identity> {
        let _no_landing = attempt.workspaces().landing_lock.read().await;
        Ok(self.survey(attempt).await?.identity)
    }

    /// The caller must hold the landing lock for as long as it relies on the listed files.
    pub async fn survey(&self, attempt: &Attempt<'_>) -> Result<Survey> {
        let mut source = trees::source_of(attempt, self.tree.clone()).await?;
        let mut options = trees::options_for(attempt, &source).await?;
        // Outside a branch, the checks stand in for those that the user would run in the checkout.
        options.small_files = !attempt.request.is_on_branch && !attempt.is_confined();
        if !self.skips_quarantine {
            options.quarantine = quarantine::current(attempt, source.checkout.clone()).await?;
        }
        let subject = self.clone();
        let last_surveyed = &attempt.host.checks.last_surveyed;
        let last = last_surveyed.take();
        let surveyed = blocking(move || {
            source.drop_litter(&subject.work);
            let plain = match last {
                Some((files, content)) if files.shares_files_with(&source.files) => content,
                _ => Content::of(&source.tree, &source.files),
            };
            let mut content = plain.clone();
            content.apply(&subject.amendments);
            let ignored = ignored_fingerprint(&source, &options)?;
            let survey = Survey {
                source,
                options,
                identity: Identity { content, ignored },
            };
            Ok((survey, plain))
        });
        let (survey, plain) = surveyed.await?;
        last_surveyed.replace(Some((survey.source.files.clone(), plain)));
        Ok(survey)
    }
}

/// The changes that take out what `setup` has done in these worktrees. A check tree runs it anew.
fn without_setup(worktrees: &[Rc<TrackedTree>]) -> Vec<Change> {
    let changes = worktrees
        .iter()
        .flat_map(|tracked| Slot::setup_changes(&tracked.tree.dir));
    net(&changes.collect::<Vec<_>>())
        .iter()
        .map(Change::reversed)
        .collect()
}

impl Identity {
    /// A digest of all that a verdict depends on: the files, the dependencies and the commands.
    pub fn key(&self, attempt: &Attempt, runner: &CommandRunner) -> String {
        let key = json!([self.key_of_files(attempt, runner), self.ignored]);
        digest(key.to_string().as_bytes())
    }

    /// Like [`Self::key`], but it stays the same when the checkout's ignored files change.
    pub fn key_of_files(&self, attempt: &Attempt, runner: &CommandRunner) -> String {
        let request = attempt.request;
        let mut env = runner.env_in("".as_ref());
        env.retain(|(name, _)| !name.starts_with("FLOW_"));
        let key = json!([
            self.content.digest(),
            request.tooling,
            request.worktree,
            request.sandbox,
            request.is_on_branch,
            env,
        ]);
        digest(key.to_string().as_bytes())
    }
}
