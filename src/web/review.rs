//! Turns comments on lines into notes, and delivers each to the step that wrote those lines.

use super::command;
use super::command::RaisedLimits;
use crate::engine::{State, Step};
use crate::model::{Blob, Change, Kind, RunStatus, choice};
use crate::run::{MAX_MESSAGE, find_step, send_instruction};
use crate::store::Run;
use crate::store::control::Instruction;
use crate::text::{excerpt, some_of};
use crate::view::web::offers::spent_limit;
use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Value as Json, json};

const OPENING: &str =
    "A person has reviewed the changes. Act on each comment that is for your step.";

#[derive(Deserialize)]
pub struct Comment {
    path: String,
    line: u32,
    /// Whether the line is one of the old version.
    is_removed: bool,
    /// The text of the line that the comment is on.
    quote: String,
    text: String,
    /// The step in whose own diff the comment was made, if any.
    step: Option<String>,
}

/// How a note gets to a step's agent.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NoteRoute {
    /// The step has not ended, so it gets the note as a message.
    Tell(Step),
    /// The step has failed, so it is retried with the note.
    Retry(Step),
    /// This open gate is answered with `revise`, which sends the work back with the note.
    Revise(Step),
    /// The step is redone with the note, through `flow resume --from`.
    Redo,
}

struct PlannedNote<'a> {
    route: NoteRoute,
    /// The steps that are sent back to work.
    steps: IndexSet<Step>,
    /// Each comment is paired with the step that it is for.
    comments: Vec<(&'a Comment, Step)>,
}

/// Gives the notes and the effect of sending them. It only sends them if `agreed` is that effect.
pub fn review(
    run: &Run,
    comments: &[Comment],
    agreed: Option<String>,
    limits: &RaisedLimits,
) -> Result<Json> {
    let state = &run.state()?;
    let planned_notes = plan(run, state, comments)?;
    let effects = planned_notes.iter().map(|planned| planned.effect(state));
    let effect = effects.collect::<Vec<_>>().join(" ");
    let notes: Vec<String> = planned_notes
        .iter()
        .map(|planned| planned.note(state))
        .collect();
    ensure!(
        notes.iter().all(|note| note.len() <= MAX_MESSAGE),
        "the comments are over the limit of {}; send some of them first",
        bytesize::ByteSize(MAX_MESSAGE as u64)
    );
    let resumes = state.status != RunStatus::Running
        || planned_notes
            .iter()
            .any(|planned| planned.route == NoteRoute::Redo);
    let limit = spent_limit(state, true).filter(|_| resumes);
    if let Some(agreed) = agreed {
        ensure!(
            agreed == effect,
            "the run has moved on; send the comments again"
        );
        let flags = limits.flags(state)?;
        ensure!(
            limit.is_none() || !flags.is_empty(),
            "the run has spent a limit; send the comments again, and raise it"
        );
        carry_out(run, state, &planned_notes, flags)?;
    }
    Ok(json!({ "effect": effect, "notes": notes, "spent_limit": limit }))
}

fn plan<'a>(run: &Run, state: &State, comments: &'a [Comment]) -> Result<Vec<PlannedNote<'a>>> {
    ensure!(!comments.is_empty(), "there is no comment to send");
    let authors = comments.iter().map(|comment| author(run, state, comment));
    let authors = authors.collect::<Result<Vec<Step>>>()?;
    let redoes = authors
        .iter()
        .any(|&step| route(state, step) == NoteRoute::Redo);
    ensure!(
        !redoes || state.live().next().is_none(),
        "the step that wrote this has ended, and others are at work; \
         your comments are kept, so send them once the run waits or has ended"
    );
    let mut planned_notes: IndexMap<NoteRoute, PlannedNote> = IndexMap::new();
    for (comment, step) in comments.iter().zip(authors) {
        let route = match route(state, step) {
            // The redo would discard an answer and its note, so the note goes as a message.
            NoteRoute::Retry(_) if redoes && state[step].spec.kind == Kind::Agent => {
                NoteRoute::Tell(step)
            }
            NoteRoute::Retry(_) | NoteRoute::Revise(_) if redoes => NoteRoute::Redo,
            route => route,
        };
        let planned = planned_notes.entry(route).or_insert_with(|| PlannedNote {
            route,
            steps: IndexSet::new(),
            comments: Vec::new(),
        });
        let redone = match route {
            NoteRoute::Redo => state.ancestors(step).last(),
            NoteRoute::Revise(gate) => state
                .revise_target(gate)
                .map(|target| state.winner_or_self(target)),
            NoteRoute::Tell(_) | NoteRoute::Retry(_) => None,
        };
        planned.steps.insert(redone.unwrap_or(step));
        planned.comments.push((comment, step));
    }
    Ok(planned_notes.into_values().collect())
}

/// Finds the agent's step that last added or removed the comment's line. Failing that, it takes the
/// last one that changed the file, or else the last one that changed any file.
fn author(run: &Run, state: &State, comment: &Comment) -> Result<Step> {
    let has_agent = |&step: &Step| {
        let inside = state.with_descendants(vec![step]);
        inside
            .iter()
            .any(|&inner| state[inner].spec.kind == Kind::Agent)
    };
    let deltas = match &comment.step {
        None => state.changes.ledger().to_vec(),
        Some(id) => match find_step(state, id)? {
            step if state.has_lost_contest(step) => {
                bail!("{id} has lost its contest, so it reads no comment")
            }
            step if state[step].spec.kind == Kind::Agent => return Ok(step),
            step => [
                state.changes.of_step(state, step),
                vec![state[step].unlanded_delta()],
            ]
            .concat(),
        },
    };
    let occurrences = |blob: &Option<Blob>| {
        let text = blob.as_ref().and_then(|blob| {
            let content = run.read(&format!("blobs/{}", blob.id)).ok()?;
            String::from_utf8(content).ok()
        });
        let text = text.unwrap_or_default();
        text.lines().filter(|line| *line == comment.quote).count()
    };
    let has_written = |change: &Change| {
        let (before, after) = (occurrences(&change.before), occurrences(&change.after));
        if comment.is_removed {
            after < before
        } else {
            after > before
        }
    };
    let candidates = deltas.iter().filter_map(|delta| {
        let step = state.find(&delta.step).filter(has_agent)?;
        let mut changes = delta.changes.iter();
        let change = changes.find(|change| delta.shown(&change.path) == comment.path);
        Some((step, change.map(has_written)))
    });
    let best = candidates.max_by_key(|(_, likelihood)| *likelihood);
    best.map(|(step, _)| step).with_context(|| {
        format!(
            "no agent has changed anything, so none would read a comment on {}",
            comment.path
        )
    })
}

fn route(state: &State, step: Step) -> NoteRoute {
    let node = &state[step];
    let takes_answers = state.process.halt.is_none();
    let revises = |&gate: &Step| {
        let target = state
            .revise_target(gate)
            .filter(|_| state[gate].round.failure.is_none());
        state[gate].spec.kind == Kind::Gate
            && target.is_some_and(|target| target == step || node.parent == Some(target))
    };
    if node.round.failure.is_some() && state.question(step).is_some() {
        NoteRoute::Retry(step)
    } else if node.spec.kind == Kind::Agent && !node.phase.is_settled() {
        NoteRoute::Tell(step)
    } else {
        let gate = state.asking().find(revises).filter(|_| takes_answers);
        gate.map_or(NoteRoute::Redo, NoteRoute::Revise)
    }
}

impl PlannedNote<'_> {
    fn effect(&self, state: &State) -> String {
        let steps = some_of(self.steps.iter().map(|&step| state[step].id()));
        let is_live = state.status == RunStatus::Running;
        let then = if is_live { "" } else { " The run resumes." };
        match self.route {
            NoteRoute::Tell(_) => format!(
                "{steps} gets the note through the team tools, or else with its next attempt.{then}"
            ),
            NoteRoute::Retry(_) => format!("{steps} tries again, with the note.{then}"),
            NoteRoute::Revise(gate) => format!(
                "{} is answered with revise, and {steps} is redone with the note.{then}",
                state[gate].id()
            ),
            NoteRoute::Redo if is_live => {
                format!("The run stops, and is redone from {steps} on, with the note.")
            }
            NoteRoute::Redo => format!("The run is redone from {steps} on, with the note."),
        }
    }

    fn note(&self, state: &State) -> String {
        let describe = |&(comment, step): &(&Comment, Step)| {
            let version = if comment.is_removed {
                " of the old version"
            } else {
                ""
            };
            let Comment { path, line, .. } = comment;
            let quote = excerpt(&comment.quote, 200);
            format!(
                "\n\nFor {}, on {path}, line {line}{version}:\n> {quote}\n\n{}",
                state[step].id(),
                comment.text.trim()
            )
        };
        OPENING.to_owned() + &self.comments.iter().map(describe).collect::<String>()
    }
}

fn carry_out(
    run: &Run,
    state: &State,
    planned_notes: &[PlannedNote],
    limits: Vec<String>,
) -> Result<()> {
    let is_live = state.status == RunStatus::Running;
    let redo = planned_notes
        .iter()
        .find(|planned| planned.route == NoteRoute::Redo);
    if is_live && redo.is_some() {
        command::on_run(run, "stop", &[])?;
    }
    for planned in planned_notes {
        let answer = |step: Step, choice: &str| Instruction::Answer {
            step: state[step].id().into(),
            choice: choice.into(),
            note: Some(planned.note(state)),
            // A redo stops the run, which asks again under a new record number.
            asked: redo
                .is_none()
                .then_some(state[step].history.question.record),
        };
        let instruction = match planned.route {
            NoteRoute::Tell(step) => Instruction::Tell {
                step: state[step].id().into(),
                text: planned.note(state),
            },
            NoteRoute::Retry(step) => answer(step, choice::RETRY),
            NoteRoute::Revise(gate) => answer(gate, choice::REVISE),
            NoteRoute::Redo => continue,
        };
        send_instruction(run, instruction)?;
    }
    match redo {
        Some(redo) => {
            let steps = redo
                .steps
                .iter()
                .map(|&step| format!("--from={}", state[step].id()));
            command::resume(
                run,
                steps
                    .chain([format!("--note={}", redo.note(state))])
                    .chain(limits)
                    .collect(),
            )
        }
        None if is_live => Ok(()),
        None => command::resume(run, limits),
    }
}
