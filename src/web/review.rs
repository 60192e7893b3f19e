//! Turns comments on lines into notes, and delivers each to the step that wrote those lines.

use super::authors::{Addressed, address};
use super::command::{self, RaisedLimits};
use super::comments::Comment;
use super::site::Site;
use crate::engine::{State, Step};
use crate::model::{Kind, RunStatus, choice};
use crate::run::{MAX_MESSAGE, send_instruction};
use crate::store::Run;
use crate::store::control::Instruction;
use crate::text::{excerpt, some_of};
use crate::view::web::offers::spent_limit;
use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value as Json, json};

const OPENING: &str =
    "A person has reviewed the changes. Act on each comment that is for your step.";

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
    comments: Vec<Addressed<'a>>,
}

/// Gives the notes and the effect of sending them. It only sends them if `agreed` is that effect.
pub fn review(
    site: &Site,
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
    let redoes = planned_notes.iter().any(|it| it.route == NoteRoute::Redo);
    ensure!(
        !redoes || !site.ends_with(run),
        "a redo stops the run, and this page ends with it; \
         your comments are kept, so send them from the page of `flow ui`"
    );
    let resumes = redoes || state.status != RunStatus::Running;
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
        for planned in &planned_notes {
            planned.note_as_sent(run, state)?;
        }
    }
    Ok(json!({ "effect": effect, "notes": notes, "spent_limit": limit }))
}

fn plan<'a>(run: &Run, state: &State, comments: &'a [Comment]) -> Result<Vec<PlannedNote<'a>>> {
    ensure!(!comments.is_empty(), "there is no comment to send");
    let comments = comments.iter().map(|comment| address(run, state, comment));
    let comments = comments.collect::<Result<Vec<Addressed>>>()?;
    let redoes = comments
        .iter()
        .any(|it| route(state, it.author) == NoteRoute::Redo);
    ensure!(
        !redoes || state.live().next().is_none(),
        "the step that wrote this has ended, and others are at work; \
         your comments are kept, so send them once the run waits or has ended"
    );
    let mut planned_notes: IndexMap<NoteRoute, PlannedNote> = IndexMap::new();
    for comment in comments {
        let step = comment.author;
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
            NoteRoute::Redo => instance_around(state, step).or(state.ancestors(step).last()),
            NoteRoute::Revise(gate) => state
                .revise_target(gate)
                .map(|target| state.winner_or_self(target)),
            NoteRoute::Tell(_) | NoteRoute::Retry(_) => None,
        };
        planned.steps.insert(redone.unwrap_or(step));
        planned.comments.push(comment);
    }
    Ok(planned_notes.into_values().collect())
}

/// The instance of a fan-out that is or holds the step, if it can be redone without its siblings.
fn instance_around(state: &State, step: Step) -> Option<Step> {
    let mut levels = state.with_ancestors(step);
    levels.find(|&level| state.redoable_within(level).is_some())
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
    } else if instance_around(state, step).is_some() {
        // A gate's `revise` would redo every instance.
        NoteRoute::Redo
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

    /// On a branch, the first line may become the subject of a commit.
    fn note(&self, state: &State) -> String {
        let describe = |addressed: &Addressed| {
            let Addressed {
                comment,
                author,
                path,
                line,
            } = addressed;
            let place = match line {
                Some(line) => format!("line {line}"),
                None if comment.is_removed => format!("line {} of the old version", comment.line),
                None => "a line that has changed since".into(),
            };
            format!(
                "\n\nFor {}, on {path}, {place}:\n> {}\n\n{}",
                state[*author].id(),
                excerpt(&comment.quote, 200),
                comment.text.trim()
            )
        };
        let paths: IndexSet<&String> = self.comments.iter().map(|it| &it.path).collect();
        let comments: String = self.comments.iter().map(describe).collect();
        format!(
            "Address review comments on {}\n\n{OPENING}{comments}",
            some_of(paths)
        )
    }

    /// A message may go unread, so its comments are kept. Any other note is sure to be in a brief.
    fn note_as_sent(&self, run: &Run, state: &State) -> Result<()> {
        let note = self.note(state);
        self.comments.iter().try_for_each(|it| match self.route {
            NoteRoute::Tell(step) => it.comment.save_as_sent(run, state[step].id(), &note),
            _ => it.comment.remove(run),
        })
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
