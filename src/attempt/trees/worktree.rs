//! Makes a worktree ready for work.

use crate::attempt::{Attempt, dependencies};
use crate::text::some_of;
use crate::workspace::worktree::{
    FreshWorktree, Mismatches, Worktree, WorktreeOptions, WorktreePool, WorktreeSource, check_out,
    default_caches,
};
use crate::workspace::{Tree, blocking};
use anyhow::Result;

/// What a worktree is prepared for.
#[derive(Clone, Copy, PartialEq)]
pub enum WorktreePurpose<'a> {
    /// The work of the step with this id.
    Work(&'a str),
    /// Checks that need only what any worktree has: a baseline for checks that ran in another
    /// worktree, or the checks of a sandboxed run.
    Checks,
    /// Checks that would otherwise run in the checkout, and so need its small ignored files.
    ChecksOfCheckout,
    /// The tree of a run on a branch, with the files of this commit.
    Branch(&'a str),
}

/// Takes a spare worktree or a new one, and prepares it with [`prepare_worktree`].
pub async fn fresh_worktree(
    attempt: &Attempt<'_>,
    purpose: WorktreePurpose<'_>,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let step = match purpose {
        WorktreePurpose::Work(step) => Some(step),
        _ => None,
    };
    let worktree = match attempt.workspaces().spares.take(step, attempt.repo()) {
        Some(worktree) => worktree,
        None => Worktree::new(WorktreePool::for_steps(attempt.checkout_root())?.take()?),
    };
    prepare_worktree(attempt, worktree, purpose, original).await
}

/// Gives `worktree` the files of `original`, and runs the project's `setup` in it if that is due.
pub async fn prepare_worktree(
    attempt: &Attempt<'_>,
    mut worktree: Worktree,
    purpose: WorktreePurpose<'_>,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let workspaces = attempt.workspaces();
    let settings = &attempt.request.worktree;
    attempt.show_activity("making its worktree ready");
    let checkout = attempt.checkout().await?;
    let head = attempt.request.workspace.head.clone();

    let no_landing = workspaces.landing_lock.read().await;
    let source = blocking(move || {
        let files = original.snapshot()?;
        let checkout = match original.is_checkout() {
            true => files.clone(),
            false => checkout.snapshot()?,
        };
        Ok(WorktreeSource {
            tree: original,
            files,
            checkout,
            head,
        })
    })
    .await?;
    let is_confined = attempt.is_confined();
    let cache = settings.cache.clone();
    let options = WorktreeOptions {
        copy: settings.copy.clone(),
        link: settings.link.clone(),
        cache: cache.unwrap_or_else(|| default_caches(&source.files)),
        small_files: purpose == WorktreePurpose::ChecksOfCheckout && !is_confined,
        is_from_fork: settings.is_from_fork,
        sandbox: attempt.request.sandbox.clone(),
        python: dependencies::python(attempt, &source.checkout).await?,
    };
    let status = dependencies::install_status(attempt, source.checkout.clone()).await?;
    let (mut worktree, mut fresh) = attempt
        .cancellable_file_work(move |stop| {
            worktree.slot.set_confined(is_confined)?;
            let fresh = worktree.reset(&source, &options, stop)?;
            Ok((worktree, fresh))
        })
        .await?;
    drop(no_landing);
    attempt.note_worktree(&worktree.dir);
    fresh.provisions.installed = status.map(|status| status.origin).unwrap_or_default();

    if let WorktreePurpose::Branch(commit) = purpose {
        fresh = with_files_of(attempt, fresh, commit.into()).await?;
    }

    if !settings.setup.is_empty() && worktree.needs_setup() {
        let launcher = attempt.launcher_in(&fresh.tree.dir, Some(&fresh.provisions))?;
        let what = "the worktree's setup";
        let dir = &fresh.tree.dir;
        dependencies::run_setup_commands(attempt, what, &settings.setup, dir, &launcher).await?;
        (worktree, fresh) = blocking(move || {
            worktree.finish_setup(&mut fresh)?;
            Ok((worktree, fresh))
        })
        .await?;
    }
    attempt.sink.activity(None);
    Ok((worktree, fresh))
}

/// Checks out `commit` in the worktree, and warns where the files have to differ from that commit.
async fn with_files_of(
    attempt: &Attempt<'_>,
    mut fresh: FreshWorktree,
    commit: String,
) -> Result<FreshWorktree> {
    let is_from_fork = attempt.request.worktree.is_from_fork;
    let (mismatches, fresh) =
        blocking(move || Ok((check_out(&mut fresh, &commit, is_from_fork)?, fresh))).await?;
    let Mismatches {
        moved_submodules,
        withheld,
    } = mismatches;
    if !withheld.is_empty() {
        attempt.warn(format!(
            "agents take settings from {}, so the run has your checkout's version and not the fork's",
            some_of(&withheld)
        ))?;
    }
    if !moved_submodules.is_empty() {
        attempt.warn(format!(
            "the run has the submodule {} as your checkout has it, and not at the commit that the branch names",
            some_of(&moved_submodules)
        ))?;
    }
    Ok(fresh)
}
