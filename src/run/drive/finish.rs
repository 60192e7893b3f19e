//! Puts a run in order once no attempt is alive, and records how it has ended.

use crate::attempt::{Workspaces, changed_manifests, is_known_to_be_installed};
use crate::disk::remove_all;
use crate::engine::{Phase, State, USER};
use crate::model::{Event, Kind, Remark, RepoId, RunStatus, SUMMARY, Tooling};
use crate::resolve::{diff_file, summary};
use crate::run::branch::{release_lost_trees, release_trees, shed_earlier_trees};
use crate::run::input::early_answer::EarlyAnswers;
use crate::run::live_run::LiveRun;
use crate::run::recorder::Recorder;
use crate::run::recover::{OpenGroups, measure_leftovers};
use crate::store::{History, RunSummary};
use crate::text::{excerpt, one_after_another, some_of};
use crate::workspace::blocking;
use crate::workspace::worktree::Aside;
use anyhow::Result;
use bytesize::ByteSize;
use std::collections::BTreeSet;
use std::path::PathBuf;

pub struct Ending {
    pub status: RunStatus,
    pub installs: Vec<PendingInstall>,
}

/// Commands that a checkout needs. flow does not run them unasked, since undo could not take them
/// back.
pub struct PendingInstall {
    pub root: PathBuf,
    pub commands: Vec<String>,
}

pub async fn finish(
    live: &LiveRun,
    workspaces: &Workspaces,
    status: RunStatus,
    answers: &EarlyAnswers,
) -> Result<Ending> {
    let recorder = &live.recorder;
    if status == RunStatus::Succeeded {
        release_trees(recorder)?;
    } else {
        release_lost_trees(recorder, workspaces).await?;
    }
    measure_leftovers(recorder, workspaces, OpenGroups::Keep).await?;
    shed_earlier_trees(recorder, workspaces, status).await?;
    trim_set_aside_files(recorder, workspaces).await?;
    let installs = pending_installs(recorder, workspaces).await?;
    if !live.read(needs_scratch) {
        remove_all(&recorder.run.scratch())?;
    }
    write_summary(live)?;
    if live.read(|state| state.deltas().next().is_some()) {
        live.resolve(|resolver| diff_file(resolver, None))?;
    }
    recorder.warn_all(answers.unused(status))?;
    recorder.warn_all(live.read(unread_messages))?;
    if status == RunStatus::Succeeded {
        recorder.warn_all(live.read(unread_notes))?;
    }
    note_in_history(recorder, status)?;
    recorder.record(Event::Finished { status })?;
    recorder.run.end_git_clean_protection(status)?;
    Ok(Ending { status, installs })
}

/// Trims the files set aside from accepted work to a size limit, since no step needs them again.
async fn trim_set_aside_files(recorder: &Recorder, workspaces: &Workspaces) -> Result<()> {
    let done: Vec<_> = recorder.read(|state| {
        let done = state
            .all_steps()
            .filter(|&step| state[step].phase == Phase::Done);
        let with_aside = done.filter(|&step| !state[step].history.files.set_aside.is_empty());
        with_aside
            .map(|step| (step, state[step].history.files.set_aside.clone()))
            .collect()
    });
    for (step, paths) in done {
        let id = recorder.id(step);
        let aside = workspaces.aside(&recorder.read(|state| state.file_stem(step)));
        let dropped = blocking(move || aside.trim(&paths)).await?;
        if !dropped.is_empty() {
            let limit = ByteSize(Aside::LIMIT);
            recorder.warn(format!(
                "the ignored {} of {id} is not kept, since only {limit} is",
                some_of(&dropped)
            ))?;
        }
    }
    Ok(())
}

/// Finds the checkouts that lack dependencies which the run has added, and warns of each.
async fn pending_installs(
    recorder: &Recorder,
    workspaces: &Workspaces,
) -> Result<Vec<PendingInstall>> {
    if recorder.read(|state| state.header.branch.is_some()) {
        return Ok(Vec::new());
    }
    let repos: BTreeSet<RepoId> = recorder.read(|state| {
        state
            .changes
            .ledger()
            .iter()
            .map(|delta| delta.repo.clone())
            .collect()
    });
    let mut installs = Vec::new();
    for repo in &repos {
        let tooling = recorder.read(|state| Tooling::from(state.header.facts(repo)));
        let changed = recorder.read(|state| {
            let deltas = state
                .changes
                .ledger()
                .iter()
                .filter(|delta| delta.repo == *repo);
            changed_manifests(&tooling, deltas.flat_map(|delta| &delta.changes))
        });
        if tooling.install.is_empty()
            || changed.is_empty()
            || is_known_to_be_installed(workspaces, repo, &tooling).await?
        {
            continue;
        }
        let place = repo
            .name()
            .map(|repo| format!(" in {repo}"))
            .unwrap_or_default();
        recorder.warn(format!(
            "{} changed, so run `{}`{place} to bring the installed dependencies up to date",
            some_of(&changed),
            one_after_another(&tooling.install)
        ))?;
        let root = workspaces.places.root(repo).into();
        installs.push(PendingInstall {
            root,
            commands: tooling.install,
        });
    }
    Ok(installs)
}

/// Whether a step is still to be measured, a landing to be finished, or a tree to be committed.
fn needs_scratch(state: &State) -> bool {
    state.landing.is_some()
        || state.branches.tree_folders().next().is_some()
        || state
            .all_steps()
            .any(|step| state[step].history.files.placement.is_some())
}

fn write_summary(live: &LiveRun) -> Result<()> {
    if !live.definition.plan().keys.summary.is_set() {
        return Ok(());
    }
    match live.resolve(|resolver| summary(resolver, None)) {
        Ok(summary) => live.run().write(SUMMARY, summary.as_bytes()),
        Err(error) => live
            .recorder
            .warn(format!("the summary cannot be rendered: {error:#}")),
    }
}

/// Gives a warning for each message from the user that nobody will read. A step that has not ended
/// is left out, since its next attempt gets its messages.
fn unread_messages(state: &State) -> Vec<String> {
    let mut warnings = Vec::new();
    for step in state
        .all_steps()
        .filter(|&step| state[step].phase.is_settled())
    {
        if state[step].is_on_skipped_path() && state.follow_up_note(step).is_some() {
            warnings.push(format!(
                "{} was skipped, so nobody has read your note",
                state[step].id()
            ));
        }
        for message in state[step]
            .history
            .mailbox
            .unread()
            .filter(|message| message.from == USER)
        {
            let text = excerpt(&message.text, 200);
            warnings.push(format!(
                "{} ended without reading your message: {text}",
                state[step].id()
            ));
        }
    }
    warnings
}

/// Gives a warning for each note after which no agent has started. The steps after a gate may have
/// used its note in their templates.
fn unread_notes(state: &State) -> Vec<String> {
    let may_be_used = |id: &str| {
        let gate = state
            .find(id)
            .filter(|&it| state[it].spec.kind == Kind::Gate);
        gate.is_some_and(|gate| state.downstream(vec![gate]).len() > 1)
    };
    let notes = state.remarks.unread().iter();
    let notes = notes.filter(|note| note.choice.is_some() && !may_be_used(&note.step));
    let warn = |note: &Remark| {
        let text = excerpt(&note.text, 200);
        format!("no agent has read your note on {}: {text}", note.step)
    };
    notes.map(warn).collect()
}

/// Notes the run in the machine's history, with the `status` that it has or is about to end with.
pub fn note_in_history(recorder: &Recorder, status: RunStatus) -> Result<()> {
    if recorder.read(|state| state.header.rehearsal) {
        return Ok(());
    }
    let summary = RunSummary {
        status,
        updated: jiff::Timestamp::now(),
        ..recorder.read(|state| RunSummary::new(&recorder.run, state))
    };
    History::add(&summary).or_else(|error| {
        recorder.warn(format!(
            "{error:#}, so `flow runs --all` may miss this run's cost"
        ))
    })
}
