//! Drives the engine through seeded random runs, with no process, and checks what must always hold.

mod attempts;
mod contest_rules;
mod finally_rules;
mod graphs;
mod redo;
mod rules;
mod runner;
mod standstill;
mod world;

use super::{LAST_CHECK, Phase, State};
use crate::model::{Event, Halt, MEMORY_GATE, Outcome, Record, RunStatus};
use world::World;

const SEEDS: u64 = 1000;

/// `FLOW_TEST_SEEDS_TIMES=50` makes a longer search.
fn worlds(seeds: u64) -> impl Iterator<Item = World> {
    let times: u64 =
        std::env::var("FLOW_TEST_SEEDS_TIMES").map_or(1, |times| times.parse().unwrap());
    (0..seeds * times).map(World::new)
}

/// `World::play` holds each event to the rules.
#[test]
fn every_run_keeps_the_rules_and_ends() {
    for mut world in worlds(SEEDS) {
        world.play();
        assert_eq!(
            world.state.status,
            RunStatus::Succeeded,
            "seed {}",
            world.seed
        );
    }
}

#[test]
fn nothing_deadlocks_with_one_slot() {
    for mut world in worlds(SEEDS) {
        world.settings.limits.parallel = 1;
        world.play();
        assert_eq!(
            world.state.status,
            RunStatus::Succeeded,
            "seed {}",
            world.seed
        );
    }
}

#[test]
fn replaying_any_prefix_gives_the_state_that_the_run_had() {
    for mut world in worlds(SEEDS / 10) {
        world.states = Some(Vec::new());
        world.play();
        let mut replayed = State::default();
        for (record, had) in world.journal.iter().zip(world.states.unwrap()) {
            let line = serde_json::to_string(record).unwrap();
            replayed
                .apply(&serde_json::from_str::<Record>(&line).unwrap())
                .unwrap();
            assert!(replayed == had, "seed {}: {line}", world.seed);
        }
    }
}

/// Without this, the tests above could pass on runs in which nothing happens.
#[test]
fn the_random_runs_reach_the_hard_cases() {
    let mut events = Vec::new();
    for mut world in worlds(SEEDS) {
        world.play();
        events.extend(world.journal.into_iter().map(|record| record.event));
    }
    let happens = |what: &str, is: fn(&Event) -> bool| {
        assert!(
            events.iter().filter(|event| is(event)).count() > 20,
            "{what}"
        )
    };
    happens("a crash", |event| matches!(event, Event::Abandoned { .. }));
    happens(
        "a revision",
        |event| matches!(event, Event::Answered { choice, .. } if choice == "revise"),
    );
    happens("a pause", |event| {
        matches!(
            event,
            Event::Finished {
                status: RunStatus::Paused
            }
        )
    });
    happens("a landing", |event| matches!(event, Event::Landed { .. }));
    happens("a collision", |event| {
        matches!(event, Event::Collided { .. })
    });
    happens("a landing that is taken back", |event| {
        matches!(event, Event::Unlanded { .. })
    });
    happens("a hindered landing", |event| {
        matches!(event, Event::Collided { hindered: true, .. })
    });
    happens(
        "a reload",
        |event| matches!(event, Event::Planned { redo, .. } if !redo.is_empty()),
    );
    happens(
        "the redo of one instance",
        |event| matches!(event, Event::Planned { redo, .. } if redo.iter().any(|id| id.contains('['))),
    );
    happens("a follow-up", |event| {
        matches!(event, Event::Planned { note: Some(_), .. })
    });
    happens("a failed run that closes", |event| {
        matches!(
            event,
            Event::Closing {
                status: RunStatus::Failed
            }
        )
    });
    happens("a stopped run that closes", |event| {
        matches!(
            event,
            Event::Closing {
                status: RunStatus::Stopped
            }
        )
    });
    happens(
        "a command that is redone",
        |event| matches!(event, Event::Restoring { steps } if !steps.is_empty()),
    );
    happens("a message", |event| matches!(event, Event::Heard { .. }));
    happens("a timeout", |event| {
        matches!(
            event,
            Event::Halted {
                reason: Halt::OutOfTime
            }
        )
    });
    happens(
        "the memory gate",
        |event| matches!(event, Event::Asked { step, .. } if step == MEMORY_GATE),
    );
    happens("no workspace", |event| {
        matches!(
            event,
            Event::Ended {
                outcome: Outcome::Unready(_),
                ..
            }
        )
    });
    happens("an amendment", |event| {
        matches!(event, Event::Amended { .. })
    });
    happens(
        "kept work",
        |event| matches!(event, Event::Answered { choice, .. } if choice == "keep"),
    );
    happens(
        "another branch",
        |event| matches!(event, Event::Answered { choice, .. } if choice == "land"),
    );
    happens(
        "a failed last check",
        |event| matches!(event, Event::Answered { step, .. } if step == LAST_CHECK),
    );
    happens("a pick", |event| matches!(event, Event::Picked { .. }));
    happens(
        "a person's pick",
        |event| matches!(event, Event::Answered { choice, .. } if choice == "0"),
    );
    happens("an added task", |event| {
        matches!(event, Event::Added { .. })
    });
    happens("an instance that misses", |event| {
        matches!(event, Event::Ended { step, outcome: Outcome::Missed { .. }, .. }
                if step.contains('['))
    });
    happens(
        "an instance that is redone",
        |event| matches!(event, Event::Started { step, attempt: 3.. } if step.contains('[')),
    );
    happens(
        "an inner gate",
        |event| matches!(event, Event::Asked { step, .. } if step.contains('/')),
    );
}

#[test]
fn the_random_runs_reach_the_hard_states() {
    let mut sent_back_while_landing = 0;
    let mut asked_after_a_failure = 0;
    for mut world in worlds(SEEDS) {
        world.play();
        let mut state = State::default();
        for record in &world.journal {
            match (&record.event, &state.landing) {
                (Event::Landed { .. } | Event::Unlanded { .. }, Some(arrival)) => {
                    sent_back_while_landing +=
                        usize::from(state[arrival.step].phase != Phase::Accepted)
                }
                (Event::Asked { step, .. }, _) if let Some(step) = state.find(step) => {
                    asked_after_a_failure += usize::from(state.pending_failure(step).is_some())
                }
                _ => {}
            }
            state.apply(record).unwrap();
        }
    }
    assert!(sent_back_while_landing > 5, "{sent_back_while_landing}");
    assert!(asked_after_a_failure > 20, "{asked_after_a_failure}");
}
