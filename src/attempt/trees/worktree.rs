//! Makes a worktree ready for work.

use crate::attempt::{Attempt, dependencies};
use crate::text::some_of;
use crate::workspace::worktree::{
    FreshWorktree, Mismatches, Worktree, WorktreeOptions, WorktreePool, WorktreeSource, check_out,
    default_caches,
};
use crate::workspace::{Tree, blocking};
use anyhow::Result;

/// Takes a spare worktree or a new one for a step, and prepares it with [`prepare_worktree`].
pub async fn fresh_worktree(
    attempt: &Attempt<'_>,
    step: &str,
    original: Tree,
) -> Result<(Worktree, FreshWorktree)> {
    let worktree = match attempt.workspaces().spares.take(Some(step), attempt.repo()) {
        Some(worktree) => worktree,
        None => Worktree::new(WorktreePool::for_steps(attempt.checkout_root())?.take()?),
    };
    prepare_worktree(attempt, worktree, original, None).await
}

/// Gives `worktree` the files of `original`, or else those of `commit`, and sets it up. A commit
/// comes with the paths that the run has changed.
pub async fn prepare_worktree(
    attempt: &Attempt<'_>,
    worktree: Worktree,
    original: Tree,
    commit: Option<(&str, Vec<String>)>,
) -> Result<(Worktree, FreshWorktree)> {
    attempt.show_activity("making its worktree ready");
    let no_landing = attempt.workspaces().landing_lock.read().await;
    let source = source_of(attempt, original).await?;
    let options = options_for(attempt, &source).await?;
    let (worktree, mut fresh) = reset(attempt, worktree, source, options).await?;
    drop(no_landing);
    if let Some((commit, changed)) = commit {
        fresh = with_files_of(attempt, fresh, commit.into(), changed).await?;
    }
    set_up(attempt, worktree, fresh, |ran| {
        attempt.excuse_if_unmended(ran)
    })
    .await
}

/// Lists the files of `original` and of the checkout. The caller must hold the landing lock.
pub async fn source_of(attempt: &Attempt<'_>, original: Tree) -> Result<WorktreeSource> {
    let checkout = attempt.checkout().await?;
    let head = attempt.request.workspace.head.clone();
    blocking(move || {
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
    .await
}

pub async fn options_for(
    attempt: &Attempt<'_>,
    source: &WorktreeSource,
) -> Result<WorktreeOptions> {
    let settings = &attempt.request.worktree;
    let cache = settings.cache.clone();
    Ok(WorktreeOptions {
        copy: settings.copy.clone(),
        link: settings.link.clone(),
        cache: cache.unwrap_or_else(|| default_caches(&source.files)),
        is_from_fork: settings.is_from_fork,
        sandbox: attempt.request.sandbox.clone(),
        python: dependencies::python(attempt, &source.checkout).await?,
        ..WorktreeOptions::default()
    })
}

/// Makes the worktree's files those of `source`.
pub async fn reset(
    attempt: &Attempt<'_>,
    mut worktree: Worktree,
    source: WorktreeSource,
    options: WorktreeOptions,
) -> Result<(Worktree, FreshWorktree)> {
    let is_confined = attempt.is_confined();
    let status = dependencies::install_status(attempt, source.checkout.clone()).await?;
    let (worktree, mut fresh) = attempt
        .cancellable_file_work(move |stop| {
            worktree.slot.set_confined(is_confined)?;
            let fresh = worktree.reset(&source, &options, stop)?;
            Ok((worktree, fresh))
        })
        .await?;
    attempt.note_worktree(&worktree.dir);
    fresh.provisions.installed = status.map(|status| status.origin).unwrap_or_default();
    Ok((worktree, fresh))
}

/// Runs the project's `setup` in a worktree, if that is due. `judge` decides whether it has failed.
pub async fn set_up(
    attempt: &Attempt<'_>,
    mut worktree: Worktree,
    mut fresh: FreshWorktree,
    judge: impl FnOnce(Result<()>) -> Result<()>,
) -> Result<(Worktree, FreshWorktree)> {
    let commands = &attempt.request.worktree.setup;
    if !commands.is_empty() && worktree.needs_setup() {
        let launcher = attempt.launcher_in(&fresh.tree.dir, Some(&fresh.provisions))?;
        let what = "the worktree's setup";
        let dir = &fresh.tree.dir;
        judge(dependencies::run_setup_commands(attempt, what, commands, dir, &launcher).await)?;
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
    changed: Vec<String>,
) -> Result<FreshWorktree> {
    let is_from_fork = attempt.request.worktree.is_from_fork;
    let (mismatches, fresh) = blocking(move || {
        Ok((
            check_out(&mut fresh, &commit, is_from_fork, &changed)?,
            fresh,
        ))
    })
    .await?;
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
