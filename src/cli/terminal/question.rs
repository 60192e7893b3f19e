//! Prints the question of a run that another process drives.

use crate::cli::live::open_question;
use crate::engine::{State, Step};
use crate::model::RunStatus;
use crate::store::Run;
use crate::view::{self, markdown, question};
use console::Style;

/// Prints what the step shows, its question, and how to answer it.
pub fn print_question(run: &Run, state: &State, step: Step) {
    let Some(question) = state.question(step) else {
        return;
    };
    let grounds = question::background(run, state, step, &question);
    if !grounds.is_empty() {
        let width = view::stdout_width().unwrap_or(usize::MAX);
        let grounds = markdown::for_terminal(&grounds, width, &Style::new());
        view::print(format!("\n{grounds}"));
    }
    let is_awaited = state.status == RunStatus::Running;
    let text = open_question::text(run, state, step, &question, is_awaited);
    view::print(format!("\n{text}"));
}
