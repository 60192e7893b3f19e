//! A step that is redone forgets its result, and keeps its history.

use super::{SEEDS, worlds};
use crate::engine::step::Round;
use crate::engine::{Phase, State, Step, steps_of_all_rounds, totals};
use crate::model::{Event, Outcome, choice};

/// The step that the event has redone, as seen from the states before and after it.
fn target_of(event: &Event, before: &State, after: &State) -> Option<Step> {
    match event {
        Event::Planned { redo, .. } => before.find(redo.first()?),
        Event::Answered { step, choice, .. } if choice == choice::REVISE => {
            before.revise_target(before.find(step)?)
        }
        Event::Ended {
            step,
            outcome: Outcome::Missed { .. },
            ..
        } => {
            let step = before.find(step)?;
            let is_sent_back =
                before[step].phase == Phase::Running && after[step].phase == Phase::Pending;
            before.revise_target(step).filter(|_| is_sent_back)
        }
        _ => None,
    }
}

#[test]
fn a_redone_step_forgets_its_round_and_keeps_its_history() {
    let mut forgotten: Vec<Round> = Vec::new();
    for mut world in worlds(SEEDS / 4) {
        world.play();
        let mut state = State::default();
        for record in &world.journal {
            let before = state.clone();
            state.apply(record).unwrap();
            let Some(target) = target_of(&record.event, &before, &state) else {
                continue;
            };
            let mut redone = before.downstream(vec![target]);
            // A contest may keep its winner, and then only the winner is redone.
            let target = match state.winner(target) {
                Some(winner) => {
                    redone.remove(&target);
                    redone.insert(winner);
                    winner
                }
                None => target,
            };
            for step in before.with_descendants(redone.into_iter().collect()) {
                let (old, new) = (&before[step], &state[step]);
                let complaint = || world.tell(&format!("{} after record {}", old.id(), record.seq));
                let mut expected = Round::default();
                if step == target {
                    expected.agent.feedback = new.round.agent.feedback.clone();
                    expected.agent.session = new.round.agent.session.clone();
                }
                assert_eq!(new.round, expected, "{}", complaint());
                let starts_over = matches!(
                    new.phase,
                    Phase::Pending | Phase::Due | Phase::Queued | Phase::Retired
                );
                assert!(starts_over && new.children.is_empty(), "{}", complaint());
                assert_eq!(new.attempt_count(), old.attempt_count(), "{}", complaint());
                assert_eq!(
                    new.history.spending,
                    old.history.spending,
                    "{}",
                    complaint()
                );
                assert_eq!(new.history.files.delivered, old.history.files.delivered);
                forgotten.push(old.round.clone());
            }
        }
    }
    // Without this, the test could pass on steps that had nothing to forget.
    let happens = |has: fn(&Round) -> bool| forgotten.iter().filter(|it| has(it)).count() > 3;
    assert!(happens(|round| round.failure.is_some()));
    assert!(happens(|round| round.agent.session.is_some()));
    assert!(happens(|round| !round.work.unlanded.is_empty()));
    assert!(happens(|round| round.person.choice.is_some()));
    assert!(happens(|round| round.group.is_expanded()));
    assert!(happens(|round| round.contest.winner().is_some()));
}

#[test]
fn the_costs_of_a_runs_rows_add_up_to_its_total_whatever_was_redone() {
    let mut dropped_costs = 0;
    for mut world in worlds(SEEDS / 4) {
        world.play();
        let mut state = State::default();
        for record in &world.journal {
            state.apply(record).unwrap();
            let (rows, totals) = (steps_of_all_rounds(&state), totals(&state, record.at));
            let shown = |step: &Step| totals.get(step).and_then(|it| it.cost).unwrap_or(0.0);
            let own = |step: &Step| state[*step].history.spending.cost.unwrap_or(0.0);
            let inside = |parent: Option<Step>| -> f64 {
                let rows = rows.iter().filter(|&&row| state[row].parent == parent);
                rows.map(shown).sum()
            };
            let whole = state.spending.cost.unwrap_or(0.0);
            let groups = rows
                .iter()
                .map(|row| (shown(row), own(row) + inside(Some(*row))));
            let sums = [(whole, inside(None)), (whole, rows.iter().map(own).sum())];
            for (total, sum) in groups.chain(sums) {
                let complaint = || world.tell(&format!("{sum} is not {total} at {}", record.seq));
                assert!((total - sum).abs() < 1e-9, "{}", complaint());
            }
            let is_dropped = |row: &&Step| state[**row].phase == Phase::Retired && own(row) > 0.0;
            dropped_costs += rows.iter().filter(is_dropped).count();
        }
    }
    // Without this, the test could pass on runs in which no paid step is dropped.
    assert!(dropped_costs > 100, "{dropped_costs}");
}
