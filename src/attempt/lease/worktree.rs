//! Makes a worktree ready for work.

use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies;
use crate::text::some_of;
use crate::workspace::worktree::{
    FreshWorktree, Mismatches, Worktree, WorktreeOptions, WorktreePool, WorktreeSource, check_out,
    default_caches,
};
use crate::workspace::{Tree, blocking};
use anyhow::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose<'a> {
    /// That of the step with this id.
    Work(&'a str),
    /// To compare with checks that ran in another worktree.
    Checks,
    /// Checks that would otherwise run in the checkout, and so need its small ignored files.
    ChecksOfCheckout,
    /// As the tree of a run on a branch, with the files of this commit.
    Branch(&'a str),
}

/// A worktree with the files of `original`, in which `setup` has run.
pub async fn fresh_worktree(
    attempt: &Attempt<'_>,
    purpose: Purpose<'_>,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let step = match purpose {
        Purpose::Work(step) => Some(step),
        _ => None,
    };
    let worktree = match attempt.workspaces().spares.take(step, attempt.repo()) {
        Some(worktree) => worktree,
        None => Worktree::new(WorktreePool::for_steps(attempt.checkout_root())?.take()?),
    };
    prepare_worktree(attempt, worktree, purpose, original).await
}

/// The same, for a worktree that has been picked.
pub async fn prepare_worktree(
    attempt: &Attempt<'_>,
    mut worktree: Worktree,
    purpose: Purpose<'_>,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let workspaces = attempt.workspaces();
    let settings = &attempt.request.worktree;
    attempt.say("making its worktree ready");
    let checkout = workspaces.checkout(attempt.repo()).await?;
    let head = attempt.request.workspace.head.clone();

    let still = workspaces.stillness.read().await;
    let source = blocking(move || {
        let files = original.snapshot()?;
        let checkout = if original.is_checkout() {
            files.clone()
        } else {
            checkout.snapshot()?
        };
        Ok(WorktreeSource {
            tree: original,
            files,
            checkout,
            head,
        })
    })
    .await?;
    let wishes = WorktreeOptions {
        copy: settings.copy.clone(),
        link: settings.link.clone(),
        cache: settings
            .cache
            .clone()
            .unwrap_or_else(|| default_caches(&source.files)),
        small_files: purpose == Purpose::ChecksOfCheckout && attempt.request.sandbox.is_none(),
        is_from_fork: settings.is_from_fork,
        sandbox: attempt.request.sandbox.clone(),
        python: dependencies::python(attempt, &source.checkout).await?,
    };
    let stock = dependencies::stock(attempt, source.checkout.clone()).await?;
    let is_confined = attempt.request.sandbox.is_some();
    let (mut worktree, mut fresh) = attempt
        .with_files(move |stop| {
            worktree.slot.set_confined(is_confined)?;
            let fresh = worktree.reset(&source, &wishes, stop)?;
            Ok((worktree, fresh))
        })
        .await?;
    drop(still);
    attempt.note_worktree(&worktree.dir);
    fresh.provisions.installed = stock.map(|stock| stock.origin).unwrap_or_default();

    if let Purpose::Branch(commit) = purpose {
        fresh = with_files_of(attempt, fresh, commit.into()).await?;
    }

    if !settings.setup.is_empty() && worktree.needs_setup() {
        let launcher = attempt.launcher_in(&fresh.tree.dir, Some(&fresh.provisions))?;
        let what = "the worktree's setup";
        dependencies::set_up(attempt, what, &settings.setup, &fresh.tree.dir, &launcher).await?;
        (worktree, fresh) = blocking(move || {
            worktree.finish_setup(&mut fresh)?;
            Ok((worktree, fresh))
        })
        .await?;
    }
    attempt.sink.activity(None);
    Ok((worktree, fresh))
}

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
        attempt.sink.warn(format!(
            "agents take settings from {}, so the run has your checkout's version and not the fork's",
            some_of(&withheld)
        ))?;
    }
    if !moved_submodules.is_empty() {
        attempt.sink.warn(format!(
            "the run has the submodule {} as your checkout has it, and not at the commit that the branch names",
            some_of(&moved_submodules)
        ))?;
    }
    Ok(fresh)
}
