//! Words a question for a terminal that cannot take its answer.

use super::editor;
use crate::engine::{State, Step};
use crate::model::Question;
use crate::model::choice::{RETRY, REVISE};
use crate::store::Run;
use crate::text::{printable, shell_word};

/// Words the question and its choices. `is_awaited` says that the run's process waits for a reply.
pub fn text(run: &Run, state: &State, step: Step, question: &Question, is_awaited: bool) -> String {
    let id = state[step].id();
    let mut text = String::new();
    if let Some(paths) = editor::paths(run, state, step) {
        text += &format!("  Before you answer, you may edit {paths}\n");
    }
    let choices = question.choices.join(", ");
    let asked = question.text.trim();
    // The question about a failure names the step itself.
    if state[step].round.failure.is_some() {
        text += &format!("? {asked} [{choices}]\n");
    } else {
        text += &format!("? {id}: {asked} [{choices}]\n");
    }
    if is_awaited {
        let answer = shell_word(&format!("{id}=CHOICE"));
        text += &format!("  Waiting for `flow answer {} {answer}`\n", run.id);
        let takes_note = |choice: &&String| [REVISE, RETRY].contains(&choice.as_str());
        if state[step].agents_question().is_some() {
            let answer = shell_word(&format!("{id}=answer:your answer"));
            text += &format!("  The answer goes after the choice, as in {answer}\n");
        } else if let Some(choice) = question.choices.iter().find(takes_note) {
            let answer = shell_word(&format!("{id}={choice}:what should change"));
            text += &format!("  A note goes after the choice, as in {answer}\n");
        }
    }
    printable(&text)
}
