//! What must hold of a contest.

use super::rules::{Verdict, broken};
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Record};

/// `state` is the one just before `event`.
pub fn check(state: &State, journal: &[Record], event: &Event) -> Verdict {
    match event {
        Event::Landing { step, .. } if let Some(step) = state.find(step) => {
            let Some(contest) = state.contest_of(step) else {
                return Ok(());
            };
            broken("it has not won", state.winner(contest) != Some(step))?;
            let is_rival = |id: &str| {
                let other = state.find_including_retired(id);
                other.is_some_and(|other| other != step && state[other].parent == Some(contest))
            };
            let mut events = since_held(state, journal, contest);
            broken(
                "another entrant has landed",
                events.any(|event| matches!(event, Event::Landing { step, .. } if is_rival(step))),
            )
        }
        Event::Asked { step, .. } if let Some(step) = state.find(step) => {
            let mut around = std::iter::once(step).chain(state.ancestors(step));
            let is_own_pick = state[step].is_open_contest() && state[step].round.failure.is_none();
            broken(
                "an entrant asks before it has won",
                !is_own_pick
                    && around.any(|level| {
                        state.is_contending(level) && state[step].round.failure.is_some()
                    }),
            )
        }
        Event::Started { step, .. } if let Some(step) = state.find(step) => {
            broken("it has lost", state.has_lost_contest(step))?;
            let holds_tree = |other: Step| {
                state[other].phase == Phase::Finalist
                    && state[other].terms().scope().is_some()
                    && state[other].parent != state[step].parent
                    && state.destination(other) == state.destination(step)
            };
            broken(
                "a writer starts in the middle of a contest",
                state[step].terms().scope().is_some() && state.all_steps().any(holds_tree),
            )
        }
        _ => Ok(()),
    }
}

/// The events since the contest last got its entrants.
fn since_held<'a>(
    state: &'a State,
    journal: &'a [Record],
    contest: Step,
) -> impl Iterator<Item = &'a Event> {
    let id = state[contest].id();
    let events = journal.iter().rev().map(|record| &record.event);
    events.take_while(move |event| !matches!(event, Event::Expanded { step, .. } if step == id))
}
