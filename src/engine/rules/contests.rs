//! The ways in which a contest's winner is picked from its finalists.

use super::settle::{declare_winner, fail};
use crate::engine::{Phase, State, Step};
use crate::model::{Failure, Halt, choice};
use anyhow::{Context, Result};

/// Takes in a pick by flow or by a judge. A judge's pick counts once its attempt has ended.
pub fn pick(state: &mut State, contest: Step, winner: &str, reason: &str) -> Result<()> {
    let is_by_judge = state.is_live(contest);
    // A redo may have made the judge's work pointless.
    if is_by_judge && state[contest].phase != Phase::Running {
        return Ok(());
    }
    let mut finalists = state.finalists(contest).into_iter();
    let winner = finalists.find(|&finalist| state[finalist].id() == winner);
    let winner = winner.context("that step cannot win")?;
    if is_by_judge {
        let contest = &mut state.graph[contest].round.contest;
        contest.set_judges_pick(winner, reason.into());
    } else {
        declare_winner(state, contest, winner, reason);
    }
    Ok(())
}

pub fn end_judging(state: &mut State, contest: Step) {
    match state.graph[contest].round.contest.take_judges_pick() {
        Some((winner, reason)) => declare_winner(state, contest, winner, &reason),
        None => {
            let failure = Failure::new("the judge gave no readable verdict");
            fail(state, contest, failure);
        }
    }
}

/// Takes in a person's pick, which is the id of an entrant or `stop`.
pub fn answer(state: &mut State, contest: Step, picked: &str, note: Option<String>) {
    let mut finalists = state.finalists(contest).into_iter();
    let winner = finalists.find(|&finalist| state[finalist].item_id() == picked);
    match winner.filter(|_| picked != choice::STOP) {
        Some(winner) => {
            state.graph[contest].round.person.note = note;
            declare_winner(state, contest, winner, "a person picked it");
        }
        None => {
            state.halt(Halt::Stopped);
            state.graph.set_phase(contest, Phase::Due);
        }
    }
}
