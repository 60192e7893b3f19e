//! Runs the checks on the result of a merge, and finds out whether the merge is to blame.

use super::blame::Comparison;
use super::runner::{CheckRun, CheckRunner};
use super::turns::Company;
use crate::attempt::trees::prepare_worktree;
use crate::attempt::{Attempt, Control, Host, Sink, Unready, Workspace, dependencies};
use crate::git;
use crate::model::{Failure, Merge, Request};
use crate::process::Exit;
use crate::text::{excerpt, some_of};
use crate::workspace::blocking;
use crate::workspace::worktree::{Worktree, WorktreePool};
use anyhow::{Result, ensure};

pub enum MergeVerdict {
    Passes,
    /// A check fails, but it does so on one side alone too.
    FailsAnyway,
    Broken(Failure),
}

/// `request` says how the repo's checks are run. The two sides are only checked after a failure.
pub async fn check_merge(
    request: &Request,
    merge: &Merge,
    host: &Host,
    sink: &dyn Sink,
    control: Control,
) -> Result<MergeVerdict> {
    let check = async |name: &str, commit: &str| {
        let mut request = request.clone();
        request.workspace.step = name.into();
        request.workspace.head = Some(commit.into());
        let attempt = Attempt::new(&request, host, sink, control.clone());
        Box::pin(check_commit(&attempt, commit)).await
    };
    let merged = check("merge", &merge.result).await;
    match merged {
        Ok(runs) if runs.iter().all(CheckRun::has_passed) => return Ok(MergeVerdict::Passes),
        Err(error) if !error.is::<Unready>() => return Err(error),
        _ => {}
    }
    let ours = check("merge-ours", &merge.ours).await?;
    let theirs = check("merge-theirs", &merge.theirs).await?;
    let runs = match merged {
        Ok(runs) => runs,
        Err(error) => return Ok(MergeVerdict::Broken(error.downcast::<Unready>()?.0)),
    };
    let is_new = |&(position, run): &(usize, &CheckRun)| {
        let is_old = |side: &[CheckRun]| {
            Comparison::of(run, Some(&side[position].result())).is_preexisting()
        };
        !run.has_passed() && !is_old(&ours) && !is_old(&theirs)
    };
    Ok(match runs.iter().enumerate().find(is_new) {
        Some((position, run)) => {
            MergeVerdict::Broken(failure(&request.tooling.checks[position], run))
        }
        None => MergeVerdict::FailsAnyway,
    })
}

/// Runs the checks in a check tree that has the files of `commit`.
async fn check_commit(attempt: &Attempt<'_>, commit: &str) -> Result<Vec<CheckRun>> {
    attempt.open_sandbox().await?;
    let (root, id) = (attempt.checkout_root().to_owned(), commit.to_owned());
    blocking(move || git::fetch_checkout(&root, &id)).await?;
    let spares = &attempt.workspaces().check_spares;
    let mut worktree = match spares.take(None, attempt.repo()) {
        Some(worktree) => worktree,
        None => Worktree::new(WorktreePool::for_checks(attempt.checkout_root())?.take()?),
    };
    worktree.forget_setup();
    let checkout = attempt.checkout().await?;
    let (worktree, mut fresh) =
        prepare_worktree(attempt, worktree, checkout, Some((commit, Vec::new()))).await?;
    dependencies::install_for_checks(attempt, &mut fresh).await?;

    let dir = &fresh.tree.dir;
    let runner = Workspace::enter(attempt, dir.clone(), None)?.runner;
    let runner = CheckRunner::new(&runner, dir, Some(fresh.provisions.clone()));
    let mut runs = Vec::new();
    for (check, number) in attempt.request.tooling.checks.iter().zip(1..) {
        let log = format!("check-{number}.log");
        let mut run = runner.run(attempt, check, &log, Company::Any).await?;
        if run.deserves_rerun() {
            run = runner.run(attempt, check, &log, Company::None).await?;
        }
        ensure!(run.exit != Exit::Cancelled, "`{check}` {}", run.exit);
        runs.push(run);
    }
    spares.put(None, attempt.repo(), worktree)?;
    Ok(runs)
}

fn failure(check: &str, run: &CheckRun) -> Failure {
    let tests = run.tests.iter().flat_map(|results| &results.tests);
    let failed = tests.filter(|test| test.status.is_failure());
    let names = some_of(failed.map(|test| excerpt(&test.name, 200)));
    let mut reason = format!("`{}` {}", excerpt(check, 200), run.exit);
    if !names.is_empty() {
        reason += &format!(", and failed in {names}");
    }
    Failure::new(reason).with_log(run.log.clone())
}
