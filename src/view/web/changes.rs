//! What a run, a step or an attempt has changed, file by file.

use crate::disk::Temporary;
use crate::engine::{Destination, Phase, State, Step, run_edited_tests, run_proof_to_tell};
use crate::model::{Blob, Change, Delta, FileMode, Kind, RepoId, RunStatus, net};
use crate::store::Run;
use crate::workspace::{Blobs, FileDiff, file_diffs, peek};
use anyhow::{Context, Result};
use bytesize::ByteSize;
use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use std::collections::HashMap;

/// The most bytes of diff that come with the list. A file that does not fit is sent on request.
const MAX_TEXT: usize = 2 << 20;

#[derive(Clone, Copy)]
pub enum ChangesOf {
    Run,
    Step(Step),
    Attempt(Step, u32),
}

/// Describes the changed files. With `only`, it describes that one file, however long it is.
pub fn changes(run: &Run, state: &State, whose: ChangesOf, only: Option<&str>) -> Result<Json> {
    let mut deltas = match whose {
        ChangesOf::Run => state.deltas().cloned().collect(),
        ChangesOf::Step(step) => state.changes.of_step(state, step),
        ChangesOf::Attempt(..) => Vec::new(),
    };
    let at_work = |step: Step| writes_now(state, step);
    let writer = match whose {
        ChangesOf::Run => None,
        ChangesOf::Step(step) => Some(step),
        ChangesOf::Attempt(step, number) => (number == state[step].attempt_count()).then_some(step),
    };
    let writer = writer.filter(|&step| at_work(step));
    match whose {
        ChangesOf::Run => {}
        // An entrant that was stopped has no unlanded work, so its attempts tell what it did.
        ChangesOf::Step(step) if state.has_lost_contest(step) => {
            let attempts = state[step].history.attempts.iter();
            deltas = attempts
                .map(|attempt| state[step].delta(attempt.changes.clone()))
                .collect();
        }
        ChangesOf::Step(step) if writer.is_none() => deltas.push(state[step].unlanded_delta()),
        // A worktree's base predates its restored unlanded work, so the live diff includes that.
        ChangesOf::Step(_) => {}
        ChangesOf::Attempt(step, number) => {
            let changes = match writer {
                Some(_) => state[step]
                    .round
                    .work
                    .unlanded
                    .iter()
                    .map(Change::reversed)
                    .collect(),
                None => state[step]
                    .history
                    .attempt(number)
                    .context("the step has no such attempt")?
                    .changes
                    .clone(),
            };
            deltas.push(state[step].delta(changes));
        }
    }
    let Some(writer) = writer else {
        return describe(state, &run.blobs(), &deltas, only);
    };

    let scratch = Temporary::new("changes")?;
    let blobs = Blobs(scratch.path().into());
    let earlier = deltas.iter().flat_map(|delta| &delta.changes);
    for blob in net(earlier).iter().flat_map(Change::versions) {
        // A blob that the run has no copy of is reported as such.
        _ = std::fs::copy(run.blobs().path(blob), blobs.path(blob));
    }
    deltas.push(so_far(run, state, writer, &blobs)?);
    let mut described = describe(state, &blobs, &deltas, only)?;
    described["is_unfinished"] = true.into();
    Ok(described)
}

/// Whether the step is a writer at work, whose changes are still to be measured.
fn writes_now(state: &State, step: Step) -> bool {
    let node = &state[step];
    let is_at_work = node.phase == Phase::Running || node.spec.kind == Kind::Playbook;
    state.status == RunStatus::Running
        && is_at_work
        && node.terms().scope().is_some()
        && node.history.files.placement.is_some()
}

fn so_far(run: &Run, state: &State, step: Step, blobs: &Blobs) -> Result<Delta> {
    let node = &state[step];
    let repo = &node.terms().repo;
    let mut places = state.places(&run.dir);
    // If a `playbook` step is one writer, the steps inside it work in its worktree.
    if let Destination::Inside(group) = state.destination(step)
        && let Some(outer) = &state[group].history.files.placement
        && outer.kind().is_own_worktree()
    {
        places
            .trees
            .insert(node.terms().repo.clone(), outer.clone());
    }
    let placement = node.history.files.placement.iter();
    let changes = placement.map(|placement| peek(&places, repo, placement, blobs));
    Ok(node.delta(changes.collect::<Result<Vec<_>>>()?.concat()))
}

fn describe(state: &State, blobs: &Blobs, deltas: &[Delta], only: Option<&str>) -> Result<Json> {
    let mut repos: IndexMap<&RepoId, Vec<&Change>> = IndexMap::new();
    for delta in deltas {
        let changes = repos.entry(&delta.repo).or_default();
        changes.extend(&delta.changes);
    }
    let mut room = if only.is_some() { usize::MAX } else { MAX_TEXT };
    let mut files = Vec::new();
    for (repo, changes) in repos {
        let prefix = repo
            .name()
            .map(|name| format!("{name}/"))
            .unwrap_or_default();
        let mut diffs = file_diffs(blobs, &net(changes))?;
        diffs.retain(|diff| only.is_none_or(|only| only == format!("{prefix}{}", diff.path)));
        for diff in diffs {
            let length = diff.hunks.as_ref().map_or(0, String::len);
            // One long file must not use up the room of many short ones.
            let fits = length <= room / 2;
            room -= if fits { length } else { 0 };
            files.push(file(blobs, &diff, &prefix, fits));
        }
    }
    put_changed_tests_first(state, &mut files);
    Ok(json!({ "files": files, "is_unfinished": false }))
}

/// Marks the files in which earlier tests no longer hold as they were, with the agent's reasons.
fn put_changed_tests_first(state: &State, files: &mut [Json]) {
    let mut positions = HashMap::new();
    for (position, file) in files.iter().enumerate() {
        let paths = ["path", "former_path"].map(|key| file[key].as_str());
        positions.extend(
            paths
                .into_iter()
                .flatten()
                .map(|path| (path.to_owned(), position)),
        );
    }
    let mut marked: HashMap<usize, Vec<Json>> = HashMap::new();
    for path in run_edited_tests(state, None) {
        marked.extend(positions.get(&path).map(|&position| (position, Vec::new())));
    }
    let proof = run_proof_to_tell(state, None);
    for changed in proof.iter().flat_map(|proof| &proof.changed_tests) {
        if let Some(&position) = changed.files.iter().find_map(|path| positions.get(path)) {
            let tests = marked.entry(position).or_default();
            tests.push(json!({ "test": changed.test, "reason": changed.reason }));
        }
    }
    for (position, tests) in marked {
        files[position]["changed_tests"] = tests.into();
    }
    files.sort_by_key(|file| file["changed_tests"].is_null());
}

fn file(blobs: &Blobs, diff: &FileDiff, prefix: &str, has_text: bool) -> Json {
    let hunks = diff.hunks.as_deref().unwrap_or_default();
    let status = match (&diff.before, &diff.after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ if diff.former_path.is_some() => "renamed",
        _ => "changed",
    };
    json!({
        "path": format!("{prefix}{}", diff.path),
        "former_path": diff.former_path.as_ref().map(|path| format!("{prefix}{path}")),
        "status": status,
        "version": diff.after.as_ref().map(|blob| &blob.id),
        "former_version": diff.before.as_ref().map(|blob| &blob.id),
        "changed_tests": null,
        "added": diff.count('+'),
        "removed": diff.count('-'),
        "note": note(blobs, diff),
        "hunks": has_text.then_some(hunks),
    })
}

/// Says what the lines of a diff do not show, such as a change of mode.
fn note(blobs: &Blobs, diff: &FileDiff) -> Option<String> {
    let mode = |blob: &Option<Blob>| blob.as_ref().map(|blob| blob.mode);
    if diff.hunks.is_none() {
        let latest = diff.after.as_ref().or(diff.before.as_ref())?;
        return Some(match blobs.size(latest) {
            Some(size) => format!("It is binary or too large to show: {}.", ByteSize(size)),
            None => "flow has no copy of it to show.".into(),
        });
    }
    let note = match (mode(&diff.before), mode(&diff.after)) {
        (_, Some(FileMode::Link)) => "It is a link.",
        (None | Some(FileMode::File), Some(FileMode::Executable)) => "It is now executable.",
        (Some(FileMode::Executable), Some(FileMode::File)) => "It is no longer executable.",
        _ => return line_ends_note(diff.hunks.as_deref()?),
    };
    Some(note.into())
}

fn line_ends_note(hunks: &str) -> Option<String> {
    let lines = |sign| {
        hunks
            .split('\n')
            .filter_map(move |line| line.strip_prefix(sign))
    };
    let bare = |sign| lines(sign).map(|line| line.trim_end_matches('\r'));
    let has_cr = |sign| lines(sign).any(|line| line.ends_with('\r'));
    let ends = match (has_cr('-'), has_cr('+')) {
        (false, true) => "from LF to CRLF",
        (true, false) => "from CRLF to LF",
        _ => return None,
    };
    let is_same = bare('-').eq(bare('+'));
    is_same.then(|| format!("Only line endings have changed, {ends}."))
}
