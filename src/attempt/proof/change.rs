//! Gathers all that the run has changed in a step's repo, and splits it into code and tests.

use crate::attempt::checks::Subject;
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::disk::read_plain;
use crate::git::Git;
use crate::model::{Change, FOLDER, ProofSubject, Work, net};
use crate::test_files::{Commands, Split, TestPaths};
use crate::workspace::{blocking, changes_since};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::path::Path;

pub struct RunChange {
    /// The files with the whole change.
    pub(super) work: Subject,
    pub(super) changes: Vec<Change>,
    pub about: ProofSubject,
}

impl RunChange {
    /// `files` is the digest of the files that the checks have passed on.
    pub async fn gather(
        attempt: &Attempt<'_>,
        runner: &CommandRunner,
        step: &StepChanges<'_>,
        files: Option<String>,
    ) -> Result<Self> {
        let work = Subject::work(attempt, runner, step).await?;
        // A step in a worktree of its own does not have what others have landed since it began.
        let earlier = match attempt.terms().workspace.is_own_worktree() {
            true => attempt.request.history.run_changes.clone(),
            false => attempt.run_changes(),
        };
        let in_groups = &attempt.request.history.group_changes;
        let own = step.in_place.iter().chain(&step.unlanded);
        let recorded = net(earlier.iter().chain(in_groups).chain(own));
        let mut changes = recorded.clone();
        if matches!(attempt.request.work, Work::LastCheck(_)) {
            // On a branch, what commands and people have done in the tree is delivered too.
            let in_tree = attempt
                .workspaces()
                .changes_in_branch_tree(attempt.repo())
                .await?;
            changes = net(changes.iter().chain(&in_tree));
        }
        let (blobs, dir) = (attempt.folder().blobs(), work.tree.dir.clone());
        let changes = blocking(move || {
            for change in changes.iter_mut().filter(|change| !change.is_unkept()) {
                if !blobs.is_as_left(&dir, change)? {
                    change.after = blobs.take(&dir.join(&change.path))?;
                }
            }
            Ok(net(&changes))
        });
        let changes = changes.await?;
        let about = ProofSubject {
            recorded: ProofSubject::digest(&recorded),
            found: ProofSubject::digest(&changes),
            files,
        };
        Ok(Self {
            work,
            changes,
            about,
        })
    }

    /// Takes as the change all that the files have gained since they parted from `commit`.
    pub(super) async fn widen_to(&mut self, attempt: &Attempt<'_>, commit: &str) -> Result<()> {
        let content = self.work.identify(attempt).await?.content;
        let head = attempt.request.workspace.head.clone();
        let (root, dir) = (
            attempt.checkout_root().to_owned(),
            self.work.tree.dir.clone(),
        );
        let (blobs, commit) = (attempt.folder().blobs(), commit.to_owned());
        let changes = blocking(move || {
            let head = head.as_deref().unwrap_or("HEAD");
            let base = Git::at(&root).text(&["merge-base", "--end-of-options", &commit, head]);
            let base = base
                .ok()
                .with_context(|| format!("`{commit}` is no commit of this history"))?;
            changes_since(&root, &blobs, &base, &dir, &content)
        });
        self.changes = changes.await?;
        self.changes
            .retain(|change| !Path::new(&change.path).starts_with(FOLDER));
        Ok(())
    }

    pub(super) async fn split(&self, attempt: &Attempt<'_>) -> Result<Split> {
        let (blobs, dir) = (attempt.folder().blobs(), self.work.tree.dir.clone());
        let (changes, tooling) = (self.changes.clone(), attempt.request.tooling.clone());
        blocking(move || {
            let by_path: HashMap<_, _> = changes.iter().map(|it| (it.path.as_str(), it)).collect();
            let versions = |path: &str| match by_path.get(path) {
                Some(change) => change
                    .versions()
                    .filter_map(|blob| blobs.text(blob))
                    .collect(),
                None => read_plain(&dir.join(path)).into_iter().collect(),
            };
            let commands = Commands::new(&tooling.checks, versions);
            let paths = TestPaths::new(&tooling.test_files);
            Ok(Split::of(&changes, &paths, &commands, &|blob| {
                blobs.text(blob)
            }))
        })
        .await
    }

    /// The test files and the checks' settings in which the run has done more than add tests.
    pub async fn edited_tests(&self, attempt: &Attempt<'_>) -> Result<Vec<String>> {
        let split = self.split(attempt).await?;
        Ok(split
            .edits
            .altered_files()
            .map(|file| file.path.clone())
            .collect())
    }
}
