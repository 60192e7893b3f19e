//! Follows a comment's line through the versions of its file, to the step that wrote it and to where
//! it stands now.

use super::comments::Comment;
use super::site::shown_step;
use crate::engine::{Phase, State, Step};
use crate::model::{Blob, Delta, Kind};
use crate::store::Run;
use crate::workspace::renames;
use anyhow::{Context, Result, ensure};
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// After this time a diff is finished coarsely, and more lines count as changed.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// A comment, with whom it is for and what it is on.
pub struct Addressed<'a> {
    pub comment: &'a Comment,
    pub author: Step,
    /// The file's present name.
    pub path: String,
    /// The line's present number. It is `None` if the file no longer has the line.
    pub line: Option<u32>,
}

/// What one delta has done to the comment's file.
struct Revision<'a> {
    delta: &'a Delta,
    before: Option<&'a Blob>,
    after: Option<&'a Blob>,
}

/// A line of one version of a file. It is counted from 0.
#[derive(Clone)]
struct Position {
    text: String,
    line: usize,
}

/// The author is the agent's step that added or removed the line. Failing that, it is the last one
/// that changed the file, or else the last one that changed any file.
pub fn address<'a>(run: &Run, state: &State, comment: &'a Comment) -> Result<Addressed<'a>> {
    let viewed = comment.step.as_ref().map(|id| shown_step(state, id));
    let viewed = viewed.transpose()?;
    let mut deltas = state.changes.ledger().to_vec();
    if let Some(step) = viewed {
        ensure!(
            !state.has_lost_contest(step),
            "{} has lost its contest, so it reads no comment",
            state[step].id()
        );
        let mut own = state.changes.of_step(state, step);
        own.retain(|delta| !deltas.contains(delta));
        deltas.extend(own.into_iter().chain([state[step].unlanded_delta()]));
    }
    deltas.retain(|delta| !delta.changes.is_empty());
    let (path, revisions) = history(run, &deltas, comment);

    let version = comment.version.as_ref();
    let text = version.and_then(|id| run.read(&format!("blobs/{id}")).ok());
    let position = text.map(|text| Position {
        text: String::from_utf8_lossy(&text).into_owned(),
        line: (comment.line as usize).saturating_sub(1),
    });
    let writer = position
        .clone()
        .and_then(|position| match comment.is_removed {
            true => position.lost_in(
                run,
                revisions.iter().map(|it| (it.delta, it.before, it.after)),
            ),
            false => position.lost_in(
                run,
                revisions
                    .iter()
                    .rev()
                    .map(|it| (it.delta, it.after, it.before)),
            ),
        });
    let line = match (position, revisions.last()) {
        _ if comment.is_removed => None,
        (Some(position), Some(last)) => position
            .in_version(run, last.after)
            .map(|it| it.line as u32 + 1),
        // The diff of a writer at work shows a version that the run has not stored yet.
        _ => Some(comment.line),
    };

    let of_file = revisions.iter().rev().map(|revision| revision.delta);
    let likely = writer.into_iter().chain(of_file).chain(deltas.iter().rev());
    let steps = likely.filter_map(|delta| state.find_including_retired(&delta.step));
    let is_viewed =
        |&step: &Step| viewed.is_none_or(|it| state.with_ancestors(step).any(|up| up == it));
    let viewed_agent = viewed.filter(|&step| state[step].spec.kind == Kind::Agent);
    let mut candidates = viewed_agent
        .into_iter()
        .chain(steps.clone().filter(is_viewed))
        .chain(steps);
    let author = candidates.find_map(|step| reader(state, step));
    let author = author.with_context(|| {
        format!("no agent has changed anything, so none would read a comment on {path}")
    })?;
    Ok(Addressed {
        comment,
        author,
        path,
        line,
    })
}

/// Gives the step, or the nearest one around it that no redo has dropped, if an agent works there.
fn reader(state: &State, step: Step) -> Option<Step> {
    let mut levels = state.with_ancestors(step);
    let present = levels.find(|&it| state[it].phase != Phase::Retired)?;
    let inside = state.with_descendants(vec![present]).into_iter();
    let mut kinds = inside.chain([step]).map(|it| state[it].spec.kind);
    kinds.any(|kind| kind == Kind::Agent).then_some(present)
}

/// Gives a file's present name and its revisions, oldest first, through any renames.
fn history<'a>(run: &Run, deltas: &'a [Delta], comment: &Comment) -> (String, Vec<Revision<'a>>) {
    let change_of = |delta: &'a Delta, path: &str| {
        let mut changes = delta.changes.iter();
        changes.find(|change| delta.shown(&change.path) == path)
    };
    // Only a delta that adds or deletes the file may have renamed it.
    let former_names = |delta: &'a Delta, path: &str| -> HashMap<String, String> {
        let end = change_of(delta, path).filter(|change| change.versions().count() == 1);
        let renamed = end.and_then(|_| renames(&run.blobs(), &delta.changes).ok());
        let shown = |(new, old): (String, String)| (delta.shown(&new), delta.shown(&old));
        renamed.into_iter().flatten().map(shown).collect()
    };
    // A rename from before the comment's version was written is that of another file of that name.
    let written = |delta: &'a Delta| change_of(delta, &comment.path)?.after.as_ref();
    let is_its_version = |delta| written(delta).map(|blob| &blob.id) == comment.version.as_ref();
    let last_write = || deltas.iter().rposition(|delta| written(delta).is_some());
    let start = match &comment.version {
        Some(_) if !comment.is_removed => {
            deltas.iter().rposition(is_its_version).or_else(last_write)
        }
        _ => None,
    };
    let mut present = comment.path.clone();
    for delta in &deltas[start.unwrap_or(0)..] {
        let mut renamed = former_names(delta, &present).into_iter();
        present = renamed
            .find(|(_, old)| *old == present)
            .map_or(present, |(new, _)| new);
    }
    let mut name = present.clone();
    let mut revisions = Vec::new();
    for delta in deltas.iter().rev() {
        let Some(change) = change_of(delta, &name) else {
            continue;
        };
        // A file that this name had before it was deleted, or given another, is not the comment's.
        if change.after.is_none() && !revisions.is_empty() && !comment.is_removed {
            break;
        }
        name = former_names(delta, &name).remove(&name).unwrap_or(name);
        revisions.push(Revision {
            delta,
            before: change_of(delta, &name).and_then(|it| it.before.as_ref()),
            after: change.after.as_ref(),
        });
    }
    revisions.reverse();
    (present, revisions)
}

impl Position {
    /// Finds the first delta in which the line is in the one version and not in the other.
    fn lost_in<'a>(
        mut self,
        run: &Run,
        revisions: impl Iterator<Item = (&'a Delta, Option<&'a Blob>, Option<&'a Blob>)>,
    ) -> Option<&'a Delta> {
        for (delta, from, to) in revisions {
            if let Some(position) = self.in_version(run, from) {
                match position.in_version(run, to) {
                    Some(position) => self = position,
                    None => return Some(delta),
                }
            }
        }
        None
    }

    /// Finds the same line in another version of the file.
    fn in_version(&self, run: &Run, version: Option<&Blob>) -> Option<Self> {
        let content = run.read(&format!("blobs/{}", version?.id)).ok()?;
        let text = String::from_utf8_lossy(&content).into_owned();
        let [ours, theirs] = [&self.text, &text].map(|text| Vec::from_iter(text.lines()));
        let deadline = Instant::now() + DIFF_TIME;
        let diff = capture_diff_slices_deadline(Algorithm::Myers, &ours, &theirs, Some(deadline));
        let line = diff.into_iter().find_map(|operation| match operation {
            DiffOp::Equal {
                old_index,
                new_index,
                ..
            } if operation.old_range().contains(&self.line) => {
                Some(self.line - old_index + new_index)
            }
            _ => None,
        })?;
        Some(Self { text, line })
    }
}
