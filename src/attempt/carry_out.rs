//! The order of an attempt: enter the workspace, do the work, measure it, and judge it.

use super::checks::{self, EarlyBase, end_quarantine};
use super::control::QuietSink;
use super::trees::{self, Exemptions, TrackedTree};
use super::{
    Attempt, Control, Host, Sink, StepChanges, Unready, Workspace, accept, agent, command,
    dependencies, pick,
};
use crate::disk::is_out_of_space;
use crate::model::{Access, Failure, Outcome, Report, Request, Tool, Work};
use crate::workspace::Tree;
use anyhow::Result;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use tokio::sync::Notify;

/// Finished work waits this long for the check of the base. Work that passes has no need of it.
const BASE_WAIT: Duration = Duration::from_secs(60);

/// Carries out one attempt. It returns only when no process of the attempt is alive.
pub async fn run(request: &Request, host: &Host, sink: &dyn Sink, control: Control) -> Report {
    let attempt = Attempt::new(request, host, sink, control);
    let is_unmeasured = attempt.terms().access == Access::Command;
    let _counted = is_unmeasured.then(|| host.workspaces.commands.start());
    let report = enter_and_work(&attempt).await;
    let report = attempt.warn_of_refused_hosts().and(report);
    sink.activity(None);
    if attempt.has_lost_tree() || (report.is_err() && host.workspaces.has_loss()) {
        return report_loss(&attempt);
    }
    report.unwrap_or_else(|error| report_of(&error, attempt.launcher().is_cancelled()))
}

/// The report of an attempt whose tree was deleted. The run makes its trees again and repeats the
/// attempt, at no cost to the step's reworks. A loss on a worker costs one of the step's `retries`
/// instead, because the run only counts the losses on its own machine.
fn report_loss(attempt: &Attempt) -> Report {
    if attempt.host.is_worker {
        return Outcome::Fault(Failure::new("its worktree on the worker was deleted")).into();
    }
    attempt.workspaces().note_loss();
    Outcome::Interrupted.into()
}

/// Finds the destination of an attempt that a worker will carry out. If the destination is the
/// checkout, this also gives the branch that the checkout is on.
pub async fn destination(
    request: &Request,
    host: &Host,
    sink: &dyn Sink,
    control: Control,
) -> Result<(Tree, Option<String>)> {
    let attempt = Attempt::new(request, host, sink, control);
    if request.workspace.around.is_some() {
        attempt.open_sandbox().await?;
    }
    let tree = trees::destination(&attempt, &request.workspace).await?;
    Ok((tree.clone(), trees::branch_of(tree).await?))
}

/// Turns an error in flow's own handling of an attempt into the attempt's report.
pub fn report_of(error: &anyhow::Error, is_cancelled: bool) -> Report {
    let is_disk_full = is_out_of_space(error);
    let (outcome, reason) = match error.downcast_ref() {
        Some(Unready(failure)) => (Outcome::Unready(failure.clone()), failure.reason.clone()),
        None if is_disk_full || is_cancelled => (Outcome::Interrupted, format!("{error:#}")),
        None => return Outcome::Failed(Failure::new(format!("{error:#}"))).into(),
    };
    let breakdown = is_disk_full.then_some(reason);
    Report {
        breakdown,
        ..outcome.into()
    }
}

async fn enter_and_work(attempt: &Attempt<'_>) -> Result<Report> {
    attempt.open_sandbox().await.map_err(Unready::mark)?;
    let request = attempt.request;
    let is_measured = request.workspace.is_writer() || matches!(request.work, Work::Agent(_));
    if !is_measured {
        let root = trees::unmeasured_root(attempt)
            .await
            .map_err(Unready::mark)?;
        return work_and_judge(attempt, root, None).await;
    }
    let tracked = trees::enter(attempt).await.map_err(Unready::mark)?;
    let report = work_and_judge(attempt, tracked.tree.dir.clone(), Some(tracked.clone())).await;
    if tracked.is_measured.get() {
        attempt
            .workspaces()
            .release_workspace(&request.workspace, tracked)?;
    }
    report
}

async fn work_and_judge(
    attempt: &Attempt<'_>,
    root: PathBuf,
    tracked: Option<Rc<TrackedTree>>,
) -> Result<Report> {
    let entered = async {
        let workspace = Workspace::enter(attempt, root, tracked.clone())?;
        let base = EarlyBase::prepare(attempt, &workspace.runner).await;
        anyhow::Ok((workspace, base.map_err(Unready::mark)?))
    };
    let mut changes = StepChanges::new(attempt.request);
    let (workspace, base) = match entered.await {
        Ok(entered) => entered,
        Err(error) => {
            let report = measure_after(async { Err(error) }, attempt, &tracked, &mut changes);
            return report.await;
        }
    };
    let worked = measure_after(work(attempt, &workspace), attempt, &tracked, &mut changes);
    let report = match base {
        Some(base) => Box::pin(beside_base(worked, attempt, &workspace, base)).await?,
        None => worked.await?,
    };
    if report.outcome != Outcome::Passed {
        return Ok(report);
    }
    accept::accept(attempt, &workspace, &mut changes, report.answer).await
}

/// Does `work`, and then measures the workspace whatever has gone wrong, so that no change goes
/// unrecorded.
async fn measure_after(
    work: impl Future<Output = Result<Report>>,
    attempt: &Attempt<'_>,
    tracked: &Option<Rc<TrackedTree>>,
    changes: &mut StepChanges<'_>,
) -> Result<Report> {
    let commands_before = attempt.workspaces().commands.mark();
    let worked = work.await;
    let Some(tracked) = tracked else {
        return worked;
    };
    let request = &attempt.request.workspace;
    let exemptions = exemptions(attempt, commands_before);
    let measure = trees::measure(
        attempt.workspaces(),
        attempt.sink,
        request,
        tracked,
        exemptions,
    );
    let measure = measure.await?;
    if measure.lost {
        return Ok(report_loss(attempt));
    }
    changes.add_measure(measure, tracked.kind().is_own_worktree());
    if tracked.tree.is_checkout() {
        end_quarantine(attempt).await?;
    }
    worked
}

/// Does `work` while the base is checked. If either goes wrong, the other is of no use, and is stopped.
async fn beside_base(
    work: impl Future<Output = Result<Report>>,
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    base: EarlyBase,
) -> Result<Report> {
    let sink = QuietSink(attempt.sink);
    let beside = attempt.beside(&sink);
    let has_worked = Notify::new();
    let work = async {
        let report = work.await;
        has_worked.notify_one();
        match &report {
            Ok(report) if report.outcome == Outcome::Passed => {
                attempt.show_activity("waiting for the checks without the run's changes");
            }
            _ => beside.cancel(),
        }
        report
    };
    let check = async {
        let give_up = async {
            has_worked.notified().await;
            tokio::time::sleep(BASE_WAIT).await;
            beside.cancel();
            std::future::pending().await
        };
        let checked = tokio::select! {
            checked = base.run(&beside, &workspace.runner) => checked,
            never = give_up => never,
        };
        let checked = checked.or_else(|error| match beside.launcher().is_cancelled() {
            true => Ok(()),
            false => Err(Unready::mark(error)),
        });
        checked.inspect_err(|_| attempt.cancel())
    };
    let (report, checked) = tokio::join!(work, check);
    checked.and(report)
}

/// Whether the run has verdicts on the files that a last check with this `request` would check, so
/// that it need not run.
pub async fn has_verdict(
    request: &Request,
    host: &Host,
    sink: &dyn Sink,
    control: Control,
) -> Result<bool> {
    let attempt = Attempt::new(request, host, sink, control);
    attempt.open_sandbox().await?;
    let root = trees::unmeasured_root(&attempt).await?;
    let runner = Workspace::enter(&attempt, root, None)?.runner;
    // The last check is also where flow runs the `install` that the user has configured.
    let may_install = runner.worktree.is_none() && !attempt.is_confined();
    if may_install && dependencies::is_install_due_in_checkout(&attempt).await? {
        return Ok(false);
    }
    let Some(files) = checks::checked_files(&attempt, &runner).await? else {
        return Ok(false);
    };
    let changes = StepChanges::new(request);
    Ok(!accept::is_proof_stale(&attempt, &runner, &changes, &files).await?)
}

/// Does the step's own work. `Passed` only means that the work ended: no criterion has run yet.
async fn work(attempt: &Attempt<'_>, workspace: &Workspace) -> Result<Report> {
    workspace.check_start_dir()?;
    let may_write = attempt.request.workspace.is_writer()
        || matches!(attempt.request.work, Work::Command { .. });
    let shared_trees = &attempt.workspaces().shared_trees;
    let _working = may_write.then(|| shared_trees.work_in(&workspace.runner.root));
    match &attempt.request.work {
        Work::Agent(work) => agent::ask(attempt, workspace, work).await,
        Work::Command {
            command,
            answer_file,
        } => command::run(attempt, workspace, command, answer_file).await,
        Work::Text { text, answer_file } => {
            let text = workspace.renderer().prose(text)?;
            let mut file = attempt.answer_log(answer_file);
            if !text.is_empty() {
                file.write(text.as_bytes())?;
            }
            Ok(Report {
                answer: Some(file.into_answer()),
                ..Outcome::Passed.into()
            })
        }
        Work::Pick(judging) => pick::judge(attempt, workspace, judging).await,
        Work::Nothing | Work::LastCheck(_) => Ok(Outcome::Passed.into()),
    }
}

/// Decides which changes the step is not blamed for. Outside a worktree, files and git's state may
/// also have been changed by the user or by another step's command.
fn exemptions(attempt: &Attempt, commands_before: u64) -> Exemptions {
    let agent = match &attempt.request.work {
        Work::Agent(work) => Some(&work.agent),
        _ => None,
    };
    let has_shell = agent.is_some_and(|agent| agent.tools.contains(&Tool::Shell));
    let provider = agent.and_then(|agent| agent.provider.as_ref());
    let cannot_run_commands =
        !has_shell && provider.is_some_and(|name| attempt.host.providers.abilities(name).tools);
    let had_command_beside = attempt.workspaces().commands.any_since(commands_before);
    let is_lone_reader = !had_command_beside && !attempt.request.workspace.is_writer();
    Exemptions {
        git: attempt.terms().workspace.is_in_place() && (had_command_beside || cannot_run_commands),
        files: is_lone_reader && cannot_run_commands,
        is_sole_suspect: is_lone_reader && has_shell,
    }
}
