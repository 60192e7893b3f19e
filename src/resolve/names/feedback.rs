//! Tells a step why it is being done again.

use crate::engine::{Feedback, Miss, State, Step};
use crate::folder::RunFolder;
use crate::model::{FailureCause, Passage, Ruling};
use crate::resolve::Resolver;
use anyhow::Result;

const LOG_TAIL: u64 = 6 * 1024;
const MAX_QUOTED_TESTS: u64 = 8 * 1024;
pub const MAX_QUOTED_ANSWER: usize = 32 * 1024;

const HOOK_ADVICE: &str = "\nMend what the hook objects to, and leave the hook and its settings alone. \
    If it objects to the commit's message, give a new one in a fenced block marked `commit`.";

/// An instance, and a step inside a playbook, also hear what the step around them is told.
pub fn of(resolver: Resolver, step: Step) -> Result<Passage> {
    let state = resolver.state;
    let mut passage = Passage::default();
    if let Some(note) = follow_up_note(state, step) {
        passage.push(note);
    }
    let Some(feedback) = nearest(state, step) else {
        return Ok(passage);
    };
    if let Some(question) = &feedback.question {
        passage.start_paragraph();
        let quoted = textwrap::indent(question, "> ");
        passage.push(&format!("You asked:\n\n{quoted}\n\nThe user answers:"));
    }
    if let Some(note) = &feedback.note {
        passage.start_paragraph();
        passage.push(note);
    }
    for miss in &feedback.misses {
        passage.start_paragraph();
        describe(
            &mut passage,
            resolver.folder(),
            miss,
            miss.step == state[step].id(),
        )?;
        passage.trim_end();
    }
    Ok(passage)
}

/// The user's notes that [`of`] quotes.
pub fn notes(state: &State, step: Step) -> impl Iterator<Item = &String> {
    let own = nearest(state, step).and_then(|feedback| feedback.note.as_ref());
    follow_up_note(state, step).into_iter().chain(own)
}

fn follow_up_note(state: &State, step: Step) -> Option<&String> {
    let mut around = state.with_ancestors(step);
    around.find_map(|level| state.follow_up_note(level))
}

/// An answer is only for the agent that has asked, and not for the tasks that it has added.
fn nearest(state: &State, step: Step) -> Option<&Feedback> {
    state.with_ancestors(step).find_map(|level| {
        let feedback = state[level].round.agent.feedback.as_ref();
        feedback.filter(|feedback| level == step || feedback.question.is_none())
    })
}

fn describe(passage: &mut Passage, folder: &RunFolder, miss: &Miss, is_own: bool) -> Result<()> {
    if is_own {
        passage.push("The last attempt did not pass");
    } else if miss.step.is_empty() {
        passage.push("Your work cannot be delivered yet");
    } else {
        passage.push(&format!("Step {} sent the work back", miss.step));
    }
    let failed: Vec<_> = miss
        .verdicts
        .iter()
        .filter(|verdict| verdict.result == Ruling::Failed)
        .collect();
    if failed.is_empty() {
        passage.push(&format!(": {}", miss.failure.reason));
        quote_log(passage, folder, miss.failure.log.as_deref());
    } else {
        passage.push(".\n");
    }
    if miss.failure.cause == Some(FailureCause::Hook) {
        passage.push(HOOK_ADVICE);
    }
    for verdict in failed {
        passage.push(&format!(
            "\nNot met: {}. {}",
            verdict.criterion, verdict.evidence
        ));
        if let Some(file) = &verdict.failed_tests {
            let tests = folder.piece(file, 0, MAX_QUOTED_TESTS).unwrap_or_default();
            let tests = textwrap::indent(String::from_utf8_lossy(&tests).trim_end(), "    ");
            passage.push(&format!("\n\nThe failed tests:\n\n{tests}"));
        }
        quote_log(passage, folder, verdict.log.as_deref());
    }
    if let Some(answer) = miss
        .answer
        .as_ref()
        .filter(|answer| !is_own && answer.bytes > 0)
    {
        let said = folder.text(Some(answer))?;
        passage.push("\n\nIts answer, from ");
        passage.push_file(&answer.file);
        passage.push(":\n\n");
        passage.push(&said[..said.floor_char_boundary(MAX_QUOTED_ANSWER)]);
    }
    Ok(())
}

fn quote_log(passage: &mut Passage, folder: &RunFolder, log: Option<&str>) {
    let Some(log) = log else { return };
    let tail = folder.tail(log, LOG_TAIL);
    if !tail.trim().is_empty() {
        passage.push("\n\nIts output, from ");
        passage.push_file(log);
        passage.push(&format!(
            ":\n\n{}\n",
            textwrap::indent(tail.trim_end(), "    ")
        ));
    }
}
