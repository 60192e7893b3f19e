//! Makes a worktree ready for work.

use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies;
use crate::workspace::worktree::{
    FreshWorktree, Worktree, WorktreeOptions, WorktreePool, WorktreeSource, default_caches,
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
}

/// A worktree with the files of `original`, in which `setup` has run.
pub async fn fresh_worktree(
    attempt: &Attempt<'_>,
    purpose: Purpose<'_>,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let workspaces = attempt.workspaces();
    let settings = &attempt.request.worktree;
    attempt.say("making its worktree ready");
    let checkout = workspaces.checkout(attempt.repo()).await?;
    let step = match purpose {
        Purpose::Work(step) => Some(step),
        Purpose::Checks | Purpose::ChecksOfCheckout => None,
    };
    let mut worktree = match workspaces.spares.take(step, attempt.repo()) {
        Some(worktree) => worktree,
        None => Worktree::new(WorktreePool::of(&checkout.dir)?.take()?),
    };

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
        small_files: purpose == Purpose::ChecksOfCheckout,
        python: dependencies::python(attempt, &source.checkout).await?,
    };
    let stock = dependencies::stock(attempt, source.checkout.clone()).await?;
    let (mut worktree, mut fresh) = attempt
        .with_files(move |stop| {
            let fresh = worktree.reset(&source, &wishes, stop)?;
            Ok((worktree, fresh))
        })
        .await?;
    drop(still);
    fresh.provisions.installed = stock.map(|stock| stock.origin).unwrap_or_default();

    if !settings.setup.is_empty() && worktree.needs_setup() {
        let launcher = attempt.launcher().with(fresh.provisions.environment());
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
