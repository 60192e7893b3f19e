//! Drives the engine through seeded random runs, with no process, and checks what must always hold.

mod graphs;
mod rules;
mod world;

use super::{Event, Outcome, Record, RunStatus, State};
use world::World;

const SEEDS: u64 = 400;

fn worlds(seeds: u64) -> impl Iterator<Item = World> {
    (0..seeds).map(World::new)
}

/// `World::play` holds each event to the rules.
#[test]
fn every_run_keeps_the_rules_and_ends() {
    for mut world in worlds(SEEDS) {
        world.play(|_| {});
        assert_eq!(world.state.status, RunStatus::Succeeded, "seed {}", world.seed);
    }
}

#[test]
fn nothing_deadlocks_with_one_slot() {
    for mut world in worlds(SEEDS) {
        world.settings.limits.parallel = 1;
        world.play(|_| {});
        assert_eq!(world.state.status, RunStatus::Succeeded, "seed {}", world.seed);
    }
}

#[test]
fn replaying_any_prefix_gives_the_state_that_the_run_had() {
    for mut world in worlds(SEEDS / 4) {
        let mut states = Vec::new();
        world.play(|state| states.push(state.clone()));
        let mut replayed = State::default();
        for (record, had) in world.journal.iter().zip(states) {
            let line = serde_json::to_string(record).unwrap();
            replayed.apply(&serde_json::from_str::<Record>(&line).unwrap()).unwrap();
            assert!(replayed == had, "seed {}: {line}", world.seed);
        }
    }
}

/// Without this, the tests above could pass on runs in which nothing happens.
#[test]
fn the_random_runs_reach_the_hard_cases() {
    let mut events = Vec::new();
    for mut world in worlds(SEEDS) {
        world.play(|_| {});
        events.extend(world.journal.into_iter().map(|record| record.event));
    }
    let happens =
        |what: &str, is: fn(&Event) -> bool| assert!(events.iter().filter(|event| is(event)).count() > 20, "{what}");
    happens("a crash", |event| matches!(event, Event::Abandoned));
    happens("a revision", |event| matches!(event, Event::Answered { choice, .. } if choice == "revise"));
    happens("a pause", |event| matches!(event, Event::Finished { status: RunStatus::Paused }));
    happens("a landing", |event| matches!(event, Event::Landed { .. }));
    happens("a collision", |event| matches!(event, Event::Collided { .. }));
    happens("an added task", |event| matches!(event, Event::Added { .. }));
    happens(
        "an instance that misses",
        |event| matches!(event, Event::Ended { step, outcome: Outcome::Missed { .. }, .. } if step.contains('[')),
    );
    happens(
        "an instance that is redone",
        |event| matches!(event, Event::Started { step, attempt: 3.. } if step.contains('[')),
    );
    happens("an inner gate", |event| matches!(event, Event::Asked { step, .. } if step.contains('/')));
}
