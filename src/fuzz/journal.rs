use crate::engine::{Situation, State};
use crate::model::Record;
use crate::store::Run;
use crate::view::panel::Panel;
use crate::view::{json, markdown, progress, report};
use console::Style;

/// Replays it as far as it is sound, and shows the run in every way.
pub fn journal(text: &str) {
    let mut state = State::default();
    let run = Run::new("/nonexistent".into(), "run".into());
    for line in text.lines() {
        let Ok(record) = serde_json::from_str::<Record>(line) else {
            continue;
        };
        // Numbering it here lets the fuzzer drop and repeat lines.
        let record = Record {
            seq: state.records + 1,
            ..record
        };
        if state.apply(&record).is_err() {
            return;
        }
        progress::describe(&run, &state, &record);
        state.next(Situation {
            now: record.at,
            attended: true,
        });
    }
    json::report(&run, &state);
    Panel {
        state: &state,
        activities: &Default::default(),
        width: Some(80),
        height: 24,
        style: Style::new(),
    }
    .render();
    for width in [0, 80, usize::MAX] {
        markdown::for_terminal(&report::markdown(&run, &state), width, &Style::new());
    }
}
