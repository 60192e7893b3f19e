//! Playbooks, their commands, and case files.

use crate::config::{Config, Project};
use crate::document::Diagnostics;
use crate::engine::State;
use crate::eval::CaseFileKeys;
use crate::folder::RunFolder;
use crate::model::{Located, Source};
use crate::playbook::{self, Library};
use crate::resolve::{self, Definition, Resolver};
use crate::template::{Form, Templates, scan};
use crate::view::blueprint;
use console::Style;
use std::path::Path;

const NOWHERE: &str = "/nonexistent";

fn source(text: &str) -> std::rc::Rc<Source> {
    Source::new(
        &Path::new(NOWHERE).join("job.toml"),
        NOWHERE.as_ref(),
        text.into(),
    )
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
    let folder = RunFolder {
        dir: NOWHERE.into(),
    };
    let definition = Definition::new(folder, loaded, config, NOWHERE.as_ref(), None);
    let resolver = Resolver::new(&definition, &state);
    _ = resolve::listed_repos(resolver);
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
