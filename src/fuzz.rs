//! What the targets under fuzz/ call. None may panic, whatever it is given.

use crate::config::{Config, Project};
use crate::document::Diagnostics;
use crate::engine::{Situation, State};
use crate::eval::CaseFileKeys;
use crate::model::{Located, Record, Source};
use crate::playbook::{self, Library};
use crate::resolve::{self, Definition, Resolver};
use crate::store::Run;
use crate::template::{Form, Templates, scan};
use crate::view::panel::Panel;
use crate::view::{blueprint, json, markdown, progress, report};
use console::Style;
use std::path::Path;

pub use crate::provider::replay::stream;

const NOWHERE: &str = "/nonexistent";

fn source(text: &str) -> std::rc::Rc<Source> {
    Source::new(
        &Path::new(NOWHERE).join("job.toml"),
        NOWHERE.as_ref(),
        text.into(),
    )
}

fn run() -> Run {
    Run::new(NOWHERE.into(), "run".into())
}

/// A case file, as far as it is checked without git.
pub fn cases(text: &str) {
    let mut diagnostics = Diagnostics::default();
    CaseFileKeys::parse(&source(text), &mut diagnostics);
    diagnostics.render();
}

/// Checks it, and draws the blueprint and the briefs of one that is sound.
pub fn playbook(text: &str) {
    let Ok(library) = Library::new(&Project::at(NOWHERE.into(), None)) else {
        return;
    };
    let config = Config::default();
    let mut diagnostics = Diagnostics::default();
    let loaded = playbook::check(&library, &config, &source(text), &mut diagnostics);
    diagnostics.to_json();
    let Ok(loaded) = diagnostics.into_result(loaded) else {
        return;
    };
    let mut state = State::default();
    state.settings.team = loaded.plan.team(None);
    state.settings.overrides.provider = Some("claude".into());
    let definition = Definition::new(run().folder, loaded, config, NOWHERE.as_ref(), None);
    let resolver = Resolver::new(&definition, &state);
    let rows = resolve::rows(resolver, &|_| true);
    blueprint::table(
        &resolve::blueprint(resolver, &rows, resolve::notes(resolver, &rows)),
        Some(80),
        &Style::new(),
    );
    for row in &rows {
        resolve::foreseen_brief(resolver, row);
    }
}

/// Also fails if a value becomes code in a command that has no `safe`.
pub fn command(text: &str) {
    const VALUE: &str = "\u{e000}'\"$(x)";
    let found = scan(text, Form::Command);
    if !found.problems.is_empty()
        || text.contains(['\0', '\u{e000}'])
        || text.contains("safe")
        || found.uses.iter().any(|used| used.spliced.is_some())
    {
        return;
    }
    let command = Located {
        value: text.to_owned(),
        span: source(text).span(0..text.len()),
    };
    if let Ok(script) = Templates::default().script(
        &command,
        &minijinja::context! { task => VALUE, list => vec![VALUE, VALUE] },
    ) {
        assert!(!script.code.contains('\u{e000}'), "{}", script.code);
    }
}

/// Replays it as far as it is sound, and shows the run in every way.
pub fn journal(text: &str) {
    let mut state = State::default();
    let run = run();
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

#[cfg(test)]
mod tests {
    /// The seeds, and each input that has ever failed.
    #[test]
    fn no_kept_input_fails() {
        let targets = [
            ("playbook", super::playbook as fn(&str)),
            ("command", super::command),
            ("stream", super::stream),
            ("journal", super::journal),
            ("cases", super::cases),
        ];
        for (name, target) in targets {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/inputs")
                .join(name);
            let inputs: Vec<_> = folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .collect();
            assert!(!inputs.is_empty());
            for input in inputs {
                let text = std::fs::read_to_string(&input).unwrap();
                assert!(
                    std::panic::catch_unwind(|| target(&text)).is_ok(),
                    "{}",
                    input.display()
                );
            }
        }
    }
}
