use crate::engine::schedule::STANDSTILL;
use crate::engine::{Action, Situation, State};
use crate::model::{
    Access, Change, Event, Measure, Outcome, Placement, Record, RunLimits, Settings, Spec, Terms,
};
use jiff::Timestamp;

#[test]
fn a_command_goes_ahead_of_a_landing_once_nothing_has_happened_for_a_while() {
    let spec = |id: &str, access: Access| {
        let isolated = access != Access::Command;
        Spec {
            id: id.into(),
            fixed: true,
            terms: Terms {
                access,
                workspace: isolated.into(),
                ..Terms::default()
            },
            ..Spec::default()
        }
    };
    let steps = vec![
        spec("server", Access::Command),
        spec("client", Access::Command),
        spec("write", Access::Write(Box::default())),
    ];
    let limits = RunLimits {
        parallel: 4,
        ..RunLimits::default()
    };
    let worktree = Placement {
        worktree: Some("worktree".into()),
        ..Placement::default()
    };
    let measure = Measure {
        changes: vec![Change::default()],
        ..Measure::default()
    };
    let events = [
        Event::Began(Box::default()),
        Event::Opened(Box::new(Settings {
            limits,
            ..Settings::default()
        })),
        Event::Planned {
            steps,
            sources: String::new(),
            redo: Vec::new(),
            note: None,
            header: None,
        },
        Event::Started {
            step: "server".into(),
            attempt: 1,
        },
        Event::Started {
            step: "write".into(),
            attempt: 1,
        },
        Event::Placed {
            step: "write".into(),
            placement: Box::new(worktree),
        },
        Event::Measured {
            step: "write".into(),
            measure: Box::new(measure),
        },
        Event::Ended {
            step: "write".into(),
            outcome: Outcome::Passed,
            answer: None,
            verdicts: Vec::new(),
        },
    ];
    let start = Timestamp::UNIX_EPOCH;
    let mut state = State::default();
    for (event, seq) in events.into_iter().zip(1..) {
        state
            .apply(&Record {
                event,
                seq,
                at: start,
            })
            .unwrap();
    }

    let next = |now| {
        state.next(Situation {
            now,
            attended: false,
        })
    };
    assert_eq!(next(start), None);
    assert_eq!(state.next_deadline(start), Some(start + STANDSTILL));
    assert_eq!(
        next(start + STANDSTILL),
        state.find("client").map(Action::Start)
    );
}
