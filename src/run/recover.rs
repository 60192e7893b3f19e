//! Recovers a run from a crash: ends its processes, finishes its landing and measures what its
//! attempts have left. It needs the journal alone, and no playbook.

use super::branch::release_lost_trees;
use super::drive::land::Lander;
use super::recorder::{JournalSink, Recorder};
use crate::attempt::{self, Workspaces, measure_leftover};
use crate::engine::Step;
use crate::model::{Event, RepoId, RunStatus};
use crate::process::{Mark, tree};
use crate::resolve::workspace_request;
use crate::store::Run;
use crate::text::some_of;
use crate::workspace::blocking;
use crate::workspace::worktree::WorktreePool;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::path::PathBuf;
use std::time::SystemTime;

/// Whether the workspace of a `playbook` step that is still at work stays as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenGroups {
    Keep,
    Measure,
}

/// Makes the `Workspaces` of a run in which this process has started no attempt yet.
fn workspaces(recorder: &Recorder) -> Workspaces {
    let folder = recorder.run.folder.clone();
    let places = recorder.read(|state| state.places(&folder.dir));
    Workspaces::new(folder, places)
}

/// Recovers a run that another process began. Call this before anything else acts on the run.
pub async fn recover(recorder: &Recorder) -> Result<Workspaces> {
    recorder.run.protect_from_git_clean()?;
    if recorder.read(|state| state.status == RunStatus::Running) {
        recorder.record(end_crashed_process(&recorder.run)?)?;
    }
    let run = &recorder.run;
    run.lock_note().clear_locks(Some(&run.end_time_file()))?;
    repair_workspaces(recorder).await
}

/// Follows the project if it has moved, gives up the trees that are lost, and measures the others.
/// No attempt may be alive.
pub async fn repair_workspaces(recorder: &Recorder) -> Result<Workspaces> {
    let before = workspaces(recorder);
    let held: Vec<_> = recorder.read(|state| {
        let held = state.held_worktrees();
        held.map(|(repo, placement)| (repo.clone(), placement.clone()))
            .collect()
    });
    for (repo, placement) in held {
        before.follow_move(&repo, placement).await?;
    }
    release_lost_trees(recorder, &before).await?;
    let workspaces = workspaces(recorder);
    let lander = Lander {
        recorder,
        workspaces: &workspaces,
    };
    lander.finish_interrupted().await?;
    let others = workspaces.places.repos.keys().cloned().map(RepoId::Named);
    for repo in others.chain([RepoId::Project]) {
        if let Some(warning) = attempt::restore_moved_files(&workspaces, &repo)? {
            recorder.warn(warning)?;
        }
    }
    measure_leftovers(recorder, &workspaces, OpenGroups::Keep).await?;
    Ok(workspaces)
}

/// Ends what is left of a process that has died, and gives the event that records its death.
pub fn end_crashed_process(run: &Run) -> Result<Event> {
    let milliseconds = run.unrecorded_time().as_millis().try_into()?;
    end_leftover_processes(run)?;
    Ok(Event::Abandoned { milliseconds })
}

/// Ends what is left of a run whose supervisors were killed with it.
pub fn end_leftover_processes(run: &Run) -> Result<()> {
    let owner = run.owner();
    if !tree::is_any_marked(Mark::of(&owner)) {
        return Ok(());
    }
    let survivors = tree::end_marked(Mark::of(&owner));
    std::fs::File::open(run.end_time_file())?.set_modified(SystemTime::now())?;
    ensure!(
        survivors.is_empty(),
        "processes of this run will not end: {}; end them first",
        some_of(survivors.iter().map(u32::to_string))
    );
    Ok(())
}

/// Measures each workspace that is still open, and frees the worktrees.
pub async fn measure_leftovers(
    recorder: &Recorder,
    workspaces: &Workspaces,
    groups: OpenGroups,
) -> Result<()> {
    let open: Vec<Step> = recorder.read(|state| {
        let is_open = |&step: &Step| state[step].history.files.placement.is_some();
        state.all_steps().filter(is_open).collect()
    });
    // Inner steps are measured first, while their group's workspace is still known.
    for step in open.into_iter().rev() {
        let request = recorder.read(|state| workspace_request(state, step));
        let stays_open =
            groups == OpenGroups::Keep && recorder.read(|state| state[step].is_open_group());
        if stays_open && !workspaces.has_lost_group(&request).await? {
            continue;
        }
        let sink = JournalSink {
            recorder,
            step,
            ledger_start: 0,
        };
        let measured =
            measure_leftover(workspaces, &sink, &request, end_of_attempt(recorder, step)).await;
        // An attempt that has failed with this same error keeps its workspace until that is put
        // right.
        let is_reported = groups == OpenGroups::Keep
            && recorder.read(|state| state[step].round.failure.is_some());
        if !is_reported {
            measured?;
        }
    }
    release_worktrees(recorder, workspaces).await
}

/// Estimates when an attempt that a crash cut short ended: when the run's last process ended, or
/// else when the machine started again. `None` means that neither is known.
fn end_of_attempt(recorder: &Recorder, step: Step) -> Option<Timestamp> {
    let started = recorder.read(|state| Some(state[step].history.attempts.last()?.started))?;
    let stamp = || {
        recorder
            .run
            .end_time_file()
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .try_into()
            .ok()
    };
    let boot = || Timestamp::from_second(sysinfo::System::boot_time().ok()?.try_into().ok()?).ok();
    [stamp(), boot()]
        .into_iter()
        .flatten()
        .find(|&end| end > started)
}

/// Releases the worktrees to later runs, except those whose work is still to be measured.
pub async fn release_worktrees(recorder: &Recorder, workspaces: &Workspaces) -> Result<()> {
    let spares = [&workspaces.spares, &workspaces.check_spares];
    let were_wanted = spares.map(|spares| spares.release()).contains(&true);
    let were_used = were_wanted || !workspaces.places.trees.is_empty();
    let run = recorder.run.clone();
    let header = recorder.read(|state| state.header.clone());
    let needed: Vec<PathBuf> = recorder.read(|state| {
        let held = state.held_worktrees();
        held.filter_map(|(_, placement)| placement.worktree.clone())
            .collect()
    });
    let may_hold_any = header.branch.is_some()
        || recorder.read(|state| {
            state
                .all_steps()
                .any(|step| state[step].terms().workspace.is_own_worktree())
        });
    let released = blocking(move || {
        if may_hold_any {
            run.release_worktrees(&needed)?;
        }
        if header.rehearsal {
            for root in header.roots() {
                WorktreePool::clear(root)?;
            }
        }
        if were_used {
            WorktreePool::expire_all()
        } else {
            Ok(())
        }
    });
    released
        .await
        .or_else(|error| recorder.warn(format!("{error:#}; `flow clean` tries again")))
}
